"""What an algorithm has to provide."""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, TypeAlias

import numpy as np

from stumpwise.boosting.distributions import LabelWeights
from stumpwise.boosting.learner import Learner, Member
from stumpwise.boosting.rows import Rows
from stumpwise.model.ensemble import Combination, Ensemble
from stumpwise.model.link import Link
from stumpwise.runtime.arrays import Floats

# An edge this small is rounding error.
NO_EDGE = 1e-9
# A round that moves a margin further than this would overflow the weights.
LARGEST_STEP = 250.0
USUAL_STEP = 0.5  # scikit-learn's weight of 1


class StopReason(StrEnum):
    N_ESTIMATORS = "n_estimators"  # it ran all the rounds asked for
    PERFECT = "perfect"  # a hypothesis made no mistake
    NO_EDGE = "no_edge"  # the weak learner did no better than chance
    CONVERGED = "converged"  # the algorithm's own end: no time left, or an optimum reached
    DIVERGED = "diverged"  # the steps grew without bound
    EARLY_STOPPING = "early_stopping"  # the validation loss stopped falling
    BEST_ROUND = "best_round"  # later rounds fitted the training rows worse, and were dropped
    CALLBACK = "callback"
    INTERRUPTED = "interrupted"  # a fit on a cluster could not go on


class Round(NamedTuple):
    """`coefs` overwrite the ensemble's last `len(coefs)` coefficients, once `members` are added."""

    members: Sequence[Member]
    coefs: Sequence[float] | Floats
    error: float
    normaliser: float  # the training loss, over that of the round before
    loss: float


class Past(NamedTuple):
    """The rounds from which a warm start goes on."""

    ensemble: Ensemble
    history: dict[str, Floats]

    def scores(self, rows: Rows) -> Floats:
        return self.ensemble.scores(rows.table, rows.n_threads)[rows.order]


Rounds: TypeAlias = Generator[Round, None, StopReason]


@dataclass(frozen=True)
class Booster(ABC):
    learning_rate: float = 1.0

    @abstractmethod
    def rounds(self, rows: Rows, learner: Learner, past: Past | None) -> Rounds:
        """Yield round after round, and return the reason if there can be no more."""

    def link(self, n_classes: int) -> Link:
        """For the exponential loss, F is half the log-odds."""
        return Link("logistic" if n_classes == 2 else "softmax", 2.0)

    def combination(self, n_classes: int) -> Combination:
        return "sum"

    def credits(self, history: dict[str, Floats]) -> Floats:
        """Return the training loss that each round removed, for the features' importances."""
        with np.errstate(all="ignore"):
            drops = history["loss"] / history["normaliser"] - history["loss"]
        # A round that only wins back what an earlier one lost earns nothing.
        removed = np.concatenate([[0], np.where(np.isfinite(drops), drops, 0)]).cumsum()
        return np.diff(np.maximum.accumulate(removed))

    def row_weights(self, rows: Rows, past: Past) -> Floats:
        """Return the weights, on any scale, that the round after `past` would give the rows."""
        return LabelWeights(rows, 1 / rows.signs.shape[1], past.scores(rows)).lanes.sum(axis=1)


def step_for(error: float, odds_of_chance: float = 1.0) -> float:
    """Return ln((1 - e) / e) / 2; where that is infinite, scikit-learn's weight of 1."""
    if error <= 0:
        return USUAL_STEP
    return 0.5 * math.log(odds_of_chance * (1 - error) / error)
