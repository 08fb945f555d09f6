"""What happens as rounds are added."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stumpwise.estimators.adaboost import AdaBoostClassifier
from stumpwise.plots.style import COLOURS, GREY, dressed, legend


def learning_curves(
    estimator: Any,
    X: Any = None,
    y: Any = None,
    X_test: Any = None,
    y_test: Any = None,
    ax: Any = None,
) -> Any:
    """Draw the losses that the fit recorded, and the error on the training and test rows if given.

    For AdaBoost on two classes, the training loss is the product of the normalisers, and bounds
    the training error.
    """
    target, history = estimator.model_.target, estimator.history_
    is_number = target.kind == "number"
    is_bound = isinstance(estimator, AdaBoostClassifier) and len(target.scored) == 2
    loss_name = "bound on the training error" if is_bound else "training loss"
    curves = {
        loss_name: (history.get("loss"), GREY, "--"),
        "validation loss": (history.get("validation_loss"), COLOURS[2], ":"),
    }
    for name, rows, truth, colour in ("training", X, y, 0), ("test", X_test, y_test, 1):
        if (rows is None) != (truth is None):
            raise ValueError(f"the {name} error needs both the rows and their targets")
        if rows is not None:
            errors = [_error(guess, truth, is_number) for guess in estimator.staged_predict(rows)]
            curves[f"{name} error"] = errors, COLOURS[colour], "-"
    curves = {name: curve for name, curve in curves.items() if curve[0] is not None}
    ax = dressed(ax, "Learning curves", "round", "mean absolute error" if is_number else "")
    marker = "o" if estimator.n_rounds_ <= 10 else ""
    lines = [
        ax.plot(range(1, len(values) + 1), values, marker + style, color=colour)[0]
        for values, colour, style in curves.values()
    ]
    legend(ax, lines, list(curves))
    ax.locator_params("x", integer=True, min_n_ticks=1)
    ax.set_ylim(0, 1.1 * ax.get_ylim()[1])
    return ax


def margin_distributions(
    estimator: Any, X: Any, y: Any, rounds: Sequence[int] | None = None, ax: Any = None
) -> Any:
    """Draw the share of rows at or below each margin, after each of those rounds."""
    if estimator.model_.target.kind == "number":
        raise ValueError("margins need a classifier, and this model predicts a number")
    rounds = chosen_rounds(estimator, rounds, 3, first=5)
    ax = dressed(ax, "Margins", "margin (below 0 is a mistake)", "share of rows at or below")
    ax.locator_params("x", nbins=5)
    ax.axvline(0, color=GREY, linewidth=1)
    shares, lines = np.linspace(0, 1, 501), []
    for place, number in enumerate(rounds):
        margins = np.quantile(estimator.margins(X, y, n_rounds=number), shares, method="lower")
        colour = COLOURS[(len(rounds) - 1 - place) % len(COLOURS)]
        lines += ax.plot([margins[0], *margins], [0, *shares], color=colour)
    legend(ax, lines, [f"round {number}" for number in rounds], loc="upper left")
    return ax


def chosen_rounds(
    estimator: Any, rounds: Sequence[int] | None, n: int, first: int = 1
) -> list[int]:
    """Return those rounds in order or, by default, `n` that grow geometrically to the last."""
    last = estimator.n_rounds_
    if last == 0:
        raise ValueError("the model has no rounds to draw")
    if rounds is None:
        return np.unique(np.geomspace(min(first, last), last, n).round().astype(int)).tolist()
    if not len(rounds) or min(rounds) < 1 or max(rounds) > last:
        raise ValueError(f"rounds must be from 1 to {last}, not {list(rounds)}")
    return sorted(set(rounds))


def _error(guess: Any, truth: Any, is_number: bool) -> float:
    truth = np.reshape(truth, guess.shape)
    return float(np.mean(np.abs(guess - truth) if is_number else guess != truth))
