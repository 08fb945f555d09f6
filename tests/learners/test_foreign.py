"""What a foreign learner is given, and what comes of it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import stumpwise as sw
from tests.reference.problems import table, uneven_weights


class Spy(DecisionTreeClassifier):
    def fit(self, X, y, sample_weight=None):
        self.given_ = X, y, sample_weight
        return super().fit(X, y, sample_weight)


class ForeignRegressionTree(DecisionTreeRegressor):
    pass


@pytest.mark.parametrize("piped", [False, True])
def test_it_gets_the_users_rows_and_labels_with_weights_of_mean_one(piped):
    X, y = table()
    y, spy = np.array(["yes", "no"])[y], Spy(max_depth=1)
    learner = make_pipeline("passthrough", make_pipeline(spy)) if piped else spy
    model = sw.AdaBoostClassifier(learner, n_estimators=4).fit(X, y)
    given = (model[3][-1][-1] if piped else model[3]).given_
    assert_array_equal(given[0], X)
    assert_array_equal(given[1], y)
    assert_allclose(given[2], len(y) * model.row_weights(X, y, 3))


@pytest.mark.parametrize(
    ("estimator", "tree", "n_classes"),
    [
        (sw.AdaBoostClassifier(), Spy, 3),
        (sw.AdaBoostClassifier(algorithm="real"), Spy, 2),
        (sw.AdaBoostClassifier(algorithm="gentle"), ForeignRegressionTree, 2),
        (sw.BrownBoostClassifier(), Spy, 2),
        (sw.LogitBoostClassifier(), ForeignRegressionTree, 3),
    ],
)
def test_a_foreign_tree_gives_the_model_of_ours(estimator, tree, n_classes):
    (X, y), w = table(200, n_classes), uneven_weights(200)
    ours = estimator.set_params(n_estimators=8).fit(X, y, w).predict_proba(X)
    importances = estimator.feature_importances_
    estimator.set_params(estimator=tree(max_depth=1)).fit(X, y, w)
    assert_allclose(estimator.predict_proba(X), ours, atol=1e-6)
    assert_allclose(estimator.feature_importances_, importances, atol=0.1)


def test_resampling_is_seeded():
    X, y = table()
    errors = [
        sw.AdaBoostClassifier(KNeighborsClassifier(), n_estimators=3, random_state=seed)
        .fit(X, y)
        .estimator_errors_.tolist()
        for seed in (0, 0, 1)
    ]
    assert errors[0] == errors[1] != errors[2]


def test_a_pipeline_reads_the_text_itself():
    words = np.random.default_rng(0).choice(["good", "bad", "so", "very"], (100, 3))
    frame = pd.DataFrame({"review": map(" ".join, words), "stars": 1})
    y = (words == "good").sum(axis=1) > (words == "bad").sum(axis=1)
    learner = make_pipeline(make_column_transformer((CountVectorizer(), "review")), MultinomialNB())
    model = sw.AdaBoostClassifier(learner, n_estimators=5, early_stopping=True, random_state=0)
    new = pd.DataFrame({"stars": 1, "review": ["good good good good", "bad bad bad bad"]})
    assert model.fit(frame, y).predict(new).tolist() == [True, False]


def test_sparse_rows_stay_sparse():
    X, y = table()
    model = sw.AdaBoostClassifier(Spy(max_depth=1), n_estimators=2).fit(sparse.csr_array(X), y)
    assert sparse.issparse(model[0].given_[0])


def test_a_label_that_no_row_has():
    X, y = table()
    labels = np.column_stack([y, np.zeros_like(y)])
    model = sw.AdaBoostMHClassifier(Spy(max_depth=1), n_estimators=3).fit(X, labels)
    assert not model.predict(X)[:, 1].any()
    assert model.feature_importances_.argmax() == 0


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (sw.LogitBoostClassifier(LogisticRegression()), "needs a regressor"),
        (sw.AdaBoostClassifier(LinearRegression()), "needs a classifier"),
        (sw.AdaBoostClassifier(SVC(), algorithm="real"), "needs probabilities"),
        (sw.AdaBoostClassifier(SVC(), weight_trimming=0.1), "need our own trees"),
        (sw.AdaBoostClassifier(StandardScaler()), "fit and predict"),
    ],
)
def test_a_learner_that_cannot_serve_is_refused(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*table(60, 3))


def test_saving_a_forest_is_refused_plainly(tmp_path):
    model = sw.AdaBoostClassifier(RandomForestClassifier(2), n_estimators=1).fit(*table())
    with pytest.raises(ValueError, match="pickle it"):
        model.save(tmp_path / "model")


@pytest.mark.parametrize("learner", [SVC(), DecisionTreeClassifier(max_depth=1)])
def test_tree_settings_beside_a_learner_are_not_dropped_in_silence(learner):
    with pytest.warns(UserWarning, match="max_depth.*estimator"):
        sw.AdaBoostClassifier(learner, max_depth=3, n_estimators=1).fit(*table())
