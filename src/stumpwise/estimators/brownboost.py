"""BrownBoostClassifier."""

from dataclasses import dataclass

from stumpwise.boosters.brown import Brown
from stumpwise.boosting.booster import Booster
from stumpwise.estimators.classifier import BoostingClassifier
from stumpwise.estimators.parameters import between, one_of, parameter, whole


@dataclass(eq=False, repr=False)
class BrownBoostClassifier(BoostingClassifier):
    """BrownBoost, for noisy labels: it gives up on rows that stay wrong.

    Parameters
    ----------
    target_error : float or "auto"
        The share of the training rows that may stay wrong. The fit ends when it gets there, so too
        high a target underfits. One that the trees cannot reach is raised until they can.
        "auto" is 0.02, or less where one class has most of the rows.
    criterion : "gini", "entropy" or "error"
        What a split minimises.
    class_weight : dict, "balanced" or None
        A factor on each class's weight.
    """

    n_estimators: int = parameter(500, whole(1))  # a limit: it usually ends by its own clock
    target_error: float | str = parameter("auto", between(1e-9, 0.5, "[)"), one_of("auto"))
    criterion: str = parameter("gini", one_of("gini", "entropy", "error"))

    def make_booster(self, seed: int) -> Booster:
        target = None if isinstance(self.target_error, str) else self.target_error
        return Brown(self.learning_rate, target)
