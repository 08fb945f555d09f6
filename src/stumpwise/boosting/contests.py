"""Labelled rows as two-sided contests, each with a margin that is linear in the coefficients.

A row's class has a contest with each other class, and a single score or a label has one with zero.
So one set of solvers serves every classifier.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stumpwise.boosting.margin_matrix import MarginMatrix, cell_type
from stumpwise.boosting.rows import Rows
from stumpwise.model.ensemble import Ensemble
from stumpwise.runtime.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class Contests:
    """Scores are numbered as the ensemble's, followed by one that is always zero."""

    rows: Rows
    places: Integers  # in `rows`
    favourites: Integers  # the score that should be the higher
    rivals: Integers
    weights: Floats  # they add up to 1

    @classmethod
    def of(cls, rows: Rows) -> Self:
        """Return them all: each row's first contest, then each row's second, and so on."""
        n_scores = rows.signs.shape[1]
        if rows.y.ndim == 1 and n_scores > 1:
            own = rows.y.astype(np.int16)
            rivals = (own + np.arange(1, n_scores, dtype=np.int16)[:, None]) % n_scores
            favourites = np.broadcast_to(own, rivals.shape)
        else:
            scores, is_positive = np.arange(n_scores, dtype=np.int32)[:, None], rows.signs.T > 0
            favourites = np.where(is_positive, scores, n_scores)
            rivals = np.where(is_positive, n_scores, scores)
        places = np.tile(np.arange(len(rows), dtype=np.int32), len(rivals))
        weights = rows.weights[places] / len(rivals)
        return cls(rows, places, favourites.ravel(), rivals.ravel(), weights)

    def __len__(self) -> int:
        return len(self.places)

    def margins(self, ensemble: Ensemble) -> Floats:
        scores = _with_zero(ensemble.scores(self.rows.table, self.rows.n_threads))
        at = self.rows.order[self.places]
        return scores[at, self.favourites] - scores[at, self.rivals]

    def sample(self, size: int, interest: Floats) -> Self:
        """Return about `size`, drawn by weight times interest, and weighted to stand for all."""
        if len(self) <= size:
            return self
        chances = self.weights * interest
        for _ in range(8):
            chances = np.minimum(chances * (size / chances.sum()), 1)
        drawn = np.flatnonzero(np.random.default_rng(0).random(len(self)) < chances)
        weights = self.weights[drawn] / chances[drawn]
        return replace(
            self,
            places=self.places[drawn],
            favourites=self.favourites[drawn],
            rivals=self.rivals[drawn],
            weights=weights / weights.sum(),
        )

    def matrix(self, ensemble: Ensemble) -> MarginMatrix:
        """Return a line for each member, and then one for a constant added to each score."""
        distinct, at = np.unique(self.places, return_inverse=True)
        rows, width = self.rows, ensemble.n_outputs + 1
        leaves = ensemble.leaves(rows.table.take(rows.order[distinct]), rows.n_threads)
        dtype = cell_type(np.append(ensemble.values, 2 * ensemble.values))
        cells = np.empty((len(ensemble) + width, len(self)), dtype)
        plain = replace(ensemble, combination="sum")  # centring changes no margin
        for t in range(len(ensemble)):
            outputs = _with_zero(plain.leaf_scores(t)).astype(dtype).ravel()
            starts = leaves[t].take(at).astype(np.int32) * width
            cells[t] = outputs.take(starts + self.favourites) - outputs.take(starts + self.rivals)
        for score, line in enumerate(cells[len(ensemble) :]):
            line[:] = (self.favourites == score).astype(dtype) - (self.rivals == score)
        return MarginMatrix(cells, rows.n_threads)


def line_coefs(ensemble: Ensemble) -> Floats:
    """Return the coefficient of each line of `Contests.matrix`. None is negative."""
    constants = np.append(ensemble.intercept, 0)
    return np.append(ensemble.coefs, constants - constants.min())


def with_line_coefs(ensemble: Ensemble, coefs: Floats) -> Ensemble:
    """The reverse of `line_coefs`, less the members whose coefficient is zero."""
    kept, constants = np.flatnonzero(coefs[: len(ensemble)]), coefs[len(ensemble) :]
    return replace(ensemble.select(kept, coefs[kept]), intercept=constants[:-1] - constants[-1])


def _with_zero(scores: Floats) -> Floats:
    return np.column_stack([scores, np.zeros(len(scores))])
