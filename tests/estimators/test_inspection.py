import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

from stumpwise import (
    AdaBoostClassifier,
    AdaBoostMHClassifier,
    AdaBoostRegressor,
    LogitBoostClassifier,
    load,
)

CLASSIFIERS = [
    AdaBoostClassifier(),
    AdaBoostClassifier(algorithm="real"),
    LogitBoostClassifier(),
    LogitBoostClassifier(loss="modified_huber"),
    AdaBoostMHClassifier(),
]


def rows(n_rows, n_classes=2):
    X, y = make_classification(n_rows, 6, n_informative=4, n_classes=n_classes, random_state=0)
    X[:, 0] = X[:, 0].round()
    X[::7, :2] = np.nan
    return X, y


def on_onnxruntime(model, X):
    return onnxruntime.InferenceSession(model.to_onnx().SerializeToString()).run(None, {"X": X})


@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_every_classifier_is_explained_and_exported(model, n_classes):
    X, y = rows(400, n_classes)
    model.set_params(max_depth=3, n_estimators=8, categorical_features=[0]).fit(X[:300], y[:300])
    explanation = model.explain(X)
    totals = explanation.base_values + explanation.values.sum(axis=1)
    assert_allclose(totals, model.decision_function(X), atol=1e-10)
    labels, chances, _ = on_onnxruntime(model, X)
    assert_array_equal(labels, model.predict(X))
    assert_allclose(chances, model.predict_proba(X), atol=1e-10)


def test_the_regressor_is_exported_and_printed_but_not_explained():
    X, _ = rows(300)
    model = AdaBoostRegressor(n_estimators=20).fit(X[:, :5], X[:, 5])
    assert_array_equal(on_onnxruntime(model, X[:, :5])[0], model.predict(X[:, :5]))
    assert model.tree_text(-1).startswith(f"member {len(model) - 1},")
    with pytest.raises(ValueError, match="weighted median"):
        model.explain(X)
    with pytest.raises(ValueError, match="predicts a number"):
        model.with_early_exit(X)


@pytest.mark.parametrize(
    "use",
    [
        lambda model: model.explain(None),
        lambda model: model.scorecard(),
        lambda model: model.tree_text(),
        lambda model: model.to_onnx(),
        lambda model: model.with_early_exit(None),
    ],
)
def test_unfitted_models_and_other_learners_are_refused(use):
    X, y = rows(100)
    model = AdaBoostClassifier(LogisticRegression(), n_estimators=2)
    with pytest.raises(NotFittedError):
        use(model)
    with pytest.raises(ValueError, match="another weak learner"):
        use(model.fit(X[:, 2:], y))


def test_early_exit_is_a_copy_that_is_saved_and_can_be_undone(tmp_path):
    X, y = rows(12_000)
    model = AdaBoostClassifier(max_depth=2, n_estimators=300).fit(X[:2000], y[:2000])
    labels = model.predict(X[5000:])
    quick = model.with_early_exit(X[2000:5000], disagreement=0.02)
    quick.save(tmp_path / "quick")
    assert 0 < np.mean(quick.predict(X[5000:]) != labels) <= 0.02
    assert_array_equal(load(tmp_path / "quick").predict(X[5000:]), quick.predict(X[5000:]))
    assert_array_equal(model.predict(X[5000:]), labels)
    assert_array_equal(quick.with_early_exit(None, None).predict(X[5000:]), labels)
