"""Recall against false positives, from detections and the true boxes."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from stumpwise.runtime.arrays import Array, Floats, Integers


class Curve(NamedTuple):
    """What is left at each confidence, from the highest down, if lower ones are dropped."""

    confidence: Floats
    found: Integers
    false_positives: Integers
    n_objects: int

    def found_at(self, false_positives: int) -> int:
        """Return the most objects found with no more than that many false positives."""
        return int(self.found[self.false_positives <= false_positives].max(initial=0))


def overlap(box: Array, others: Array) -> Floats:
    """Return the intersection over the union of one x, y, w, h box with each of the others."""
    starts = np.maximum(box[:2], others[:, :2])
    stops = np.minimum(box[:2] + box[2:], others[:, :2] + others[:, 2:])
    shared = np.maximum(stops - starts, 0).prod(axis=1)
    return shared / (box[2:].prod() + others[:, 2:].prod(axis=1) - shared)


def recall_curve(
    scenes: Iterable[tuple[Array, Floats, Array]],
    min_overlap: float = 0.5,
    measure: Callable[[Array, Array], Floats] = overlap,
) -> Curve:
    """Match each scene's (boxes, confidence, true boxes) one to one, the most confident first.

    A second box on the same object is a false positive.
    """
    confidences: list[float] = []
    matches: list[bool] = []
    n_objects = 0
    for boxes, confidence, truth in scenes:
        unclaimed = np.asarray(truth, np.float64).reshape(-1, 4)
        n_objects += len(unclaimed)
        for index in np.argsort(-confidence, kind="stable"):
            fits = measure(boxes[index].astype(np.float64), unclaimed)
            confidences.append(confidence[index])
            matches.append(bool((fits >= min_overlap).any()))
            if matches[-1]:
                unclaimed = np.delete(unclaimed, fits.argmax(), axis=0)
    negated, rank = np.unique(np.negative(confidences), return_inverse=True)
    matched = np.array(matches, bool)
    found, false = (
        np.bincount(rank[kind], minlength=len(negated)).cumsum() for kind in (matched, ~matched)
    )
    return Curve(-negated, found, false, n_objects)
