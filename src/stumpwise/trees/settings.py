"""What kind of tree to grow, and on what kind of numbers."""

from dataclasses import dataclass
from enum import Enum, auto

from stumpwise.runtime.arrays import Integers

GINI, ENTROPY, ERROR, SQUARED, HAMMING = range(5)  # those below SQUARED are impurities of classes
CRITERIA = {"gini": GINI, "entropy": ENTROPY, "error": ERROR, "hamming": HAMMING}


class Layout(Enum):
    """What each row adds to a histogram. Its numbers are called lanes."""

    CLASSES = auto()  # one weight; rows are grouped by class, and each class has its own histogram
    LABELS = auto()  # for each label, the weight against it and the weight for it; one is zero
    MOMENTS = auto()  # a weight, and the weight times a target


@dataclass(frozen=True)
class TreeSettings:
    max_depth: int | None = 1
    max_leaf_nodes: int | None = None  # grows the best leaf first
    min_samples_leaf: int = 1
    min_samples_split: int = 2
    min_weight_fraction_leaf: float = 0.0
    max_features: int | None = None  # drawn anew for each node
    criterion: str = "gini"  # moments always use the squared error
    monotonic: Integers | None = None  # -1, 0 or 1 for each feature
    random_cuts: bool = False  # each numeric feature offers one threshold, drawn at random
    subsample: float = 1.0  # the share of rows that choose the splits
    trimming: float = 0.0  # the share of weight, in the lightest rows, that does not
