"""An ensemble's scores, straight from their definition."""

import numpy as np

from stumpwise.model.tree import LEAF


def goes_left(tree, node, x):
    if np.isnan(node["threshold"]):
        listed = np.isin(x, tree.categories[node["set_start"] : node["set_stop"]])
        return listed != node["missing_left"]
    return np.where(np.isnan(x), node["missing_left"], x <= node["threshold"])


def leaf_nodes(tree, cells):
    cells = cells.astype(np.float64)
    at = np.zeros(len(cells), np.intp)
    for index, node in enumerate(tree.nodes):
        if node["feature"] != LEAF:
            left = goes_left(tree, node, cells[:, node["feature"]])
            at = np.where(at == index, node["child"] + ~left, at)
    return tree.nodes[at]


def member_scores(ensemble, t, cells):
    tree = ensemble.member(t)
    leaves = leaf_nodes(tree, cells)
    out = np.zeros((len(cells), ensemble.n_outputs))
    outputs = leaves["output"][:, None] + np.arange(tree.values.shape[1])
    np.put_along_axis(out, outputs, tree.values[leaves["child"]], axis=1)
    return out - out.mean(axis=1, keepdims=True) if ensemble.combination == "centred" else out


def scores(ensemble, cells):
    outputs = [member_scores(ensemble, t, cells) for t in range(len(ensemble))]
    if ensemble.combination == "median" and outputs:
        stacked = np.hstack(outputs)
        order = np.argsort(stacked, axis=1)
        below = np.cumsum(ensemble.coefs[order], axis=1)
        middle = (below >= 0.5 * below[:, -1:]).argmax(axis=1)[:, None]
        return np.take_along_axis(stacked, np.take_along_axis(order, middle, 1), 1)
    total = np.tile(ensemble.intercept, (len(cells), 1))
    for coef, output in zip(ensemble.coefs, outputs, strict=True):
        total += coef * output
    return total
