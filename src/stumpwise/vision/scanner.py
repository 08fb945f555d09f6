"""Running a cascade over tiles: for detection, and for mining negatives."""

from functools import lru_cache

import numpy as np

from stumpwise.runtime.arrays import Array
from stumpwise.runtime.threads import map_in_threads
from stumpwise.vision.cascade import THRESHOLD_SLACK, Cascade
from stumpwise.vision.integrals import SQUARES, SUMS, TILTED, Layout, layout_for, workspace_for
from stumpwise.vision.pyramid import levels
from stumpwise.vision.windows import HIT, STEP, Program, scan_tiles

# Windows in one call of the kernel: enough to be worth a thread, and few enough to interrupt.
_MIN_BATCH, _MAX_BATCH = 30_000, 1_000_000
# The ways to order a rectangle's corners that keep (a - b) - (c - d), one for each first edge.
_ROTATIONS = np.array([[0, 1, 2, 3], [0, 2, 1, 3], [3, 2, 1, 0], [3, 1, 2, 0]])


def scan(cascade: Cascade, pixels: Array, tiles: Array, n_threads: int, skips: bool) -> Array:
    """Return the windows that pass every stage, as HIT, in the order of tiles, rows and columns.

    With `skips`, the window after one that fails the first stage is not looked at, as in OpenCV.
    """
    if not len(tiles):
        return np.zeros(0, HIT)
    width, height = (
        int(((tiles[count] - 1) * tiles["stride"]).max()) + side
        for count, side in zip(("n_columns", "n_rows"), cascade.window, strict=True)
    )
    tilted = bool(cascade.nodes["feature"]["tilted"].any())
    layout = layout_for(width, cascade.kind == "haar", tilted)
    program = _program(cascade, layout)
    image_width = int(tiles["image_width"].max())
    n_windows = tiles["n_columns"] * tiles["n_rows"]
    spaces = [workspace_for(layout, height, image_width) for _ in range(n_threads)]

    def scan_batch(batch: slice) -> Array:
        space = spaces.pop()
        hits = np.empty(n_windows[batch].sum(), HIT)
        reach = np.full(2 * len(cascade.nodes) + 1, -1, np.int16)
        count = scan_tiles(pixels, tiles[batch], program, layout, skips, space, reach, hits)
        spaces.append(space)
        hits["tile"][:count] += batch.start
        return hits[:count].copy()

    return np.concatenate(map_in_threads(scan_batch, _batches(n_windows, n_threads), n_threads))


def scan_patches(cascade: Cascade, patches: Array, n_threads: int) -> Array:
    """Return a HIT for each of the (n, height, width) patches that passes; `tile` says which."""
    tiles = levels(cascade.window, cascade.window, np.ones(1, np.float32)).repeat(len(patches))
    tiles["image_start"] = np.arange(len(patches)) * cascade.window[0] * cascade.window[1]
    return scan(cascade, patches.reshape(-1), tiles, n_threads, skips=False)


def _batches(n_windows: Array, n_threads: int) -> list[slice]:
    """Cut the tiles into runs that get shorter, so that the threads finish together."""
    ends = np.cumsum(n_windows)
    batches, start, done = [], 0, 0
    while start < len(ends):
        share = (ends[-1] - done) // (2 * n_threads - 1)
        size = min(max(share, _MIN_BATCH), _MAX_BATCH)
        stop = max(start + 1, int(np.searchsorted(ends, done + size, "right")))
        batches.append(slice(start, stop))
        start, done = stop, ends[stop - 1]
    return batches


@lru_cache(maxsize=16)
def _program(cascade: Cascade, layout: Layout) -> Program:
    nodes, (width, height) = cascade.nodes, cascade.window
    place = _lbp_steps if cascade.kind == "lbp" else haar_steps
    steps, inner = np.zeros((2, len(nodes)), STEP), np.zeros((2, 8), np.uint32)
    x, y = _corners(np.array([1, 1, width - 2, height - 2]), False)
    for row, stride in enumerate((1, 2)):
        steps[row] = place(nodes["feature"], layout, stride)
        inner[row] = layout.offsets(np.array([[SUMS], [SQUARES]]), x, y, stride).ravel()
    for name in ("threshold", "leaves", "codes"):
        steps[name] = nodes[name]
    parents, sides, children = cascade.links()
    bounds = np.r_[0, cascade.stages["stop"]]
    firsts = np.repeat(bounds[:-1], np.diff(bounds))
    steps["entrance"][:, children] = 1 + 2 * (parents - firsts[parents]) + sides
    return Program(
        steps,
        inner,
        cascade.stages["stop"].astype(np.int64),
        (cascade.stages["threshold"] - THRESHOLD_SLACK).astype(np.float64),
        width,
        height,
        cascade.kind == "lbp",
        bool(nodes["children"].any()),
    )


def _corners(rects: Array, tilted: Array | bool) -> tuple[Array, Array]:
    """Return x and y of the corners a, b, c, d of (..., 4) rectangles, which sum to a-b-c+d."""
    x, y, w, h = np.moveaxis(rects, -1, 0)
    back, down = h * tilted, w * tilted
    return (
        np.stack([x, x + w, x - back, x + w - back], axis=-1),
        np.stack([y, y + down, y + h, y + h + down], axis=-1),
    )


def haar_steps(features: Array, layout: Layout, stride: int) -> Array:
    """Return a STEP for each feature, with all that `haar_value` reads."""
    steps = np.zeros(len(features), STEP)
    steps["weights"], steps["has_third"] = features["weights"], features["weights"][:, 2] != 0
    tilted = features["tilted"][:, None] != 0
    plane = np.where(tilted, TILTED, SUMS)[..., None]
    offsets = layout.offsets(plane, *_corners(features["rects"], tilted), stride)
    same = offsets[:, 0] == offsets[:, 1]
    shared = same[:, _ROTATIONS[:, 0]] & same[:, _ROTATIONS[:, 1]]
    order = _ROTATIONS[shared.argmax(axis=1)][:, None]
    steps["corners"] = np.take_along_axis(offsets, order, axis=2).reshape(-1, 12)
    steps["shares_edge"] = shared.any(axis=1)
    return steps


def _lbp_steps(features: Array, layout: Layout, stride: int) -> Array:
    steps = np.zeros(len(features), STEP)
    x, y, w, h = features["rects"][:, 0].T[..., None]
    steps["corners"][:, :4] = layout.offsets(SUMS, x + w * np.arange(4), 0, stride)
    steps["corners"][:, 4:8] = layout.offsets(SUMS, 0, y + h * np.arange(4), stride)
    return steps
