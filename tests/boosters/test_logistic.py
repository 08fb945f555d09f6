"""Logistic AdaBoost's leaves and splits, against its formulas and scikit-learn's trees."""

from itertools import islice

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.tree import DecisionTreeClassifier

from stumpwise.boosters.logistic import Logistic
from stumpwise.estimators.problem import Problem
from stumpwise.learners.tree import TreeLearner
from stumpwise.model.ensemble import Ensemble
from stumpwise.runtime.crew import Crew
from stumpwise.trees.settings import TreeSettings


@pytest.mark.parametrize(("n_classes", "by_class"), [(2, False), (3, False), (3, True)])
def test_each_leaf_takes_a_damped_newton_step(n_classes, by_class):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(200, 3)), rng.uniform(0.5, 2, 200)
    y = (X + rng.normal(size=X.shape))[:, :n_classes].argmax(axis=1)
    problem, truth = Problem.of(X, y, weights), np.eye(n_classes)[y]
    rows, logits = problem.rows(), np.log(weights @ truth) + 0 * truth
    with Crew(1) as crew:
        learner = TreeLearner(rows, problem.edges(), TreeSettings(2), crew)
        rounds = list(islice(Logistic(0.5, 6, by_class).rounds(rows, learner, None), 10))
    for done in rounds:
        tree = Ensemble.of(done.members, [1.0], np.zeros(problem.target.n_outputs))
        leaves, p = tree.leaves(problem.table)[0], softmax(logits, axis=1)
        if by_class or n_classes == 2:
            lacking = weights * (1 - p[truth == 1])
            peer = DecisionTreeClassifier(max_depth=2, min_impurity_decrease=1e-12)
            peers = peer.fit(X, y, lacking).apply(X)
            assert len(set(zip(leaves, peers, strict=True))) == len(set(leaves)) == len(set(peers))
        shared = (leaves[:, None] == leaves) * weights
        damping = 6 * (weights @ (p * (1 - p))).sum() / len(y)
        steps = (shared @ (truth - p) / (shared @ (p * (1 - p)) + damping)).clip(-2, 2)
        outputs = 2 * tree.scores(problem.table)
        np.testing.assert_allclose(outputs, steps[:, -outputs.shape[1] :], atol=2**-11 + 1e-9)
        logits[:, -outputs.shape[1] :] += 0.5 * outputs
