"""How good a model's predictions are, beside those of a constant guess."""

from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics

from stumpwise.cli.messages import print_rows
from stumpwise.model.model import Model
from stumpwise.runtime.arrays import Array, Floats
from stumpwise.runtime.threads import thread_count

PERCENTAGES = {"accuracy", "error", "balanced_accuracy"}
TITLES = {"auc": "AUC", "mae": "MAE", "rmse": "RMSE", "r2": "R2"}
MOST_CLASSES_SHOWN = 30
LEAST_PROBABILITY = 1e-15


class Quality(NamedTuple):
    model: dict[str, float]
    baseline: dict[str, float]
    baseline_name: str
    classes: list[tuple[str, int, float, float]]  # name, rows, precision, recall
    remarks: list[str]


def measure(model: Model, X: Any, y: Array, weights: Floats | None = None) -> Quality:
    """The baseline is the best constant for these very rows, so it is never flattering."""
    scores = model.scores(X, thread_count())
    weights = np.ones(len(y)) if weights is None else weights / weights.max()
    if model.target.kind == "number":
        mean = np.full(len(y), np.average(y, weights=weights))
        ours, baseline = (_errors(y, guess, weights) for guess in (scores[:, 0], mean))
        return Quality(ours, baseline, "mean", [], [])
    places = {label: k for k, label in enumerate(model.target.classes.tolist())}
    n_known = len(places)
    truth = np.array([places.setdefault(label, len(places)) for label in y.tolist()])
    names = [str(label) for label in places]
    if (truth >= n_known).all():
        raise ValueError(
            f"no target is a class of the model: it has {names[n_known]!r} "
            f"where the model has {', '.join(map(repr, names[: min(n_known, 5)]))}"
        )
    remarks = []
    if n_unknown := int((truth >= n_known).sum()):
        remarks.append(
            f"rows of a class unseen in training, such as {names[n_known]!r}, "
            f"counted as errors: {n_unknown:,}"
        )
    # All unknown classes share one last column, with no probability.
    truth = truth.clip(max=n_known)
    chances = np.pad(model.target.probabilities(scores, model.link), ((0, 0), (0, 1)))
    shares = np.bincount(truth, weights, n_known + 1) / weights.sum()
    ours, baseline = (
        _hits(truth, p, weights) for p in (chances, np.broadcast_to(shares, chances.shape))
    )
    precision, recall, _, _ = metrics.precision_recall_fscore_support(
        truth,
        chances.argmax(axis=1),
        labels=range(n_known),
        sample_weight=weights,
        zero_division=np.nan,
    )
    counts = np.bincount(truth, minlength=n_known).tolist()
    classes = list(zip(names[:n_known], counts, precision, recall, strict=False))
    return Quality(ours, baseline, f"majority class ({names[shares.argmax()]})", classes, remarks)


def _errors(y: Floats, guess: Floats, weights: Floats) -> dict[str, float]:
    errors = {
        "mae": metrics.mean_absolute_error(y, guess, sample_weight=weights),
        "rmse": metrics.root_mean_squared_error(y, guess, sample_weight=weights),
    }
    return errors | (
        {"r2": metrics.r2_score(y, guess, sample_weight=weights)} if len(y) > 1 else {}
    )


def _hits(truth: Array, chances: Floats, weights: Floats) -> dict[str, float]:
    right = chances.argmax(axis=1) == truth
    accuracy = float(np.average(right, weights=weights))
    mass = np.bincount(truth, weights)
    recalls = np.bincount(truth, weights * right)[mass > 0] / mass[mass > 0]
    of_truth = chances[np.arange(len(truth)), truth].clip(LEAST_PROBABILITY)
    hits = {
        "accuracy": accuracy,
        "error": 1 - accuracy,
        "balanced_accuracy": float(recalls.mean()),
        "log_loss": float(np.average(-np.log(of_truth), weights=weights)),
    }
    if chances.shape[1] == 3 and len(mass) == 2 and mass.all():
        hits["auc"] = float(metrics.roc_auc_score(truth, chances[:, 1], sample_weight=weights))
    return hits


def print_quality(quality: Quality, title: str) -> None:
    print(title)
    rows = [["", "model", f"baseline: {quality.baseline_name}"]]
    for name, value in quality.model.items():
        form = ".2%" if name in PERCENTAGES else ",.6g" if name in ("mae", "rmse") else "z.4f"
        label = TITLES.get(name, name.replace("_", " "))
        rows.append([label, format(value, form), format(quality.baseline[name], form)])
    print_rows(rows)


def print_classes(quality: Quality) -> None:
    if 0 < len(quality.classes) <= MOST_CLASSES_SHOWN:
        rows = [
            [name, f"{n_rows:,}", *("-" if np.isnan(share) else f"{share:.2%}" for share in shares)]
            for name, n_rows, *shares in quality.classes
        ]
        print()
        print_rows([["class", "rows", "precision", "recall"], *rows])
