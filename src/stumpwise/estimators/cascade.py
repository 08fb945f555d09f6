"""CascadeClassifier."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from stumpwise.boosting.cascade import CascadeEnd, StageGoal
from stumpwise.boosting.learner import Learner
from stumpwise.boosting.operating_points import CONFIDENCE, blocks_allowed
from stumpwise.boosting.rows import Rows
from stumpwise.estimators import parameters as allow
from stumpwise.estimators.adaboost import AdaBoostClassifier
from stumpwise.estimators.assembly import calibrated
from stumpwise.estimators.cascade_stages import TableSurvivors, cascade_of, fit_stages
from stumpwise.estimators.classifier import BoostingClassifier, FittedClassifier
from stumpwise.estimators.parameters import NONE, check_parameters, parameter
from stumpwise.estimators.problem import Problem
from stumpwise.estimators.tree_settings import runs_on_our_trees
from stumpwise.model.ensemble import Ensemble
from stumpwise.model.model import Model
from stumpwise.runtime.arrays import Integers
from stumpwise.runtime.crew import Crew
from stumpwise.runtime.threads import thread_count

_FIRST_ROUNDS = 8
_BOOSTED = allow.Allowed(
    "a Stumpwise classifier such as AdaBoostClassifier, on its own trees",
    lambda x: isinstance(x, BoostingClassifier) and runs_on_our_trees(x.estimator),
)


@dataclass(eq=False, repr=False)
class CascadeClassifier(FittedClassifier, BaseEstimator):
    """For rare positives: ever larger boosted stages, of which most rows meet only the first.

    Parameters
    ----------
    estimator : a Stumpwise classifier, or None
        The algorithm and the trees of every stage; its `n_estimators` is the largest stage's. By
        default Gentle AdaBoost, with 300 trees of depth 3 at a learning rate of 0.2.
    min_recall : float
        The share of new positives that the whole cascade finds, with 90% confidence.
    max_false_positive_rate : float or None
        The cheapest cascade that meets it is chosen. None allows a tenth more than the least.
    max_stages : int
    pos_label : a class, or None
        The positives; by default, the rarer class.
    validation_fraction : float
        The share of rows held out to set the thresholds, unless `fit` is given `X_val`.
    n_jobs : int or None
        Threads; by default, every core that the process may use. It never changes the model.
    random_state : int, RandomState or None
    """

    estimator: Any = parameter(None, NONE, _BOOSTED, positional=True)
    min_recall: float = parameter(0.95, allow.SHARE)
    max_false_positive_rate: float | None = parameter(None, allow.between(0, 1, "[]"), NONE)
    max_stages: int = parameter(4, allow.whole(1))
    pos_label: Any = parameter(None)
    validation_fraction: float = parameter(0.3, allow.between(0, 1))
    n_jobs: int | None = parameter(None, allow.JOBS, NONE)
    random_state: Any = parameter(None, allow.whole(0), allow.SEED, NONE)

    def fit(self, X: Any, y: Any, X_val: Any = None, y_val: Any = None) -> Self:
        """Fit on two classes. `X_val` and `y_val` are held-out rows for the thresholds."""
        check_parameters(self)
        base = self.estimator or AdaBoostClassifier(
            algorithm="gentle", max_depth=3, n_estimators=300, learning_rate=0.2
        )
        check_parameters(base)
        seed = int(check_random_state(self.random_state).randint(np.iinfo(np.int32).max))
        n_threads = thread_count(self.n_jobs)
        whole = Problem.of(
            X, y, categorical_features=base.categorical_features, n_threads=n_threads
        )
        sign = self._sign(whole)
        fitted, held_out = self._split(whole, X_val, y_val, seed)
        if sign < 0 and base.monotonic_cst is not None:
            raise ValueError(
                "monotonic_cst needs the positives to be the second of the two classes"
            )
        booster = base.make_booster(seed)
        with Crew(n_threads) as crew:
            source = TableSurvivors(fitted, held_out, sign, crew.n_threads)

            def learner_for(rows: Rows) -> Learner:
                return base._learner(source.problem, rows, crew, seed)

            stages, end = fit_stages(source, booster, learner_for, iter(self._goals(base)))
        accepts_all = Ensemble.of([], [], [float(sign)])
        model = Model(whole.schema, whole.target, accepts_all, booster.link(2))
        notes: dict[str, Any] = {"stop_reason": end.value, "stages": [], "mean_members": 0.0}
        if stages:
            plan = source.plan(stages, self.min_recall, self.max_false_positive_rate)
            cascade, notes["stages"] = cascade_of(plan, stages, sign)
            notes["mean_members"] = plan.cost
            records = {"round_sizes": np.diff(cascade.stops, prepend=0)}
            model = replace(model, ensemble=cascade.ensemble, records=records, cascade=cascade)
            model = calibrated(model, fitted.rows(n_threads), held_out.rows(n_threads))
        self.model_ = replace(model, notes=notes)
        notes["shortfall"] = self._shortfall(source.positives.n_rows)
        if self.shortfall_:
            warnings.warn(self.shortfall_, ConvergenceWarning, stacklevel=2)
        return self

    def members_evaluated(self, X: Any) -> Integers:
        """Return how many members each row goes through."""
        table, cascade = self._encode(X), self.model_.cascade
        if cascade is None:
            return np.zeros(table.n_rows, np.int64)
        return cascade.members_evaluated(table, self._threads_for(table))

    @property
    def stages_(self) -> list[dict[str, Any]]:
        """Each stage's `members` and `threshold`, and its `recall` and `false_positive_rate`
        among the held-out rows that reach it."""
        return [dict(stage) for stage in self.model_.notes["stages"]]

    @property
    def recall_(self) -> float:
        return math.prod(stage["recall"] for stage in self.stages_)

    @property
    def false_positive_rate_(self) -> float:
        return math.prod(stage["false_positive_rate"] for stage in self.stages_)

    @property
    def mean_members_(self) -> float:
        """The mean number of members evaluated for a held-out row."""
        return self.model_.notes["mean_members"]

    @property
    def shortfall_(self) -> str | None:
        """Why a target was not met, or None if all were."""
        return self.model_.notes["shortfall"]

    @property
    def stop_reason_(self) -> CascadeEnd:  # type: ignore[override]
        """Why no more stages were fitted."""
        return CascadeEnd(self.model_.notes["stop_reason"])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _sign(self, problem: Problem) -> int:
        classes = problem.target.classes.tolist()
        if len(classes) != 2:
            raise ValueError(
                f"Only binary classification is supported by a cascade; y has {len(classes)} class"
                + "es" * (len(classes) > 1)
            )
        if self.pos_label is None:
            return 1 if problem.y.mean() <= 0.5 else -1
        if self.pos_label not in classes:
            raise ValueError(f"pos_label={self.pos_label!r} is not one of the classes {classes}")
        return 2 * classes.index(self.pos_label) - 1

    def _split(self, whole: Problem, X_val: Any, y_val: Any, seed: int) -> tuple[Problem, Problem]:
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together")
        if X_val is None:
            fitted, held_out = whole.split(self.validation_fraction, seed)
        else:
            fitted, held_out = whole, whole.like(whole.schema.encode(X_val), y_val)
        if not held_out.rows().class_sizes.all():
            raise ValueError("a cascade needs rows of both classes to fit, and others to hold out")
        return fitted, held_out

    def _goals(self, base: BoostingClassifier) -> list[StageGoal]:
        """The stages grow by a constant factor, and each goes on while it lets a negative by."""
        most = base.n_estimators
        sizes = np.geomspace(most, min(_FIRST_ROUNDS, max(1, most // 8)), self.max_stages)
        recall = 1 - (1 - self.min_recall) / self.max_stages
        return [StageGoal(recall, 0.0, size) for size in np.unique(sizes.round().astype(int))]

    def _shortfall(self, n_held: int) -> str | None:
        reasons, wanted = [], self.max_false_positive_rate
        if not self.stages_:
            return (
                "no stage could stop negatives without losing positives, so every row passes;"
                " lower min_recall, or use deeper trees"
            )
        if blocks_allowed(n_held, self.min_recall) < 1:
            sure = (1 - CONFIDENCE) ** (1 / n_held)
            reasons.append(
                f"{n_held:,} held-out positives can vouch for a recall of {sure:.4f}, not"
                f" {self.min_recall:g}; give more, or raise validation_fraction"
            )
        if wanted is not None and self.false_positive_rate_ > wanted + 1e-12:
            reasons.append(
                f"the least false-positive rate found at that recall is"
                f" {self.false_positive_rate_:.3g}, not {wanted:g}; lower min_recall, or use a"
                " stronger estimator"
            )
        return ". Also, ".join(reasons) or None
