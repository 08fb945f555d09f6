"""Kernels that take sixteen neighbouring windows through a cascade together.

Precision and the order of operations are OpenCV's, so that a tie falls the same way.
"""

from typing import Any, NamedTuple

import numpy as np

from stumpwise.runtime.arrays import Array
from stumpwise.runtime.jit import U, inlined, kernel
from stumpwise.vision.integrals import Layout, Workspace, integrate
from stumpwise.vision.lanes import (
    LANES,
    cast,
    from_bits,
    lane,
    load,
    repeat,
    sqrt,
    to_bits,
    where,
)

# A node of the cascade, placed on a layout.
STEP = np.dtype(
    [
        # Haar: for each rectangle a, b, c, d, whose sum is (a - b) - (c - d).
        # LBP: the grid's four columns, then its four rows.
        ("corners", np.uint32, 12),
        ("weights", np.float32, 3),
        ("threshold", np.float32),
        ("leaves", np.float64, 2),
        # Which lanes come here is noted in `reach`: at 0 for a root, and at 1 + 2 n + side for a
        # child of the stage's node n.
        ("entrance", np.uint32),
        ("shares_edge", np.bool_),  # the first two rectangles have the same a and b
        ("has_third", np.bool_),
        ("codes", np.int32, 8),
    ],
    align=True,
)
HIT = np.dtype([("tile", np.int32), ("x", np.int32), ("y", np.int32), ("score", np.float64)])

MIN_DEVIATION = 10  # grey levels: OpenCV's detector rejects a flatter window unseen
_ALL = 2**LANES - 1
_EVEN = _ALL // 3


class Program(NamedTuple):
    """A cascade as the kernels read it. `steps` and `inner` have a row for each stride."""

    steps: Array
    inner: Array  # corners of the window less its border, in the sums and then in the squares
    stops: Array
    thresholds: Array
    width: int
    height: int
    is_lbp: bool
    has_trees: bool


@kernel
def scan_tiles(
    pixels: Array,
    tiles: Array,
    program: Program,
    layout: Layout,
    skips: bool,
    space: Workspace,
    reach: Array,
    hits: Array,
) -> int:
    """Write the windows that pass every stage to `hits`, and return how many there are."""
    n_hits = 0
    for t in range(len(tiles)):
        tile = tiles[t]
        width = (tile.n_columns - 1) * tile.stride + program.width
        height = (tile.n_rows - 1) * tile.stride + program.height
        integrate(pixels, tile, width, height, layout, space)
        steps, inner = program.steps[tile.stride - 1], program.inner[tile.stride - 1]
        for y in range(0, tile.n_rows * tile.stride, tile.stride):
            skipped = 0
            for column in range(0, tile.n_columns, LANES):
                table = space.table[y * layout.pitch + column :]
                alive = (1 << min(LANES, tile.n_columns - column)) - 1
                skipped >>= LANES
                norm, score = repeat(np.float32(1)), repeat(np.float64(0))
                if not program.is_lbp:
                    norm, varied = _norm(table, inner, (program.width - 2) * (program.height - 2))
                    alive &= varied
                stage, start = 0, U(0)
                while alive and stage < len(program.stops):
                    stop = U(program.stops[stage])
                    score = _stage(table, steps[start:stop], program, norm, reach)
                    failed = alive & to_bits(score < program.thresholds[stage])
                    if skips and stage == 0:
                        skipped = _skipped(failed, skipped)
                        alive &= ~skipped
                    alive &= ~failed
                    stage, start = stage + 1, stop
                for i in range(LANES if alive else 0):
                    if alive >> i & 1:
                        hit = hits[n_hits]
                        hit.tile, hit.score = t, lane(score, i)
                        hit.x, hit.y = tile.x + (column + i) * tile.stride, tile.y + y
                        n_hits += 1
    return n_hits


@inlined
def _skipped(failed: int, first_skipped: int) -> int:
    """OpenCV skips the window after one that it saw fail the first stage.

    So of a run of failures it sees every other one. Adding 1 at a run's start clears the run,
    which tells the runs that start on an even lane from the rest.
    """
    failed &= ~first_skipped
    even_runs = failed & ~(failed + (failed & ~(failed << 1) & _EVEN))
    seen = even_runs & _EVEN | failed & ~even_runs & ~_EVEN
    return seen << 1 | first_skipped


@inlined
def _edge(table: Array, corners: Array, at: int) -> Any:
    return load(table, corners[at]) - load(table, corners[at + 1])


@inlined
def _rectangle(table: Array, corners: Array, at: int) -> Any:
    return _edge(table, corners, at) - _edge(table, corners, at + 2)


@inlined
def _norm(table: Array, inner: Array, area: int) -> tuple[Any, int]:
    """Return 1 / (area x standard deviation), and which windows vary enough to be looked at."""
    total = cast(_rectangle(table, inner, 0), np.float64)
    squares = cast(_rectangle(table, inner, 4), np.float64)
    squares = where(squares < 0, squares + 2.0**32, squares)
    norm = cast(repeat(np.float64(1)) / sqrt(squares * area - total * total), np.float32)
    return norm, to_bits(cast(norm, np.float64) * area < 1 / MIN_DEVIATION)


@inlined
def _stage(table: Array, steps: Array, program: Program, norm: Any, reach: Array) -> Any:
    """Add up a stage's leaves. Every node is evaluated, which is quicker than deciding not to."""
    score = repeat(np.float64(0))
    for n in range(U(len(steps))):
        step = steps[n]
        if program.is_lbp:
            left = _lbp_left(table, step)
        else:
            left = haar_value(table, step, norm) < step.threshold
        leaf = where(left, step.leaves[0], step.leaves[1])
        if program.has_trees:
            here = reach[step.entrance]
            reach[U(2) * n + U(1)] = here & to_bits(left)
            reach[U(2) * n + U(2)] = here & ~to_bits(left)
            score = where(from_bits(here), score + leaf, score)
        else:
            score = score + leaf
    return score


@inlined
def haar_value(table: Array, step: Any, norm: Any) -> Any:
    corners, weights = step.corners, step.weights
    edge = _edge(table, corners, 0)
    value = cast(edge - _edge(table, corners, 2), np.float32) * weights[0]
    if not step.shares_edge:
        edge = _edge(table, corners, 4)
    value = value + cast(edge - _edge(table, corners, 6), np.float32) * weights[1]
    if step.has_third:
        value = value + cast(_rectangle(table, corners, 8), np.float32) * weights[2]
    return value * norm


@inlined
def _grid_line(table: Array, corners: Array, line: int) -> tuple[Any, Any, Any]:
    """Return the sums above one horizontal line of an LBP grid, for its three columns."""
    row = corners[4 + line]
    a, b = load(table, row + corners[0]), load(table, row + corners[1])
    c, d = load(table, row + corners[2]), load(table, row + corners[3])
    return b - a, c - b, d - c


@inlined
def _lbp_left(table: Array, step: Any) -> Any:
    a, b = _grid_line(table, step.corners, 0), _grid_line(table, step.corners, 1)
    c, d = _grid_line(table, step.corners, 2), _grid_line(table, step.corners, 3)
    centre, codes = c[1] - b[1], step.codes
    # The code's bits run clockwise from the top left: three choose a word, five a bit of it.
    high, middle, low = b[0] - a[0] >= centre, b[1] - a[1] >= centre, b[2] - a[2] >= centre
    word = where(
        high,
        where(middle, where(low, codes[7], codes[6]), where(low, codes[5], codes[4])),
        where(middle, where(low, codes[3], codes[2]), where(low, codes[1], codes[0])),
    )
    word = where(c[2] - b[2] >= centre, word >> 16, word)
    word = where(d[2] - c[2] >= centre, word >> 8, word)
    word = where(d[1] - c[1] >= centre, word >> 4, word)
    word = where(d[0] - c[0] >= centre, word >> 2, word)
    word = where(c[0] - b[0] >= centre, word >> 1, word)
    return word & 1 > 0
