"""Random trees, tables and models with every awkward feature."""

import numpy as np

from stumpwise.inputs.schema import Column, Schema
from stumpwise.model.ensemble import Ensemble
from stumpwise.model.link import Link
from stumpwise.model.model import Model
from stumpwise.model.target import Target
from stumpwise.model.tree import LEAF, NODE, Tree

# The number of categories in each column; 0 for a number.
MIXED = (0, 0, 0, 5, 70, 5000)
NUMERIC = (0, 0, 0, 0, 0)
EDGES = [-np.inf, np.inf, 0.0, -0.0, 0.1, float(np.float32(0.1)), 5e-324, -1.0]


def random_tree(rng, columns, depth, n_outputs=1, width=1, fullness=0.8):
    nodes, depths, codes, n_leaves = [{"cover": 1.0}], [0], [], 0
    for node, level in zip(nodes, depths, strict=True):
        if level == depth or (level and rng.random() > fullness):
            node.update(feature=LEAF, child=n_leaves, output=rng.integers(n_outputs - width + 1))
            n_leaves += 1
            continue
        feature = rng.integers(len(columns))
        node.update(feature=feature, child=len(nodes), missing_left=rng.random() < 0.5)
        node["gain"] = rng.random()
        if n_codes := columns[feature]:
            size = rng.choice([rng.integers(3), rng.integers(n_codes)])
            node.update(threshold=np.nan, set_start=len(codes), set_stop=len(codes) + size)
            codes += sorted(rng.choice(n_codes, size, replace=False))
        else:
            node["threshold"] = rng.choice(EDGES) if rng.random() < 0.2 else rng.normal()
        share = rng.uniform(0.1, 0.9)
        nodes += [{"cover": node["cover"] * share}, {"cover": node["cover"] * (1 - share)}]
        depths += [level + 1] * 2
    table = np.array([tuple(node.get(name, 0) for name in NODE.names) for node in nodes], NODE)
    return Tree(table, rng.normal(size=(n_leaves, width)), np.array(codes, np.int32))


def random_ensemble(rng, columns, depths, n_outputs=1, widths=(1,), combination="sum"):
    trees = [random_tree(rng, columns, d, n_outputs, rng.choice(widths)) for d in depths]
    return Ensemble.of(trees, rng.random(len(trees)), rng.normal(size=n_outputs), combination)


def random_cells(rng, columns, n_rows, missing=0.1):
    cells = rng.normal(size=(n_rows, len(columns)))
    on_edge = rng.random(cells.shape) < 0.1
    cells[on_edge] = rng.choice(EDGES, on_edge.sum())
    for j, n_codes in enumerate(columns):
        if n_codes:
            cells[:, j] = rng.integers(n_codes, size=n_rows)
    cells[rng.random(cells.shape) < missing] = np.nan
    return cells


def model_of(ensemble, columns, kind="class", link="softmax"):
    schema = Schema(
        tuple(
            Column(f"c{j}", "category", tuple(f"v{code}" for code in range(n_codes)))
            if n_codes
            else Column(f"x{j}")
            for j, n_codes in enumerate(columns)
        ),
        named=True,
    )
    n_classes = {"class": max(2, ensemble.n_outputs), "labels": ensemble.n_outputs, "number": 0}
    scored = np.arange(n_classes[kind])
    classes = scored if kind == "labels" else np.array([f"class {k}" for k in scored])
    return Model(schema, Target(kind, classes, scored, "y"), ensemble, Link(link, 1.0, 1.5))


def tree_from_sklearn(fitted):
    """Convert a fitted DecisionTreeRegressor, numbering its nodes level by level."""
    source = fitted.tree_
    nodes, order, values = np.zeros(source.node_count, NODE), [0], []
    for node, at in zip(nodes, order, strict=True):
        node["cover"] = source.weighted_n_node_samples[at] / source.weighted_n_node_samples[0]
        if source.children_left[at] < 0:
            node["feature"], node["child"] = LEAF, len(values)
            values.append(source.value[at, :, 0])
        else:
            node["feature"], node["child"] = source.feature[at], len(order)
            node["threshold"] = source.threshold[at]
            node["missing_left"] = source.missing_go_to_left[at]
            order += [source.children_left[at], source.children_right[at]]
    return Tree(nodes, np.array(values), np.zeros(0, np.int32))
