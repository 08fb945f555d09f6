"""AutoBoostClassifier, against known probabilities and a random forest."""

from itertools import count

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import check_estimator

import stumpwise
from stumpwise import AutoBoostClassifier
from stumpwise.estimators.auto import pace, search


def noisy(n_rows, seed=0, offset=0.0):
    """Return rows, labels, and the true chance of class 1."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    chances = expit(2 * X[:, 0] + X[:, 1] + offset)
    return X, (rng.random(n_rows) < chances).astype(int), chances


def fit(X, y, sample_weight=None, **parameters):
    return AutoBoostClassifier(random_state=0, **parameters).fit(X, y, sample_weight)


@pytest.fixture
def few_rounds(monkeypatch):
    usual = search.candidates_for

    def shortened(*shape):
        return [each._replace(most_rounds=20) for each in usual(*shape)]

    monkeypatch.setattr(search, "candidates_for", shortened)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_passes_scikit_learns_checks(few_rounds):
    check_estimator(AutoBoostClassifier())


@pytest.mark.parametrize("offset", [0, -4])
def test_probabilities_are_near_the_true_ones(offset):
    model = fit(*noisy(3000, 0, offset)[:2])
    X, _, truth = noisy(3000, 1, offset)
    chances = model.predict_proba(X)[:, 1]
    assert np.abs(chances - truth).mean() < 0.05
    assert chances.mean() == pytest.approx(truth.mean(), rel=0.15)


def test_beats_a_random_forest_on_digits():
    X, y = load_digits(return_X_y=True)
    forest = RandomForestClassifier(random_state=0).fit(X[::6], y[::6])
    model, new = fit(X[::6], y[::6]), np.arange(len(y)) % 6 > 0
    ours, theirs = (log_loss(y[new], each.predict_proba(X[new])) for each in (model, forest))
    assert ours < 0.6 * theirs
    assert model.score(X[new], y[new]) > forest.score(X[new], y[new])


@pytest.mark.parametrize("copies", [1, 5])
def test_labels_of_pure_noise_get_the_classes_shares(copies):
    """Copies on both sides of a fold would make learning by heart look right."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(500, 5)), rng.random(500) < 0.2
    model = fit(X.repeat(copies, axis=0), y.repeat(copies))
    assert np.abs(model.predict_proba(rng.normal(size=(500, 5)))[:, 1] - y.mean()).mean() < 0.05


def test_a_table_of_few_possible_rows_gets_each_ones_frequency():
    rng = np.random.default_rng(0)
    truth, kinds = np.array([0.1, 0.8, 0.7, 0.3]), rng.integers(4, size=2000)
    cells = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    model = fit(cells[kinds], rng.random(2000) < truth[kinds])
    np.testing.assert_allclose(model.predict_proba(cells)[:, 1], truth, atol=0.06)


def test_identifiers_do_little_harm():
    def with_identifiers(X, start):
        numbers = start + np.arange(len(X))
        shops = np.random.default_rng(start).integers(300, size=len(X)).astype(str)
        return pd.DataFrame(X).assign(number=numbers, name=numbers.astype(str), shop=shops)

    (X, y, _), (X_new, y_new, truth) = noisy(1500), noisy(3000, 1)
    chances = fit(with_identifiers(X, 0), y).predict_proba(with_identifiers(X_new, 1500))
    assert log_loss(y_new, chances) < 1.08 * log_loss(y_new, truth)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([1, 2], "ab"),
        ([1, 2, 3], "abc"),
        ([1, 2, 3], "aaa"),
        ([1, 2, np.nan, np.nan], "aabb"),
        ([0, 0, 0, 1, 1, 1], "aaabbb"),
        (range(20), "a" * 10 + "b" * 10),
        (range(20), "a" * 10 + "b" * 9 + "c"),
    ],
)
def test_learns_tiny_tables(x, y):
    X = np.array(x, float)[:, None]
    assert "".join(fit(X, list(y)).predict(X)) == y


def test_constant_columns_give_the_classes_shares():
    model = fit(np.ones((100, 2)), np.arange(100) < 30)
    np.testing.assert_allclose(model.predict_proba([[1, 1]]), [[0.7, 0.3]], atol=0.01)


@pytest.mark.parametrize("n_classes", [40, 120])
def test_many_classes(n_classes, few_rounds):
    rng = np.random.default_rng(0)
    y = np.arange(12 * n_classes) % n_classes
    X = rng.normal(size=(n_classes, 6))[y] + 0.05 * rng.normal(size=(len(y), 6))
    half = len(y) // 2
    assert fit(X[:half], y[:half]).score(X[half:], y[half:]) > 0.9


def test_class_weights_move_the_boundary(few_rounds):
    X, y, _ = noisy(1500, offset=-3)
    X_new, y_new, _ = noisy(3000, 1, offset=-3)
    plain, balanced = (
        fit(X, y, class_weight=weights).predict(X_new[y_new == 1]).mean()
        for weights in (None, "balanced")
    )
    assert balanced > plain + 0.15


def test_only_the_seed_changes_the_model(few_rounds):
    X, y, _ = noisy(6000)
    scores = fit(X, y, n_jobs=1).decision_function(X)
    np.testing.assert_array_equal(fit(X, y, n_jobs=2).decision_function(X), scores)
    np.testing.assert_array_equal(fit(X[::-1], y[::-1]).decision_function(X), scores)
    assert (AutoBoostClassifier(random_state=1).fit(X, y).decision_function(X) != scores).any()


def test_sparse_input_gives_the_same_model(few_rounds):
    X, y, _ = noisy(200)
    X = X.clip(0)
    dense, packed = fit(X, y), fit(sparse.csr_array(X), y)
    np.testing.assert_allclose(packed.predict_proba(X), dense.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("last", [1, 150, 330])
def test_a_callback_ends_the_search_with_a_usable_model(last, few_rounds):
    X, y, _ = noisy(400)
    seen = []
    model = fit(X, y, callback=lambda progress: seen.append(progress) or len(seen) == last)
    assert len(seen) == last
    assert model.stop_reason_ == "callback"
    assert model.score(*noisy(1000, 1)[:2]) > 0.72


def test_progress_rises_within_its_plan():
    seen = []
    fit(*noisy(200)[:2], callback=seen.append)
    assert (np.diff([progress.round for progress in seen]) > 0).all()
    assert len({progress.n_rounds for progress in seen}) == 1
    assert seen[-1].round <= seen[-1].n_rounds


@pytest.mark.parametrize("limit", [30, 300, 1500])
def test_keeps_a_time_limit(limit, monkeypatch):
    """On a clock that ticks once a round."""
    rounds, now = count(1), [0]
    monkeypatch.setattr(pace, "perf_counter", lambda: now[0])
    model = fit(*noisy(400)[:2], time_limit=limit, callback=lambda _: now.insert(0, next(rounds)))
    assert now[0] <= limit
    assert model.score(*noisy(1000, 1)[:2]) > 0.72


def test_the_result_is_an_ordinary_model(tmp_path, few_rounds):
    X, y, _ = noisy(300)
    y += X[:, 1] > 1
    model = fit(X, y)
    assert sum(trial["share"] for trial in model.trials_) == pytest.approx(1)
    assert set(model.feature_importances_.argsort()[-2:]) == {0, 1}
    *_, last = model.staged_predict_proba(X)
    np.testing.assert_allclose(last, model.predict_proba(X))

    model.save(tmp_path / "auto.model")
    loaded = stumpwise.load(tmp_path / "auto.model")
    assert (type(loaded), loaded.trials_) == (AutoBoostClassifier, model.trials_)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))

    pruned = stumpwise.prune(model, X, y, n_estimators=10)
    assert len(pruned) <= 10
    assert pruned.score(X, y) > 0.7

    explanation = model.explain(X)
    np.testing.assert_allclose(
        explanation.base_values + explanation.values.sum(axis=1),
        model.decision_function(X),
        atol=1e-9,
    )
    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(model.to_onnx().SerializeToString())
    chances = session.run(["probabilities"], {session.get_inputs()[0].name: X})[0]
    np.testing.assert_allclose(chances, model.predict_proba(X), atol=1e-9)
