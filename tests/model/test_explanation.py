import math
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

from stumpwise.inputs.table import ArrayTable
from stumpwise.model.ensemble import Ensemble
from stumpwise.model.explanation import explain
from stumpwise.model.target import Target
from stumpwise.model.tree import LEAF
from tests.model.random_models import (
    MIXED,
    model_of,
    random_cells,
    random_ensemble,
    tree_from_sklearn,
)
from tests.reference.prediction import goes_left

COLUMNS = (0, 0, 5, 70)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def expected_output(ensemble, t, cells, known, index=0):
    """Follow the known features, and average over the others by cover."""
    tree = ensemble.member(t)
    node = tree.nodes[index]
    if node["feature"] == LEAF:
        return ensemble.leaf_scores(t)[node["child"]] * np.ones((len(cells), 1))
    left, right = (expected_output(ensemble, t, cells, known, node["child"] + k) for k in (0, 1))
    if node["feature"] in known:
        return np.where(goes_left(tree, node, cells[:, node["feature"]])[:, None], left, right)
    covers = tree.nodes["cover"][node["child"] : node["child"] + 2]
    share = covers[0] / covers.sum() if covers.any() else 0.5
    return share * left + (1 - share) * right


def shapley_values(ensemble, cells):
    d = cells.shape[1]
    values = np.zeros((len(cells), d, ensemble.n_outputs))
    worth = {
        frozenset(known): sum(
            coef * expected_output(ensemble, t, cells, known)
            for t, coef in enumerate(ensemble.coefs)
        )
        for size in range(d + 1)
        for known in combinations(range(d), size)
    }
    for known in worth:
        for i in set(range(d)) - known:
            values[:, i] += (worth[known | {i}] - worth[known]) / d / math.comb(d - 1, len(known))
    return values


@pytest.mark.parametrize("shape", [(1, (1,), "sum"), (3, (1, 3), "sum"), (4, (1,), "centred")])
@pytest.mark.parametrize("share_without_cover", [0, 0.3])
def test_contributions_are_shapley_values(rng, shape, share_without_cover):
    ensemble = random_ensemble(rng, COLUMNS, [0, 1, 3, 6], *shape)
    nodes = ensemble.nodes.copy()
    nodes["cover"][rng.random(len(nodes)) < share_without_cover] = 0
    model, cells = (
        model_of(replace(ensemble, nodes=nodes), COLUMNS),
        random_cells(rng, COLUMNS, 140),
    )
    found = explain(model, ArrayTable(cells))
    assert_allclose(found, shapley_values(model.ensemble, cells).squeeze(), atol=1e-12)
    decisions = model.target.decisions(model.scores(ArrayTable(cells)))
    assert_allclose(found.base_values + found.values.sum(axis=1), decisions, atol=1e-12)


def test_deep_trees_agree_with_the_shap_package_and_feed_its_plots(rng):
    shap = pytest.importorskip("shap")
    X = rng.normal(size=(800, 9)).astype(np.float32)
    y = np.exp(X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(size=800)
    X[rng.random(X.shape) < 0.1] = np.nan
    peer = DecisionTreeRegressor(max_depth=14, random_state=0).fit(X, y)
    model = model_of(Ensemble.of([tree_from_sklearn(peer)], [1], [0]), (0,) * 9)
    found, expected = explain(model, X[:40]).to_shap(), shap.TreeExplainer(peer)(X[:40])
    assert_allclose(found.values, expected.values, atol=1e-10)
    assert_allclose(found.base_values, expected.base_values.ravel())
    axes = shap.plots.waterfall(found[0], show=False)
    assert any("x0" in label.get_text() for label in axes.figure.axes[0].get_yticklabels())


def test_a_path_through_many_features_adds_up(rng):
    X = np.eye(60)
    peer = DecisionTreeRegressor(random_state=0).fit(X, 1.2 ** np.arange(60))
    model = model_of(Ensemble.of([tree_from_sklearn(peer)], [1], [0]), (0,) * 60)
    found = explain(model, X)
    assert peer.get_depth() == 59
    assert_allclose(found.base_values + found.values.sum(axis=1), peer.predict(X), atol=1e-8)


def test_threads_and_sparsity_change_nothing(rng):
    model = model_of(random_ensemble(rng, (0,) * 50, [3] * 4), (0,) * 50)
    X = rng.normal(size=(20_000, 50)) * (rng.random((20_000, 50)) < 0.3)
    dense, thin = explain(model, X), explain(model, sparse.csr_array(X), n_threads=3)
    assert_array_equal(thin.values, dense.values[:, thin.columns])
    assert not np.delete(dense.values, thin.columns, axis=1).any()
    assert thin.feature_names == [f"x{j}" for j in thin.columns]


def test_no_members_and_a_weightless_class(rng):
    model = model_of(random_ensemble(rng, MIXED, []), MIXED)
    model = replace(model, target=Target("class", np.arange(3), np.array([0, 2])))
    table = ArrayTable(random_cells(rng, MIXED, 4))
    found = explain(model, table)
    assert_array_equal(found.values, np.zeros((4, 6, 3)))
    assert_array_equal(found.base_values, model.target.decisions(model.scores(table)))


def test_impossible_explanations_are_refused(rng):
    model = model_of(random_ensemble(rng, MIXED, [1], combination="median"), MIXED, "number")
    with pytest.raises(ValueError, match="weighted median"):
        explain(model, None)
    with pytest.raises(ValueError, match="another weak learner"):
        explain(replace(model, ensemble=object()), None)
