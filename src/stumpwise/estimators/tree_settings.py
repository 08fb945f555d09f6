"""From an estimator's parameters, or a scikit-learn tree's, to the settings of our trees."""

import math
import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from stumpwise.estimators.parameters import SharedParameters, check_parameters
from stumpwise.estimators.problem import Problem
from stumpwise.runtime.arrays import Integers
from stumpwise.trees.settings import TreeSettings

TREE_CLASSES = {tree.__name__: tree for tree in (DecisionTreeClassifier, DecisionTreeRegressor)}
_CRITERIA = {
    "gini": "gini",
    "entropy": "entropy",
    "log_loss": "entropy",
    "squared_error": "gini",
    "friedman_mse": "gini",  # the same splits, for two classes
}
_SHALLOW = 6
_UNSUPPORTED = ("min_impurity_decrease", "ccp_alpha", "class_weight")
_SHAPE = (
    "max_depth",
    "max_leaf_nodes",
    "min_samples_leaf",
    "min_weight_fraction_leaf",
    "max_features",
    "monotonic_cst",
)


def runs_on_our_trees(estimator: Any) -> bool:
    return estimator is None or (
        type(estimator) in TREE_CLASSES.values()
        and estimator.splitter == "best"
        and estimator.criterion in _CRITERIA
        and not any(getattr(estimator, name, None) for name in _UNSUPPORTED)
    )


def warn_of_unused_settings(parameters: Any) -> None:
    if parameters.estimator is None:
        return
    for name in _SHAPE:
        if name != "monotonic_cst" and getattr(parameters, name) != getattr(type(parameters), name):
            message = f"{name} has no effect beside `estimator`; set it on the estimator itself"
            warnings.warn(message, stacklevel=3)


def can_memorise(parameters: Any) -> bool:
    """Tell whether the weak learner is a tree large enough to fit small tables row by row."""
    source = parameters if parameters.estimator is None else parameters.estimator
    depth, leaves = getattr(source, "max_depth", 1), getattr(source, "max_leaf_nodes", None)
    if depth == "auto":
        return leaves is not None and leaves > 2**_SHALLOW
    return (depth is None or depth > _SHALLOW) and (leaves is None or leaves > 2**_SHALLOW)


def tree_settings(parameters: Any, problem: Problem, n_rows: int) -> TreeSettings:
    source, criterion = parameters, getattr(parameters, "criterion", "gini")
    constraints = parameters.monotonic_cst
    if parameters.estimator is not None:
        source, criterion = parameters.estimator, _CRITERIA[parameters.estimator.criterion]
        check_parameters(SharedParameters(**{name: getattr(source, name) for name in _SHAPE}))
        constraints = source.monotonic_cst if constraints is None else constraints
    max_depth = source.max_depth
    if max_depth == "auto":
        usual = 3 if problem.target.kind == "number" else 1
        max_depth = None if source.max_leaf_nodes else usual
    return TreeSettings(
        max_depth=max_depth and min(int(max_depth), n_rows),
        max_leaf_nodes=source.max_leaf_nodes and min(int(source.max_leaf_nodes), n_rows),
        min_samples_leaf=_rows(source.min_samples_leaf, n_rows),
        min_samples_split=_rows(getattr(source, "min_samples_split", 2), n_rows),
        min_weight_fraction_leaf=source.min_weight_fraction_leaf,
        max_features=_n_drawn(source.max_features, problem.table.n_columns),
        criterion=criterion,
        monotonic=_directions(constraints, problem),
        subsample=parameters.subsample,
        trimming=parameters.weight_trimming,
    )


def _rows(count_or_share: float, n_rows: int) -> int:
    if isinstance(count_or_share, Integral):
        return min(int(count_or_share), n_rows + 1)
    return math.ceil(count_or_share * n_rows)


def _n_drawn(max_features: Any, n_columns: int) -> int:
    if max_features is None:
        return n_columns
    if isinstance(max_features, str):
        return max(1, int((math.sqrt if max_features == "sqrt" else math.log2)(n_columns)))
    wanted = max_features if isinstance(max_features, Integral) else max_features * n_columns
    return max(1, min(int(wanted), n_columns))


def _directions(constraints: Any, problem: Problem) -> Integers | None:
    if constraints is None:
        return None
    columns = problem.schema.columns
    if isinstance(constraints, Mapping):
        if unknown := set(constraints) - {column.name for column in columns}:
            raise ValueError(f"monotonic_cst names {unknown.pop()!r}, which is not a column of X")
        constraints = [constraints.get(column.name, 0) for column in columns]
    directions = np.asarray(constraints)
    if directions.shape != (len(columns),) or not np.isin(directions, (-1, 0, 1)).all():
        raise ValueError(f"monotonic_cst must be -1, 0 or 1 for each of the {len(columns)} columns")
    if not directions.any():
        return None
    for place in np.flatnonzero(directions):
        if columns[place].kind == "category":
            raise ValueError(
                f"monotonic_cst cannot order the categories of {columns[place].name!r}"
            )
    if problem.target.n_outputs > 1:
        raise ValueError("monotonic_cst needs one score to constrain: two classes, or a number")
    return directions.astype(np.int64)
