"""Predicting with members that are scikit-learn estimators."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import narwhals as nw
import numpy as np
from sklearn.base import is_regressor
from sklearn.utils import _safe_indexing

from stumpwise.boosting.learner import Rule
from stumpwise.boosting.running_median import RunningMedian
from stumpwise.inputs.schema import Schema
from stumpwise.inputs.source import is_sparse
from stumpwise.inputs.table import SparseTable, Table
from stumpwise.model.ensemble import Combination
from stumpwise.runtime.arrays import Array, Floats, Integers


class RawTable(Table):
    """An encoded table that keeps the user's own rows too: a pipeline may want their text."""

    def __init__(self, encoded: Table, raw: Any) -> None:
        self.encoded, self.raw = encoded, raw
        self.n_rows, self.n_columns = encoded.n_rows, encoded.n_columns

    @classmethod
    def of(cls, X: Any, encoded: Table, schema: Schema) -> Table:
        if isinstance(X, Table):
            return X
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        if isinstance(frame, nw.DataFrame):
            if schema.named:
                places = {str(name): place for place, name in enumerate(frame.columns)}
                frame = frame[:, [places[str(column.name)] for column in schema.columns]]
            return cls(encoded, frame.to_native())
        if is_sparse(X) or all(column.kind == "number" for column in schema.columns):
            return encoded
        return cls(encoded, np.asarray(X, object))

    def block(self, rows: slice | Integers, columns: Integers | None = None) -> Array:
        return self.encoded.block(rows, columns)

    def take(self, rows: Integers) -> Table:
        return RawTable(self.encoded.take(rows), _safe_indexing(self.raw, rows))


def raw_of(table: Table) -> Any:
    if isinstance(table, RawTable):
        return table.raw
    return table.matrix if isinstance(table, SparseTable) else table.block(slice(None))


class Fitted(NamedTuple):
    """One estimator, or one for each label. `classes` is None if the targets were real numbers."""

    estimators: list[Any]
    classes: Array | None

    def votes(self, X: Any) -> Integers:
        """Return each estimator's class number, as (rows, estimators)."""
        assert self.classes is not None
        columns = [
            one.predict(X) > 0 if is_regressor(one) else self.classes.searchsorted(one.predict(X))
            for one in self.estimators
        ]
        return np.column_stack(columns).astype(np.intp)

    def means(self, X: Any) -> Floats:
        means = np.column_stack([_mean_target(one, X) for one in self.estimators]).astype(
            np.float64
        )
        return means if self.classes is None else means.clip(-1, 1)


def _mean_target(estimator: Any, X: Any) -> Floats:
    if is_regressor(estimator):
        return estimator.predict(X)
    if not hasattr(estimator, "predict_proba"):
        raise ValueError(
            f"this algorithm needs probabilities, and {type(estimator).__name__} has no "
            'predict_proba; use algorithm="discrete"'
        )
    return 2 * estimator.predict_proba(X)[:, 1] - 1


class ForeignMember(NamedTuple):
    fitted: Fitted
    votes: bool
    rule: Rule | None = None
    score: int = 0
    reach: float = 1.0  # its largest output on the training rows

    def outputs(self, X: Any, n_outputs: int) -> Floats:
        if self.votes:
            votes = self.fitted.votes(X)
            return (
                2.0 * votes - 1 if votes.shape[1] == n_outputs else np.eye(n_outputs)[votes[:, 0]]
            )
        means = self.fitted.means(X)
        out = np.zeros((len(means), n_outputs))
        out[:, self.score : self.score + means.shape[1]] = self.rule(means) if self.rule else means
        return out


@dataclass(frozen=True, eq=False)
class ForeignEnsemble:
    """Stands in for an Ensemble, as far as predicting goes."""

    members: tuple[ForeignMember, ...]
    coefs: Floats
    intercept: Floats
    combination: Combination

    def __len__(self) -> int:
        return len(self.members)

    @property
    def n_outputs(self) -> int:
        return len(self.intercept)

    def member(self, t: int) -> ForeignMember:
        return self.members[t]

    def part(self, start: int, stop: int) -> Self:
        return replace(self, members=self.members[start:stop], coefs=self.coefs[start:stop])

    def with_coefs(self, coefs: Any) -> Self:
        return replace(self, coefs=np.array(coefs, np.float64))

    def member_scores(self, t: int, table: Table) -> Floats:
        out = self.members[t].outputs(raw_of(table), self.n_outputs)
        return out - out.mean(axis=1, keepdims=True) if self.combination == "centred" else out

    def scores(self, table: Table, n_threads: int = 1) -> Floats:
        return next(self.staged_scores(table, [len(self)]))

    def staged_scores(
        self, table: Table, sizes: Iterable[int] | None = None, n_threads: int = 1
    ) -> Iterator[Floats]:
        total, n_added = np.tile(self.intercept, (table.n_rows, 1)), 0
        median = RunningMedian(table.n_rows)
        for size in range(1, len(self) + 1) if sizes is None else sizes:
            for t in range(n_added, size):
                if self.combination == "median":
                    median.add(self.member_scores(t, table)[:, 0], self.coefs[t])
                    total = median.medians[:, None]
                else:
                    total += self.coefs[t] * self.member_scores(t, table)
            n_added = size
            yield total.copy()
