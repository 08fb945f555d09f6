import numpy as np
import pytest

from stumpwise import AdaBoostClassifier
from tests.reference import corrective as literal
from tests.reference.problems import table, uneven_weights


def corrective(**settings):
    return AdaBoostClassifier(totally_corrective=True, **settings)


def test_after_every_round_each_member_in_use_has_error_one_half():
    X, y = table(500)
    own = uneven_weights(500)
    model = corrective(n_estimators=40).fit(X, y, own)
    margins = literal.member_margins(model, X, y)
    for t, scores in enumerate(model.staged_decision_function(X)):
        weights = own * np.exp(-(2 * y - 1) * scores)
        errors = (margins[: t + 1] < 0) @ weights / weights.sum()
        in_use = np.linalg.lstsq(margins[: t + 1].T, (2 * y - 1) * scores)[0] > 1e-9
        np.testing.assert_allclose(errors[in_use], 0.5, atol=1e-7)
        assert errors.min() > 0.5 - 1e-7
        assert model.history_["loss"][t] == pytest.approx(weights.sum() / own.sum())


def test_the_coefficients_are_the_papers():
    X, y = table(300)
    X, y[::4] = X.round().clip(-1, 1), 1 - y[::4]  # a pure corner would leave no minimum
    model = corrective(n_estimators=6).fit(X, y)
    expected = literal.corrected(literal.member_margins(model, X, y))
    np.testing.assert_allclose(model.estimator_weights_ / 2, expected, atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("algorithm", ["discrete", "real", "gentle"])
def test_it_fits_better_than_the_plain_algorithm_and_can_go_on(algorithm, n_classes):
    X, y = table(400, n_classes)
    model = corrective(algorithm=algorithm, n_estimators=40).fit(X, y)
    plain = AdaBoostClassifier(algorithm=algorithm, n_estimators=40).fit(X, y)
    assert model.score(X, y) > plain.score(X, y)
    assert (np.diff(model.history_["loss"]) < 0).all()
    resumed = corrective(algorithm=algorithm, n_estimators=15, warm_start=True).fit(X, y)
    resumed.set_params(n_estimators=40).fit(X, y)
    np.testing.assert_allclose(resumed.decision_function(X), model.decision_function(X))


def test_it_stops_with_finite_coefficients_once_the_classes_are_apart():
    X, y = table(60)
    model = corrective(n_estimators=500).fit(X, y)
    assert (model.stop_reason_, model.score(X, y)) == ("perfect", 1)
    assert np.isfinite(model.estimator_weights_).all()


def test_a_learning_rate_is_refused():
    with pytest.raises(ValueError, match="learning_rate must be 1"):
        corrective(learning_rate=0.5).fit(*table())
