"""BrownBoost (Freund 2001)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import erfcinv

from stumpwise.boosters.brown_potential import LONGEST_STEP, Potential
from stumpwise.boosters.mh import label_shares
from stumpwise.boosting.booster import NO_EDGE, Booster, Past, Round, Rounds, StopReason, step_for
from stumpwise.boosting.distributions import ClassWeights, LabelWeights
from stumpwise.boosting.learner import Hypothesis, Learner
from stumpwise.boosting.rows import Rows
from stumpwise.runtime.arrays import Floats

_NO_TIME = 1e-9
_STALLED = 0.495  # above this error, a round takes next to no time
_CONCESSION = 0.01


@dataclass(frozen=True)
class Brown(Booster):
    """A row of margin r weighs exp(-(r + s)^2 / c), where s, the time left, runs from c to 0.

    So rows that stay wrong are given up. A round takes the step alpha and the time together: the
    mean of erfc((r + s) / sqrt(c)) / 2 stays at `target_error`, and the hypothesis is left with no
    edge. The loss is that mean at s = 0, so it reaches the target as the time runs out.

    If the target is out of reach, the edges vanish and the paper's clock stands still. Here each
    such round raises the target a little, and the game goes on from the margins that it has.

    With more than two classes the examples are the (row, class) pairs of AdaBoost.MH.
    """

    target_error: float = 0.02

    def rounds(self, rows: Rows, learner: Learner, past: Past | None) -> Rounds:
        game = self._game(rows, past)
        while game.time > _NO_TIME:
            h = learner.fit(game.distribution())
            error = h.error_of(h.signs)
            if error > _STALLED and learner.may_draw_again():
                continue
            if error >= 0.5 - NO_EDGE:
                return StopReason.NO_EDGE
            potential = game.potential_of(h)
            best = potential.best_step(game.time, step_for(error) / (2 * game.unit))
            step = min(self.learning_rate * best, LONGEST_STEP)
            if potential(min(step, best), 0.0) <= game.target:
                step = potential.last_step(min(step, best))
            earlier_loss, loss = potential(0.0, 0.0), potential(step, 0.0)
            game.advance(step, potential.time_after(step))
            yield Round([h.voter()], [step * game.unit], error, loss / earlier_loss, loss)
            if error > _STALLED:
                game.aim_at(game.target + _CONCESSION)
        return StopReason.CONVERGED if game.target == self.target_error else StopReason.NO_EDGE

    def row_weights(self, rows: Rows, past: Past) -> Floats:
        return self._game(rows, past).distribution().lanes.sum(axis=1)

    def _game(self, rows: Rows, past: Past | None) -> "_Game":
        if past is None:
            return _Game(rows, 0.0, self.target_error)
        n_stalls = np.count_nonzero(past.history.get("error", np.empty(0)) > _STALLED)
        return _Game(rows, past.scores(rows), self.target_error + _CONCESSION * n_stalls)


class _Game:
    """The (rows, scores) margins and the time left, both in units of sqrt(c)."""

    def __init__(self, rows: Rows, scores: Floats | float, target: float) -> None:
        self._rows, self._signs = rows, rows.signs.astype(np.float64)
        self._margins, self.unit = self._signs * scores, 1.0
        self._agreements, self._scratch = np.zeros((2, *self._signs.shape))
        self._shares = rows.weights[:, None] * label_shares(rows) + self._scratch
        self._weights = ClassWeights(rows) if rows.n_classes == 2 else LabelWeights(rows, 1.0)
        self.aim_at(target)

    def aim_at(self, target: float) -> None:
        """The potential always equals the target, so the margins tell the time."""
        self.target = min(target, 0.5 - _NO_TIME / 10)
        earlier_unit, self.unit = self.unit, float(erfcinv(2 * self.target))
        self._margins *= earlier_unit / self.unit
        self.time = max(self._potential().time_after(0.0, self.unit), 0.0)

    def distribution(self) -> ClassWeights | LabelWeights:
        z = np.add(self._margins, self.time, out=self._scratch)
        np.negative(np.square(z, out=z), out=z)
        np.exp(z.clip(-200, 0, out=z), out=z)  # smaller weights would be slow, and are as nothing
        z *= self._shares
        self._weights.assign(z[:, 0] if z.shape[1] == 1 else z)
        return self._weights

    def potential_of(self, h: Hypothesis) -> Potential:
        if self._signs.shape[1] == 1:
            self._agreements.fill(0)
            h.add_to_rows(self._agreements[:, 0], h.signs)
        else:
            leaves = np.zeros(len(self._rows))
            h.add_to_rows(leaves, np.arange(len(h.signs), dtype=np.float64))
            h.signs.take(leaves.astype(np.intp), axis=0, out=self._agreements, mode="clip")
        self._agreements *= self._signs
        return self._potential()

    def advance(self, step: float, time: float) -> None:
        self._agreements *= step
        self._margins += self._agreements
        self.time = time

    def _potential(self) -> Potential:
        return Potential(
            self._margins, self._agreements, self._shares, self.target, self._rows.shards
        )
