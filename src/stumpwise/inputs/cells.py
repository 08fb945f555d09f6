"""One column of a user's data, in the few forms that all libraries' types come down to."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stumpwise.inputs.values import COMPLEX, array_seconds
from stumpwise.runtime.arrays import Array, Floats, Integers


class Numbers(NamedTuple):
    array: Array  # NaN in the gaps


class Dates(NamedTuple):
    array: Floats  # seconds since 1970


class Coded(NamedTuple):
    """Each row's place among `values`, or -1 for a gap, so that a value is looked at only once."""

    array: Integers
    values: Sequence[Any]
    declared: bool = False  # whether its own type says that it holds categories


Cells = Numbers | Dates | Coded

_PLAIN_NUMBERS = {float, int, bool, type(None), np.float64, np.float32, np.int64, np.int32}


def from_numpy(array: Array) -> Cells:
    kind = array.dtype.kind
    if kind in "biuf":
        return Numbers(array)
    if kind == "c":
        raise ValueError(COMPLEX)
    if kind in "mM":
        return (Dates if kind == "M" else Numbers)(array_seconds(array))
    return from_objects(array.tolist())


def from_objects(objects: Sequence[Any]) -> Cells:
    types = set(map(type, objects))
    if types <= _PLAIN_NUMBERS:
        array = np.array(objects, np.float64)
        if np.isnan(array).all():
            return nothing(len(array))
        # Whole numbers that a float would round may be codes, which have to stay apart.
        if types <= {float} or not (np.abs(array) >= 2**53).any():
            return Numbers(array)
    if any(kind.__hash__ is None for kind in types):
        return Coded(np.arange(len(objects)), objects)
    places = {value: place for place, value in enumerate(dict.fromkeys(objects))}
    return Coded(np.fromiter(map(places.__getitem__, objects), np.intp, len(objects)), [*places])


def nothing(n_rows: int) -> Coded:
    """Return a column of gaps that has no type."""
    return Coded(np.full(n_rows, -1, np.int8), ())


def coded(cells: Cells) -> Coded:
    """Return any cells as codes into their distinct values."""
    if isinstance(cells, Coded):
        return cells
    array = cells.array
    if array.dtype.kind in "iu" and 0 <= array.min() <= array.max() < min(len(array), 4096):
        return Coded(array.astype(np.intp, copy=False), range(int(array.max()) + 1))
    distinct = np.unique(array)
    codes = np.searchsorted(distinct, array)
    if isinstance(cells, Dates):
        distinct = np.round(distinct * 1e6).astype("M8[us]")
    return Coded(codes, distinct.tolist())
