"""Where each column is cut into bins."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from stumpwise.inputs.table import SparseTable, Table
from stumpwise.runtime.arrays import Array, Floats, Integers
from stumpwise.runtime.jit import U, bookkeeping, subroutine
from stumpwise.runtime.threads import map_in_threads, spans

SAMPLE_ROWS = 1 << 15
# A column with more categories than this can fit noise, and is treated with suspicion.
MANY_CATEGORIES = 32
_CELLS_AT_ONCE = 1 << 18


class Edges(NamedTuple):
    """Column j owns entries `starts[j]:starts[j + 1]`, one for each bin. Bin 0 holds missing cells.

    A category is binned by its code, and goes to bin 0 unless some bin's `value` equals it.
    """

    starts: Integers
    upper: Floats  # a number goes to the first bin whose `upper` it does not exceed
    value: Floats  # the only value in the bin, or NaN throughout a column whose bins are ranges
    categorical: Array


def find_edges(
    table: Table,
    weights: Floats | None,
    categorical: Mapping[int, int],
    max_bins: int | None,
    n_threads: int = 1,
) -> Edges:
    """Cut each column into at most `max_bins` bins of about equal weight, or one for each value.

    `categorical` maps a column to its number of categories. Rows of weight zero are ignored.
    """
    rows = slice(None) if weights is None else np.flatnonzero(weights)
    n_rows = table.n_rows if isinstance(rows, slice) else len(rows)
    limit = max_bins or n_rows + 1
    if isinstance(table, SparseTable):
        matrix = (table.matrix if weights is None else table.matrix[rows]).tocsc()
        stored = partial(_sparse_edges, matrix, _uneven(weights, rows), limit)
        pieces = map_in_threads(stored, spans(table.n_columns, 4096), n_threads)
    else:
        complete = max_bins is None or n_rows <= SAMPLE_ROWS
        sample = rows if complete else sample_rows(rows, n_rows)
        mass = _uneven(weights, sample)
        n_sampled = n_rows if complete else SAMPLE_ROWS
        source = table
        if not isinstance(sample, slice) and n_sampled * table.n_columns <= 16 * _CELLS_AT_ONCE:
            source, sample = table.take(sample), slice(None)  # whole rows are quicker to pick

        def cut(columns: slice) -> tuple[Array, ...]:
            cells = source.block(sample, np.arange(columns.start, columns.stop))
            return _dense_edges(cells, mass, limit, complete)

        width = max(1, _CELLS_AT_ONCE // n_sampled)
        pieces = map_in_threads(cut, spans(table.n_columns, width), n_threads)
    sizes, upper, value = map(np.concatenate, zip(*pieces, strict=True))
    starts = np.concatenate([[0], np.cumsum(sizes)])
    edges = Edges(starts, upper, value, np.zeros(table.n_columns, bool))
    counts = {j: count_categories(table, rows, j, size) for j, size in categorical.items()}
    return with_categories(edges, counts)


def count_categories(table: Table, rows: slice | Integers, column: int, size: int) -> Integers:
    codes = table.block(rows, np.array([column]))[:, 0]
    return np.bincount(codes[codes >= 0].astype(np.intp), minlength=size)


def with_categories(edges: Edges, counts: Mapping[int, Integers]) -> Edges:
    """Bin these columns by category instead, given how often each of their codes occurs."""
    if not counts:
        return edges
    uppers, values = (np.split(flat, edges.starts[1:-1]) for flat in (edges.upper, edges.value))
    is_categorical = edges.categorical.copy()
    for column, column_counts in counts.items():
        uppers[column], values[column] = category_edges(column_counts)
        is_categorical[column] = True
    starts = np.cumsum([0, *map(len, values)])
    return Edges(starts, np.concatenate(uppers), np.concatenate(values), is_categorical)


def category_edges(counts: Integers) -> tuple[Floats, Floats]:
    """Return `upper` and `value` for a column in which each code occurs that many times."""
    n_seen = np.count_nonzero(counts)
    # Among many categories, one that occurs once is an identifier: it predicts no other row.
    codes = np.flatnonzero(counts > (n_seen > MANY_CATEGORIES)).astype(np.float64)
    value = np.concatenate([[np.nan], codes if len(codes) else [np.nan]])
    return np.append(value[:-1], np.inf), value


def sample_rows(rows: slice | Integers, n_rows: int) -> Integers:
    """Draw one row from each of many stretches, so that sorted and periodic tables are covered."""
    bounds = np.arange(SAMPLE_ROWS + 1) * n_rows // SAMPLE_ROWS
    picks = bounds[:-1] + (np.random.default_rng(0).random(SAMPLE_ROWS) * np.diff(bounds))
    return picks.astype(np.intp) if isinstance(rows, slice) else rows[picks.astype(np.intp)]


def _uneven(weights: Floats | None, rows: slice | Integers) -> Floats | None:
    """Return the rows' weights, or None if they are equal, which allows a much quicker sort."""
    return None if weights is None or np.ptp(weights[rows]) == 0 else weights[rows]


def _dense_edges(
    cells: Array, mass: Floats | None, limit: int, complete: bool
) -> tuple[Array, ...]:
    n_rows, n_columns = cells.shape
    columns = np.array(cells.T, order="C")
    if mass is None:
        columns.sort(axis=1)
    else:
        order = columns.argsort(axis=1)
        columns, mass = np.take_along_axis(columns, order, 1), mass[order].ravel()
    starts = np.arange(n_columns + 1) * n_rows
    return _cut(columns.ravel(), mass, starts, np.zeros(n_columns), limit, complete)


def _sparse_edges(
    matrix: Any, weights: Floats | None, limit: int, columns: slice
) -> tuple[Array, ...]:
    starts = matrix.indptr[columns.start : columns.stop + 1].astype(np.int64)
    cells = slice(starts[0], starts[-1])
    values, lengths, starts = (
        matrix.data[cells].astype(np.float64),
        np.diff(starts),
        starts - starts[0],
    )
    mass = None if weights is None else weights[matrix.indices[cells]]
    # Most columns of counts or flags are in order as they stand.
    descents = 1 + np.flatnonzero(~(values[:-1] <= values[1:]))
    owners = starts.searchsorted(descents, "right") - 1
    unsorted = np.flatnonzero(np.bincount(owners[starts[owners] != descents]))
    for start, stop in zip(starts[unsorted].tolist(), starts[unsorted + 1].tolist(), strict=True):
        if mass is None:
            values[start:stop].sort()
        else:
            order = start + values[start:stop].argsort()
            values[start:stop], mass[start:stop] = values[order], mass[order]
    zeros = (matrix.shape[0] - lengths).astype(np.float64)
    if weights is not None:
        stored = np.bincount(np.repeat(np.arange(len(lengths)), lengths), mass, len(lengths))
        zeros = np.where(zeros > 0, np.maximum(weights.sum() - stored, weights.min()), 0)
    return _cut(values, mass, starts, zeros, limit, True)


def _cut(
    values: Array, mass: Floats | None, starts: Integers, zeros: Floats, limit: int, complete: bool
) -> tuple[Array, ...]:
    lengths = np.diff(starts)
    upper, value = np.empty((2, np.minimum(lengths + 1, limit).sum() + len(lengths)))
    sizes, scratch = np.empty(len(lengths), np.int64), np.empty((2, lengths.max() + 1))
    mass = np.empty(0) if mass is None else mass
    values = values.astype(np.float64, copy=False)
    used = _cut_columns(values, mass, starts, zeros, limit, complete, scratch, sizes, upper, value)
    return sizes, upper[:used], value[:used]


@bookkeeping
def _cut_columns(
    values: Floats,
    mass: Floats,
    starts: Integers,
    zeros: Floats,
    limit: int,
    complete: bool,
    scratch: Floats,
    sizes: Integers,
    upper: Floats,
    value: Floats,
) -> int:
    """Each column's values are sorted; `zeros` is the weight of the zeros that are not stored."""
    distinct, weight = scratch[0], scratch[1]
    used = 0
    for column in range(len(sizes)):
        n, at, stop, unstored = 0, starts[column], starts[column + 1], zeros[column]
        while True:
            x = values[U(at)] if at < stop else np.nan
            if unstored > 0 and not x < 0:
                x, w, unstored = 0.0, unstored, 0.0
            elif x == x:
                w = mass[U(at)] if len(mass) else 1.0
                at += 1
            else:
                break
            if n > 0 and x == distinct[U(n - 1)]:
                weight[U(n - 1)] += w
            else:
                distinct[U(n)], weight[U(n)] = x, w
                n += 1
        n_bins = 1 + _place_edges(distinct, weight, n, limit, upper[used + 1 :])
        upper[used] = np.nan
        for k in range(n_bins):
            value[used + k] = distinct[k - 1] if complete and 0 < k <= n <= limit else np.nan
        sizes[column] = n_bins
        used += n_bins
    return used


@subroutine
def _place_edges(distinct: Floats, weight: Floats, n: int, limit: int, upper: Floats) -> int:
    """A value too heavy to share a bin gets its own, and the rest share the other bins evenly."""
    heavy = light_mass = 0.0
    light_bins = limit
    if n > limit:
        for k in range(n):
            heavy += weight[U(k)]
        heavy *= (1 + 1e-9) / limit  # the margin keeps rounding from deciding
        for k in range(n):
            light_mass += weight[U(k)] * (weight[U(k)] < heavy)
            light_bins -= weight[U(k)] >= heavy
    n_bins, filled = 0, 0.0
    for k in range(n - 1):
        if weight[U(k)] < heavy:
            filled += weight[U(k)]
            full = filled * light_bins >= light_mass * (1 - 1e-9) or weight[U(k + 1)] >= heavy
            if not full or light_bins <= 1:
                continue
            light_bins -= 1
        upper[n_bins] = midpoint(distinct[k], distinct[k + 1])
        n_bins, light_mass, filled = n_bins + 1, light_mass - filled, 0.0
    upper[n_bins] = np.inf
    return n_bins + 1


@subroutine
def midpoint(low: float, high: float) -> float:
    """Return a threshold that parts two values, even adjacent, huge or infinite ones."""
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low
