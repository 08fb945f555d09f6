"""The scales at which an image is searched, cut into tiles that are shrunk when they are scanned.

The arithmetic, down to its precision and rounding, is that of OpenCV 4's `detectMultiScale`.
"""

from typing import Any

import numpy as np

from stumpwise.runtime.arrays import Array
from stumpwise.runtime.jit import U, inlined, kernel, subroutine
from stumpwise.vision.lanes import LANES, load, load_pairs, store

Size = tuple[int, int]  # width, height

# A grid of windows on one level of one image. Images lie in a flat buffer, row after row.
TILE = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("image_start", "image_width", "image_height"),
            *("level", "level_width", "level_height"),
            *("x", "y"),  # the first window, in the level's pixels
            *("n_columns", "n_rows", "stride"),
        )
    ]
)
_BAND_ROWS = 192
_STRIPE_COLUMNS = 32


def scales(
    image: Size,
    window: Size,
    scale_factor: float,
    min_size: Size = (0, 0),
    max_size: Size = (0, 0),
) -> Array:
    """Return the float32 factors by which the window grows. A maximum of 0 is no maximum."""
    factors, factor = [], 1.0
    while round(window[0] * factor) <= image[0] and round(window[1] * factor) <= image[1]:
        factors.append(factor)
        factor *= scale_factor
    fitting = np.array(factors, np.float32)
    sizes = grown(np.array(window), fitting[:, None])
    wanted = ((sizes >= min_size) & (sizes <= (max_size if all(max_size) else image))).all(axis=1)
    if wanted.any() or not factors:
        return fitting[wanted]
    return fitting[[((sizes - min_size) ** 2).sum(axis=1).argmin()]]


def grown(lengths: Array, factors: Array) -> Array:
    """Map lengths on levels to lengths in the image."""
    return np.rint(lengths.astype(np.float32) * factors).astype(np.int64)


def levels(image: Size, window: Size, factors: Array) -> Array:
    """Return one tile for each factor, which holds every window of its level."""
    tiles = np.zeros(len(factors), TILE)
    tiles["image_width"], tiles["image_height"] = image
    tiles["level"], tiles["stride"] = np.arange(len(factors)), 1
    tiles["level_width"] = np.rint(np.float32(image[0]) / factors)
    tiles["level_height"] = np.rint(np.float32(image[1]) / factors)
    tiles["n_columns"] = np.maximum(tiles["level_width"] - window[0] + 1, 0)
    tiles["n_rows"] = np.maximum(tiles["level_height"] - window[1] + 1, 0)
    return tiles


def detection_tiles(image: Size, window: Size, factors: Array) -> Array:
    """Return the windows that OpenCV visits, in bands whose integral images stay in the cache."""
    whole = levels(image, window, factors)
    stride = whole["stride"] = np.where(factors < 2, 2, 1)
    # OpenCV shares the rows among stripes with a division that can lose the last row.
    n_stripes = -(-whole["n_columns"].max(initial=1) // _STRIPE_COLUMNS)
    covered = n_stripes * np.maximum(1, -(-(whole["n_rows"] // stride) // n_stripes))
    whole["n_rows"] = np.minimum(-(-whole["n_rows"] // stride), covered)
    whole["n_columns"] = -(-whole["n_columns"] // stride)
    grid = Grid(whole, image[0], max(_BAND_ROWS, 4 * window[1]) // stride)
    return grid.tiles(np.arange(len(grid)))


class Grid:
    """Levels cut into numbered tiles of at most so many columns and rows of windows."""

    def __init__(self, whole: Array, max_columns: int, max_rows: Any) -> None:
        self._whole = whole
        self._across = -(-whole["n_columns"] // max_columns)
        self._down = -(-whole["n_rows"] // max_rows)
        self._max_columns = max_columns
        self._starts = np.r_[0, np.cumsum(self._across * self._down)]

    def __len__(self) -> int:
        return int(self._starts[-1])

    def tiles(self, numbers: Array) -> Array:
        level = np.searchsorted(self._starts, numbers, "right") - 1
        tiles = self._whole[level]
        row, column = np.divmod(numbers - self._starts[level], self._across[level])
        top, bottom = (tiles["n_rows"] * edge // self._down[level] for edge in (row, row + 1))
        left = column * self._max_columns
        tiles["x"], tiles["y"] = left * tiles["stride"], top * tiles["stride"]
        tiles["n_columns"] = np.minimum(tiles["n_columns"] - left, self._max_columns)
        tiles["n_rows"] = bottom - top
        return tiles


@inlined
def _source(index: int, image_length: int, level_length: int) -> tuple[int, int]:
    """Return the pixel before a level's pixel, and the next one's share of 256."""
    position = (index + 0.5) * (1 / (level_length / image_length)) - 0.5
    position = min(max(position, 0.0), image_length - 1.0)
    before = np.floor(position)
    return int(before), int(np.rint(256 * (position - before)))


@subroutine
def plan_columns(tile: Any, width: int, plan: Array) -> None:
    """Note the pixel and share for the tile's first `width` columns, and lanes to spare."""
    for x in range(width + LANES):
        column = tile.x + min(x, width - 1)
        plan[0, x], plan[1, x] = _source(column, tile.image_width, tile.level_width)


@subroutine
def shrink_row(
    pixels: Array, tile: Any, y: int, width: int, plan: Array, blend: Array, out: Array
) -> None:
    """Interpolate row `y` of a tile, bit for bit as OpenCV's INTER_LINEAR_EXACT does."""
    row, share = _source(tile.y + y, tile.image_height, tile.level_height)
    upper = U(tile.image_start + row * tile.image_width)
    lower = upper + U(tile.image_width if share else 0)
    for x in range(U(plan[0, 0]), U(min(plan[0, width - 1] + 2, tile.image_width))):
        blend[x] = (256 - share) * pixels[upper + x] + share * pixels[lower + x]
    for x in range(0, width, LANES):
        before, after = load_pairs(blend, load(plan[0], x))
        store(out, x, (before * 256 + (after - before) * load(plan[1], x) + 32768) >> 16)


def cut_patches(pixels: Array, tiles: Array, window: Size) -> Array:
    """Return the first window of each tile, as (n, height, width)."""
    patches = np.empty((len(tiles), window[1], window[0]), np.uint8)
    blend = np.zeros(tiles["image_width"].max(initial=0) + 1, np.uint16)
    scratch = np.empty((3, window[0] + LANES), np.int32)
    _cut_patches(pixels, tiles, scratch[:2], blend, scratch[2], patches)
    return patches


@kernel
def _cut_patches(
    pixels: Array, tiles: Array, plan: Array, blend: Array, row: Array, patches: Array
) -> None:
    _, height, width = patches.shape
    for i in range(len(tiles)):
        plan_columns(tiles[i], width, plan)
        for y in range(height):
            shrink_row(pixels, tiles[i], y, width, plan, blend, row)
            for x in range(width):
                patches[i, y, x] = row[x]
