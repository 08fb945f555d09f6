"""A detector's stages as flat arrays, which cannot be built unless kernels may trust them."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from stumpwise.runtime.arrays import Array

FeatureKind = Literal["haar", "lbp"]

MIN_SIDE, MAX_SIDE = 3, 1024
MAX_HAAR_AREA = 256 * 256  # a window's sum of squares must fit in 32 bits
MAX_NODES = 200_000
# OpenCV lowers every stage's threshold by this much, in single precision.
THRESHOLD_SLACK = np.float32(1e-5)

# A Haar feature is a weighted sum of rectangles, of which the unused ones are all zeros.
# An LBP feature is its first rectangle: the top left cell of a 3 x 3 grid.
FEATURE = np.dtype([("rects", "<i4", (3, 4)), ("weights", "<f4", 3), ("tilted", "<i4")])
NODE = np.dtype(
    [
        ("feature", FEATURE),
        ("threshold", "<f4"),  # Haar: a smaller value goes left
        ("codes", "<i4", 8),  # LBP: a set of 256 bits, whose members go left
        ("children", "<i4", 2),  # how many nodes further on the left and right child are, or 0
        ("leaves", "<f4", 2),  # what the left and right side add to the score; 0 beside a child
    ]
)
STAGE = np.dtype([("stop", "<i4"), ("threshold", "<f4")])


@dataclass(frozen=True, eq=False)
class Cascade:
    """A window is a hit if, in every stage, the trees' leaves add up to the stage's threshold.

    A stage owns the nodes from the previous stage's `stop` to its own. A node that is nobody's
    child starts a tree.
    """

    window: tuple[int, int]  # width, height
    kind: FeatureKind
    nodes: Array  # of NODE
    stages: Array  # of STAGE

    def __post_init__(self) -> None:
        check_window(self.window, self.kind)
        if len(self.nodes) > MAX_NODES:
            raise ValueError(f"it has {len(self.nodes):,} nodes, and the limit is {MAX_NODES:,}")
        stops = np.r_[0, self.stages["stop"]]
        if (np.diff(stops) <= 0).any() or stops[-1] != len(self.nodes):
            raise ValueError("a stage has no trees, or a tree has no stage")
        if not np.isfinite(self.stages["threshold"]).all():
            raise ValueError("a stage's threshold is not a finite number")
        for name, numbers in (
            ("threshold", self.nodes["threshold"][:, None]),
            ("leaf", self.nodes["leaves"]),
            ("weight", self.nodes["feature"]["weights"]),
        ):
            self._refuse(~np.isfinite(numbers), f"a {name} is not a finite number")
        self._check_trees()
        self._check_features()

    @classmethod
    def empty(cls, window: tuple[int, int]) -> Self:
        return cls(window, "haar", np.zeros(0, NODE), np.zeros(0, STAGE))

    def with_stage(self, nodes: Array, threshold: float) -> Self:
        stage = np.array([(len(self.nodes) + len(nodes), threshold)], STAGE)
        return replace(self, nodes=np.r_[self.nodes, nodes], stages=np.r_[self.stages, stage])

    def roots(self) -> Array:
        """Return whether each node starts a tree."""
        is_root = np.ones(len(self.nodes), bool)
        is_root[self.links()[2]] = False
        return is_root

    def links(self) -> tuple[Array, Array, Array]:
        """Return the parent, the side and the child of every link between two nodes."""
        parents, sides = np.nonzero(self.nodes["children"])
        return parents, sides, parents + self.nodes["children"][parents, sides]

    def _check_trees(self) -> None:
        steps = self.nodes["children"]
        room = len(self.nodes) - np.arange(len(self.nodes))[:, None]
        self._refuse((steps < 0) | (steps >= room), "a child is not a later node")
        self._refuse((steps > 0) & (self.nodes["leaves"] != 0), "a side has a leaf and a child")
        parents, _, children = self.links()
        n_parents = np.bincount(children, minlength=len(self.nodes))
        self._refuse(n_parents[:, None] > 1, "a node has two parents")
        tree = np.cumsum(n_parents == 0)
        if (tree[parents] != tree[children]).any() or n_parents[self.stages["stop"][:-1]].any():
            raise ValueError("a tree reaches into another tree or stage")

    def _check_features(self) -> None:
        features = self.nodes["feature"]
        x, y, w, h = features["rects"].astype(np.int64).transpose(2, 0, 1)
        tilted = features["tilted"][:, None] != 0
        if self.kind == "lbp":
            self._refuse(tilted, "an LBP feature is tilted")
            w, h = 3 * w, 3 * h
        left, bottom = x - h * tilted, y + h + w * tilted
        width, height = self.window
        self._refuse((w < 0) | (h < 0), "a rectangle has a negative size")
        self._refuse(
            (left < 0) | (y < 0) | (x + w > width) | (bottom > height),
            f"a feature reaches outside the {width} x {height} window",
        )

    def _refuse(self, faults: Array, cause: str) -> None:
        """Raise for the first node that has a fault in its row."""
        if faults.any():
            stage = np.searchsorted(self.stages["stop"], faults.any(axis=1).argmax(), "right")
            raise ValueError(f"in stage {stage + 1}, {cause}")


def check_window(window: tuple[int, int], kind: FeatureKind) -> None:
    width, height = window
    if not MIN_SIDE <= min(window) <= max(window) <= MAX_SIDE:
        raise ValueError(
            f"the window is {width} x {height}, and a side must be {MIN_SIDE} to {MAX_SIDE} pixels"
        )
    if kind == "haar" and width * height > MAX_HAAR_AREA:
        raise ValueError(
            f"the window is {width} x {height}, and the limit is {MAX_HAAR_AREA:,} pixels"
        )
