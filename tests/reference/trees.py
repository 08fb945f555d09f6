"""A plain tree that tries every split in turn.

A row has a vector of `stats`, a node's mass is their sum, and a criterion is the cost of a mass.
"""

from dataclasses import dataclass
from itertools import combinations, pairwise
from math import inf

import numpy as np
from scipy.special import xlogy

TIE = 1e-10


def gini(mass):
    return mass.sum(-1) - (mass**2).sum(-1) / mass.sum(-1)


def entropy(mass):
    return -xlogy(mass, mass / mass.sum(-1, keepdims=True)).sum(-1)


def error(mass):
    return mass.sum(-1) - mass.max(-1)


def squared(mass):
    """The stats are w, w z and w z^2."""
    return mass[..., 2] - mass[..., 1] ** 2 / mass[..., 0]


def by_label(criterion):
    """The stats are each label's weight against and for."""
    return lambda mass: criterion(mass.reshape(*mass.shape[:-1], -1, 2)).sum(-1)


@dataclass
class Node:
    rows: np.ndarray
    value: np.ndarray
    depth: int = 0
    goes_left: object = None
    children: tuple = ()

    def predict(self, X):
        if not self.children:
            return np.tile(self.value, (len(X), 1))
        left, right = (child.predict(X) for child in self.children)
        return np.where(self.goes_left(X)[:, None], left, right)


@dataclass(frozen=True)
class Trees:
    criterion: object = gini
    max_depth: float = 1
    max_leaf_nodes: float = inf
    min_samples_leaf: int = 1
    min_weight_fraction_leaf: float = 0.0
    categorical_features: tuple = ()

    def fit(self, X, stats, criterion=None):
        """Return a tree that predicts its leaves' masses."""
        cost = criterion or self.criterion
        weights = stats[:, 0] if cost is squared else stats.sum(1)

        def split(node):
            whole = cost(node.value)
            if whole <= 1e-15 * weights[node.rows].sum():
                return None
            found = self._best(X, stats, weights, node.rows, lambda a, b: cost(a) + cost(b), whole)
            return found and (whole - found[0], *found[1:])

        return self._grow(X, Node(np.arange(len(X)), stats.sum(0)), split)

    def fit_hamming(self, X, signed):
        """Kégl's tree, from w y for each (row, label). It predicts a vote on each label.

        A node is a cut times a vote vector, or a constant vote where no cut has a larger edge. Its
        priority is the edge that it adds to that of its parent's vote.
        """
        weights = np.abs(signed).sum(1)

        def split(node):
            lean, scale = signed[node.rows].sum(0), weights[node.rows].sum()
            found = self._best(
                X, signed, weights, node.rows, lambda a, b: -np.abs(a - b).sum(-1), scale
            )
            if not found or -found[0] <= np.abs(lean).sum() + TIE * scale:
                node.value = np.sign(lean)
                return None
            votes = np.sign(found[2] - found[3])
            return -found[0] - node.value @ lean, found[1], votes, -votes

        return self._grow(X, Node(np.arange(len(X)), np.zeros(signed.shape[1])), split)

    def _grow(self, X, root, split):
        """Split the leaf of the largest gain, again and again."""
        waiting, new, n_leaves = [], [root], 1
        while n_leaves < self.max_leaf_nodes:
            found = [(node, split(node)) for node in new if node.depth < self.max_depth]
            waiting += [(node, *best) for node, best in found if best]
            if not waiting:
                break
            node, _, node.goes_left, *values = waiting.pop(np.argmax([w[1] for w in waiting]))
            left = node.goes_left(X[node.rows])
            sides = zip((node.rows[left], node.rows[~left]), values, strict=True)
            new = node.children = [Node(rows, value, node.depth + 1) for rows, value in sides]
            n_leaves += 1
        return root

    def _best(self, X, stats, weights, rows, cost_of_sides, scale):
        """Return the least cost, its test, and the two masses. Of tied tests the first wins."""
        least_weight = self.min_weight_fraction_leaf * weights.sum()
        X, stats, weights = X[rows], stats[rows], weights[rows]
        tests = [test for j in range(X.shape[1]) for test in self._tests(j, X[:, j])]
        left = np.array([test(X) for test in tests], bool).reshape(-1, len(X))
        allowed = np.flatnonzero(
            (np.minimum(left.sum(1), (~left).sum(1)) >= self.min_samples_leaf)
            & (np.minimum(left @ weights, ~left @ weights) >= least_weight)
        )
        if not len(allowed):
            return None
        costs = cost_of_sides(left[allowed] @ stats, ~left[allowed] @ stats)
        best = allowed[np.argmax(costs <= costs.min() + TIE * scale)]
        test, left = tests[best], left[best]
        if not np.isnan(X[:, test.column]).any():  # then missing cells follow the heavier side
            test.missing_left = weights[left].sum() > (0.5 + TIE) * weights.sum()
        return costs.min(), test, left @ stats, ~left @ stats

    def _tests(self, column, cells):
        values, has_gaps = np.unique(cells[~np.isnan(cells)]).tolist(), np.isnan(cells).any()
        for missing_left in (False, True)[: 1 + has_gaps]:
            if column in self.categorical_features:
                for size in range(1, len(values) + 1):
                    for chosen in combinations(values, size):
                        yield InSet(column, missing_left, chosen, values)
            else:
                for low, high in pairwise([*values, inf]):
                    yield AtMost(column, missing_left, (low + high) / 2)


@dataclass
class AtMost:
    column: int
    missing_left: bool
    threshold: float

    def __call__(self, X):
        x = X[:, self.column]
        return ~(x > self.threshold) if self.missing_left else x <= self.threshold


@dataclass
class InSet:
    column: int
    missing_left: bool
    chosen: tuple
    seen: list

    def __call__(self, X):
        x = X[:, self.column, None]
        return np.where((x == self.seen).any(1), (x == self.chosen).any(1), self.missing_left)
