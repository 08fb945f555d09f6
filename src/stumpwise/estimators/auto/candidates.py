"""The kinds of boosting worth trying, and on how many folds, given only the shape of a table."""

import math
from dataclasses import replace
from typing import Any, NamedTuple, Self

from stumpwise.boosters.discrete import Discrete
from stumpwise.boosters.logistic import Logistic
from stumpwise.boosting.booster import Booster
from stumpwise.trees.settings import TreeSettings

_SMALL, _LARGE = 2_000, 20_000  # rows
_ENOUGH_HELD_OUT = 1_600  # rows, over all folds
_MOST_HELD_OUT = 8_000
_SMOOTH_ROUNDS, _MOST_STRETCH = 200, 4
_FINEST_NODE = 1 / 4_000  # of the rows; it bounds the size of a tree
# Past these numbers of classes, a weight for each in every row costs too much time, and a value
# for each in every leaf too much memory.
_MOST_CLASSES_WEIGHED, _MOST_CLASSES_RATED = 32, 100
_FEW_CLASSES = 8  # shallow trees seldom win with more, so they are given less time


class Candidate(NamedTuple):
    name: str
    booster: Booster
    settings: TreeSettings
    most_rounds: int

    def stretched(self, n_rounds: int) -> Self:
        """Go as far as `n_rounds` do, in more and smaller steps if they are few.

        A few random trees are enough to tell how far to go, but their sum is rough.
        """
        stretch = min(max(_SMOOTH_ROUNDS // n_rounds, 1), _MOST_STRETCH)
        booster = replace(self.booster, learning_rate=self.booster.learning_rate / stretch)
        return self._replace(booster=booster, most_rounds=n_rounds * stretch)

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "algorithm": type(self.booster).__name__.lower(),
            "learning_rate": self.booster.learning_rate,
            "max_depth": self.settings.max_depth,
            "max_features": self.settings.max_features,
            "random_cuts": self.settings.random_cuts,
        }


def candidates_for(n_rows: int, n_columns: int, n_classes: int) -> list[Candidate]:
    """Shallow trees with the best cuts suit noisy tables, and deep ones with random cuts suit
    clean tables with curved boundaries. Their mistakes differ, so a blend often beats each."""

    def trees(depth: int, share: float, random_cuts: bool, min_leaf: int = 1) -> TreeSettings:
        return TreeSettings(
            depth,
            min_samples_leaf=min_leaf,
            min_samples_split=max(2, int(_FINEST_NODE * n_rows)),
            max_features=min(n_columns, max(2, round(share * n_columns))),
            random_cuts=random_cuts,
        )

    if n_classes > _MOST_CLASSES_RATED:
        return [Candidate("deep", Discrete(), trees(40, n_columns**-0.5, False, 2), 300)]
    size = (n_rows > _SMALL) + (n_rows > _LARGE)
    rate, share = (0.15, 0.25, 0.3)[size], (0.3, 0.4, 0.5)[size]
    shallow = Logistic(0.6 * rate, damping=12, by_class=n_classes > _FEW_CLASSES)
    medium = Logistic(rate, by_class=n_classes > _MOST_CLASSES_WEIGHED)
    deep = Logistic(rate, by_class=True)
    return [
        Candidate("shallow", shallow, trees(4 + size, 0.5, random_cuts=False), 400),
        Candidate("medium", medium, trees(6 + 2 * size, share, random_cuts=True), 300),
        Candidate("deep", deep, trees(10 + 5 * size, share, random_cuts=True), 300),
    ]


def folds_for(n_rows: int) -> tuple[int, int]:
    """Return how many parts the rows are dealt into, and how many of them are held out in turn."""
    n_parts = max(5, n_rows // _MOST_HELD_OUT)
    return n_parts, min(n_parts, math.ceil(_ENOUGH_HELD_OUT * n_parts / n_rows))
