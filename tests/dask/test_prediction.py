import numpy as np
import pytest
from numpy.testing import assert_array_equal

from stumpwise import AdaBoostClassifier, AdaBoostRegressor
from stumpwise import dask as on_dask
from tests.dask.tables import cut, mixed, numbers

METHODS = ["predict", "predict_proba", "decision_function"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_an_array_gives_a_lazy_array(method, n_classes):
    X, y = numbers(300, n_classes)
    model = AdaBoostClassifier(n_estimators=5).fit(X, y)
    lazy = getattr(on_dask, method)(model, cut(X, [100, 100]).rechunk({1: 2}))
    expected = getattr(model, method)(X)
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    assert_array_equal(lazy.compute(scheduler="sync"), expected)


@pytest.mark.parametrize("method", METHODS)
def test_a_frame_keeps_its_index(client, method):
    X, y = mixed(600)
    model = AdaBoostClassifier(n_estimators=5, max_depth=3).fit(X, y)
    X.index = X.index * 3
    result = client.compute(getattr(on_dask, method)(model, cut(X, [0, 100]))).result()
    assert result.index.equals(X.index)
    assert_array_equal(result.to_numpy(), getattr(model, method)(X))
    assert method == "predict" or result.columns.tolist() == model.classes_.tolist()


def test_any_model_predicts_and_a_missing_column_is_found_at_once():
    X, _ = mixed(300)
    model = AdaBoostRegressor(n_estimators=3).fit(X, np.arange(300))
    lazy = on_dask.predict(model, cut(X, [100]))
    assert_array_equal(lazy.compute(scheduler="sync"), model.predict(X))
    with pytest.raises(ValueError, match="lacks the column 'town'"):
        on_dask.predict(model, cut(X.drop(columns="town"), [100]))
