"""AdaBoost.R2 (Drucker 1997)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from stumpwise.boosting.booster import NO_EDGE, Booster, Past, Round, Rounds, StopReason, step_for
from stumpwise.boosting.distributions import Responses
from stumpwise.boosting.learner import Learner
from stumpwise.boosting.rows import Rows
from stumpwise.boosting.running_median import RunningMedian
from stumpwise.model.ensemble import Combination
from stumpwise.runtime.arrays import Floats, Integers

LOSSES: dict[str, Callable[[Floats], Floats]] = {
    "linear": lambda misses: misses,
    "square": np.square,
    "exponential": lambda misses: 1 - np.exp(-misses),
}
_WATCHED_ROWS = 2048  # the training error of the median is followed on about this many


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
        state, responses = self._replayed(rows, past), Responses(rows)
        # Trees compare sums of squares, so they get targets between -1 and 1.
        low, high = float(rows.y.min()), float(rows.y.max())
        centre, radius = low / 2 + high / 2, (high / 2 - low / 2) or 1.0
        responses.offset, responses.unit = centre, radius
        targets, restore = (rows.y - centre) / radius, partial(np.clip, a_min=low, a_max=high)
        while True:
            responses.assign(state.draw(), targets)
            h = learner.fit(responses)
            outputs = np.zeros(len(rows))
            h.add_to_rows(outputs, restore(h.means))
            error = state.measure(outputs, rounding=1e-12 * radius)
            if error >= 0.5 - NO_EDGE and state.all_alphas > 0:
                if learner.may_draw_again():
                    continue
                return StopReason.NO_EDGE
            useful = 0 < error < 0.5 - NO_EDGE
            alpha = (
                self.learning_rate * step_for(error, 0) if useful else step_for(0, state.all_alphas)
            )
            earlier_loss = state.absolute_error
            state.update(outputs, alpha)
            normaliser = state.absolute_error / (earlier_loss or 1.0)
            yield Round([h.rater(restore)], [alpha], error, normaliser, state.absolute_error)
            if not useful:  # a first hypothesis is kept however poor: there is nothing better
                return StopReason.NO_EDGE if error else StopReason.PERFECT

    def combination(self, n_classes: int) -> Combination:
        return "median"

    def credits(self, history: dict[str, Floats]) -> Floats:
        """A median's error moves in jumps, so a round is credited with its weight instead."""
        return history["alpha"]

    def row_weights(self, rows: Rows, past: Past) -> Floats:
        return self._replayed(rows, past).weights

    def _replayed(self, rows: Rows, past: Past | None) -> "_State":
        state = _State(rows, LOSSES[self.loss], self.resampling_seed)
        if past is None:
            return state
        for t, alpha in enumerate(past.ensemble.coefs):
            outputs = past.ensemble.member_scores(t, rows.table)[rows.order, 0]
            state.draw()
            state.measure(outputs, rounding=0.0)
            state.update(outputs, alpha)
        return state


class _State:
    def __init__(self, rows: Rows, loss: Callable[[Floats], Floats], seed: int | None) -> None:
        self._y, self._loss = rows.y, loss
        self._random = None if seed is None else np.random.RandomState(seed)
        self.weights, self.all_alphas = rows.weights.copy(), 0.0
        self._logs = np.log(self.weights)
        self._watched: slice | Integers = slice(None)
        if len(rows) > _WATCHED_ROWS:
            self._watched = np.sort(
                np.random.default_rng(0).choice(len(rows), _WATCHED_ROWS, False)
            )
        self._shares = self.weights[self._watched] / self.weights[self._watched].sum()
        self._median = RunningMedian(len(self._shares))
        self.absolute_error = self._error_of(rows.y[self._watched] @ self._shares)

    def draw(self) -> Floats:
        if self._random is None:
            return self.weights
        self._random.randint(np.iinfo(np.int32).max)  # as scikit-learn does, so the samples agree
        n_rows = len(self.weights)
        picks = self._random.choice(n_rows, n_rows, p=self.weights)
        return np.bincount(picks, minlength=n_rows) / n_rows

    def measure(self, outputs: Floats, rounding: float) -> float:
        misses = np.abs(outputs - self._y)
        largest = misses.max()
        self._losses = self._loss(
            np.divide(misses, largest if largest > rounding else np.inf, misses)
        )
        return float(np.einsum("i,i", self._losses, self.weights))

    def update(self, outputs: Floats, alpha: float) -> None:
        """Weights are kept as logarithms, so none is ever lost to underflow."""
        self._losses *= 2 * alpha
        self._logs += self._losses
        self._logs -= self._logs.max()
        np.exp(np.maximum(self._logs, -200, out=self.weights), out=self.weights)
        self.weights /= self.weights.sum()
        self.all_alphas += alpha
        self._median.add(outputs[self._watched], alpha)
        self.absolute_error = self._error_of(self._median.medians)

    def _error_of(self, predictions: Floats | float) -> float:
        return float(np.abs(predictions - self._y[self._watched]) @ self._shares)
