"""The parameters that all estimators share, and how parameters are checked."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator


class Allowed(NamedTuple):
    description: str
    holds: Callable[[Any], Any]


def whole(least: int) -> Allowed:
    return Allowed(
        f"a whole number of at least {least}",
        lambda x: isinstance(x, Integral) and not isinstance(x, bool) and int(x) >= least,
    )


def between(low: float, high: float, ends: str = "()") -> Allowed:
    def holds(x: Any) -> bool:
        if not isinstance(x, Real) or isinstance(x, bool):
            return False
        return low < float(x) < high or (x, ends[0]) == (low, "[") or (x, ends[1]) == (high, "]")

    return Allowed(f"a number in {ends[0]}{low:g}, {high:g}{ends[1]}", holds)


def one_of(*options: str | bool | None) -> Allowed:
    return Allowed(
        ", ".join(map(repr, options)),
        lambda x: isinstance(x, str | bool | np.bool_ | None) and x in options,
    )


def parameter(default: Any, *allowed: Allowed, positional: bool = False) -> Any:
    """Declare a constructor's parameter. With nothing `allowed`, it is checked where it is used."""
    return field(default=default, kw_only=not positional, metadata={"allowed": allowed})


def check_parameters(estimator: Any) -> None:
    for declared in fields(estimator):
        value, allowed = getattr(estimator, declared.name), declared.metadata.get("allowed")
        if allowed and not any(kind.holds(value) for kind in allowed):
            choices = " or ".join(kind.description for kind in allowed)
            raise ValueError(f"{declared.name} must be {choices}; got {value!r}")


NONE, FLAG = one_of(None), one_of(True, False)
POSITIVE, SHARE = between(0, math.inf), between(0, 1, "(]")
ESTIMATOR = Allowed(
    "an estimator with fit and predict",
    lambda x: hasattr(x, "fit") and hasattr(x, "predict") and not isinstance(x, type),
)
JOBS = Allowed("a whole number other than 0", lambda x: isinstance(x, Integral) and x != 0)
SEED = Allowed("a NumPy RandomState", lambda x: isinstance(x, np.random.RandomState))
CALLABLE = Allowed("a function", callable)
CLASS_WEIGHTS = Allowed("a dict from class to weight", lambda x: isinstance(x, Mapping))


@dataclass(eq=False, repr=False)
class SharedParameters(BaseEstimator):
    """
    Shared parameters
    -----------------
    estimator : a scikit-learn estimator, or None
        The weak learner, in place of our own trees and of the tree settings below. A
        DecisionTreeClassifier or DecisionTreeRegressor still runs on our trees if it can.
    n_estimators : int
        The most rounds to run.
    learning_rate : float
        Shrinks each round's step.
    max_depth : int, None or "auto"
        "auto" is 1 for classifiers and 3 for the regressor, or no limit with `max_leaf_nodes`.
    max_leaf_nodes : int or None
        Grow the best leaf first, up to this many.
    min_samples_leaf : int or float
        The fewest rows in a leaf, or their least share.
    min_weight_fraction_leaf : float
        The least share of the round's weight in a leaf.
    max_features : int, float, "sqrt", "log2" or None
        How many columns, drawn at random, each node may choose from.
    max_bins : int, "auto" or None
        None tries every threshold. "auto" does so up to 2,048 rows, and uses 255 bins above.
    categorical_features : names, positions, a mask or "from_dtype"
        Columns to split as sets. Text always is.
    monotonic_cst : a sequence of -1, 0 and 1, a dict by column name, or None
        The direction in which the score must follow each column; for two classes or a number.
    subsample : float
        The share of rows, drawn anew each round, that choose a tree's splits.
    weight_trimming : float
        Leave the lightest rows, up to this share of the weight, out of choosing splits.
    early_stopping : bool or "auto"
        Stop when the loss on held-out rows stalls, and go back to the best round. "auto" does so
        if `fit` is given `X_val`; True otherwise holds out `validation_fraction` of the rows.
    validation_fraction : float
    n_iter_no_change : int
        The rounds without a new best after which early stopping ends the fit.
    warm_start : bool
        Keep the fitted rounds, and go on to `n_estimators`.
    callback : function or None
        Called after each round with its Progress. Returning True ends the fit.
    n_jobs : int or None
        Threads; by default, every core that the process may use. It never changes the model.
    random_state : int, RandomState or None
    verbose : int
        Report progress on standard error.
    """

    estimator: Any = parameter(None, NONE, ESTIMATOR, positional=True)
    n_estimators: int = parameter(50, whole(1))
    learning_rate: float = parameter(1.0, POSITIVE)
    max_depth: int | str | None = parameter("auto", whole(1), one_of("auto", None))
    max_leaf_nodes: int | None = parameter(None, whole(2), NONE)
    min_samples_leaf: float = parameter(1, whole(1), between(0, 1))
    min_weight_fraction_leaf: float = parameter(0.0, between(0, 0.5, "[]"))
    max_features: float | str | None = parameter(
        None, whole(1), SHARE, one_of("sqrt", "log2", None)
    )
    max_bins: int | str | None = parameter("auto", whole(2), one_of("auto", None))
    categorical_features: Any = parameter("from_dtype")
    monotonic_cst: Any = parameter(None)
    subsample: float = parameter(1.0, SHARE)
    weight_trimming: float = parameter(0.0, between(0, 1, "[)"))
    early_stopping: bool | str = parameter("auto", one_of(True, False, "auto"))
    validation_fraction: float = parameter(0.1, between(0, 1))
    n_iter_no_change: int = parameter(50, whole(1))
    warm_start: bool = parameter(False, FLAG)
    callback: Callable[..., Any] | None = parameter(None, CALLABLE, NONE)
    n_jobs: int | None = parameter(None, JOBS, NONE)
    random_state: Any = parameter(None, whole(0), SEED, NONE)
    verbose: int = parameter(0, whole(0), FLAG)
