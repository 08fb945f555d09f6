"""Any scikit-learn estimator as the weak learner."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
from sklearn import config_context
from sklearn.base import clone, is_regressor
from sklearn.dummy import DummyRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from stumpwise.boosting.distributions import Distribution, Responses
from stumpwise.boosting.learner import Hypothesis, Learner, Member, Rule
from stumpwise.boosting.rows import Rows
from stumpwise.learners.foreign_ensemble import Fitted, ForeignEnsemble, ForeignMember, raw_of
from stumpwise.model.ensemble import Combination, Ensemble
from stumpwise.runtime.arrays import Array, Floats, Integers
from stumpwise.trees.settings import Layout


class ForeignLearner(Learner):
    """The estimator sees the user's own rows and labels, in their own order."""

    def __init__(
        self, estimator: Any, rows: Rows, classes: Array, subsample: float, seed: int
    ) -> None:
        super().__init__()
        self._template, self._rows, self._classes = estimator, rows, classes
        self._subsample, self._seed = subsample, seed
        self._weight_keyword = _weight_keyword(estimator)
        self._unsort = np.argsort(rows.order)
        self._X = _safe_indexing(raw_of(rows.table), rows.order[self._unsort])
        self._seeded = sorted(p for p in estimator.get_params() if p.endswith("random_state"))
        self.is_random = subsample < 1 or self._weight_keyword is None

    def ensemble(
        self, members: Sequence[Member], coefs: Any, intercept: Any, combination: Combination
    ) -> Ensemble:
        coefs, intercept = np.array(coefs, np.float64), np.array(intercept, np.float64)
        return cast(Ensemble, ForeignEnsemble(tuple(members), coefs, intercept, combination))

    @cached_property
    def _seeds(self) -> np.random.RandomState:
        """The stream from which scikit-learn's AdaBoost seeds its learners, at this round."""
        seeds = np.random.RandomState(self._seed)
        seeds.randint(np.iinfo(np.int32).max, size=self.round * len(self._seeded))
        return seeds

    def _fit(self, distribution: Distribution) -> Hypothesis:
        rows, lanes = self._rows, distribution.lanes
        draws = np.random.default_rng([self._seed, self.round, self.n_fits])
        if self.n_fits == 1:
            self._round_seeds = [self._seeds.randint(np.iinfo(np.int32).max) for _ in self._seeded]
        if isinstance(distribution, Responses):
            self._require(is_regressor(self._template), "a regressor")
            targets = distribution.offset + distribution.unit * lanes[:, 1] / (lanes[:, 0] + 1e-300)
            fitted = Fitted([self._fit_one(targets, lanes[:, 0], draws)], None)
        elif distribution.layout is Layout.CLASSES and not is_regressor(self._template):
            fitted = Fitted(
                [self._fit_one(self._classes[rows.y], lanes[:, 0], draws)], self._classes
            )
        else:
            by_label = distribution.layout is Layout.LABELS
            self._require(by_label or rows.n_classes == 2, "a classifier")
            weights = lanes[:, ::2] + lanes[:, 1::2] if by_label else lanes
            targets = rows.signs if is_regressor(self._template) else (rows.signs > 0).astype(int)
            estimators = [
                self._fit_one(y, w, draws) if np.ptp(y) else self._constant(y[0] > 0)
                for y, w in zip(targets.T, weights.T, strict=True)
            ]
            fitted = Fitted(estimators, np.arange(2))
        return _RowByRow(fitted, distribution, self._X, self._unsort)

    def _fit_one(self, y: Array, weights: Floats, draws: np.random.Generator) -> Any:
        y, weights = y[self._unsort], weights[self._unsort]
        estimator = clone(self._template)
        estimator.set_params(**dict(zip(self._seeded, self._round_seeds, strict=True)))
        counts = weights * len(y)
        is_a_sample = not counts.all() and np.allclose(counts, counts.round(), rtol=0, atol=1e-9)
        if is_a_sample and self._subsample == 1 and counts.round().sum() == len(y):
            # The booster has drawn its own sample, and a second draw from it would thin it out.
            chosen, weights = np.arange(len(y)).repeat(counts.round().astype(int)), np.ones(len(y))
        elif self._weight_keyword is None:
            size = max(1, round(self._subsample * len(y)))
            chosen = draws.choice(len(y), size, p=weights / weights.sum())
        else:
            chosen = np.flatnonzero((weights > 0) & (draws.random(len(y)) < self._subsample))
        if self.is_random and not is_regressor(estimator):  # many refuse a sample of one class
            classes, examples = np.unique(y, return_index=True)
            chosen = np.concatenate([chosen, examples[~np.isin(classes, y[chosen])]])
        options = {}
        if self._weight_keyword:
            # Regularised learners weigh their penalty against the sum of the weights.
            options[self._weight_keyword] = weights[chosen] / weights[chosen].mean()
        with config_context(enable_metadata_routing=False):
            estimator.fit(_safe_indexing(self._X, chosen), y[chosen], **options)
        return estimator

    def _constant(self, positive: bool) -> Any:
        return DummyRegressor().fit([[0]], [1.0 if positive else -1.0])

    def _require(self, holds: bool, kind: str) -> None:
        if not holds:
            name = type(self._template).__name__
            raise ValueError(
                f"this algorithm needs {kind} as its `estimator`, and {name} is not one"
            )


def _weight_keyword(estimator: Any) -> str | None:
    """Return the argument of `fit` that takes weights to the model inside, if there is one."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = _weight_keyword(last)
        return inner and f"{name}__{inner}"
    if hasattr(estimator, "refit") and hasattr(estimator, "estimator"):  # a parameter search
        return _weight_keyword(estimator.estimator)
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


class _RowByRow(Hypothesis):
    """With no leaves to go by, each row is a leaf of its own."""

    def __init__(
        self, fitted: Fitted, distribution: Distribution, X: Any, unsort: Integers
    ) -> None:
        self._fitted, self._distribution, self._X = fitted, distribution, X
        self._sort = np.argsort(unsort)
        self.mass = distribution.lanes.copy()
        if distribution.layout is Layout.CLASSES:
            rows = distribution.rows
            self.mass = self.mass * (rows.y[:, None] == np.arange(rows.n_classes))

    @cached_property
    def means(self) -> Floats:
        return self._fitted.means(self._X)[self._sort]

    @cached_property
    def votes(self) -> Integers:
        return self._fitted.votes(self._X)[self._sort, 0]

    @cached_property
    def signs(self) -> Floats:
        return 2.0 * self._fitted.votes(self._X)[self._sort] - 1

    def voter(self) -> ForeignMember:
        return ForeignMember(self._fitted, votes=True)

    def rater(self, rule: Rule | None = None, score: int = 0) -> ForeignMember:
        reach = float(np.abs(self.means if rule is None else rule(self.means)).max())
        return ForeignMember(self._fitted, False, rule, score, reach)

    def add_to_rows(self, out: Floats, values: Floats) -> None:
        out += values.reshape(-1)

    def multiply(self, factors: Floats) -> None:
        if self._distribution.layout is Layout.CLASSES:
            factors = np.take_along_axis(factors, self._distribution.rows.y[:, None], axis=1)
        self._distribution.lanes[:] *= factors
