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
from stumpwise.runtime.arrays import Floats


@dataclass(frozen=True)
class MH(Booster):
    """Discrete AdaBoost on (row, label) pairs: a hypothesis votes -1 or +1 on every label.

    The weighted Hamming loss on the training rows is at most the product of the normalisers.
    """

    def rounds(self, rows: Rows, learner: Learner, past: Past | None) -> Rounds:
        weights = self._weights(rows, past)
        all_alphas = float(past.ensemble.coefs.sum()) if past else 0.0
        while True:
            h = learner.fit(weights)
            error = h.error_of(h.signs)
            if error >= 0.5 - NO_EDGE:
                if learner.may_draw_again():
                    continue
                return StopReason.NO_EDGE
            alpha = step_for(error, all_alphas)
            if error == 0:
                yield Round([h.voter()], [alpha], 0.0, exp(-alpha), weights.loss * exp(-alpha))
                return StopReason.PERFECT
            alpha *= self.learning_rate
            if alpha > LARGEST_STEP:
                return StopReason.DIVERGED
            normaliser = weights.rescale_by_outputs(h, alpha * h.signs)
            all_alphas += alpha
            yield Round([h.voter()], [alpha], error, normaliser, weights.loss)

    def row_weights(self, rows: Rows, past: Past) -> Floats:
        return self._weights(rows, past).lanes.sum(axis=1)

    def _weights(self, rows: Rows, past: Past | None) -> LabelWeights:
        n_labels, scores = rows.signs.shape[1], past.scores(rows) if past else None
        if rows.y.ndim == 2 or n_labels == 1:
            return LabelWeights(rows, 1 / n_labels, scores)
        # A row's one class starts with as much weight as all the others together.
        return LabelWeights(rows, np.where(rows.signs > 0, 0.5, 0.5 / (n_labels - 1)), scores)
