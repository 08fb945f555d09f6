"""Logistic AdaBoost (Collins, Schapire and Singer 2002), with damped Newton steps in the leaves."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from stumpwise.boosting.booster import Booster, Past, Round, Rounds
from stumpwise.boosting.distributions import ClassWeights, LabelWeights
from stumpwise.boosting.learner import Learner
from stumpwise.boosting.rows import Rows
from stumpwise.learners.tree import TreeHypothesis
from stumpwise.runtime.arrays import Array, Floats
from stumpwise.runtime.jit import U, kernel

_LARGEST_STEP = 2.0  # in log-odds: the curvature where a step starts says little further away
_STEP_UNIT = 2.0**-10  # whole multiples of it fit as well, and compress far better in a file
_LEAST_CHANCE = 1e-100
_LEAST_CURVATURE = 1e-5  # of an average row; it ends the steps before they are rounding errors


@dataclass(frozen=True)
class Logistic(Booster):
    """AdaBoost's trees, grown on the weights |y - p|, which no wrong label can push beyond 1.

    One tree serves all classes. A leaf adds G / (H + D) to each one's log-odds, where G sums y - p
    and H sums p (1 - p). D is `damping` times an average row's H over all classes. It shrinks with
    the loss, so margins keep growing as AdaBoost's do, where a fixed penalty would stall them.

    The scores start from `prior_scores`. It serves the automatic search, and measures no loss.
    """

    damping: float = 6.0
    by_class: bool = False  # splits see only the weight of a row's own class, which is far quicker

    def rounds(self, rows: Rows, learner: Learner, past: Past | None) -> Rounds:
        k, y = rows.n_classes, rows.y.astype(np.int32)
        by_class = k == 2 or self.by_class
        weights = ClassWeights(rows) if by_class else LabelWeights(rows, 1.0)
        weights.rescaled = False
        shares = rows.weights * len(rows)
        chances = np.tile(np.bincount(y, rows.weights, k), (len(rows), 1))
        leaves, factors = np.zeros(len(rows)), np.ones((1, k))
        while True:
            _reweigh(chances, leaves, factors, y, shares, by_class, weights.stats)
            weights.edition += 1
            h = cast(TreeHypothesis, learner.fit(weights))
            leaves[:] = 0
            h.add_to_rows(leaves, np.arange(len(h.mass), dtype=np.float64))
            pull, curvature = np.zeros((2, len(h.mass), k))
            _sum_by_leaf(chances, leaves, y, shares, pull, curvature)
            curvature += self.damping * max(curvature.sum() / len(rows), _LEAST_CURVATURE)
            steps = (pull / curvature).clip(-_LARGEST_STEP, _LARGEST_STEP)
            halves = np.rint(steps / _STEP_UNIT) * (_STEP_UNIT / 2)
            # Two classes take opposite steps, and share one score.
            factors = np.exp(self.learning_rate * (1 if k == 2 else 2) * halves)
            tree = h.with_values(halves[:, 1:] if k == 2 else halves)
            yield Round([tree], [self.learning_rate], np.nan, np.nan, np.nan)


def prior_scores(rows: Rows) -> Floats:
    """Return the scores that the usual link turns into the classes' shares."""
    halves = np.log(np.bincount(rows.y, rows.weights, rows.n_classes)) / 2
    return np.diff(halves) if rows.n_classes == 2 else halves - halves.mean()


@kernel
def _reweigh(
    chances: Floats,
    leaves: Floats,
    factors: Floats,
    y: Array,
    shares: Floats,
    by_class: bool,
    stats: Floats,
) -> None:
    """Multiply each row's odds by its leaf's factors, which spares an exponential a row."""
    n_classes = U(chances.shape[1])
    for row in range(U(len(y))):
        leaf, own, total = U(leaves[row]), U(y[row]), 0.0
        for k in range(n_classes):
            chances[row, k] = max(chances[row, k] * factors[leaf, k], _LEAST_CHANCE)
            total += chances[row, k]
        scale = 1 / total
        for k in range(n_classes):
            chances[row, k] *= scale
        lacking = shares[row] * max(1 - chances[row, own], 1e-12)
        if by_class:
            stats[row, 0] = lacking
        else:
            for k in range(n_classes):
                stats[row, U(2) * k] = shares[row] * chances[row, k]
            stats[row, U(2) * own], stats[row, U(2) * own + U(1)] = 0.0, lacking


@kernel
def _sum_by_leaf(
    chances: Floats, leaves: Floats, y: Array, shares: Floats, pull: Floats, curvature: Floats
) -> None:
    for row in range(U(len(y))):
        leaf, share = U(leaves[row]), shares[row]
        for k in range(U(chances.shape[1])):
            pull[leaf, k] -= share * chances[row, k]
            curvature[leaf, k] += share * chances[row, k] * (1 - chances[row, k])
        pull[leaf, U(y[row])] += share
