"""An ensemble as ONNX's TreeEnsemble operator, and the combination of its members."""

from typing import Any

import numpy as np

from stumpwise.formats.onnx_graph import Graph
from stumpwise.model.ensemble import Ensemble
from stumpwise.model.tree import LEAF, NODE, Tree
from stumpwise.runtime.ranges import joined_ranges

_AT_MOST, _MEMBER_OF = 0, 6  # the operator's node modes
MAX_NODES = 40_000_000  # more would not fit the 2 GiB of an ONNX file


def combined_scores(graph: Graph, ensemble: Ensemble, cells: str) -> str:
    if ensemble.combination == "median" and len(ensemble):
        outputs = _sums(graph, ensemble.apart(ensemble.values), cells)
        return _median(graph, outputs, ensemble)
    sums = _sums(graph, ensemble, cells)
    if ensemble.combination == "centred":
        sums = graph("Sub", sums, graph("ReduceMean", sums, [1]))
    return graph("Add", sums, ensemble.intercept)


def _median(graph: Graph, outputs: str, ensemble: Ensemble) -> str:
    ascending, order = graph.several(2, "TopK", outputs, [len(ensemble)], largest=0)
    below = graph("CumSum", graph("Gather", ensemble.coefs, order), 1)
    half = graph("Mul", graph("Gather", below, [-1], axis=1), 0.5)
    middle = graph("ArgMax", graph.cast(graph("GreaterOrEqual", below, half), np.int32), axis=1)
    return graph("GatherElements", ascending, middle, axis=1)


def _sums(graph: Graph, ensemble: Ensemble, cells: str) -> str:
    narrow = _narrowed(ensemble)
    nodes, left = narrow.nodes, narrow.left_children
    is_leaf = nodes["feature"] == LEAF
    # Splits and leaves are numbered apart.
    numbers = np.where(is_leaf, is_leaf.cumsum(), (~is_leaf).cumsum()) - 1
    splits, left = nodes[~is_leaf], left[~is_leaf]
    is_set = np.isnan(splits["threshold"])
    # The listed codes take the true branch, and they go the other way from missing values.
    flipped = is_set & splits["missing_left"]
    true, false = left + flipped, left + ~flipped
    attributes: dict[str, Any] = {
        "tree_roots": numbers[narrow.node_starts[:-1]],
        "nodes_featureids": splits["feature"],
        "nodes_missing_value_tracks_true": splits["missing_left"] & ~is_set,
        "nodes_truenodeids": numbers[true],
        "nodes_trueleafs": is_leaf[true],
        "nodes_falsenodeids": numbers[false],
        "nodes_falseleafs": is_leaf[false],
        "leaf_targetids": nodes["output"][is_leaf],
    }
    attributes = {name: values.astype(int).tolist() for name, values in attributes.items()}
    if is_set.any():
        firsts = narrow.category_starts[:-1].repeat(np.diff(narrow.node_starts))[~is_leaf]
        sizes = (splits["set_stop"] - splits["set_start"])[is_set]
        codes = narrow.categories[joined_ranges((firsts + splits["set_start"])[is_set], sizes)]
        # NaN ends each set. None may be empty, so an empty one gets a code that no cell has.
        members = np.insert(codes.astype(float), sizes.cumsum()[sizes == 0], 2.0**24)
        attributes["membership_values"] = np.insert(members, sizes.clip(min=1).cumsum(), np.nan)
    return graph(
        "TreeEnsemble",
        cells,
        n_targets=ensemble.n_outputs,
        nodes_modes=np.where(is_set, _MEMBER_OF, _AT_MOST).astype(np.uint8),
        nodes_splits=np.where(is_set, 0, splits["threshold"]),
        leaf_weights=narrow.values,
        **attributes,
    )


def _narrowed(ensemble: Ensemble) -> Ensemble:
    """Return the same sum from trees as the operator wants them: split, with one value a leaf."""
    if 2 * len(ensemble.values) > MAX_NODES:
        raise ValueError(f"ONNX holds at most {MAX_NODES // 2:,} leaf values; prune the model")
    trees = []
    for t, coef in enumerate(ensemble.coefs):
        nodes, values, categories = ensemble.member(t)
        for k, column in enumerate(coef * values.T):
            shifted = nodes.copy()
            shifted["output"] += k
            whole = Tree(shifted, column[:, None], categories)
            trees.append(whole if len(nodes) > 1 else _constant(column[0], shifted["output"][0]))
    trees = trees or [_constant(0.0, 0)]
    return Ensemble.of(trees, np.ones(len(trees)), ensemble.intercept)


def _constant(value: float, output: int) -> Tree:
    nodes = np.zeros(3, NODE)
    nodes["feature"], nodes["child"], nodes["output"] = (0, LEAF, LEAF), (1, 0, 1), output
    return Tree(nodes, np.full((2, 1), value), np.zeros(0, np.int32))
