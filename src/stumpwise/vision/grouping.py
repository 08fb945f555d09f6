"""Merging overlapping hits into boxes, with the result of OpenCV's `groupRectangles`.

OpenCV compares every pair. Here hits are sorted, so each meets only its neighbours.
"""

import numpy as np

from stumpwise.runtime.arrays import Array, Floats
from stumpwise.runtime.jit import inlined, kernel, subroutine

_TOLERANCE = 0.2  # of a box's size
_SPAN = 1 << 20  # more than any coordinate


def group(boxes: Array, levels: Array, margins: Floats, min_neighbors: int) -> tuple[Array, Floats]:
    """Return the clusters' mean boxes, and the sums of their margins.

    The hits come sorted by level, then y, then x.
    """
    if min_neighbors <= 0 or not len(boxes):
        return boxes, margins
    leaders = np.arange(len(boxes))
    _link(boxes, (levels * _SPAN + boxes[:, 1]) * _SPAN + boxes[:, 0], leaders)
    order = np.argsort(leaders, kind="stable")
    starts = np.flatnonzero(np.diff(leaders[order], prepend=-1))
    counts = np.diff(starts, append=len(boxes))
    totals = np.add.reduceat(boxes[order], starts).astype(np.float32)
    means = np.rint(totals * (1 / counts.astype(np.float32))[:, None]).astype(np.int64)

    kept = np.flatnonzero(counts > min_neighbors)
    kept = kept[np.argsort(means[kept, 1])]
    nested = np.zeros(len(kept), bool)
    _mark_nested(means[kept], means[kept, 1], counts[kept], nested)
    kept = np.sort(kept[~nested])
    return means[kept], np.add.reduceat(margins[order], starts)[kept]


@subroutine
def _first_from(keys: Array, key: int, low: int) -> int:
    """Return the first index from `low` on whose key is at least `key`, quickest if it is near."""
    step = 1
    while low + step < len(keys) and keys[low + step] < key:
        step *= 2
    high = min(low + step, len(keys))
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
    return low


@inlined
def _leader(leaders: Array, i: int) -> int:
    while leaders[i] != i:
        leaders[i] = leaders[leaders[i]]
        i = leaders[i]
    return i


@kernel
def _link(boxes: Array, keys: Array, leaders: Array) -> None:
    """Lead each hit to the first one that a chain of similar boxes joins it to."""
    for i in range(len(boxes)):
        x, y, w, h = boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]
        slack = int(_TOLERANCE * (w + h) * 0.5)  # later boxes are no smaller
        j = i + 1
        while j < len(boxes) and max(boxes[j, 2] - w, boxes[j, 3] - h) <= 2 * slack:
            # The corners at which a box of this level has all four edges within the slack.
            left, right = x - slack, x + slack + w - boxes[j, 2]
            top, bottom = y - slack, y + slack + h - boxes[j, 3]
            level, row = keys[j] // _SPAN**2, boxes[j, 1]
            if row > bottom:
                j = _first_from(keys, (level + 1) * _SPAN**2, j)
            elif row < top or boxes[j, 0] < left:
                j = _first_from(keys, (level * _SPAN + max(row, top)) * _SPAN + left, j)
            elif boxes[j, 0] > right:
                j = _first_from(keys, (level * _SPAN + row + 1) * _SPAN + left, j)
            else:
                one, other = _leader(leaders, i), _leader(leaders, j)
                leaders[max(one, other)] = min(one, other)
                j += 1
    for i in range(len(boxes)):
        leaders[i] = leaders[leaders[i]]


@kernel
def _mark_nested(boxes: Array, tops: Array, counts: Array, nested: Array) -> None:
    """Mark the boxes that lie within a better supported one. They come sorted by y."""
    for outer in range(len(boxes)):
        x, y, w, h = boxes[outer, 0], boxes[outer, 1], boxes[outer, 2], boxes[outer, 3]
        dx, dy = int(np.rint(w * _TOLERANCE)), int(np.rint(h * _TOLERANCE))
        for i in range(_first_from(tops, y - dy, 0), _first_from(tops, y + h + dy, 0)):
            nested[i] |= (
                i != outer
                and boxes[i, 0] >= x - dx
                and boxes[i, 0] + boxes[i, 2] <= x + w + dx
                and boxes[i, 1] + boxes[i, 3] <= y + h + dy
                and (counts[outer] > max(3, counts[i]) or counts[i] < 3)
            )
