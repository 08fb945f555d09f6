"""Solving again for the coefficients of a fitted model: of all its members, or of the best few."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from stumpwise.boosting.contests import Contests, line_coefs, with_line_coefs
from stumpwise.boosting.margin_matrix import MarginMatrix, one_blas_thread
from stumpwise.boosting.newton import ExponentialLoss, LogisticLoss, Loss, Terms, minimise
from stumpwise.boosting.rows import Rows
from stumpwise.boosting.soft_margin import best_vote, workable_nu
from stumpwise.inputs.table import ArrayTable
from stumpwise.model.ensemble import Ensemble
from stumpwise.model.model import Model
from stumpwise.runtime.arrays import Floats, Integers

_MOST_CELLS = 1 << 27  # of members by contests; beyond it, the contests are sampled
_ROWS_FOR_LABELS = 10_000  # with this many, the labels and the model's chances count equally
_LEAST_ROWS = 6000  # fewer are made up to this with hybrids
_SWAPPED = 0.2  # the share of a hybrid's cells that come from a second row
_SHORTLIST = 160  # the steepest members, whose overlap with those chosen is worked out
_SAMPLE = 24_000  # contests to imitate


def backfitted(model: Model, rows: Rows, logistic: bool) -> Ensemble:
    """Minimise the exponential loss of the margins, or the logistic loss."""
    contests, matrix, coefs = _whole_problem(model, rows)
    loss: Loss = (LogisticLoss if logistic else ExponentialLoss)(contests.weights)
    # The logistic loss is of the log-odds, and the exponential loss of half of them.
    scale = model.link.scale if logistic else 1.0
    return _with_first_lines(model.ensemble, minimise(matrix, loss, coefs * scale) / scale)


def with_largest_margin(model: Model, rows: Rows, nu: float | None) -> Ensemble:
    """Solve LPBoost's program over the model's members."""
    contests, matrix, coefs = _whole_problem(model, rows)
    nu = nu or workable_nu(matrix, contests.weights, coefs)
    coefs, soft_margin = best_vote(matrix, contests.weights, nu)
    if soft_margin <= 0:
        raise ValueError(f"no vote of these members has a positive margin at nu={nu:g}; raise nu")
    return _with_first_lines(model.ensemble, coefs)


class Imitation:
    """Chooses members one by one, and solves for their coefficients, to match a model's chances.

    The chances say more than the labels do, and hold less noise for the few members to learn. The
    more rows there are, the more the labels count beside them.
    """

    def __init__(self, model: Model, rows: Rows) -> None:
        self._model, self._rows = model, rows

    def __call__(self, n_members: int) -> Ensemble:
        ensemble, (matrix, loss) = self._model.ensemble, self._problem
        is_member = np.arange(len(matrix)) < len(ensemble)
        coefs, stalls = np.zeros(len(matrix)), 0

        def solve(lines: Integers, tolerance: float) -> None:
            coefs[lines] = minimise(matrix.select(lines), loss, coefs[lines], tolerance)

        solve(np.flatnonzero(~is_member), 1e-3)
        while (size := len(coefs[is_member].nonzero()[0])) < n_members and stalls < 3:
            held = np.flatnonzero((coefs > 0) | ~is_member)
            wanted = min(n_members - size, 1 + size // 2)
            new = _most_helpful(matrix, loss(matrix.margins(coefs)), held, wanted)
            solve(np.append(held, new), 1e-3)
            stalls += int(np.count_nonzero(coefs[is_member]) <= size)
        solve(np.flatnonzero((coefs > 0) | ~is_member), 1e-4)
        return with_line_coefs(ensemble, coefs / _sharpness(self._model))

    @cached_property
    def _problem(self) -> tuple[MarginMatrix, Loss]:
        ensemble = self._model.ensemble
        size = min(max(_SAMPLE, 24 * len(ensemble)), max(8192, _MOST_CELLS // len(ensemble)))
        rows = _with_hybrids(self._model, self._rows)
        contests = _telling_contests(self._model, rows, size)
        matrix = contests.matrix(ensemble)
        chances = expit(_sharpness(self._model) * matrix.margins(line_coefs(ensemble)))
        n_given = len(self._rows)  # hybrids come after these
        trust = n_given / (n_given + _ROWS_FOR_LABELS) * (contests.places < n_given)
        return matrix, LogisticLoss(contests.weights, trust + (1 - trust) * chances)


def _with_hybrids(model: Model, rows: Rows) -> Rows:
    """Add mixtures of the rows, labelled by the model (Buciluă, Caruana and Niculescu-Mizil 2006).

    On a few rows, too many sets of members match the model, and they differ everywhere else.
    """
    n_new = min(_LEAST_ROWS, _MOST_CELLS // 32 // rows.table.n_columns) - len(rows)
    if n_new <= 0:
        return rows
    rng, cells = np.random.default_rng(0), rows.table.block(rows.order)
    first, second = rng.choice(len(rows), (2, n_new), p=rows.weights)
    is_swapped = rng.random((n_new, cells.shape[1])) < _SWAPPED
    hybrids = np.where(is_swapped, cells[second], cells[first])
    scores = model.ensemble.scores(ArrayTable(hybrids))
    y = np.concatenate([rows.y, scores > 0 if rows.y.ndim == 2 else model.target.winners(scores)])
    weights = np.append(rows.weights * len(rows), np.ones(n_new)) / len(y)
    table = ArrayTable(np.concatenate([cells, hybrids]))
    return replace(rows, table=table, order=np.arange(len(y)), y=y, weights=weights)


def _most_helpful(matrix: MarginMatrix, terms: Terms, held: Integers, wanted: int) -> Integers:
    """Choose lines in turn, each by the fall in the loss's quadratic once all are solved again."""
    gradient = matrix.edges(terms.slopes)
    gradient[held] = 0
    promise = gradient / np.sqrt(matrix.squares(terms.curvatures) + 1e-300)
    promise[held] = np.inf
    listed = promise.argsort(kind="stable")[: min(_SHORTLIST + wanted, len(matrix) - len(held))]
    hessian = matrix.select(np.append(held, listed)).gram(terms.curvatures)
    hessian += 1e-9 * hessian.diagonal().max() * np.eye(len(hessian))
    n, gradient, chosen = len(held), gradient[listed], []
    with one_blas_thread():
        left = hessian[n:, n:] - hessian[n:, :n] @ np.linalg.solve(hessian[:n, :n], hessian[:n, n:])
    least = 1e-7 * hessian.diagonal().max()  # below this, the chosen lines already span it
    for _ in range(min(wanted, len(listed))):
        gains = np.where(left.diagonal() > least, gradient, 0) / np.sqrt(
            left.diagonal().clip(least)
        )
        best = int(gains.argmin())
        if gains[best] > -1e-6:
            break
        chosen.append(best)
        column = left[:, best] / left[best, best]
        gradient, left = gradient - column * gradient[best], left - np.outer(column, left[best])
    return listed[chosen]


def _whole_problem(model: Model, rows: Rows) -> tuple[Contests, MarginMatrix, Floats]:
    """An intercept is solved for only if the model has one."""
    ensemble = model.ensemble
    contests = _telling_contests(model, rows, _MOST_CELLS // len(ensemble))
    lines = slice(None if ensemble.intercept.any() else len(ensemble))
    return contests, contests.matrix(ensemble).select(lines), line_coefs(ensemble)[lines].clip(0)


def _with_first_lines(ensemble: Ensemble, coefs: Floats) -> Ensemble:
    return with_line_coefs(ensemble, np.pad(coefs, (0, len(line_coefs(ensemble)) - len(coefs))))


def _telling_contests(model: Model, rows: Rows, size: int) -> Contests:
    """Where there are too many, contests that the model wins easily are mostly left out."""
    contests = Contests.of(rows)
    if len(contests) <= size:
        return contests
    doubts = expit(-_sharpness(model) * contests.margins(model.ensemble))
    return contests.sample(size, np.sqrt(doubts) + 0.01)


def _sharpness(model: Model) -> float:
    """Return the log-odds of a contest for each unit of margin."""
    link = model.link
    return link.scale / link.temperature * (2 if link.kind == "clipped" else 1)  # its slope at zero
