"""The Haar features of a window, and their values on patches as a table that boosters can fit."""

import numpy as np

from stumpwise.inputs.table import Table
from stumpwise.runtime.arrays import Array, Integers
from stumpwise.runtime.jit import kernel
from stumpwise.vision.cascade import FEATURE
from stumpwise.vision.integrals import Layout
from stumpwise.vision.lanes import LANES, cast, load, repeat, store
from stumpwise.vision.pyramid import Size
from stumpwise.vision.scanner import haar_steps
from stumpwise.vision.windows import MIN_DEVIATION, haar_value

# Viola and Jones's five patterns, in cells: the whole at -1, and parts that balance it.
_PATTERNS = np.array(
    [
        ([[0, 0, 2, 1], [1, 0, 1, 1], [0, 0, 0, 0]], [-1, 2, 0], 0),
        ([[0, 0, 1, 2], [0, 1, 1, 1], [0, 0, 0, 0]], [-1, 2, 0], 0),
        ([[0, 0, 3, 1], [1, 0, 1, 1], [0, 0, 0, 0]], [-1, 3, 0], 0),
        ([[0, 0, 1, 3], [0, 1, 1, 1], [0, 0, 0, 0]], [-1, 3, 0], 0),
        ([[0, 0, 2, 2], [0, 0, 1, 1], [1, 1, 1, 1]], [-1, 2, 2], 0),
    ],
    FEATURE,
)


class FeatureSet:
    """Every pattern at every size and place, numbered: 162,336 features in a 24 x 24 window."""

    def __init__(self, window: Size) -> None:
        pattern, width, height = np.indices((len(_PATTERNS), *window)).reshape(3, -1)
        self._pattern, self._cell = pattern, np.column_stack([width, height]) + 1
        self._places = np.maximum(window - self._cell * _PATTERNS["rects"][pattern, 0, 2:] + 1, 0)
        self._starts = np.r_[0, self._places.prod(axis=1).cumsum()]

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, numbers: Integers) -> Array:
        shape = np.searchsorted(self._starts, numbers, "right") - 1
        y, x = np.divmod(numbers - self._starts[shape], self._places[shape, 0])
        features = _PATTERNS[self._pattern[shape]]
        features["rects"] *= np.tile(self._cell[shape], 2)[:, None]
        used = features["weights"][..., None] != 0
        features["rects"][..., :2] += np.column_stack([x, y])[:, None] * used
        return features


def norms(patches: Array) -> Array:
    """Return what a detector multiplies each patch's features by, or 0 if it finds it too flat."""
    inner = patches[:, 1:-1, 1:-1]
    area = inner.shape[1] * inner.shape[2]
    totals = inner.sum(axis=(1, 2), dtype=np.int64)
    squares = np.square(inner, dtype=np.uint16).sum(axis=(1, 2), dtype=np.int64)
    with np.errstate(divide="ignore"):
        factors = (1 / np.sqrt(area * squares - totals**2)).astype(np.float32)
    return np.where(factors.astype(np.float64) * area < 1 / MIN_DEVIATION, factors, 0)


class HaarTable(Table):
    """A row for each patch and a column for each upright feature, computed when it is asked for.

    A cell is, to the bit, the value that the detector compares with a threshold.
    """

    def __init__(self, patches: Array, features: Array) -> None:
        self._patches, self._features = patches, features
        self.n_rows, self.n_columns = len(patches), len(features)
        _, height, width = patches.shape
        # A patch in each lane, which makes an integral image that many times as wide.
        groups = np.zeros((-(-len(patches) // LANES), LANES, height, width), np.uint8)
        groups.reshape(-1, height, width)[: len(patches)] = patches
        self._norms = norms(groups.reshape(-1, height, width)).reshape(-1, LANES)
        self._pixels = groups.transpose(0, 2, 3, 1).reshape(-1, height, width * LANES).copy()
        widened = features.copy()
        widened["rects"] *= [LANES, 1, LANES, 1]
        self._steps = haar_steps(widened, Layout(0, LANES * (width + 1), False, False), 1)

    def block(self, rows: slice | Integers, columns: Integers | None = None) -> Array:
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            return self.take(np.arange(self.n_rows)[rows]).block(slice(None), columns)
        start, stop, _ = rows.indices(self.n_rows)
        groups = slice(start // LANES, -(-stop // LANES))
        steps = self._steps if columns is None else self._steps.take(columns)
        # An odd number of cache lines in a row keeps the rows in different sets of the cache.
        cells = np.empty((len(steps), LANES * (groups.stop - groups.start | 1)), np.float32)
        _, height, width = self._patches.shape
        table = np.zeros(((height + 1) * (width + 1) + 1) * LANES, np.int32)
        table = table[-table.ctypes.data // table.itemsize % LANES :]  # start on a cache line
        _evaluate(self._pixels[groups], self._norms[groups], steps, table, cells)
        return cells[:, start % LANES :][:, : stop - start].T

    def take(self, rows: Integers) -> Table:
        return HaarTable(self._patches[rows], self._features)


@kernel
def _evaluate(pixels: Array, factors: Array, steps: Array, table: Array, cells: Array) -> None:
    """Making the integral images again each time is quicker than fetching them from memory."""
    n_groups, height, width = pixels.shape
    pitch = width + LANES
    for group in range(n_groups):
        for y in range(height):
            total = repeat(np.int32(0))
            for x in range(0, width, LANES):
                total = total + cast(load(pixels[group, y], x), np.int32)
                above = y * pitch + LANES + x
                store(table, above + pitch, load(table, above) + total)
        norm = load(factors[group], 0)
        for j in range(len(steps)):
            store(cells[j], group * LANES, haar_value(table, steps[j], norm))
