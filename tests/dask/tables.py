"""Tables to fit, ways to cut them, and what it means for two models to be the same."""

from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal


def numbers(n_rows, n_classes=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    X[:, 3] = rng.integers(0, 6, n_rows)
    signal = X[:, 0] + X[:, 1] * X[:, 2] + X[:, 3] % 2 + rng.normal(size=n_rows) / 2
    X[rng.random(X.shape) < 0.03] = np.nan
    return X, np.quantile(signal, np.arange(1, n_classes) / n_classes).searchsorted(signal)


def mixed(n_rows, n_classes=3, seed=0):
    """Nearly sorted by class. Only the last rows have the town "Zug", dates, or class "rare"."""
    X, codes = numbers(n_rows, n_classes, seed)
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(X, columns=list("abcde"))
    frame["town"] = rng.choice(["Ayr", "Bath", "Cork", None], n_rows)
    frame["shop"] = [f"s{k}" for k in rng.integers(0, 200, n_rows) + 30 * codes]
    frame["size"] = pd.Categorical(rng.choice([1, 5, 9], n_rows))
    order = codes.argsort(kind="stable")
    frame, y = (
        frame.iloc[order].reset_index(drop=True),
        pd.Series(codes[order].astype(str), name="y"),
    )
    last = frame.index >= n_rows - 200
    frame.loc[last & (rng.random(n_rows) < 0.5), "town"] = "Zug"
    y[last] = rng.choice(["rare", *y.unique()], 200)
    frame["when"] = pd.Series(pd.date_range("2020", periods=n_rows, freq="h")).where(last)
    return frame, y


def cut(whole, stops):
    """Return a Dask collection whose partitions end at `stops`, and then at the last row."""
    bounds = [0, *stops, len(whole)]
    if isinstance(whole, np.ndarray):
        return da.from_array(whole, (tuple(np.diff(bounds).tolist()), *whole.shape[1:]))
    parts = [dask.delayed(whole.iloc[start:stop]) for start, stop in pairwise(bounds)]
    return dd.from_delayed(parts, meta=whole.iloc[:0])


def assert_same(model, expected, X):
    ours, theirs = model.ensemble, expected.ensemble
    assert_array_equal(model.target.classes, expected.target.classes)
    assert model.target.name == expected.target.name
    assert model.notes["stop_reason"] == expected.notes["stop_reason"]
    for field in ("feature", "threshold", "missing_left", "child"):
        assert_array_equal(ours.nodes[field], theirs.nodes[field], field)
    assert_allclose(ours.nodes["gain"], theirs.nodes["gain"], rtol=1e-6, atol=1e-9)
    assert model.records.keys() == expected.records.keys()
    for name, record in expected.records.items():
        assert_allclose(model.records[name], record, rtol=1e-7, atol=1e-12, err_msg=name)
    assert_allclose(model.scores(X), expected.scores(X), atol=1e-8)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-6)
