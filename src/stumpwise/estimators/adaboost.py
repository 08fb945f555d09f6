"""AdaBoostClassifier."""

from dataclasses import dataclass

from stumpwise.boosters.corrective import Corrective
from stumpwise.boosters.discrete import Discrete
from stumpwise.boosters.gentle import Gentle
from stumpwise.boosters.real import Real
from stumpwise.boosting.booster import Booster
from stumpwise.estimators.classifier import BoostingClassifier
from stumpwise.estimators.parameters import FLAG, one_of, parameter


@dataclass(eq=False, repr=False)
class AdaBoostClassifier(BoostingClassifier):
    """Discrete, Real or Gentle AdaBoost. With no arguments it is scikit-learn's: 50 Gini stumps.

    Parameters
    ----------
    algorithm : "discrete", "real", "gentle" or "m1"
        "discrete" is SAMME for more than two classes. "SAMME" and "SAMME.R" name the first two.
    criterion : "gini", "entropy" or "error"
        What a split minimises. "error" gives the textbook's stump of least weighted error.
    totally_corrective : bool
        Solve for all the coefficients after each round. It takes fewer members, and more time.
    class_weight : dict, "balanced" or None
        A factor on each class's weight.
    """

    algorithm: str = parameter(
        "discrete", one_of("discrete", "real", "gentle", "m1", "SAMME", "SAMME.R")
    )
    criterion: str = parameter("gini", one_of("gini", "entropy", "error"))
    totally_corrective: bool = parameter(False, FLAG)

    def make_booster(self, seed: int) -> Booster:
        if not self.totally_corrective:
            return self._plain_booster()
        if self.learning_rate != 1:
            raise ValueError("totally_corrective solves for the steps, so learning_rate must be 1")
        return Corrective(plain=self._plain_booster())

    def _plain_booster(self) -> Discrete | Real | Gentle:
        if self.algorithm in ("real", "SAMME.R"):
            return Real(self.learning_rate)
        if self.algorithm == "gentle":
            return Gentle(self.learning_rate)
        return Discrete(self.learning_rate, m1=self.algorithm == "m1")
