"""The published ways to choose some of a model's members. Those kept keep their coefficients."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stumpwise.boosting.contests import Contests, line_coefs
from stumpwise.boosting.margin_matrix import MarginMatrix
from stumpwise.boosting.rows import Rows
from stumpwise.model.ensemble import Ensemble
from stumpwise.model.model import Model
from stumpwise.runtime.arrays import Array, Floats
from stumpwise.runtime.jit import U, kernel, reordered
from stumpwise.runtime.threads import map_in_threads, spans

_MOST_CONTESTS, _LEAST_ROWS = 16_384, 2048
_BACKFITTING_PASSES = 2
_BLOCK = 1024


@dataclass(frozen=True, eq=False)
class Pruner:
    """Each method takes the number of members to keep. Work that they share is done once."""

    model: Model
    rows: Rows

    def coefficient(self, n_members: int) -> Ensemble:
        """Keep the largest coefficients; in a sum, times the mean size of the member's output."""
        ensemble = self.model.ensemble
        if ensemble.combination == "median":
            return self._best(ensemble.coefs, n_members)
        leaves = enumerate(self._leaves)
        sizes = [np.abs(ensemble.leaf_scores(t)).max(axis=1)[at].mean() for t, at in leaves]
        return self._best(np.abs(ensemble.coefs) * sizes, n_members)

    def margin(self, n_members: int) -> Ensemble:
        """Keep the members that add most to the mean margin."""
        gifts = self._matrix.edges(self._contests.weights) * self.model.ensemble.coefs
        return self._best(gifts, n_members)

    def kappa(self, n_members: int) -> Ensemble:
        """Keep the pairs that agree least beyond chance (Margineantu and Dietterich 1997)."""
        return self._best(-self._least_kappas, n_members)

    def reduce_error(self, n_members: int) -> Ensemble:
        """Add the member that lowers the error most, and then backfit: try to better each in turn.

        Of members with equal errors, the one that leaves the larger margins wins.
        """
        ensemble, cells, rows = self.model.ensemble, self._matrix.cells, self._contests.rows
        weights = np.array(rows.weights) if rows.y.ndim == 1 else self._contests.weights
        constants = self._lines.select(slice(len(ensemble), None))
        margins = constants.margins(line_coefs(ensemble)[len(ensemble) :])
        pieces, chosen = spans(len(ensemble), 256), [-1] * n_members

        def errors_with(span: slice) -> Floats:
            errors = np.zeros(span.stop - span.start)
            _errors(cells[span], ensemble.coefs[span], margins, weights, np.empty(_BLOCK), errors)
            return errors

        for _ in range(1 + _BACKFITTING_PASSES):
            before = chosen.copy()
            for place, old in enumerate(before):
                if old >= 0:
                    margins -= ensemble.coefs[old] * cells[old].astype(np.float64)
                errors = np.concatenate(map_in_threads(errors_with, pieces, rows.n_threads))
                errors[[t for t in chosen if t not in (-1, old)]] = np.inf
                new = chosen[place] = int(errors.round(12).argmin())
                margins += ensemble.coefs[new] * cells[new].astype(np.float64)
            if chosen == before:
                break
        return ensemble.select(sorted(chosen))

    def merge(self, n_members: int) -> Ensemble:
        """Give a member's coefficient to the one most like it (Tamon and Xiang 2000).

        Each time, it is the member for which that moves the margins least.
        """
        coefs, distances = self.model.ensemble.coefs.copy(), self._distances.copy()
        nearest, everyone = distances.argmin(axis=1), np.arange(len(coefs))
        is_kept = np.ones(len(coefs), bool)
        for _ in range(len(coefs) - n_members):
            leaver = np.where(is_kept, coefs**2 * distances[everyone, nearest], np.inf).argmin()
            coefs[nearest[leaver]] += coefs[leaver]
            is_kept[leaver], distances[:, leaver] = False, np.inf
            bereft = is_kept & (nearest == leaver)
            nearest[bereft] = distances[bereft].argmin(axis=1)
        return self.model.ensemble.select(everyone[is_kept], coefs[is_kept])

    def _best(self, merits: Floats, n_members: int) -> Ensemble:
        return self.model.ensemble.select(np.sort((-merits).argsort(kind="stable")[:n_members]))

    @cached_property
    def _contests(self) -> Contests:
        n_rows = max(_MOST_CONTESTS // self.rows.signs.shape[1], _LEAST_ROWS)
        return Contests.of(self.rows.sample(n_rows))

    @cached_property
    def _lines(self) -> MarginMatrix:
        return self._contests.matrix(self.model.ensemble)

    @cached_property
    def _matrix(self) -> MarginMatrix:
        return self._lines.select(slice(len(self.model.ensemble)))

    @cached_property
    def _leaves(self) -> Array:
        rows = self._contests.rows
        return self.model.ensemble.leaves(rows.table.take(rows.order), rows.n_threads)

    @cached_property
    def _distances(self) -> Floats:
        products = self._matrix.gram(self._contests.weights)
        distances = products.diagonal() + products.diagonal()[:, None] - 2 * products
        np.fill_diagonal(distances, np.inf)
        return distances

    @cached_property
    def _least_kappas(self) -> Floats:
        """Taking pairs in ascending order of kappa takes members in the order of these."""
        ensemble, rows = self.model.ensemble, self._contests.rows
        winners, leaves = self.model.target.winners, enumerate(self._leaves)
        votes = np.array([winners(ensemble.leaf_scores(t))[at] for t, at in leaves])
        weights, (agreement, by_chance) = np.array(rows.weights), np.zeros((2, *[len(votes)] * 2))
        for k in range(rows.n_classes):
            in_favour = MarginMatrix((votes == k).view(np.int8), rows.n_threads)
            agreement += in_favour.gram(weights)
            by_chance += np.outer(*[in_favour.edges(weights)] * 2)
        kappas = 1 - (1 - agreement + 1e-12) / (1 - by_chance + 1e-12)
        return kappas.min(axis=1).round(9)


@reordered
def _cost(least: Floats, weights: Floats, start: int, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += weights[U(start + i)] * ((least[U(i)] <= 1e-9) - 1e-7 * min(least[U(i)], 1.0))
    return total


@kernel
def _errors(
    cells: Array, coefs: Floats, margins: Floats, weights: Floats, least: Floats, out: Floats
) -> None:
    """For each member, add up the weight of the rows that lose a contest once it is added."""
    for start in range(0, len(weights), len(least)):
        size = min(len(least), len(weights) - start)
        for t in range(len(cells)):
            line, coef = cells[t], coefs[t]
            for first in range(start, len(margins), len(weights)):
                for i in range(size):
                    margin = margins[U(first + i)] + coef * line[U(first + i)]
                    is_least = (first == start) | (margin < least[U(i)])
                    least[U(i)] = margin if is_least else least[U(i)]
            out[t] += _cost(least, weights, start, size)
