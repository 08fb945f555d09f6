"""LogitBoost's passes over the rows: from scores to working weights and responses."""

from abc import ABC, abstractmethod

import numpy as np

from stumpwise.boosters.losses import MarginLoss
from stumpwise.boosting.distributions import Responses
from stumpwise.boosting.rows import Rows
from stumpwise.runtime.arrays import Array, Floats
from stumpwise.runtime.crew import Crew, Task
from stumpwise.runtime.elementary import dot, exp, log1p
from stumpwise.runtime.jit import inlined, subroutine
from stumpwise.runtime.structs import Struct

WEIGHT_FLOOR = 1e-16
_SPAN = 1024  # rows in a task
_FURTHEST = 300.0  # in log-odds; products of two such chances do not underflow


class NewtonResponses(Responses, ABC):
    """`scores` is F, and `pulls` is minus the loss's gradient in it, both as (scores, rows)."""

    def __init__(self, rows: Rows, scores: Floats) -> None:
        super().__init__(rows)
        self.scores, self.pulls = scores, np.empty_like(scores)

    @abstractmethod
    def refresh(self) -> Floats:
        """Take note of new scores, and return the mean loss and the training error."""

    @abstractmethod
    def aim_at(self, score: int) -> None:
        """Set the weights and responses for one of the scores, as they were at the last refresh."""


class MarginResponses(NewtonResponses):
    """For a loss that is written in NumPy."""

    def __init__(self, rows: Rows, scores: Floats, cap: float, loss: MarginLoss) -> None:
        super().__init__(rows, scores)
        self._cap, self._loss = cap, loss
        self._against = -np.ascontiguousarray(rows.signs.T, np.float64)
        self._curvatures = np.empty_like(scores)

    def refresh(self) -> Floats:
        return self.rows.total(self._refresh_span, len(self.scores))

    def aim_at(self, score: int) -> None:
        def assign(span: slice) -> float:
            curvature = self._curvatures[score, span]
            responses = (self.pulls[score, span] / curvature).clip(-self._cap, self._cap)
            self.assign(curvature * self.rows.weights[span], responses, span)
            return 0.0

        self.rows.total(assign)

    def _refresh_span(self, span: slice) -> Floats:
        against, scores, y = self._against[:, span], self.scores[:, span], self.rows.y[span]
        margins, shares = -against * scores, self.rows.weights[span]
        np.multiply(against, self._loss.derivative(margins), out=self.pulls[:, span])
        self._curvatures[:, span] = np.maximum(self._loss.curvature(margins), WEIGHT_FLOOR)
        if len(scores) == 1:
            is_wrong = margins[0] <= 0
        else:
            is_wrong = scores[y, np.arange(len(y))] < scores.max(axis=0)
        return np.array([(self._loss.value(margins) * shares).sum(), (is_wrong * shares).sum()])


class _State(Struct):
    scores: Floats
    pulls: Floats  # y* - p
    y: Array
    shares: Floats
    stats: Floats
    target: int
    cap: float
    sums: Floats  # (tasks, 2)
    scratch: Floats  # (threads, 4 * _SPAN)


class LogLossResponses(NewtonResponses):
    """The log loss of one score, half the log-odds, or of the softmax of several."""

    def __init__(self, rows: Rows, scores: Floats, cap: float, crew: Crew) -> None:
        super().__init__(rows, scores)
        self._crew, self._n_tasks = crew, -(-len(rows) // _SPAN)
        self._state = _State(
            scores=scores,
            pulls=self.pulls,
            y=rows.y.astype(np.int32),
            shares=np.array(rows.weights),
            stats=self.stats.ravel(),
            target=0,
            cap=float(cap),
            sums=np.zeros((self._n_tasks, 2)),
            scratch=np.zeros((crew.n_threads, 4 * _SPAN)),
        )

    def refresh(self) -> Floats:
        self._run(_refresh)
        return self.rows.shards.sum(self._state.sums.sum(axis=0))

    def aim_at(self, score: int) -> None:
        if score:  # refreshing aims at the first
            self._state.target = score
            self._run(_aim)

    def _run(self, task: Task) -> None:
        if self._state.stats.size != self.stats.size:  # the learner has added lanes
            self._state.stats = self.stats.ravel()
        self._crew.run(task, self._n_tasks, self._state)


@Task
def _refresh(state: _State, index: int, thread: int) -> None:
    first, scratch = index * _SPAN, state.scratch[thread]
    y = state.y[first : first + _SPAN]
    losses, mistakes = scratch[: len(y)], scratch[_SPAN:][: len(y)]
    if len(state.scores) == 1:
        scores, pulls = state.scores[0][first:], state.pulls[0][first:]
        for row in range(len(y)):
            sign = 2.0 * y[row] - 1
            odds_against = exp(min(max(-2 * sign * scores[row], -_FURTHEST), _FURTHEST))
            pulls[row] = sign * odds_against / (1 + odds_against)
            losses[row], mistakes[row] = log1p(odds_against), odds_against >= 1
    else:
        _softmax(state, first, y, losses, mistakes, scratch[2 * _SPAN :])
    state.sums[index, 0] = dot(losses, state.shares[first:])
    state.sums[index, 1] = dot(mistakes, state.shares[first:])
    _respond(state, 0, first)


@subroutine
def _softmax(
    state: _State, first: int, y: Array, losses: Floats, mistakes: Floats, scratch: Floats
) -> None:
    """Odds are taken against the row's own class, so its 1 - p never cancels to zero."""
    own, odds_against = scratch[: len(y)], scratch[_SPAN:][: len(y)]
    for row in range(len(y)):
        own[row] = state.scores[y[row], first + row]
        odds_against[row] = mistakes[row] = 0.0
    for k in range(len(state.scores)):
        scores, odds = state.scores[k][first:], state.pulls[k][first:]
        for row in range(len(y)):
            odds[row] = exp(min(max(scores[row] - own[row], -_FURTHEST), _FURTHEST)) * (y[row] != k)
        for row in range(len(y)):
            odds_against[row] += odds[row]
            mistakes[row] = max(mistakes[row], 1.0 * (odds[row] > 1))
    for row in range(len(y)):
        losses[row], own[row] = log1p(odds_against[row]), 1 / (1 + odds_against[row])
    for k in range(len(state.scores)):
        pulls = state.pulls[k][first:]
        for row in range(len(y)):
            pulls[row] = own[row] * (odds_against[row] * (y[row] == k) - pulls[row])


@Task
def _aim(state: _State, index: int, thread: int) -> None:
    _respond(state, state.target, index * _SPAN)


@subroutine
def _respond(state: _State, score: int, first: int) -> None:
    pulls, shares = state.pulls[score][first : first + _SPAN], state.shares[first:]
    unit, lanes = 0.5 if len(state.scores) == 1 else 1.0, len(state.stats) // len(state.y)
    if lanes == 2:
        _write(pulls, shares, state.cap, unit, state.stats[first * 2 :], 2)
    else:
        _write(pulls, shares, state.cap, unit, state.stats[first * lanes :], lanes)


@inlined
def _write(
    pulls: Floats, shares: Floats, cap: float, unit: float, stats: Floats, lanes: int
) -> None:
    """With q = y* - p, the weight p (1 - p) is |q| (1 - |q|), and so z is sign(q) / (1 - |q|)."""
    for row in range(len(pulls)):
        rest = max(1 - abs(pulls[row]), 1e-300)
        weight = shares[row] * max(abs(pulls[row]) * rest, WEIGHT_FLOOR)
        response = np.copysign(min(1 / rest, cap), pulls[row])
        stats[row * lanes], stats[row * lanes + 1] = weight, unit * weight * response
