"""Inputs that break other AdaBoost tools."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import stumpwise as sw
from stumpwise import AdaBoostClassifier, AdaBoostRegressor

CLASSIFIERS = {
    "discrete": AdaBoostClassifier,
    "real": partial(AdaBoostClassifier, algorithm="real"),
    "gentle": partial(AdaBoostClassifier, algorithm="gentle"),
    "logit": sw.LogitBoostClassifier,
    "huber": partial(sw.LogitBoostClassifier, loss="modified_huber"),
    "mh": sw.AdaBoostMHClassifier,
    "brown": partial(sw.BrownBoostClassifier, n_estimators=50),
}
each_classifier = pytest.mark.parametrize("make", CLASSIFIERS.values(), ids=CLASSIFIERS)


def diagonal(n_rows=300, seed=0):
    X = np.random.default_rng(seed).normal(size=(n_rows, 3))
    return X, (X[:, 0] + X[:, 1] > 0).astype(int)


def column(*values):
    return np.array(values, np.float64)[:, None]


@each_classifier
def test_missing_and_infinite_cells(make):
    model = make().fit(column(1, 2, np.nan, np.nan), [0, 0, 1, 1])
    assert model.predict(column(1, 2, np.nan, 50)).tolist() == [0, 0, 1, 0]
    X = column(-np.inf, -1, 1, np.inf)
    for y in ([1, 0, 0, 0], [0, 0, 1, 1], [0, 0, 0, 1]):
        assert make().fit(X, y).predict(X).tolist() == y


@each_classifier
def test_a_frame_fits_as_it_is(make):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "text": rng.choice(["a", "b", "c", "d", None], 200),
            "category": pd.Categorical(rng.choice([3, 7], 200)),
            "flag": rng.random(200) < 0.5,
            "nullable": pd.array(rng.choice([1, 2, None], 200), "Int64"),
            "date": pd.date_range("2020-01-01", periods=200),
        }
    )
    y = frame["text"].isin(["a", "c"]) | frame["text"].isna()
    model = make(n_estimators=1).fit(frame, y)
    assert model.score(frame, y) == 1
    assert model.predict(frame.assign(text="unseen")).all()
    for y in (
        frame["category"],
        frame["flag"],
        frame["nullable"].isna(),
        frame["date"] > "2020-03",
    ):
        assert make(n_estimators=1).fit(frame, y).score(frame, y) == 1


@pytest.mark.parametrize("n_rows", [40, 5000])
@pytest.mark.parametrize(
    ("start", "step"),
    [(1.7e9, 1), (1e15, 1), (0, 1e-9), (1, 2.0**-52), (1.7e308, 1e300), (0, 5e-324)],
)
def test_thresholds_keep_double_precision(start, step, n_rows):
    steps = np.arange(n_rows) % 40
    X, y = column(*(start + steps * step)), steps >= 20
    assert AdaBoostClassifier().fit(X, y).score(X, y) == 1


@each_classifier
def test_a_perfect_tree_is_not_outvoted(make):
    X, y = column(*range(6)), [1, 0, 0, 0, 1, 0]
    model = make(max_depth=2).fit(X, y)
    assert model.predict(X).tolist() == y
    assert np.isfinite(model.estimator_weights_).all()


@pytest.mark.parametrize("algorithm", ["discrete", "real", "gentle"])
def test_a_perfect_first_learner_is_one_round(algorithm):
    model = AdaBoostClassifier(algorithm=algorithm, n_estimators=4).fit(column(0, 1), [0, 1])
    assert model.estimator_errors_.tolist() == [0]
    assert {len(entries) for entries in (model.estimators_, *model.history_.values())} == {1}
    assert model.stop_reason_ == "perfect"


@each_classifier
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[0, 0], [0, 1], [1, 0], [1, 1]] * 7, [0, 1, 1, 0] * 7),
        ([[0, 0], [0, 1], [1, 0], [1, 1], [0, 0], [1, 1]] * 7, [0, 1, 1, 0, 0, 0] * 7),
        ([[1, 1]] * 10, [0, 1] * 5),
        ([[1, 1]] * 10, [0, 1, 1, 2, 2, 2, 2, 2, 2, 2]),
    ],
    ids=["xor", "uneven xor", "constant", "uneven constant"],
)
def test_with_nothing_to_learn_it_predicts_the_priors(make, X, y):
    with pytest.warns(ConvergenceWarning, match="constant.*XOR.*max_depth"):
        model = make().fit(X, y)
    assert_allclose(model.predict_proba(X), np.tile(np.bincount(y) / len(y), (len(y), 1)))
    assert model.stop_reason_ == "no_edge"


@each_classifier
def test_probabilities_can_be_used(make):
    (X, y), (X_new, y_new) = diagonal(), diagonal(2000, 1)
    few, many = (make(n_estimators=n).fit(X, y) for n in (3, 50))
    chances = many.predict_proba(X_new)
    assert chances.max() > 0.99
    assert log_loss(y_new, chances) < log_loss(y_new, few.predict_proba(X_new))
    assert_array_equal(chances.argmax(axis=1), many.predict(X_new))
    by_score = roc_auc_score(y_new, many.decision_function(X_new))
    assert roc_auc_score(y_new, chances[:, 1]) == pytest.approx(by_score, abs=1e-5)


@each_classifier
def test_a_class_of_weight_zero_has_no_effect(make):
    X, y = diagonal()
    model = make().fit(np.vstack([X, X[:1] + 0.01]), [*y, -1], [1] * 300 + [0])
    assert_allclose(model.predict_proba(X), np.insert(make().fit(X, y).predict_proba(X), 0, 0, 1))


def test_whole_weights_equal_repeated_rows_in_regression():
    X, counts = diagonal()[0], np.random.default_rng(1).integers(4, size=300)
    y = X[:, 0] + X[:, 1] ** 2
    repeated = AdaBoostRegressor().fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(AdaBoostRegressor().fit(X, y, counts).predict(X), repeated.predict(X))


@each_classifier
@pytest.mark.parametrize("weight", [1e308, 1e-320])
def test_extreme_weights(make, weight):
    X, y = diagonal()
    model = make().fit(X, y, np.full(300, weight))
    assert_allclose(model.decision_function(X), make().fit(X, y).decision_function(X), atol=1e-9)


@each_classifier
@pytest.mark.filterwarnings("error")
def test_a_row_of_next_to_no_weight(make):
    X, y = column(*range(8)), [0, 1, 0, 0, 1, 1, 1, 1]
    model = make().fit(X, y, [1, 1e-320, 1, 1, 1, 1, 1, 1])
    assert np.delete(model.predict(X) == y, 1).all()


def test_thousands_of_rounds_put_no_floor_under_the_weights():
    X, y = diagonal()
    model = AdaBoostClassifier(n_estimators=5000, max_depth=2).fit(X, y)
    margins = (2 * y - 1) * model.decision_function(X)
    assert model.n_rounds_ == 5000
    assert np.ptp(margins) > 750  # so the lightest weight is beyond any double
    weights = np.exp(margins.min() - margins)
    assert weights @ (model[-1].predict(X) != y) / weights.sum() == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("weights", "y", "message"),
    [
        ([1, 1, -1, 1], [0, 0, 1, 1], "negative in row 2"),
        ([1, np.nan, 1, 1], [0, 0, 1, 1], "NaN.* in row 1"),
        (None, [0, 0, 1, np.nan], "missing.* in row 3"),
        (None, ["a", None, "b", "b"], "missing.* in row 1"),
        (None, ["a", "a", np.nan, "b"], "missing.* in row 2"),
        (None, pd.array([1, 1, None, 2], "Int64"), "missing.* in row 2"),
    ],
)
def test_bad_weights_and_labels_name_their_row(weights, y, message):
    with pytest.raises(ValueError, match=message):
        AdaBoostClassifier().fit(column(1, 2, 3, 4), y, weights)


@each_classifier
@pytest.mark.parametrize("rate", [4, 1e6])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_an_overshooting_learning_rate_warns(make, rate):
    X, y = diagonal()
    with pytest.warns(ConvergenceWarning, match="loss rose.*learning_rate"):
        model = make(learning_rate=rate).fit(X, y)
    assert np.isfinite(model.predict_proba(X)).all()


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "learner",
    [
        SVC(),
        KNeighborsClassifier(),
        make_pipeline(StandardScaler(), SVC()),
        make_pipeline(StandardScaler(), KNeighborsClassifier()),
        GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=2),
    ],
    ids=["SVC", "k-NN", "pipeline", "pipeline of k-NN", "search"],
)
def test_any_estimator_is_a_learner(learner, routing):
    with config_context(enable_metadata_routing=routing):
        model = AdaBoostClassifier(learner, n_estimators=8, random_state=0).fit(*diagonal())
    assert model.score(*diagonal()) > 0.95
    assert model.score(*diagonal(seed=1)) > 0.85


@each_classifier
def test_importance_is_loss_reduction(make):
    X, _ = diagonal()
    X[:, 0] = X[:, 0] > 0
    y = (X[:, 0] == 1) ^ (np.arange(300) % 10 == 0)
    assert make(n_estimators=200).fit(X, y).feature_importances_.argmax() == 0


def test_the_regressor_keeps_its_best_round():
    rng = np.random.default_rng(0)
    X = rng.random((1000, 2))
    y = X @ [4, 2] + rng.exponential(size=1000)
    every = AdaBoostRegressor(keep_best=False).fit(X, y)
    misses = [np.abs(stage - y).mean() for stage in every.staged_predict(X)]
    model = AdaBoostRegressor().fit(X, y)
    assert np.abs(model.predict(X) - y).mean() == pytest.approx(min(misses))
    assert min(misses) < 0.9 * misses[-1]
    assert model.stop_reason_ == "best_round"
    assert (
        y.min() <= every.predict(100 * X - 50).min() < every.predict(100 * X - 50).max() <= y.max()
    )


@each_classifier
def test_a_bad_draw_does_not_end_the_fit(make):
    X, _ = diagonal(400)
    y = X[:, 0] + X[:, 1] + np.random.default_rng(1).normal(size=400) > 2.8
    model = make(class_weight="balanced", subsample=0.1, random_state=0).fit(X, y)
    assert model.n_rounds_ == 50
    assert model.predict(X[y]).mean() > 0.8


@each_classifier
def test_stumps_keep_learning_ten_classes(make):
    X, y = load_digits(return_X_y=True)
    model = make(n_estimators=100).fit(X[:1000], y[:1000])
    scores = list(model.staged_score(X[1000:], y[1000:]))
    assert scores[-1] > max(0.65, scores[4])
    assert len(set(model.predict(X))) == 10
    assert model.predict_proba(X).max() > 0.5


def test_twenty_rounds_then_thirty_more(tmp_path):
    X, y = diagonal()
    AdaBoostClassifier(n_estimators=20).fit(X, y).save(tmp_path / "model")
    model = sw.load(tmp_path / "model").set_params(warm_start=True, n_estimators=50).fit(X, y)
    assert_allclose(model.predict_proba(X), AdaBoostClassifier().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("learner", [None, LogisticRegression()])
@pytest.mark.parametrize("names", [["a", "b", "c"], [10, 20, 30], [0, 1, 2]])
def test_columns_are_matched_by_name(names, learner):
    X, y = diagonal()
    frame = pd.DataFrame(X, columns=names)
    model = AdaBoostClassifier(learner, n_estimators=5).fit(frame, y)
    assert_array_equal(model.predict(frame[names[::-1]]), model.predict(frame))
    with pytest.raises(ValueError, match=str(names[1])):
        model.predict(frame.drop(columns=names[1]))


def test_weights_and_margins_show_a_wrong_label():
    X, y = diagonal()
    wrong = (X[:, 0] + X[:, 1]).argsort()[30]
    y[wrong] = 1
    model = AdaBoostClassifier().fit(X, y)
    assert model.row_weights(X, y, 20).argmax() == model.margins(X, y, 20).argmin() == wrong


def test_a_shuffled_index_is_ignored():
    X, y = diagonal()
    index = np.random.default_rng(0).permutation(300) + 5
    model = AdaBoostClassifier().fit(X, pd.Series(y, index), pd.Series(1.0, index))
    assert_array_equal(model.predict(X), AdaBoostClassifier().fit(X, y).predict(X))


@pytest.mark.parametrize("name", ["classes_", "feature_importances_", "history_", "estimators_"])
def test_a_fitted_attribute_before_fit(name):
    with pytest.raises(NotFittedError):
        getattr(AdaBoostClassifier(), name)
