import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import stumpwise
from stumpwise import AdaBoostClassifier, load, prune, refit
from stumpwise.estimators.shrinking import METHODS
from tests.reference import corrective, pruning
from tests.reference.problems import table, uneven_weights

KINDS = {
    "stumps": (AdaBoostClassifier(n_estimators=80), 2),
    "samme": (AdaBoostClassifier(n_estimators=40, max_depth=2), 3),
    "real": (AdaBoostClassifier(n_estimators=40, algorithm="real"), 3),
    "logit": (stumpwise.LogitBoostClassifier(n_estimators=15), 3),
    "labels": (stumpwise.AdaBoostMHClassifier(n_estimators=40), 0),
}


@pytest.fixture(scope="module", params=KINDS)
def fitted(request):
    model, n_classes = KINDS[request.param]
    X, y = table(400, n_classes, gaps=0.05)
    y = y if n_classes else (y[:, None] > [-1, 0, 1]).astype(int)
    return model.fit(X, y), X, y


def kept_members(pruned, model):
    known = [member.tree.nodes.tobytes() for member in model.estimators_]
    return [known.index(member.tree.nodes.tobytes()) for member in pruned.estimators_]


@pytest.mark.parametrize("method", [*METHODS, "backfit", "lp"])
def test_the_result_is_an_ordinary_model(fitted, method, tmp_path):
    model, X, y = fitted
    before = model.decision_function(X)
    new = prune(model, X, y, 8, method=method) if method in METHODS else refit(model, X, y, method)
    assert len(new) == 8 if method in METHODS else len(new) <= len(model)
    assert type(new) is type(model)
    assert not new.history_
    assert new.temperature_ != model.temperature_
    assert (new.estimator_weights_ > 0).all()
    np.testing.assert_array_equal(model.decision_function(X), before)
    new.save(tmp_path / "m")
    np.testing.assert_array_equal(load(tmp_path / "m").predict_proba(X), new.predict_proba(X))
    np.testing.assert_array_equal(list(new.staged_predict(X))[-1], new.predict(X))


def test_merging_identical_members_changes_no_score(fitted):
    model, X, y = fitted
    merged, (new_rows, _) = prune(model, X, y, method="merge"), table(500, seed=5, gaps=0.2)
    for rows in X, new_rows:
        np.testing.assert_allclose(
            merged.predict_proba(rows), model.predict_proba(rows), atol=1e-12
        )
    np.testing.assert_allclose(merged.feature_importances_, model.feature_importances_)


def test_stumps_merge_down_to_their_distinct_splits():
    X, y = table(300)
    model = AdaBoostClassifier(algorithm="real", n_estimators=100).fit(X > 0, y)
    merged = prune(model, X > 0, y)
    assert len(merged) <= 2 * X.shape[1] + 1  # missing values may go either way
    np.testing.assert_allclose(merged.decision_function(X > 0), model.decision_function(X > 0))


def test_the_published_methods_choose_as_their_literal_versions():
    X, y = table(200, n_classes=3)
    weights = uneven_weights(200)
    model = prune(AdaBoostClassifier(n_estimators=16, max_depth=3).fit(X, y), X, y)
    coefs, votes = model.estimator_weights_ / 2, np.array([each.predict(X) for each in model])
    scores = np.eye(3)[votes] * coefs[:, None, None]

    def kept(method, n_members, **options):
        return kept_members(prune(model, X, y, n_members, method=method, **options), model)

    assert kept("coefficient", 5) == sorted(coefs.argsort()[-5:])
    gifts = coefs * np.where(votes == y, 1, -0.5).mean(axis=1)
    assert kept("margin", 5) == sorted(gifts.argsort()[-5:])
    diverse = sorted(set(np.ravel(pruning.kappa_pairs(votes)[:3])))
    assert kept("kappa", len(diverse)) == diverse
    expected = pruning.reduce_error(scores, y, weights, 5, n_passes=2)
    assert kept("reduce_error", 5, sample_weight=weights) == expected
    merged = prune(model, X, y, 5, method="merge")
    assert merged.estimator_weights_.sum() == pytest.approx(2 * coefs.sum())


def test_the_default_beats_the_first_members_on_new_rows():
    (X, y), (X_new, y_new) = table(3000), table(20_000, seed=1)
    model = AdaBoostClassifier(n_estimators=200, max_depth=2, algorithm="gentle", learning_rate=0.1)
    whole = model.fit(X, y).score(X_new, y_new)
    pruned = prune(model, X, y, 30).score(X_new, y_new)
    first = model.set_params(n_estimators=30).fit(X, y).score(X_new, y_new)
    assert pruned > max(first, whole - 0.01)


@pytest.mark.parametrize("method", ["auto", "coefficient", "reduce-error"])
def test_a_tolerance_is_kept(method):
    (X, y), held_out = table(1000), table(2000, seed=1)
    model = AdaBoostClassifier(n_estimators=120, max_depth=2).fit(X, y)
    tight, loose = (prune(model, *held_out, tolerance=t, method=method) for t in (0.005, 0.1))
    assert len(loose) < len(tight) <= len(model)
    assert tight.score(*held_out) >= model.score(*held_out) - 0.005
    assert loose.score(*held_out) >= model.score(*held_out) - 0.1


def test_refitting_reaches_each_optimum():
    X, y = table(300)
    X, y[::4] = X.round().clip(-1, 1), 1 - y[::4]  # a pure corner would leave no minimum
    model = AdaBoostClassifier(n_estimators=20).fit(X, y)
    margins, signs = corrective.member_margins(model, X, y), 2 * y - 1
    backfitted = signs * refit(model, X, y).decision_function(X)
    np.testing.assert_allclose(backfitted, corrective.corrected(margins) @ margins, atol=1e-5)
    widest = signs * refit(model, X, y, "lp", nu=0.85).decision_function(X)
    best = corrective.largest_soft_margin(margins, 0.85)
    assert corrective.soft_margin(widest, 0.85) == pytest.approx(best, abs=1e-7)
    with pytest.raises(ValueError, match="raise nu"):
        refit(model, X, y, "lp", nu=0.01)


def test_constraints_and_class_weights_outlive_it():
    X, y = table(1000, n_classes=0)
    y = y > 1.5
    model = AdaBoostClassifier(n_estimators=60, algorithm="gentle", class_weight="balanced")
    model.set_params(monotonic_cst=[1, 0, 0, 1]).fit(X, y)
    line = np.outer(np.linspace(-3, 3, 200), [0, 0, 0, 1])
    for new in prune(model, X, y, 15), refit(model, X, y):
        assert (np.diff(new.decision_function(line)) >= -1e-12).all()
        assert new.predict(X)[y].mean() > 0.75


def test_a_regressor_keeps_its_heaviest_members():
    X, y = table(300, n_classes=0)
    model = stumpwise.AdaBoostRegressor(n_estimators=30, keep_best=False).fit(X, y)
    heaviest = sorted(model.estimator_weights_.argsort()[-5:])
    assert kept_members(prune(model, X, y, 5), model) == heaviest
    assert prune(model, X, y, tolerance=0.05).score(X, y) >= model.score(X, y) - 0.05


def test_mistakes_are_named():
    X, y = table()
    model = AdaBoostClassifier().fit(X, y)
    for call, message in [
        (lambda: prune(model, X, y, 0), "n_estimators must be"),
        (lambda: prune(model, X, y, tolerance=2), "tolerance must be"),
        (lambda: prune(model, X, y, 5, method="best"), "method must be"),
        (lambda: prune(model, X, y * 0, 5), "only one class"),
        (lambda: prune(model, X, y + 1, 5), "class 2"),
        (lambda: prune(AdaBoostClassifier(), X, y, 5), "not fitted"),
        (lambda: refit(GaussianNB().fit(X, y), X, y), "Stumpwise model"),
        (lambda: prune(AdaBoostClassifier(GaussianNB()).fit(X, y), X, y, 2), "own trees"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
