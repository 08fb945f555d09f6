"""AdaBoostMHClassifier."""

from dataclasses import dataclass
from typing import Any, ClassVar

from stumpwise.boosters.mh import MH
from stumpwise.boosting.booster import Booster
from stumpwise.estimators.classifier import BoostingClassifier
from stumpwise.estimators.targets import TargetKind


@dataclass(eq=False, repr=False)
class AdaBoostMHClassifier(BoostingClassifier):
    """AdaBoost.MH on Hamming trees. `y` is classes, or a matrix of 0 and 1 with a column a label.

    Parameters
    ----------
    class_weight : dict, "balanced" or None
        A factor on each class's weight.
    """

    _target_kind: ClassVar[TargetKind] = "labels"
    criterion: ClassVar[str] = "hamming"

    def make_booster(self, seed: int) -> Booster:
        return MH(self.learning_rate)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
