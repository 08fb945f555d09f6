"""The parts that every algorithm leans on."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.metrics import log_loss

from stumpwise import AdaBoostClassifier, AdaBoostRegressor
from stumpwise.boosting.running_median import RunningMedian
from tests.reference.papers import weighted_median
from tests.reference.problems import table


def best_temperature(scores, targets):
    scores = np.column_stack([-scores, scores]) / 2 if scores.ndim == 1 else scores

    def loss(log_temperature):
        return -(targets * np.log(softmax(2 * scores / np.exp(log_temperature), axis=1))).sum()

    return np.exp(minimize_scalar(loss, bounds=(-3, 4), options={"xatol": 1e-8}).x)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_temperature_is_the_best_for_the_smoothed_training_labels(n_classes):
    X, y = table(300, n_classes)
    model, targets = AdaBoostClassifier(max_depth=3).fit(X, y), np.eye(n_classes)[y]
    smoothed = 0.99 * targets + 0.01 * targets.mean(axis=0)
    assert_allclose(
        model.temperature_, best_temperature(model.decision_function(X), smoothed), 1e-5
    )


@pytest.mark.parametrize("n_classes", [2, 4])
def test_held_out_rows_set_the_temperature_and_the_validation_loss(n_classes):
    (X, y), (X_val, y_val) = table(300, n_classes), table(1000, n_classes, seed=1)
    model = AdaBoostClassifier(max_depth=3).fit(X, y, X_val=X_val, y_val=y_val)
    best = best_temperature(model.decision_function(X_val), np.eye(n_classes)[y_val])
    assert_allclose(model.temperature_, best, 0.01)
    loss = log_loss(y_val, model.predict_proba(X_val))
    assert_allclose(model.history_["validation_loss"][-1], loss, 0.01)


def test_the_regressor_watches_its_absolute_error():
    (X, y), (X_val, y_val) = table(300, 0), table(100, 0, seed=1)
    model = AdaBoostRegressor(early_stopping=False).fit(X, y, X_val=X_val, y_val=y_val)
    misses = [np.abs(stage - y_val).mean() for stage in model.staged_predict(X_val)]
    assert_allclose(model.history_["validation_loss"], misses)


def test_the_running_median_is_the_weighted_median():
    rng = np.random.default_rng(0)
    outputs, coefs, running = rng.integers(9, size=(40, 5)) / 2, rng.random(40), RunningMedian(5)
    for t in range(1, 41):
        running.add(outputs[t - 1], coefs[t - 1])
        medians = [weighted_median(row, coefs[:t]) for row in outputs[:t].T]
        assert_array_equal(running.medians, medians)


@pytest.mark.parametrize(
    ("change", "labels", "message"),
    [
        ({"n_estimators": 2}, [0, 1], "at least the 5 rounds"),
        ({}, [0, 2], "the same classes"),
    ],
)
def test_a_warm_start_that_cannot_work_keeps_the_model(change, labels, message):
    X, y = table()
    model = AdaBoostClassifier(n_estimators=5, warm_start=True).fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**change).fit(X, np.take(labels, y))
    assert_array_equal(model.predict_proba(X), before)
