import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from stumpwise import AdaBoostClassifier, AdaBoostMHClassifier, AdaBoostRegressor, plots

PENGUINS = pd.read_csv(Path(__file__).parents[2] / "examples/penguins.csv").dropna(subset="sex")
X, Y = PENGUINS.drop(columns="sex"), PENGUINS["sex"]
BILLS = X[["bill_length_mm", "bill_depth_mm"]]


@pytest.fixture(autouse=True)
def no_figures_left():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def model():
    return AdaBoostClassifier(n_estimators=30).fit(X, Y)


def curves_of(ax):
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    return dict(zip(labels, ax.get_lines()[-len(labels) :], strict=True))


def test_the_training_error_stays_under_its_bound(model):
    curves = curves_of(plots.learning_curves(model, X, Y, X[:50], Y[:50]))
    bound, error = (curves[name].get_ydata() for name in list(curves)[:2])
    assert list(curves) == ["bound on the training error", "training error", "test error"]
    assert_allclose(bound, np.cumprod(model.history_["normaliser"]))
    assert_allclose(error, [1 - score for score in model.staged_score(X, Y)])
    assert (error <= bound).all()


def test_margins_below_zero_are_the_mistakes(model):
    line = curves_of(plots.margin_distributions(model, X, Y, rounds=[3, 30]))["round 30"]
    share = line.get_ydata()[line.get_xdata() < 0].max()
    assert share == pytest.approx(1 - model.score(X, Y), abs=0.005)
    with pytest.raises(ValueError, match="from 1 to 30"):
        plots.margin_distributions(model, X, Y, rounds=[31])


def test_importances_come_largest_first(model):
    ax = plots.importances(model, n=3)
    expected = pd.Series(model.feature_importances_, X.columns).nlargest(3)
    assert [label.get_text() for label in ax.get_yticklabels()] == list(expected.index)
    assert_allclose([bar.get_width() for bar in ax.patches], expected)


def test_the_effect_of_stumps_is_the_scorecards_step_function(model):
    (line,) = plots.feature_effects(model, X, ["body_mass_g"]).axes[0].get_lines()
    _, points, thresholds = model.scorecard().columns["body_mass_g"]
    expected = points[np.searchsorted(thresholds, line.get_xdata()), 0]
    assert_allclose(np.diff(line.get_ydata()), np.diff(expected), atol=1e-12)
    with pytest.raises(ValueError, match="no column 'mass'"):
        plots.feature_effects(model, X, ["mass"])


def test_sparse_rows_have_the_same_effects():
    cells = np.random.default_rng(0).poisson(0.4, (200, 5)).astype(float)
    model = AdaBoostClassifier(max_depth=2, n_estimators=5).fit(cells, cells[:, :3].sum(1) > 1)
    dense, thin = (
        plots.feature_effects(model, rows, [1]).axes[0].get_lines()[0].get_xydata()
        for rows in (cells, sparse.csr_array(cells))
    )
    assert_array_equal(thin, dense)


def test_one_bin_of_calibration_is_the_two_means(model):
    point = plots.calibration(model, X, Y, n_bins=1).get_lines()[-1].get_xydata()
    assert_allclose(point, [[model.predict_proba(X)[:, 1].mean(), (Y == "male").mean()]])


def test_dots_grow_where_the_last_stump_was_wrong():
    model = AdaBoostClassifier(n_estimators=5).fit(BILLS, Y)
    figure = plots.boosting_rounds(model, BILLS, Y, rounds=[1, 5])
    assert [ax.get_title("left") for ax in figure.axes] == ["Round 1", "Round 5"]
    areas = figure.axes[0].collections[1].get_sizes()
    wrong = (next(model.staged_predict(BILLS)) != Y)[Y == "female"]
    assert areas[wrong].min() > areas[~wrong].max()


def test_a_plot_of_the_wrong_kind_of_model_is_refused(model):
    regressor = AdaBoostRegressor(n_estimators=3).fit(BILLS, X["body_mass_g"])
    foreign = AdaBoostClassifier(LogisticRegression(), n_estimators=1).fit(BILLS, Y)
    for plot, estimator, message in [
        (plots.boosting_rounds, model, "two numeric columns"),
        (plots.predicted_against_actual, model, "needs a regressor"),
        (plots.feature_effects, foreign, "another weak learner"),
        (plots.calibration, regressor, "predicts a number"),
        (plots.margin_distributions, regressor, "predicts a number"),
    ]:
        with pytest.raises(ValueError, match=message):
            plot(estimator, X, Y)


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (AdaBoostMHClassifier(n_estimators=4), pd.get_dummies(X["species"]).to_numpy(int)),
        (AdaBoostClassifier(LogisticRegression(), n_estimators=4), X["species"]),
    ],
    ids=["several labels", "another learner"],
)
def test_other_kinds_of_model_are_drawn(estimator, y):
    estimator.fit(BILLS, y)
    assert "training loss" in curves_of(plots.learning_curves(estimator, BILLS, y))
    assert plots.calibration(estimator, BILLS, y).get_lines()[-1].get_ydata().max() > 0.8
    assert len(plots.margin_distributions(estimator, BILLS, y).get_lines()) == 2


def test_names_are_drawn_as_written():
    days = pd.date_range("2024-01-01", periods=len(X))
    frame = pd.DataFrame({r"$\nonsense$": X["bill_length_mm"].to_numpy(), "day": days})
    model = AdaBoostClassifier().fit(frame, X["species"].replace({"Adelie": "_$a^$"}))
    svg = io.StringIO()
    with pyplot.rc_context({"svg.fonttype": "none"}):
        plots.feature_effects(model, frame, list(frame)).savefig(svg, format="svg")
    for text in r">$\nonsense$<", ">_$a^$<", ">2024":
        assert text in svg.getvalue()
