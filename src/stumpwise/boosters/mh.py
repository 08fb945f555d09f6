"""AdaBoost.MH (Schapire and Singer 1999), on Hamming trees (Kégl 2014)."""

from dataclasses import dataclass
from math import exp

import numpy as np

from stumpwise.boosting.booster import (
    LARGEST_STEP,
    NO_EDGE,
    Booster,
    Past,
    Round,
    Rounds,
    StopReason,
    step_for,
)
from stumpwise.boosting.distributions import LabelWeights
from stumpwise.boosting.learner import Learner
from stumpwise.boosting.rows import Rows
from stumpwise.boosting.tally import Tally
from stumpwise.runtime.arrays import Floats


@dataclass(frozen=True)
class MH(Booster):
    """Discrete AdaBoost on (row, label) pairs: a hypothesis votes -1 or +1 on every label.

    The weighted Hamming loss on the training rows is at most the product of the normalisers.
    """

    def rounds(self, rows: Rows, learner: Learner, past: Past | None) -> Rounds:
        weights = self._weights(rows, past)
        tally = Tally(rows, learner, past)
        while True:
            h = learner.fit(weights)
            error = h.error_of(h.signs)
            if error >= 0.5 - NO_EDGE:
                if learner.may_draw_again():
                    continue
                return StopReason.NO_EDGE
            if error == 0:
                alpha = tally.closing_step(by_label=True)
                yield Round([h.voter()], [alpha], 0.0, exp(-alpha), weights.loss * exp(-alpha))
                return StopReason.PERFECT
            alpha = self.learning_rate * step_for(error)
            if alpha > LARGEST_STEP:
                return StopReason.DIVERGED
            normaliser = weights.rescale_by_outputs(h, alpha * h.signs)
            yield Round([tally.add(h.voter(), alpha)], [alpha], error, normaliser, weights.loss)

    def row_weights(self, rows: Rows, past: Past) -> Floats:
        return self._weights(rows, past).lanes.sum(axis=1)

    def _weights(self, rows: Rows, past: Past | None) -> LabelWeights:
        return LabelWeights(rows, label_shares(rows), past.scores(rows) if past else None)


def label_shares(rows: Rows) -> Floats | float:
    """Share out a row's weight. Its one class gets as much as all the others together."""
    n_labels = rows.signs.shape[1]
    if rows.y.ndim == 2 or n_labels == 1:
        return 1 / n_labels
    return np.where(rows.signs > 0, 0.5, 0.5 / (n_labels - 1))
