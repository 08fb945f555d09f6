"""Fewer members for the same scores."""

from collections import defaultdict

import numpy as np

from stumpwise.model.ensemble import Ensemble
from stumpwise.model.tree import Tree

_SHAPE = ("threshold", "feature", "child", "set_start", "set_stop", "output", "missing_left")


def merge_identical(ensemble: Ensemble) -> Ensemble:
    """Add up the members of a sum that have the same splits, and drop those that count for 0."""
    shapes = np.column_stack([ensemble.nodes[field] for field in _SHAPE])
    twins = defaultdict(list)
    for t in np.flatnonzero(ensemble.coefs).tolist():
        tree, shape = ensemble.member(t), shapes[slice(*ensemble.node_starts[t : t + 2])]
        key = shape.tobytes(), tree.categories.tobytes(), tree.values.shape
        twins[key].append((tree, float(ensemble.coefs[t])))
    merged = [_added_up(*zip(*group, strict=True)) for group in twins.values()]
    trees, coefs = [tree for tree, _ in merged], [coef for _, coef in merged]
    return Ensemble.of(trees, coefs, ensemble.intercept, ensemble.combination)


def _added_up(trees: tuple[Tree, ...], coefs: tuple[float, ...]) -> tuple[Tree, float]:
    if len(trees) == 1:
        return trees[0], coefs[0]
    nodes, values = trees[0].nodes.copy(), np.array([tree.values for tree in trees])
    nodes["gain"] = sum(tree.nodes["gain"] for tree in trees)
    if (values == values[0]).all():
        return trees[0]._replace(nodes=nodes), sum(coefs)
    # Leaves keep their size, so that a vote is still a vote.
    total = np.einsum("t,t...", coefs, values)
    coef = float(np.abs(total).max() / np.abs(values).max()) or 1.0
    return trees[0]._replace(nodes=nodes, values=total / coef), coef
