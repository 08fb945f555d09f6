"""BrownBoost (Freund 2001)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import erfcinv

from stumpwise.boosters.brown_margins import Margins
from stumpwise.boosters.brown_potential import LONGEST_STEP, Potential
from stumpwise.boosting.booster import NO_EDGE, Booster, Past, Round, Rounds, StopReason, step_for
from stumpwise.boosting.learner import Learner
from stumpwise.boosting.rows import Rows
from stumpwise.runtime.arrays import Floats
from stumpwise.runtime.crew import Crew

_NO_TIME = 1e-9
_STALLED = 0.495  # above this error, a round takes next to no time
# Both are for classes of equal weight, and shrink with the weight outside the largest class.
_USUAL_TARGET, _CONCESSION = 0.02, 0.01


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

    target_error: float | None = None

    def rounds(self, rows: Rows, learner: Learner, past: Past | None) -> Rounds:
        target, concession = self._aims(rows)
        game = self._game(rows, past, learner.crew)
        while game.time > _NO_TIME:
            h = learner.fit(game.margins.weights)
            error = h.error_of(h.signs)
            if error > _STALLED and learner.may_draw_again():
                continue
            if error >= 0.5 - NO_EDGE:
                return StopReason.NO_EDGE
            potential = Potential(game.margins.moments(h), game.target)
            best = potential.best_step(game.time, guess=step_for(error) / (2 * game.unit))
            step = min(self.learning_rate * best, LONGEST_STEP)
            if potential(min(step, best), 0.0) <= game.target:
                step = potential.last_step(min(step, best))
            game.advance(step, potential.time_after(step))
            earlier_loss, loss = potential(0.0, 0.0), potential(step, 0.0)
            yield Round([h.voter()], [step * game.unit], error, loss / earlier_loss, loss)
            if error > _STALLED:
                game.aim_at(game.target + concession)
        return StopReason.CONVERGED if game.target == target else StopReason.NO_EDGE

    def row_weights(self, rows: Rows, past: Past) -> Floats:
        return self._game(rows, past, Crew(1)).margins.weights.lanes.sum(axis=1)

    def _game(self, rows: Rows, past: Past | None, crew: Crew) -> "_Game":
        target, concession = self._aims(rows)
        if past is None:
            return _Game(Margins(rows, 0.0, crew), target)
        n_stalls = np.count_nonzero(past.history.get("error", np.empty(0)) > _STALLED)
        return _Game(Margins(rows, past.scores(rows), crew), target + concession * n_stalls)

    def _aims(self, rows: Rows) -> tuple[float, float]:
        """Return the first target, and a stall's concession. Neither gives up a rare class."""
        priors = rows.shards.sum(np.bincount(rows.y, rows.weights, rows.n_classes).astype(float))
        scale = float(np.clip(2 * (1 - priors.max()), 1e-7, 1))
        return self.target_error or scale * _USUAL_TARGET, scale * _CONCESSION


class _Game:
    """The margins and the time left, both in the `unit` sqrt(c)."""

    def __init__(self, margins: Margins, target: float) -> None:
        self.margins, self.unit = margins, 1.0
        self.aim_at(target)

    def aim_at(self, target: float) -> None:
        """The potential always equals the target, so the margins tell the time."""
        self.target = min(target, 0.5 - _NO_TIME / 10)
        earlier_unit, self.unit = self.unit, float(erfcinv(2 * self.target))
        self.margins.stretch(earlier_unit / self.unit)
        self.advance(0.0, Potential(self.margins.moments(), self.target).time_after(0.0, self.unit))

    def advance(self, step: float, time: float) -> None:
        self.time = max(time, 0.0)
        self.margins.advance(step, self.time)
