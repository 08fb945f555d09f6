"""The third pass: each partition as bins. A worker then joins its pieces into one shard."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stumpwise.dask.partitions import Partition
from stumpwise.dask.survey import TRAINING, Reader, group_sizes
from stumpwise.estimators.problem import Problem
from stumpwise.inputs.table import ColumnTable, Table
from stumpwise.runtime.arrays import Array, Floats, Integers
from stumpwise.trees.binning import bin_table, copies_of
from stumpwise.trees.edges import Edges


class Piece(NamedTuple):
    """The rows that count, sorted by group."""

    columns: list[Array]
    y: Array
    weights: Floats | None


class BinnedTable(Table):
    """Bins that read as numbers. Each stands for a value that every tree sends the same way."""

    def __init__(self, columns: Sequence[Array], edges: Edges) -> None:
        self._columns, self._edges = columns, edges
        self.n_rows, self.n_columns = len(columns[0]), len(columns)
        stand_ins = np.where(np.isnan(edges.value), edges.upper, edges.value)
        self._stand_ins = np.split(stand_ins, edges.starts[1:-1])

    def block(self, rows: slice | Integers, columns: Integers | None = None) -> Array:
        chosen = range(self.n_columns) if columns is None else columns.tolist()
        cells = np.empty((len(chosen), len(self._columns[0][rows])))
        for out, place in zip(cells, chosen, strict=True):
            self._stand_ins[place].take(self._columns[place][rows], out=out, mode="clip")
        return cells.T

    def take(self, rows: Integers) -> Table:
        return BinnedTable([column[rows] for column in self._columns], self._edges)


def bins_suffice(edges: Edges) -> bool:
    """Tell whether held-out rows can be scored by their bins.

    A small table has a bin for each value, and a threshold can lie anywhere between two of them.
    """
    return bool(np.isnan(edges.value[~edges.categorical.repeat(np.diff(edges.starts))]).all())


def pieces_of(
    partition: Partition, reader: Reader, edges: Edges, sizes: Integers
) -> list[Piece | None]:
    """Return its training and its held-out piece. `sizes` is what the survey found in it."""
    pieces: list[Piece | None] = [None, None]
    for role, problem in enumerate(reader.problems(partition)):
        if np.any((group_sizes(problem) if problem else 0) != sizes[role]):
            raise ValueError(
                f"partition {partition.number} has other rows each time that it is computed; "
                "persist X and y, or write them to files"
            )
        if problem and sizes[role].any():
            pieces[role] = _piece(problem, edges, role == TRAINING or bins_suffice(edges))
    return pieces


def _piece(problem: Problem, edges: Edges, binned: bool) -> Piece:
    rows = problem.rows()
    if binned:
        bins = bin_table(problem.table, rows.order, edges, by_rows=False, n_threads=1)
        columns = [copies_of(bins, place)[0] for place in range(problem.table.n_columns)]
    else:
        columns = list(problem.table.block(rows.order).T)
    return Piece(columns, rows.y, None if problem.weights is None else problem.weights[rows.order])


def held_out_table(n_rows: int, edges: Edges) -> tuple[Table, list[Array]]:
    """Return an unfilled table for the pieces of held-out rows, and its columns."""
    binned = bins_suffice(edges)
    columns = [
        np.empty(n_rows, np.min_scalar_type(n_bins - 1) if binned else np.float64)
        for n_bins in np.diff(edges.starts)
    ]
    return BinnedTable(columns, edges) if binned else ColumnTable(columns), columns


def starts_of(sizes: Integers) -> Integers:
    """Return where each (piece, group) starts, if rows go by group and then by piece."""
    return sizes.T.cumsum().reshape(sizes.T.shape).T - sizes


class Joiner:
    """Copies pieces into a shard's columns, loading one at a time: the others may be on disk."""

    def __init__(self, whole: Problem, sizes: Integers, load: Callable[[int], Piece | None]):
        self._sizes, self._load = sizes, load
        self.n_rows = int(sizes.sum())
        kind = np.min_scalar_type(sizes.shape[1]) if whole.y.ndim == 1 else np.dtype(bool)
        self.y = np.empty((self.n_rows, *whole.y.shape[1:]), kind)
        self.weights: Floats | None = None

    def fill(self, copies: Sequence[Sequence[Array]]) -> None:
        """`copies` has, for each column, the arrays that are to hold it."""
        for piece, moves in self._pieces():
            if piece.weights is not None and self.weights is None:
                self.weights = np.ones(self.n_rows)
            for source, target in moves:
                self.y[target] = piece.y[source]
                if self.weights is not None and piece.weights is not None:
                    self.weights[target] = piece.weights[source]
                for column, arrays in zip(piece.columns, copies, strict=True):
                    for array in arrays:
                        array[target] = column[source]

    def _pieces(self) -> Iterator[tuple[Piece, list[tuple[slice, slice]]]]:
        for index, starts in enumerate(starts_of(self._sizes)):
            sizes = self._sizes[index]
            if sizes.any() and (piece := self._load(index)):
                ends = zip(sizes.cumsum() - sizes, starts, sizes, strict=True)
                yield piece, [(slice(a, a + n), slice(b, b + n)) for a, b, n in ends if n]
