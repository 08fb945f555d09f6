"""AdaBoostRegressor."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from stumpwise.boosters.r2 import R2
from stumpwise.boosters.r2_weights import LOSSES
from stumpwise.boosting.booster import Booster
from stumpwise.boosting.ledger import Ledger
from stumpwise.estimators.boosting import Boosting
from stumpwise.estimators.parameters import FLAG, one_of, parameter
from stumpwise.estimators.targets import TargetKind
from stumpwise.estimators.tree_settings import can_memorise
from stumpwise.runtime.arrays import Integers


@dataclass(eq=False, repr=False)
class AdaBoostRegressor(RegressorMixin, Boosting):
    """AdaBoost.R2: the weighted median of regression trees, so never outside the targets' range.

    Parameters
    ----------
    loss : "linear", "square" or "exponential"
    keep_best : bool
        End the model at the round with the least mean absolute error on the training rows. On
        noisy targets, later rounds chase outliers and make it worse.
    resample : bool or "auto"
        Fit each tree to a sample drawn by the weights, as the paper and scikit-learn do, instead
        of to the weights themselves. "auto" does so for trees of more than 64 leaves, which would
        otherwise all learn the same rows by heart.
    """

    _target_kind: ClassVar[TargetKind] = "number"

    loss: str = parameter("linear", one_of(*LOSSES))
    keep_best: bool = parameter(True, FLAG)
    resample: bool | str = parameter("auto", one_of(True, False, "auto"))

    def make_booster(self, seed: int) -> Booster:
        resample = can_memorise(self) if self.resample == "auto" else self.resample
        return R2(self.learning_rate, self.loss, seed if resample else None)

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        for predictions in self.staged_predict(X):
            yield r2_score(y, predictions, sample_weight=sample_weight)

    def hardest_rows(self, X: Any, y: Any, n: int = 10) -> Integers:
        """Return the positions of the rows that the model misses by most."""
        misses = np.abs(self.predict(X) - self._labelled(X, y).y)
        return (-misses).argsort(kind="stable")[:n]

    def _rounds_to_keep(self, ledger: Ledger) -> int:
        if not self.keep_best:
            return len(ledger)
        losses = ledger.history()["loss"]
        return 1 + int(np.flatnonzero(losses <= losses.min() * (1 + 1e-9))[-1])
