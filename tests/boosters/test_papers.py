"""The engine agrees with the literal version of each paper, round by round and on new rows."""

from functools import partial
from itertools import islice
from math import inf

import numpy as np
import pytest
from numpy.testing import assert_allclose

from stumpwise import (
    AdaBoostClassifier,
    AdaBoostMHClassifier,
    AdaBoostRegressor,
    BrownBoostClassifier,
    LogitBoostClassifier,
)
from tests.reference import papers, trees
from tests.reference.problems import table, uneven_weights

N_ROWS, N_ROUNDS = 120, 8
real = partial(papers.confidence_rated, rule=papers.half_log_odds)
gentle = partial(papers.confidence_rated, rule=papers.weighted_mean)
ALGORITHMS = {
    "discrete": (AdaBoostClassifier, papers.discrete),
    "real": (partial(AdaBoostClassifier, algorithm="real"), real),
    "gentle": (partial(AdaBoostClassifier, algorithm="gentle"), gentle),
    "mh": (AdaBoostMHClassifier, papers.mh),
    "logit": (LogitBoostClassifier, papers.logit),
    "huber": (partial(LogitBoostClassifier, loss="modified_huber"), papers.modified_huber),
}


def plain_trees(criterion="gini", max_depth=None, **settings):
    return trees.Trees(getattr(trees, criterion), max_depth or inf, **settings)


def check(estimator, paper, X, y, n_rounds=N_ROUNDS, **shape):
    """Fit on the first rows, and compare on all."""
    w = uneven_weights(N_ROWS)
    model = estimator(n_estimators=n_rounds, **shape).fit(X[:N_ROWS], y[:N_ROWS], w)
    rounds = list(
        islice(paper(X[:N_ROWS], y[:N_ROWS], w / w.sum(), plain_trees(**shape)), n_rounds)
    )
    errors, coefs, hypotheses = zip(*rounds, strict=True)
    assert_allclose(model.history_["error"], errors, atol=1e-8)
    assert_allclose(model.history_["alpha"], coefs, atol=1e-8)
    outputs = np.array([h(X) for h in hypotheses])
    if isinstance(model, AdaBoostRegressor):
        medians = [papers.weighted_median(row, np.array(coefs)) for row in outputs.T]
        assert_allclose(model.predict(X), medians)
    else:
        scores = (np.array(coefs)[:, None, None] * outputs).cumsum(axis=0)
        stages = [stage.reshape(len(X), -1) for stage in model.staged_decision_function(X)]
        assert_allclose(stages, scores, atol=1e-7)
    return model


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("name", ALGORITHMS)
@pytest.mark.parametrize(
    ("shape", "gaps"),
    [
        ({"max_depth": 1}, 0.0),
        ({"max_depth": 3}, 0.15),
        ({"max_leaf_nodes": 5, "min_samples_leaf": 6}, 0.15),
    ],
    ids=["stumps", "levels", "best first"],
)
def test_classifiers(name, n_classes, shape, gaps):
    check(*ALGORITHMS[name], *table(200, n_classes, gaps=gaps), **shape)


@pytest.mark.parametrize("name", ALGORITHMS)
def test_shrinkage(name):
    estimator, paper = ALGORITHMS[name]
    check(partial(estimator, learning_rate=0.3), partial(paper, rate=0.3), *table(), max_depth=1)


@pytest.mark.parametrize("criterion", ["entropy", "error"])
@pytest.mark.parametrize(("name", "n_classes"), [("discrete", 2), ("discrete", 4), ("gentle", 3)])
def test_criteria(name, n_classes, criterion):
    X, y = table(200, n_classes, seed=1, gaps=0.1)
    check(*ALGORITHMS[name], X, y, max_depth=2, criterion=criterion)


def test_least_weight_of_a_leaf():
    check(*ALGORITHMS["real"], *table(), max_depth=3, min_weight_fraction_leaf=0.1)


def test_m1():
    m1 = partial(AdaBoostClassifier, algorithm="m1")
    check(m1, partial(papers.discrete, m1=True), *table(200, 3), max_depth=3)


def test_mh_on_many_labels():
    X, y = table(200, 0)
    check(*ALGORITHMS["mh"], X, np.column_stack([y > 0, abs(y) > 1, X[:, 3] > 1]), max_depth=2)


@pytest.mark.parametrize("name", ["discrete", "real", "logit"])
def test_categories_split_as_the_best_of_all_sets(name):
    X, y = table(200, seed=2, gaps=0.1)
    X[:, :2] = np.floor(X[:, :2].clip(-1.4, 1.4) * 2) * 5 % 7
    X[-10:, 0] = 9  # which no training row has
    check(*ALGORITHMS[name], X, y, max_depth=2, categorical_features=(0, 1))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("target", "depth"), [(0.02, 1), (0.15, 2), (0.3, 1)])
def test_brownboost(target, depth, n_classes):
    estimator = partial(BrownBoostClassifier, target_error=target)
    paper = partial(papers.brown, target_error=target)
    check(estimator, paper, *table(200, n_classes), n_rounds=12, max_depth=depth)


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
@pytest.mark.parametrize("shape", [{"max_depth": 3}, {"max_leaf_nodes": 6}])
def test_r2(loss, shape):
    estimator = partial(AdaBoostRegressor, loss=loss, learning_rate=0.7, keep_best=False)
    check(estimator, partial(papers.r2, loss=loss, rate=0.7), *table(200, 0, gaps=0.1), **shape)
