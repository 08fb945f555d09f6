"""Real AdaBoost (Schapire and Singer 1999), and what it shares with Gentle AdaBoost."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from stumpwise.boosting.booster import (
    LARGEST_STEP,
    NO_EDGE,
    Booster,
    Past,
    Round,
    Rounds,
    StopReason,
)
from stumpwise.boosting.distributions import ClassWeights, LabelWeights
from stumpwise.boosting.learner import Learner
from stumpwise.boosting.rows import Rows
from stumpwise.runtime.arrays import Floats


@dataclass(frozen=True)
class ConfidenceRated(Booster):
    """Each leaf gives a real number f, with no coefficient, and w *= exp(-y f).

    With more than two classes there is a weight for each (row, class), and a leaf gives a number
    for each class, as in real AdaBoost.MH. Unlike SAMME.R's, its loss falls with every round.
    """

    @abstractmethod
    def confidence(self, means: Floats) -> Floats:
        """Return f for leaves with these weighted means of y."""

    def rounds(self, rows: Rows, learner: Learner, past: Past | None) -> Rounds:
        scores = past.scores(rows) if past else None
        weights: ClassWeights | LabelWeights
        if rows.n_classes == 2:
            weights = ClassWeights(rows, None if scores is None else (rows.signs * scores)[:, 0])
        else:
            weights = LabelWeights(rows, 1 / rows.n_classes, scores)
        while True:
            h = learner.fit(weights)
            steps = self.learning_rate * self.confidence(h.means)
            largest = float(np.abs(steps).max())
            if largest <= NO_EDGE * self.learning_rate:
                if learner.may_draw_again():
                    continue
                return StopReason.NO_EDGE
            if largest > LARGEST_STEP:
                return StopReason.DIVERGED
            normaliser, error = weights.rescale_by_outputs(h, steps), h.error_of(steps)
            is_last = error == 0 and learner.round == 0 and not learner.is_random
            yield Round(
                [h.rater(self.confidence)], [self.learning_rate], error, normaliser, weights.loss
            )
            if is_last:  # every later round would repeat this one
                return StopReason.PERFECT


@dataclass(frozen=True)
class Real(ConfidenceRated):
    """f = ln((W+ + s) / (W- + s)) / 2, where s is the share `smoothing` of the leaf's own weight.

    The paper's s, near 1 / n, would make a row of weight 2 differ from two rows.
    """

    smoothing: float = 0.01

    def confidence(self, means: Floats) -> Floats:
        return np.arctanh(means / (1 + 2 * self.smoothing))
