"""How predictions compare with the truth."""

from typing import Any

import numpy as np

from stumpwise.model.wording import score_names
from stumpwise.plots.style import COLOURS, GREY, dressed, literal, some_rows

_MOST_POINTS = 1000


def calibration(estimator: Any, X: Any, y: Any, n_bins: int = 10, ax: Any = None) -> Any:
    """Draw how often an outcome happens against its predicted probability, in equal bins.

    The outcome is the second of two classes, the predicted one of more, or each of many labels.
    """
    target, y = estimator.model_.target, np.asarray(y)
    if target.kind == "number":
        raise ValueError("calibration needs probabilities, and this model predicts a number")
    chances, outcome = estimator.predict_proba(X), "a label"
    if target.kind == "labels":
        predicted, happened = chances.ravel(), y.ravel() > 0
    elif len(target.classes) == 2:
        predicted, happened = chances[:, 1], y.ravel() == target.classes[1]
        outcome = literal(target.classes[1])
    else:
        predicted, outcome = chances.max(axis=1), "the predicted class"
        happened = y.ravel() == target.classes[chances.argmax(axis=1)]
    # Equal probabilities share a bin, so the order of the rows does not matter.
    edges = np.quantile(predicted, np.linspace(0, 1, n_bins + 1)[1:-1])
    bins = np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]
    means = [np.bincount(bins, values) / np.bincount(bins) for values in (predicted, happened)]
    ax = dressed(ax, "Calibration", f"predicted probability of {outcome}", "observed share")
    ax.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1)
    ax.plot(*means, "o-", color=COLOURS[0])
    return ax


def predicted_against_actual(estimator: Any, X: Any, y: Any, ax: Any = None) -> Any:
    """Draw a regressor's predictions against the true values."""
    if estimator.model_.target.kind != "number":
        raise ValueError("this plot needs a regressor; for a classifier, use calibration")
    actual = np.ravel(y).astype(np.float64)
    rows, name = (
        some_rows(len(actual), _MOST_POINTS),
        literal(score_names(estimator.model_.target)[0]),
    )
    ax = dressed(ax, "Predicted against actual", f"actual {name}", f"predicted {name}")
    ends = [actual.min(), actual.max()]
    ax.plot(ends, ends, "--", color=GREY, linewidth=1)
    ax.plot(actual[rows], estimator.predict(X)[rows], ".", color=COLOURS[0], alpha=0.4)
    return ax
