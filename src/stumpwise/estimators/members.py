"""An ensemble's members one by one, as `estimators_` lists them."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.dummy import DummyRegressor
from sklearn.metrics import accuracy_score, r2_score

from stumpwise.learners.foreign_ensemble import ForeignEnsemble
from stumpwise.model.model import Model
from stumpwise.model.tree import LEAF, Tree
from stumpwise.runtime.arrays import Array, Floats, Integers


class Structure(NamedTuple):
    """A tree's nodes under the names of scikit-learn's `tree_`. A set's threshold is NaN."""

    feature: Array
    threshold: Floats
    children_left: Array
    children_right: Array
    missing_go_to_left: Array
    node_count: int
    n_leaves: int
    max_depth: int


class TreeMember:
    """One of our trees, with the usual methods of a fitted scikit-learn tree."""

    def __init__(self, whole: Model, index: int) -> None:
        self._whole, self._index = whole, index

    def __repr__(self) -> str:
        return f"<tree of {self.get_n_leaves()} leaves>"

    @property
    def tree(self) -> Tree:
        return self._whole.ensemble.member(self._index)

    @cached_property
    def tree_(self) -> Structure:
        nodes = self.tree.nodes
        is_leaf = nodes["feature"] == LEAF
        return Structure(
            np.where(is_leaf, -2, nodes["feature"]),
            np.where(is_leaf, -2.0, nodes["threshold"]),
            np.where(is_leaf, -1, nodes["child"]),
            np.where(is_leaf, -1, nodes["child"] + 1),
            nodes["missing_left"],
            len(nodes),
            self.get_n_leaves(),
            self.get_depth(),
        )

    @property
    def classes_(self) -> Array:
        return self._whole.target.classes

    @property
    def feature_importances_(self) -> Floats:
        return feature_importances(self._model)

    def predict(self, X: Any) -> Array:
        return self._model.predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        metric = r2_score if self._whole.target.kind == "number" else accuracy_score
        return metric(y, self.predict(X), sample_weight=sample_weight)

    def decision_function(self, X: Any) -> Floats:
        """Return the tree's output before its coefficient."""
        return self._model.target.decisions(self._model.scores(X))

    def apply(self, X: Any) -> Integers:
        """Return the node in which each row ends."""
        leaves = self._model.ensemble.leaves(self._model.schema.encode(X))[0]
        return np.flatnonzero(self.tree.nodes["feature"] == LEAF)[leaves]

    def get_depth(self) -> int:
        return int(self._model.ensemble.node_depths.max())

    def get_n_leaves(self) -> int:
        return len(self.tree.values)

    @cached_property
    def _model(self) -> Model:
        alone = self._whole.ensemble.part(self._index, self._index + 1).with_coefs([1.0])
        alone = replace(alone, intercept=np.zeros(alone.n_outputs))
        return Model(self._whole.schema, self._whole.target, alone, self._whole.link)


def member_views(model: Model) -> list[Any]:
    """Return our trees, or the fitted foreign estimators: a list of them where there are labels."""
    ensemble: Any = model.ensemble
    if not isinstance(ensemble, ForeignEnsemble):
        return [TreeMember(model, index) for index in range(len(ensemble))]
    groups = [member.fitted.estimators for member in ensemble.members]
    return [group if group[1:] else group[0] for group in groups]


def feature_importances(model: Model) -> Floats:
    ensemble: Any = model.ensemble
    n_columns = len(model.schema.columns)
    if isinstance(ensemble, ForeignEnsemble):
        totals = np.zeros(n_columns)
        for credit, member in zip(model.records["credits"], ensemble.members, strict=True):
            for one in member.fitted.estimators:
                if not isinstance(one, DummyRegressor):  # which stands for a label with one side
                    totals += credit * one.feature_importances_
    else:
        splits = ensemble.nodes[ensemble.nodes["feature"] != LEAF]
        totals = np.bincount(splits["feature"], splits["gain"], n_columns).astype(np.float64)
    return totals / (totals.sum() or 1)


def largest_margin(model: Model) -> float:
    """Return the margin of a row on which every member gave its most."""
    ensemble: Any = model.ensemble
    if isinstance(ensemble, ForeignEnsemble):
        reaches = np.array([member.reach for member in ensemble.members])
        widths = np.array([len(member.fitted.estimators) for member in ensemble.members])
    else:
        reaches = np.maximum.reduceat(np.abs(ensemble.values), ensemble.value_starts[:-1])
        widths = np.diff(ensemble.value_starts) // ((np.diff(ensemble.node_starts) + 1) // 2)
    # A member that rates every class can raise one and lower another.
    sides = np.where(widths > 1, 2, 1) if model.target.kind == "class" else 1
    return float(
        (np.abs(ensemble.coefs) * reaches * sides).sum() + 2 * np.abs(ensemble.intercept).max()
    )
