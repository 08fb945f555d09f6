import numpy as np
import pandas as pd
import pytest

from stumpwise import AdaBoostClassifier
from stumpwise.inputs.table import ArrayTable
from stumpwise.trees.binning import bin_table, copies_of
from stumpwise.trees.edges import find_edges


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("max_bins", [2, 16, 17, 255, 256, 4097, None])
def test_bins_are_those_of_a_binary_search(order, dtype, max_bins):
    rng = np.random.default_rng(0)
    X = rng.standard_cauchy((6000, 3))
    X[:, 1] = rng.choice([-np.inf, -1, 0, 2, np.inf, np.nan], len(X))
    X[:, 2] = np.nan
    table, rows = ArrayTable(np.asarray(X, dtype, order)), rng.permutation(len(X))[:5000]
    edges = find_edges(table, None, {}, max_bins)
    bins = bin_table(table, rows, edges, True, 2)
    for column, cells in enumerate(table.matrix[rows].T):
        upper = edges.upper[edges.starts[column] + 1 : edges.starts[column + 1]]
        assert len(upper) <= (max_bins or len(X))
        expected = np.where(np.isnan(cells), 0, 1 + upper.searchsorted(cells.astype(float)))
        for copy in copies_of(bins, column):
            np.testing.assert_array_equal(copy, expected)


def test_a_common_value_leaves_the_other_bins_to_the_rest():
    x = np.concatenate([np.zeros(9000), np.arange(1.0, 1001)])
    upper = find_edges(ArrayTable(x[:, None]), None, {}, 101).upper[1:]
    assert np.bincount(upper.searchsorted(x)).tolist() == [9000] + [10] * 100


def test_weights_bin_like_repeated_rows():
    rng = np.random.default_rng(0)
    X, weights = rng.standard_normal((900, 2)), rng.integers(0, 5, 900)
    weighted = find_edges(ArrayTable(X), weights / 7, {}, 20)
    repeated = find_edges(ArrayTable(X.repeat(weights, axis=0)), None, {}, 20)
    np.testing.assert_array_equal(weighted.upper, repeated.upper)


def test_one_stump_parts_thousands_of_categories():
    rng = np.random.default_rng(0)
    codes, is_positive = rng.permutation(np.arange(30_000) % 5000), rng.random(5000) < 0.5
    X = pd.DataFrame({"noise": rng.random(len(codes)), "code": [f"c{code}" for code in codes]})
    model = AdaBoostClassifier(n_estimators=1).fit(X, is_positive[codes])
    assert model.score(X, is_positive[codes]) == 1


@pytest.mark.parametrize("rows_per_category", [1, 3])
def test_an_identifier_does_not_crowd_out_a_real_column(rows_per_category):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(6000)
    y = x + rng.standard_normal(6000) > 0
    X = pd.DataFrame({"x": x, "id": (np.arange(6000) // rows_per_category).astype(str)})
    model = AdaBoostClassifier(max_depth=2).fit(X[:3000], y[:3000])
    assert model.score(X[3000:], y[3000:]) > 0.72  # the best possible is 0.75
