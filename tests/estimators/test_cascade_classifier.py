import pickle
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.stats import binom
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

from stumpwise import AdaBoostClassifier, CascadeClassifier, load, prune
from stumpwise.boosting.operating_points import Candidate, blocks_allowed, cheapest_plan

SMALL = AdaBoostClassifier(algorithm="gentle", n_estimators=64, max_depth=2, learning_rate=0.5)


def rare(n_rows, seed=0, share=0.03):
    rng = np.random.default_rng(seed)
    y = rng.random(n_rows) < share
    return rng.normal(size=(n_rows, 8)) + 1.3 * y[:, None], y


@pytest.fixture(scope="module")
def cascade():
    return CascadeClassifier(SMALL, min_recall=0.9, random_state=0).fit(*rare(20_000))


def test_it_keeps_its_recall_on_new_rows_with_few_members(cascade):
    X, y = rare(100_000, seed=1)
    found = cascade.predict(X)
    assert found[y].mean() >= 0.9
    assert found[~y].mean() == pytest.approx(cascade.false_positive_rate_, abs=0.01)
    assert cascade.members_evaluated(X).mean() == pytest.approx(cascade.mean_members_, rel=0.1)
    assert cascade.mean_members_ < len(cascade) / 2
    assert cascade.shortfall_ is None


def test_it_predicts_as_its_stages_do_one_by_one(cascade):
    X, _ = rare(2000, seed=2)
    outputs = np.array([each.decision_function(X) for each in cascade])
    outputs *= cascade.estimator_weights_[:, None] / 2
    alive, work, start = np.ones(len(X), bool), np.zeros(len(X)), 0
    for stage, staged in zip(cascade.stages_, cascade.staged_predict(X), strict=True):
        work += alive * stage["members"]
        alive &= outputs[start : start + stage["members"]].sum(axis=0) >= stage["threshold"]
        start += stage["members"]
        np.testing.assert_array_equal(staged, alive)
    np.testing.assert_array_equal(cascade.predict(X), alive)
    np.testing.assert_array_equal(cascade.predict_proba(X)[:, 1] > 0.5, alive)
    np.testing.assert_array_equal(cascade.members_evaluated(X), work)


def test_it_saves_loads_and_pickles(cascade, tmp_path):
    X, y = rare(500, seed=3)
    cascade.save(tmp_path / "m")
    for again in load(tmp_path / "m"), pickle.loads(pickle.dumps(cascade)):
        np.testing.assert_array_equal(again.predict_proba(X), cascade.predict_proba(X))
        assert again.stages_ == cascade.stages_
        assert again.estimator.get_params() == SMALL.get_params()
    for call in lambda: cascade.explain(X), lambda: prune(cascade, X, y, 3):
        with pytest.raises(ValueError, match="is a cascade"):
            call()
    stages = again.model_.cascade
    again.model_ = replace(again.model_, cascade=replace(stages, stops=stages.stops + 1))
    again.save(tmp_path / "m")
    with pytest.raises(ValueError, match="cascade is malformed"):
        load(tmp_path / "m")


def test_the_positives_are_the_rarer_class_whatever_its_name():
    X, y = rare(6000)
    model = CascadeClassifier(SMALL, min_recall=0.9, random_state=0)
    labels = model.fit(X, np.where(y, "fraud", "honest")).predict(X)
    assert (labels[y] == "fraud").mean() > 0.9
    assert (labels[~y] == "honest").mean() > 0.8
    labels = model.set_params(pos_label="honest").fit(X, np.where(y, "fraud", "honest")).predict(X)
    assert 0.89 < (labels[~y] == "honest").mean() < 0.95


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"min_recall": 0.999}, "can vouch for"),
        ({"min_recall": 0.9, "max_false_positive_rate": 1e-5}, "least false-positive rate"),
    ],
)
def test_a_target_out_of_reach_gives_the_best_found_and_the_reason(settings, reason):
    X, y = rare(6000)
    with pytest.warns(ConvergenceWarning, match=reason):
        model = CascadeClassifier(SMALL, random_state=0, **settings).fit(X, y)
    assert reason in model.shortfall_
    assert model.recall_ >= 0.9
    assert model.false_positive_rate_ < 0.5


def test_constant_columns_let_every_row_pass():
    X, y = rare(3000)
    with pytest.warns(ConvergenceWarning, match="every row passes"):
        assert CascadeClassifier(SMALL).fit(X * 0, y).predict(X).all()


@pytest.mark.parametrize(("n", "recall"), [(50, 0.9), (300, 0.99), (1000, 0.95), (20, 0.99)])
def test_whole_blocks_are_those_of_the_binomial_bound(n, recall):
    assert int(blocks_allowed(n, recall)) == (binom.cdf(range(n), n, 1 - recall) <= 0.1).sum()


def test_the_plan_is_the_cheapest_of_all_ways_to_spend_the_budget():
    rng = np.random.default_rng(0)
    stages = [
        Candidate(k, size, rng.normal(lift, 1, 60), rng.normal(0, 1, 3000), np.inf)
        for k, (size, lift) in enumerate([(2, 2.5), (10, 3.0), (50, 4.0)])
    ]
    costs = []
    for cuts in (cuts for cuts in product(range(5), repeat=3) if sum(cuts) <= 4):
        positives, negatives, cost = np.ones(60, bool), np.ones(3000, bool), 0
        for stage, cut in ((stage, cut) for stage, cut in zip(stages, cuts, strict=True) if cut):
            cost += negatives.mean() * stage.size
            threshold = np.sort(stage.positives[positives])[cut - 1]
            positives &= stage.positives >= threshold
            negatives &= stage.negatives >= threshold
        costs += [cost] * int(negatives.mean() <= 0.02)
    plan = cheapest_plan([[stage] for stage in stages], 4, 0.3, 0.0, 0.02)
    assert plan.cost == pytest.approx(min(costs))


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    check_estimator(CascadeClassifier(AdaBoostClassifier(n_estimators=16), min_recall=0.8))
