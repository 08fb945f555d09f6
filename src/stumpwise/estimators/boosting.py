"""The fit that all algorithms share."""

import sys
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import check_random_state

from stumpwise.boosting.booster import Booster, Past, StopReason
from stumpwise.boosting.driver import Monitor, boost
from stumpwise.boosting.learner import Learner
from stumpwise.boosting.ledger import Ledger, history_of, model_after
from stumpwise.boosting.rows import Rows
from stumpwise.boosting.validation import Progress, Validation, calling
from stumpwise.estimators.assembly import assemble, calibrated, link_for, warn_of_trouble
from stumpwise.estimators.fitted import FittedMixin
from stumpwise.estimators.parameters import SharedParameters, check_parameters
from stumpwise.estimators.problem import Problem
from stumpwise.estimators.targets import TargetKind
from stumpwise.estimators.tree_settings import (
    runs_on_our_trees,
    tree_settings,
    warn_of_unused_settings,
)
from stumpwise.learners.foreign import ForeignLearner
from stumpwise.learners.foreign_ensemble import ForeignEnsemble, RawTable
from stumpwise.learners.tree import TreeLearner
from stumpwise.model.model import Model
from stumpwise.runtime.arrays import Floats
from stumpwise.runtime.crew import Crew, crew_for
from stumpwise.runtime.threads import thread_count

# After these, more rounds on the same rows would add nothing.
_FINAL = (StopReason.PERFECT, StopReason.CONVERGED)


@dataclass(eq=False, repr=False)
class Boosting(FittedMixin, SharedParameters):
    """A subclass adds its own parameters, and makes its Booster from them."""

    _target_kind: ClassVar[TargetKind]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__doc__ = f"{cls.__doc__ or ''}{SharedParameters.__doc__}"

    def make_booster(self, seed: int) -> Booster:
        raise ValueError(
            "this model came from an algorithm of its author's own, and cannot be fitted"
        )

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Fit on an array, a sparse matrix or a frame. `X_val` and `y_val` are held-out rows."""
        check_parameters(self)
        warn_of_unused_settings(self)
        n_threads = thread_count(self.n_jobs)
        earlier = vars(self).get("model_") if self.warm_start else None
        seed = earlier.notes.get("seed", 0) if earlier else self._seed()
        training, held_out = self._problems(X, y, sample_weight, X_val, y_val, earlier, seed)
        n_cells = training.table.n_rows * training.table.n_columns
        with crew_for(n_cells, n_threads) as crew:
            rows = training.rows(crew.n_threads)
            learner = self._learner(training, rows, crew, seed)
            validation_rows = held_out.rows(crew.n_threads) if held_out else None
            self.model_ = self._boost(training, rows, validation_rows, learner, earlier, seed)
        return self

    def row_weights(
        self, X: Any, y: Any, n_rounds: int | None = None, sample_weight: Any = None
    ) -> Floats:
        """Return the weights, adding up to 1, that boosting gives these rows after `n_rounds`."""
        model = model_after(self.model_, n_rounds)
        problem = self._labelled(X, y, sample_weight)
        problem = problem.with_class_weight(getattr(self, "class_weight", None))
        rows = problem.rows(thread_count(self.n_jobs))
        booster = self.make_booster(model.notes.get("seed", 0))
        weights = np.zeros(rows.table.n_rows)
        weights[rows.order] = booster.row_weights(rows, Past(model.ensemble, history_of(model)))
        return weights / (weights.sum() or 1)

    @property
    def estimator_(self) -> Any:
        """The weak learner: the one given, or the scikit-learn tree that is most like ours."""
        regression = self.model_.target.kind == "number"
        if self.estimator is not None:
            return self.estimator
        usual = None if self.max_leaf_nodes else 3 if regression else 1
        return (DecisionTreeRegressor if regression else DecisionTreeClassifier)(
            max_depth=usual if self.max_depth == "auto" else self.max_depth,
            max_leaf_nodes=self.max_leaf_nodes,
            min_samples_leaf=self.min_samples_leaf,
            max_features=self.max_features,
        )

    def _boost(
        self,
        problem: Problem,
        rows: Rows,
        held_out: Rows | None,
        learner: Learner,
        earlier: Model | None,
        seed: int,
        watchers: Sequence[Monitor] = (),
    ) -> Model:
        booster, k = self.make_booster(seed), rows.n_classes
        earlier = earlier if earlier and len(earlier.ensemble) else None
        ledger = Ledger.of(earlier) if earlier else Ledger()
        monitors, validation = [*self._monitors(), *watchers], None
        if held_out:
            patience = self.n_iter_no_change if self.early_stopping else None
            link = link_for(problem.target, booster)
            validation = Validation(held_out, learner, link, booster.combination(k), patience)
            validation(ledger)
            monitors.insert(0, validation)

        fingerprint = int(rows.shards.sum(float(_fingerprint(rows))))
        if k == 1:
            reason = StopReason.PERFECT
        elif earlier and earlier.notes.get("rows") == fingerprint and self.stop_reason_ in _FINAL:
            reason = self.stop_reason_
        else:
            past = Past(earlier.ensemble, history_of(earlier)) if earlier else None
            rounds = booster.rounds(rows, learner, past)
            reason = boost(rounds, learner, ledger, self.n_estimators, monitors)

        if validation and self.early_stopping:
            best, shortened = validation.best_round, StopReason.EARLY_STOPPING
        else:
            best, shortened = self._rounds_to_keep(ledger), StopReason.BEST_ROUND
        if best < len(ledger):
            ledger.keep_first(best)
            reason = reason if reason is StopReason.CALLBACK else shortened
        model = calibrated(assemble(problem, rows, booster, learner, ledger), rows, held_out)
        if k > 1 and not len(ledger) and reason is not StopReason.DIVERGED:
            reason = StopReason.NO_EDGE
        if not rows.shards.several:  # whoever started the shards warns, once
            warn_of_trouble(model, ledger, reason, self.learning_rate)
        return replace(
            model, notes={"stop_reason": reason.value, "seed": seed, "rows": fingerprint}
        )

    def _rounds_to_keep(self, ledger: Ledger) -> int:
        return len(ledger)

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state) % 2**32
        return int(check_random_state(self.random_state).randint(np.iinfo(np.int32).max))

    def _problems(
        self, X: Any, y: Any, weights: Any, X_val: Any, y_val: Any, earlier: Model | None, seed: int
    ) -> tuple[Problem, Problem | None]:
        """Return the training rows, and the held-out ones if there are any."""
        problem = Problem.of(
            X,
            y,
            weights,
            kind=self._target_kind,
            class_weight=getattr(self, "class_weight", None),
            categorical_features=self.categorical_features,
            schema=earlier.schema if earlier else None,
            n_threads=thread_count(self.n_jobs),
        )
        foreign, schema = not runs_on_our_trees(self.estimator), problem.schema
        if earlier:
            self._check_resumable(earlier, problem, foreign)
        if foreign:
            problem = replace(problem, table=RawTable.of(X, problem.table, schema))
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together")
        if X_val is not None:
            table = schema.encode(X_val)
            return problem, problem.like(
                RawTable.of(X_val, table, schema) if foreign else table, y_val
            )
        if self.early_stopping and self.early_stopping != "auto":
            return problem.split(self.validation_fraction, seed)
        return problem, None

    def _check_resumable(self, earlier: Model, problem: Problem, foreign: bool) -> None:
        old, new = earlier.target, problem.target
        if old.classes[old.scored].tolist() != new.classes[new.scored].tolist():
            raise ValueError("warm_start needs the same classes as the earlier fit")
        if self.n_estimators < self.n_rounds_:
            raise ValueError(
                f"warm_start needs n_estimators of at least the {self.n_rounds_} rounds fitted"
            )
        if foreign != isinstance(earlier.ensemble, ForeignEnsemble):
            raise ValueError("warm_start cannot mix our trees with another kind of estimator")

    def _labelled(self, X: Any, y: Any, sample_weight: Any = None) -> Problem:
        """Return rows with their labels, encoded as the fitted model's were."""
        model, table = self.model_, self._encode(X)
        return Problem(model.schema, model.target, table, np.empty(0), None).like(
            table, y, sample_weight
        )

    def _learner(self, problem: Problem, rows: Rows, crew: Crew, seed: int) -> Learner:
        if runs_on_our_trees(self.estimator):
            settings = tree_settings(self, problem, len(rows))
            return TreeLearner(
                rows, problem.edges(self.max_bins, crew.n_threads), settings, crew, seed
            )
        if self.monotonic_cst is not None or self.weight_trimming:
            raise ValueError(
                "monotonic_cst and weight_trimming need our own trees, not `estimator`"
            )
        classes = problem.target.classes[problem.target.scored]
        return ForeignLearner(self.estimator, rows, classes, self.subsample, seed)

    def _monitors(self) -> list[Monitor]:
        callbacks = [_report] * bool(self.verbose) + [self.callback] * (self.callback is not None)
        return [calling(callback, self.n_estimators) for callback in callbacks if callback]


def _report(progress: Progress) -> None:
    if progress.round % max(1, progress.n_rounds // 20) == 0:
        held_out = progress.validation_loss
        print(
            f"round {progress.round}: error {progress.error:.4g}, loss {progress.loss:.4g}"
            + ("" if held_out is None else f", validation loss {held_out:.4g}"),
            file=sys.stderr,
        )


def _fingerprint(rows: Rows) -> int:
    """Tell one set of training rows from another, cheaply."""
    some = rows.order[:: 1 + len(rows) // 8]
    cells = rows.table.block(some, np.arange(min(rows.table.n_columns, 64))).astype(np.float64)
    return zlib.crc32(cells.tobytes(), zlib.crc32(np.ascontiguousarray(rows.y).data))
