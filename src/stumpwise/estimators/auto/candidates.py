"""The kinds of boosting worth trying, given only the shape of a table."""

import math
from typing import NamedTuple

from stumpwise.boosters.discrete import Discrete
from stumpwise.boosters.logistic import Logistic
from stumpwise.boosting.booster import Booster
from stumpwise.trees.settings import TreeSettings


class Candidate(NamedTuple):
    name: str
    booster: Booster
    settings: TreeSettings
    most_rounds: int


def candidates_for(n_rows: int, n_columns: int, n_classes: int) -> list[Candidate]:
    few = max(1, round(math.sqrt(n_columns)))
    half = max(few, n_columns // 2)
    return [
        Candidate("shallow", Logistic(0.1, 3.0), TreeSettings(5, max_features=half), 500),
        Candidate("deep", Discrete(), TreeSettings(12, min_samples_leaf=3, max_features=few), 300),
    ]


def folds_for(n_rows: int) -> tuple[int, int]:
    """Return how many parts the rows are dealt into, and how many of them are held out in turn."""
    return max(5, n_rows // 20_000), min(5, math.ceil(3000 * 5 / n_rows / 3))
