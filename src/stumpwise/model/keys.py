"""Cells as integer keys, a column at a time, which the prediction kernels compare.

A number's key orders as the number does, and a category's key is its code. Column c fills two
slots: in slot 2c a missing value is the lowest key, and in slot 2c + 1 the highest. So every
split on a number is `key > threshold`, and the slots are one array where nothing is missing.
The second slot of a category has the code's bit set, to be tested against a mask.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from stumpwise.inputs.table import SparseTable, Table
from stumpwise.runtime.arrays import Array, Floats, Integers
from stumpwise.runtime.jit import U, inlined, kernel

LOWEST, HIGHEST = -(2**63), 2**63 - 1
LANES = 8  # kernels read this many rows at once, so columns are padded to a multiple of it
LAST_BIT = 62  # it stands for all the higher codes too
N_SPARE = 15  # slots after the columns' own: one for each test in a tree's head

_INFINITY = int(np.float64(np.inf).view(np.int64))
_NO_CODE = 2**31
_TILE = 32


class Columns:
    """The columns that some trees read, numbered in ascending order of 2 * feature + is_set."""

    def __init__(self, ids: Integers) -> None:
        self.ids = ids
        self.features = ids >> 1

    @cached_property
    def numbers(self) -> Integers:
        """For each feature, the number of its column as a number and as a set, or -1."""
        numbers = np.full((self.features[-1] + 1, 2), -1, np.int32)
        numbers.flat[self.ids] = np.arange(len(self.ids))
        return numbers


class Keys(NamedTuple):
    """Row r of slot s is `flat[offsets[s] + r]`."""

    flat: Integers
    offsets: Integers
    n_rows: int
    stride: int


class Batch:
    """Consecutive rows of a table, of which any can be turned into keys."""

    def __init__(self, table: Table, span: slice, features: Integers) -> None:
        if features[-1] >= table.n_columns:
            raise ValueError(f"the model reads column {features[-1]} of {table.n_columns}")
        self.n_rows = span.stop - span.start
        self._sparse = self._features = None
        if isinstance(table, SparseTable):
            self._sparse = _sparse_rows(table.matrix, span)
            return
        if 2 * len(features) < table.n_columns:
            self._features = features
        cells = table.block(span, self._features)
        by_row = cells.strides[0] > cells.strides[1]
        self._steps = (cells.shape[1], 1) if by_row else (1, self.n_rows)
        flat = cells.ravel("C" if by_row else "F")
        flat.setflags(write=False)  # one kernel serves read-only and writable input
        self._floats = (flat, _NO_DOUBLES) if flat.itemsize == 4 else (_NO_SINGLES, flat)

    def keys(self, columns: Columns, rows: Integers | None = None) -> Keys:
        rows = np.arange(self.n_rows) if rows is None else rows
        stride = padded(len(rows))
        n_slots = 2 * len(columns.ids) + N_SPARE
        # One more slot holds zeros for all the empty columns of a sparse batch.
        flat = aligned((n_slots + 1) * stride, np.int64)
        offsets = np.arange(0, n_slots * stride, stride)
        if self._sparse is not None:
            _scatter(*self._sparse, rows, columns.ids, columns.numbers, flat, offsets, stride)
        else:
            places = columns.features
            if self._features is not None:
                places = np.searchsorted(self._features, places)
            _gather(*self._floats, *self._steps, rows, places, flat, offsets)
        _order(columns.ids, flat, offsets, len(rows), stride)
        return Keys(flat, offsets, len(rows), stride)


def number_keys(numbers: Floats) -> Integers:
    bits = numbers.view(np.int64)
    return np.where(bits < 0, -(bits & HIGHEST), bits)


def padded(n_rows: int) -> int:
    """Return the room for a column. An odd number of KiB spreads columns over the cache's sets."""
    return (n_rows + 127) // 128 * 128 | 128 if n_rows > 128 else -(-n_rows // LANES) * LANES


def aligned(size: int, dtype: Any) -> Array:
    """Return an empty array of 8-byte items, starting on a cache line if it is worth the time."""
    if size < 4096:
        return np.empty(size, dtype)
    spacious = np.empty(size + LANES, dtype)
    return spacious[-spacious.ctypes.data % 64 // 8 :][:size]


def _sparse_rows(matrix: Any, span: slice) -> tuple[Integers, Integers, Floats]:
    starts = matrix.indptr[span.start : span.stop + 1].astype(np.int64)
    cells = slice(starts[0], starts[-1])
    features, values = matrix.indices[cells].astype(np.int64), matrix.data[cells].astype(float)
    return starts - starts[0], features, values


_NO_SINGLES, _NO_DOUBLES = np.frombuffer(b"", np.float32), np.frombuffer(b"", np.float64)


@kernel
def _gather(
    singles: Array,
    doubles: Floats,
    row_step: int,
    column_step: int,
    rows: Integers,
    places: Integers,
    flat: Integers,
    offsets: Integers,
) -> None:
    """Copy the cells' float64 bits from whichever of `singles` and `doubles` is not empty."""
    tile = _TILE if row_step > 1 else len(rows)  # rows that lie whole are read while in the cache
    for start in range(0, len(rows), tile):
        for column in range(len(places)):
            source, target = places[column] * column_step, offsets[2 * column]
            for r in range(start, min(start + tile, len(rows))):
                at = U(source + rows[U(r)] * row_step)
                cell = doubles[at] if len(doubles) else singles[at]
                flat[U(target + r)] = np.float64(cell).view(np.int64)


@inlined
def _clear(flat: Integers, start: int, stride: int) -> int:
    for at in range(start, start + stride):
        flat[U(at)] = 0
    return start


@kernel
def _scatter(
    starts: Integers,
    features: Integers,
    values: Floats,
    rows: Integers,
    ids: Integers,
    numbers: Integers,
    flat: Integers,
    offsets: Integers,
    stride: int,
) -> None:
    """Copy the stored cells' bits. A column of numbers gets its own slots at its first one."""
    zeros, free = len(flat) - stride, 0
    _clear(flat, zeros, stride)
    for column in range(len(ids)):
        offsets[2 * column] = zeros
        if ids[column] & 1:
            offsets[2 * column], free = _clear(flat, free, stride), free + 2 * stride
    for r in range(len(rows)):
        for at in range(starts[rows[r]], starts[rows[r] + 1]):
            feature = U(features[at])
            for is_set in range(2 if feature < U(len(numbers)) else 0):
                slot = 2 * numbers[feature, is_set]
                if slot < 0:
                    continue
                if offsets[slot] == zeros:
                    offsets[slot], free = _clear(flat, free, stride), free + 2 * stride
                flat[offsets[slot] + r] = np.float64(values[at]).view(np.int64)


@kernel
def _order(ids: Integers, flat: Integers, offsets: Integers, n_rows: int, stride: int) -> None:
    """Turn bits into keys in place. Zero is its own key."""
    for column in range(len(ids)):
        start = offsets[2 * column + 1] = offsets[2 * column]
        if start == len(flat) - stride:
            continue
        if ids[column] & 1:
            for at in range(start, start + n_rows):
                cell = np.int64(flat[U(at)]).view(np.float64)
                code = int(cell if 0 <= cell < _NO_CODE else _NO_CODE)
                code = flat[U(at)] = code if code == cell else _NO_CODE
                flat[U(at + stride)] = 1 << min(code, LAST_BIT)
            offsets[2 * column + 1] += stride
            continue
        any_missing = False
        for at in range(start, start + n_rows):
            size = flat[U(at)] & HIGHEST
            key = -size if flat[U(at)] < 0 else size
            flat[U(at)] = LOWEST if size > _INFINITY else key
            any_missing |= size > _INFINITY
        if any_missing:
            offsets[2 * column + 1] += stride
            for at in range(start, start + n_rows):
                flat[U(at + stride)] = HIGHEST if flat[U(at)] == LOWEST else flat[U(at)]
