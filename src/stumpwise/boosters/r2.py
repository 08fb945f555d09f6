"""AdaBoost.R2 (Drucker 1997)."""

from dataclasses import dataclass

from stumpwise.boosters.r2_weights import MissWeights
from stumpwise.boosting.booster import NO_EDGE, Booster, Past, Round, Rounds, StopReason, step_for
from stumpwise.boosting.learner import Learner
from stumpwise.boosting.rows import Rows
from stumpwise.model.ensemble import Combination
from stumpwise.runtime.arrays import Floats
from stumpwise.runtime.crew import Crew


@dataclass(frozen=True)
class R2(Booster):
    """A row's loss L is its miss over the largest miss. With e the weighted mean of L and
    beta = e / (1 - e), w *= beta^(1 - L). The model is the median, weighted by ln(1 / beta).

    The paper draws a sample by the weights; so does this, given a `resampling_seed`. The loss that
    a round reports is the mean absolute error of the median.
    """

    loss: str = "linear"
    resampling_seed: int | None = None

    def rounds(self, rows: Rows, learner: Learner, past: Past | None) -> Rounds:
        weights = self._replayed(rows, learner.crew, past)
        while True:
            weights.draw()
            h = learner.fit(weights)
            h.add_to_rows(weights.outputs, weights.within_range(h.means))
            error = weights.measure()
            useful = 0 < error < 0.5 - NO_EDGE
            if useful:
                alpha = self.learning_rate * step_for(error)
            elif error == 0 or weights.all_alphas == 0:  # a first one stays, however poor
                alpha = weights.all_alphas + 0.5
            elif learner.may_draw_again():
                continue
            else:
                return StopReason.NO_EDGE
            earlier_loss, loss = weights.absolute_error, weights.update(alpha)
            member = h.rater(weights.within_range)
            yield Round([member], [alpha], error, loss / (earlier_loss or 1), loss)
            if not useful:
                return StopReason.NO_EDGE if error else StopReason.PERFECT

    def combination(self, n_classes: int) -> Combination:
        return "median"

    def credits(self, history: dict[str, Floats]) -> Floats:
        """A median's error moves in jumps, so a round is credited with its weight instead."""
        return history["alpha"]

    def row_weights(self, rows: Rows, past: Past) -> Floats:
        return self._replayed(rows, Crew(1), past).weights

    def _replayed(self, rows: Rows, crew: Crew, past: Past | None) -> MissWeights:
        weights = MissWeights(rows, self.loss, self.resampling_seed, crew)
        if past:
            for t, alpha in enumerate(past.ensemble.coefs):
                weights.draw()
                weights.outputs[:] = past.ensemble.member_scores(t, rows.table)[rows.order, 0]
                weights.measure()
                weights.update(alpha)
        return weights
