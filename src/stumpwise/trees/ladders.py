"""Finding each cell's bin.

A feature's edges form a 16-way search tree, stored level by level: its ladder. One vector
comparison takes a step, so 256 bins need two and no branch.
"""

import numpy as np

from stumpwise.runtime.arrays import Array, Floats, Integers
from stumpwise.runtime.instructions import count_below
from stumpwise.runtime.jit import bookkeeping, inlined, subroutine
from stumpwise.runtime.structs import Struct
from stumpwise.trees.bins import WIDE, Bins

_ROWS_AT_ONCE = 512  # whose cells and bins stay in the first-level cache from column to column


class _Tile(Struct):
    """Cells as the user holds them, in either float width and order, so one kernel serves all."""

    singles: Array
    doubles: Floats
    row_step: int
    column_step: int
    first_column: int
    n_columns: int
    places: Integers


def build_ladders(bins: Bins) -> None:
    sizes = bins.features["n_bins"].astype(np.int64)
    sizes = sizes * 16 // 15 + 16 * (np.log2(sizes).astype(np.int64) // 4 + 1)
    bins.features["ladder"] = sizes.cumsum() - sizes
    bins.ladders = np.empty(sizes.sum())
    _fill_ladders(bins)


def bin_tile(bins: Bins, cells: Array, places: Integers, first_column: int) -> None:
    """Bin some rows of some columns. `places` tells where each row goes, or is -1."""
    by_row = cells.strides[0] > cells.strides[1]
    flat = np.require(cells.ravel("C" if by_row else "F"), requirements="A")
    tile = _Tile(
        singles=flat if flat.itemsize == 4 else np.empty(0, np.float32),
        doubles=flat if flat.itemsize == 8 else np.empty(0),
        row_step=cells.shape[1] if by_row else 1,
        column_step=1 if by_row else len(cells),
        first_column=first_column,
        n_columns=cells.shape[1],
        places=places,
    )
    _bin_tile(bins, tile)


@subroutine
def _top_shift(n_edges: int) -> int:
    """Each entry of a level stands for 2**shift edges."""
    shift = 0
    while 16 << shift < n_edges:
        shift += 4
    return shift


@inlined
def _level_size(n_edges: int, shift: int) -> int:
    return (((n_edges - 1) >> (shift + 4)) + 1) << 4


@bookkeeping
def _fill_ladders(bins: Bins) -> None:
    for feature in bins.features:
        n_edges, at = feature.n_bins - 1, feature.ladder
        for shift in range(_top_shift(n_edges), -1, -4):
            for k in range(_level_size(n_edges, shift)):
                bins.ladders[at] = bins.upper[feature.edges + min((k + 1) << shift, n_edges)]
                at += 1
        ladder = bins.ladders[feature.ladder :]
        feature.zero_bin = _bin_of(0.0, ladder, n_edges, _top_shift(n_edges), bins.value[:0])


@inlined
def _bin_of(x: float, ladder: Floats, n_edges: int, shift: int, codes: Floats) -> int:
    """`codes` is empty unless the feature is categorical."""
    found, level = count_below(ladder, 0, x), 0
    while shift:
        level += _level_size(n_edges, shift)
        found = 16 * found + count_below(ladder, level + 16 * found, x)
        shift -= 4
    return (found + 1) * (codes[found + 1] == x if len(codes) else x == x)


@bookkeeping
def _bin_tile(bins: Bins, tile: _Tile) -> None:
    for first_row in range(0, len(tile.places), _ROWS_AT_ONCE):
        for column in range(tile.n_columns):
            feature = bins.features[tile.first_column + column]
            ladder, n_edges = bins.ladders[feature.ladder :], feature.n_bins - 1
            codes = bins.value[feature.edges :][: feature.n_bins * feature.categorical]
            shift, is_wide = _top_shift(n_edges), feature.layout == WIDE
            start, stride, step = feature.start, feature.stride, tile.row_step
            block_start, block_stride = feature.block_start, feature.block_stride
            at = column * tile.column_step + first_row * step
            for place in tile.places[first_row : first_row + _ROWS_AT_ONCE]:
                x = tile.doubles[at] if len(tile.doubles) else tile.singles[at]
                found = _bin_of(x, ladder, n_edges, shift, codes)
                at += step
                if place < 0:
                    continue
                if is_wide:
                    bins.wide[start + place] = found
                else:
                    bins.narrow[start + place * stride] = found
                    bins.narrow[block_start + place * block_stride] = found


@bookkeeping
def slot_cells(bins: Bins, columns: Integers, cells: Floats, slots: Array) -> None:
    """Find the slots of a sparse table's stored cells."""
    for at in range(len(cells)):
        feature = bins.features[columns[at]]
        ladder, n_edges = bins.ladders[feature.ladder :], feature.n_bins - 1
        found = _bin_of(cells[at], ladder, n_edges, _top_shift(n_edges), bins.value[:0])
        slots[at] = feature.slot + found
