"""What each member adds to each margin, for the solvers that set all coefficients at once."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from stumpwise.runtime.arrays import Array, Floats, Integers
from stumpwise.runtime.jit import U, kernel, reordered
from stumpwise.runtime.threads import map_in_threads, spans

_BLOCK = 2048  # margins that stay in the cache while every member passes over them
_PIECES = 4  # fixed, so that the number of threads changes no sum


class MarginMatrix:
    """A line for each member and a column for each margin. Plain votes take a byte a cell."""

    def __init__(self, cells: Array, n_threads: int = 1) -> None:
        self._room, self._n_members, self._n_threads = cells, len(cells), n_threads

    @classmethod
    def empty(cls, n_margins: int, n_threads: int = 1) -> "MarginMatrix":
        return cls(np.empty((0, n_margins), np.int8), n_threads)

    def __len__(self) -> int:
        return self._n_members

    @property
    def cells(self) -> Array:
        return self._room[: self._n_members]

    def append(self, line: Array) -> None:
        dtype = np.result_type(self._room.dtype, cell_type(line))
        if len(self) == len(self._room) or dtype != self._room.dtype:
            room = np.empty((2 * len(self) + 8, len(line)), dtype)
            room[: len(self)] = self.cells
            self._room = room
        self._room[len(self)] = line
        self._n_members += 1

    def select(self, members: Any) -> "MarginMatrix":
        return MarginMatrix(self.cells[members], self._n_threads)

    def margins(self, coefs: Floats) -> Floats:
        out = np.zeros(self._room.shape[1])
        _add_lines(self.cells, coefs, out)
        return out

    def edges(self, weights: Floats) -> Floats:
        """Return each member's weighted sum over the margins."""
        out = np.zeros(len(self))
        _weigh_lines(self.cells, weights, False, out)
        return out

    def squares(self, weights: Floats) -> Floats:
        """Return the diagonal of `gram`."""
        out = np.zeros(len(self))
        _weigh_lines(self.cells, weights, True, out)
        return out

    def group_edges(self, places: Integers, weights: Floats, starts: Integers) -> Floats:
        """Return `edges` for each run of `places` between two `starts`, as (groups, members)."""
        out = np.empty((len(starts) - 1, len(self)))
        _weigh_groups(self.cells, places, weights, starts, out)
        return out

    def gram(self, weights: Floats) -> Floats:
        """Return the weighted sum of products for each pair of members."""
        roots, blocks = np.sqrt(weights), spans(len(weights), _BLOCK)

        def total(piece: int) -> Floats:
            out = np.zeros((len(self), len(self)))
            for span in blocks[piece::_PIECES]:
                scaled = self.cells[:, span] * roots[span]
                out += scaled @ scaled.T
            return out

        n_threads = self._n_threads if self.cells.size > 1 << 20 else 1
        with one_blas_thread():
            return np.sum(map_in_threads(total, range(min(_PIECES, len(blocks))), n_threads), 0)


def cell_type(values: Array) -> Any:
    is_whole = np.abs(values).max(initial=0) < 128 and (values == values.round()).all()
    return np.int8 if is_whole else np.float32


def one_blas_thread() -> AbstractContextManager[Any]:
    """BLAS's own threads would change its sums, and would ignore `n_jobs`."""
    return _libraries().limit(limits=1, user_api="blas")


_libraries = cache(ThreadpoolController)


@kernel
def _add_lines(cells: Array, coefs: Floats, out: Floats) -> None:
    for start in range(0, len(out), _BLOCK):
        for t in range(len(cells)):
            line, coef = cells[t], coefs[t]
            if coef != 0:
                for i in range(start, min(start + _BLOCK, len(out))):
                    out[U(i)] += coef * line[U(i)]


@reordered
def _dot(line: Array, weights: Floats, squared: bool, start: int, stop: int) -> float:
    total = 0.0
    for i in range(start, stop):
        cell = np.float64(line[U(i)])
        total += (cell * cell if squared else cell) * weights[U(i)]
    return total


@kernel
def _weigh_lines(cells: Array, weights: Floats, squared: bool, out: Floats) -> None:
    for start in range(0, len(weights), _BLOCK):
        for t in range(len(cells)):
            out[t] += _dot(cells[t], weights, squared, start, min(start + _BLOCK, len(weights)))


@kernel
def _weigh_groups(
    cells: Array, places: Integers, weights: Floats, starts: Integers, out: Floats
) -> None:
    for t in range(len(cells)):
        line = cells[t]
        for group in range(len(out)):
            total = 0.0
            for i in range(starts[group], starts[group + 1]):
                total += line[U(places[U(i)])] * weights[U(i)]
            out[group, t] = total
