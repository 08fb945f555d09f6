"""`prune` and `refit`: a new fitted model from the members of an old one."""

import copy
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeVar

import numpy as np

from stumpwise.boosting.pruning import Pruner
from stumpwise.boosting.refitting import Imitation, backfitted, with_largest_margin
from stumpwise.boosting.rows import Rows
from stumpwise.estimators.assembly import calibrated
from stumpwise.estimators.fitted import FittedMixin
from stumpwise.estimators.logitboost import LogitBoostClassifier
from stumpwise.estimators.parameters import (
    NONE,
    SHARE,
    between,
    check_parameters,
    one_of,
    parameter,
    whole,
)
from stumpwise.estimators.problem import Problem
from stumpwise.model.abilities import trees_for
from stumpwise.model.ensemble import Ensemble
from stumpwise.model.merging import merge_identical
from stumpwise.model.model import Model
from stumpwise.runtime.threads import thread_count

Fitted = TypeVar("Fitted", bound=FittedMixin)

METHODS = ("imitate", "coefficient", "margin", "kappa", "reduce_error", "merge")
MOST_TO_PAIR = 5000  # members, for the methods that hold a number for each pair of them


@dataclass
class _Pruning:
    n_estimators: int | None = parameter(None, whole(1), NONE)
    tolerance: float | None = parameter(None, between(0, 1, "[)"), NONE)
    method: str = parameter("auto", one_of("auto", *METHODS))


@dataclass
class _Refitting:
    method: str = parameter("backfit", one_of("backfit", "backfitting", "lp"))
    nu: float | str = parameter("auto", SHARE, one_of("auto"))


def prune(
    model: Fitted,
    X: Any,
    y: Any,
    n_estimators: int | None = None,
    *,
    tolerance: float | None = None,
    method: str = "auto",
    sample_weight: Any = None,
) -> Fitted:
    """Return a copy of a fitted model with fewer members.

    Members with the same splits are always merged, which changes no score. With neither
    `n_estimators` nor `tolerance`, that is all.

    Parameters
    ----------
    n_estimators : int or None
        The most members to keep. The training rows will do for this.
    tolerance : float or None
        Keep few members, but lose at most this much accuracy on these rows (for a regressor, R²):
        0.005 is half a point. Give rows that the model was not fitted on.
    method : "auto", "imitate", "coefficient", "margin", "kappa", "reduce_error" or "merge"
        "auto" is "imitate", which chooses members and coefficients to match the model's
        probabilities. A regressor has only "coefficient".
    """
    method = method.replace("-", "_") if isinstance(method, str) else method
    check_parameters(_Pruning(n_estimators=n_estimators, tolerance=tolerance, method=method))
    problem, n_threads = _problem(model, X, y, sample_weight), thread_count(model.n_jobs)
    rows, whole_model = problem.rows(n_threads), model.model_
    if whole_model.target.kind != "number":
        whole_model = replace(whole_model, ensemble=merge_identical(whole_model.ensemble))
    elif method not in ("auto", "coefficient"):
        raise ValueError(f'a regressor is pruned by "coefficient", since {method!r} needs classes')
    ensemble = whole_model.ensemble
    most = min(n_estimators or len(ensemble), len(ensemble))
    if tolerance is not None and most > 1:
        ensemble = _fewest(whole_model, problem, method, tolerance, most, n_threads)
    elif most < len(ensemble):
        ensemble = _shrinker(whole_model, rows, method)(most)
    return _with_ensemble(model, ensemble, None if ensemble is whole_model.ensemble else rows)


def refit(
    model: Fitted,
    X: Any,
    y: Any,
    method: str = "backfit",
    *,
    nu: float | str = "auto",
    sample_weight: Any = None,
) -> Fitted:
    """Return a copy of a fitted classifier with all its coefficients solved for again.

    None is negative, and members whose coefficient becomes zero are dropped.

    Parameters
    ----------
    method : "backfit" or "lp"
        Minimise the exponential loss (for LogitBoost, the log loss), or maximise the soft margin.
    nu : float or "auto"
        For "lp", as in LPBoostClassifier.
    """
    check_parameters(_Refitting(method=method, nu=nu))
    rows = _problem(model, X, y, sample_weight).rows(thread_count(model.n_jobs))
    whole_model = model.model_
    if whole_model.target.kind == "number":
        raise ValueError("refit needs a classifier: a weighted median has no margins")
    if not len(whole_model.ensemble):
        return copy.copy(model)
    _check_pairs(whole_model, "refit")
    if method == "lp":
        ensemble = with_largest_margin(whole_model, rows, None if isinstance(nu, str) else nu)
    else:
        ensemble = backfitted(whole_model, rows, isinstance(model, LogitBoostClassifier))
    return _with_ensemble(model, ensemble, rows)


def _problem(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Problem:
    """Return the rows, weighed by the estimator's `class_weight` as its training rows were."""
    if not isinstance(estimator, FittedMixin):
        raise ValueError(f"this needs a fitted Stumpwise model, not a {type(estimator).__name__}")
    model = estimator.model_
    trees_for("pruning", model)
    target, table = model.target, model.schema.encode(X, thread_count(estimator.n_jobs))
    problem = Problem(model.schema, target, table, np.empty(0), None).like(table, y, sample_weight)
    has_classes = target.kind == "class" and len(model.ensemble)
    if has_classes and np.count_nonzero(problem.rows().class_sizes) < 2:
        raise ValueError("y has only one class, which cannot tell good members from bad")
    return problem.with_class_weight(getattr(estimator, "class_weight", None))


def _shrinker(model: Model, rows: Rows, method: str) -> Callable[[int], Ensemble]:
    if method == "auto":
        method = "coefficient" if model.target.kind == "number" else "imitate"
    if method in ("kappa", "merge"):
        _check_pairs(model, method)
    return Imitation(model, rows) if method == "imitate" else getattr(Pruner(model, rows), method)


def _check_pairs(model: Model, job: str) -> None:
    if len(model.ensemble) > MOST_TO_PAIR:
        raise ValueError(
            f"{job} takes up to {MOST_TO_PAIR:,} members, not {len(model.ensemble):,};"
            " prune the model by the default method first"
        )


def _fewest(
    model: Model, problem: Problem, method: str, tolerance: float, most: int, n_threads: int
) -> Ensemble:
    """Search for a small size that is good enough, by doubling and then by halving the gap.

    Members are chosen on half of the rows. They must also pass on the half that had no say.
    """
    halves = [half.rows(n_threads) for half in problem.split(0.5, seed=0)]
    shrunk = cache(_shrinker(model, halves[0], method))
    needed = _qualities(model, model.ensemble, halves) - tolerance - 1e-12

    def is_enough(size: int) -> bool:
        return bool((_qualities(model, shrunk(size), halves) >= needed).all())

    low, high = 0, 1
    while high < most and not is_enough(high):
        low, high = high, min(2 * high, most)
    sizes = range(low + 1, high, 1 + low // 32)
    place = bisect_left(sizes, True, key=is_enough)
    size = sizes[place] if place < len(sizes) else high
    return model.ensemble if size == len(model.ensemble) else shrunk(size)


def _qualities(model: Model, ensemble: Ensemble, parts: list[Rows]) -> Any:
    """Return the accuracy on each part, or R² less 1."""
    target, qualities = model.target, []
    all_scores = ensemble.scores(parts[0].table, parts[0].n_threads)
    for rows in parts:
        scores = all_scores[rows.order]
        if target.kind == "number":
            spread = np.average((rows.y - rows.weights @ rows.y) ** 2, weights=rows.weights)
            merits = -((scores[:, 0] - rows.y) ** 2) / (spread or 1)
        elif target.kind == "labels":
            merits = ((scores > 0) == rows.y).mean(axis=1)
        else:
            merits = target.winners(scores) == rows.y
        qualities.append(np.average(merits, weights=rows.weights))
    return np.array(qualities)


def _with_ensemble(estimator: Fitted, ensemble: Ensemble, rows: Rows | None) -> Fitted:
    """The rounds no longer describe the members. With `rows`, the temperature is fitted again."""
    model = replace(estimator.model_, ensemble=ensemble, records={})
    new = copy.copy(estimator)
    new.model_ = model if rows is None else calibrated(model, rows, None)
    return new
