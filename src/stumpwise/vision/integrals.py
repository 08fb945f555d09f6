"""Integral images of a tile, laid out so that neighbouring windows read neighbouring entries.

A row of the table holds a row of each plane: sums, sums of squares and tilted sums. At stride 2
a plane's even columns come before its odd ones. Entries wrap around at 32 bits, which leaves the
differences between them right.
"""

from typing import Any, NamedTuple

import numpy as np

from stumpwise.runtime.arrays import Array
from stumpwise.runtime.jit import inlined, subroutine
from stumpwise.vision.lanes import LANES, cumulative, lane, load, repeat, store, store_apart
from stumpwise.vision.pyramid import plan_columns, shrink_row

SUMS, SQUARES, TILTED = range(3)


class Layout(NamedTuple):
    half: int  # entries in half a row of one plane
    pitch: int  # entries in a row of the table
    squares: bool
    tilted: bool

    def offsets(self, plane: Any, x: Any, y: Any, stride: int) -> Any:
        """Return how far a corner's entry lies from that of its window's top left corner."""
        return y * self.pitch + (2 * plane + x % stride) * self.half + x // stride


def layout_for(width: int, squares: bool, tilted: bool) -> Layout:
    half = LANES * (width // (2 * LANES) + 1)
    # An odd number of cache lines keeps a window's rows from competing for one set of the cache.
    return Layout(half, 2 * half * (3 if tilted else 2 if squares else 1) + LANES, squares, tilted)


class Workspace(NamedTuple):
    table: Array
    plan: Array  # see `plan_columns`
    blend: Array  # two rows of the image, blended
    row: Array  # a zero, then a row of the tile
    totals: Array  # the latest row of the sums and of the squares, with its columns in order
    diagonals: Array  # sums along rows, added up along the rising and the falling diagonals


def workspace_for(layout: Layout, height: int, image_width: int) -> Workspace:
    width = 2 * layout.half + LANES
    return Workspace(
        np.empty((height + 2) * layout.pitch, np.int32),
        np.empty((2, width), np.int32),
        np.zeros(image_width + 1, np.uint16),
        np.zeros(width, np.int32),
        np.zeros((2, width), np.int32),
        np.zeros((2, width + height + 1), np.int32),
    )


@subroutine
def integrate(
    pixels: Array, tile: Any, width: int, height: int, layout: Layout, space: Workspace
) -> None:
    """Fill the table for the tile's first `width` x `height` pixels.

    The rows and diagonals start from whatever the workspace held, which cancels between the
    corners of any rectangle.
    """
    plan_columns(tile, width, space.plan)
    stride, half, row = tile.stride, layout.half, space.row[1:]
    for y in range(height + 1):
        shrink_row(pixels, tile, max(y - 1, 0), width, space.plan, space.blend, row)
        out = space.table[y * layout.pitch :]
        rising, falling = space.diagonals[0][y:], space.diagonals[1][height - y :]
        carry = carry_of_squares = repeat(np.int32(0))
        for x in range(0, width + 1, LANES):
            values = load(row, x)
            before, carry = _sums_before(values, carry)
            _put(out, SUMS, x, stride, half, _added(space.totals[SUMS], x, before))
            if layout.squares:
                squares, carry_of_squares = _sums_before(values * values, carry_of_squares)
                _put(out, SQUARES, x, stride, half, _added(space.totals[SQUARES], x, squares))
            if layout.tilted:
                # A tilted sum is the triangle above the pixel up and to the left of its entry.
                tilted = _added(rising, x, before) - _added(falling, x, before - load(space.row, x))
                _put(out, TILTED, x, stride, half, tilted)


@inlined
def _sums_before(values: Any, carry: Any) -> tuple[Any, Any]:
    sums = cumulative(values)
    return carry + sums - values, carry + lane(sums, LANES - 1)


@inlined
def _added(totals: Array, x: int, terms: Any) -> Any:
    sums = load(totals, x) + terms
    store(totals, x, sums)
    return sums


@inlined
def _put(out: Array, plane: int, x: int, stride: int, half: int, entries: Any) -> None:
    if stride == 1:
        store(out, 2 * plane * half + x, entries)
    else:
        store_apart(out, 2 * plane * half + x // 2, (2 * plane + 1) * half + x // 2, entries)
