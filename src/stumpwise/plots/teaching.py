"""Boosting on two columns, round by round."""

from collections.abc import Sequence
from itertools import cycle, islice
from typing import Any

import numpy as np

from stumpwise.inputs.table import ArrayTable
from stumpwise.model.wording import column_name
from stumpwise.plots.rounds import chosen_rounds
from stumpwise.plots.style import COLOURS, dressed, legend, literal, panels, some_rows

_RESOLUTION = 240
_MOST_POINTS = 1500
_MEAN_AREA, _LARGEST_AREA = 16, 400  # of a row's dot, in square points


def boosting_rounds(estimator: Any, X: Any, y: Any, rounds: Sequence[int] | None = None) -> Any:
    """Draw the decision regions after each of those rounds, and return the figure.

    A dot's area is the weight that its row has for the next round. The model must be a
    classifier that was fitted on two numeric columns.
    """
    model, y = estimator.model_, np.ravel(y)
    columns, classes = model.schema.columns, model.target.classes
    if model.target.kind != "class" or [column.kind for column in columns] != ["number"] * 2:
        raise ValueError("this plot needs a classifier that was fitted on two numeric columns")
    rounds = chosen_rounds(estimator, rounds, 4)
    table = model.schema.encode(X)
    cells = table.block(slice(None)).astype(np.float64)
    rows = some_rows(len(cells), _MOST_POINTS)
    rows = rows[np.isfinite(cells[rows]).all(axis=1)]
    low, high = cells[rows].min(axis=0), cells[rows].max(axis=0)
    border = np.where(high > low, 0.06 * (high - low), 1)
    across, up = np.linspace(low - border, high + border, _RESOLUTION).T
    grid = ArrayTable(np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2))
    stages = enumerate(islice(estimator.staged_predict(grid), rounds[-1]), start=1)
    regions = (labels for number, labels in stages if number in rounds)

    figure, axes = panels(len(rounds), 4, (3.1, 3.3))
    names = [literal(column_name(column)) for column in columns]
    for place, (ax, number, labels) in enumerate(zip(axes, rounds, regions, strict=True)):
        dressed(ax, f"Round {number}", names[0], "" if place % 4 else names[1]).grid(False)
        weights = estimator.row_weights(table, y, n_rounds=number)
        areas = (_MEAN_AREA * weights / weights.mean()).clip(1.5, _LARGEST_AREA)
        keys = []
        for label, colour in zip(classes, cycle(COLOURS)):
            inside = (labels == label).reshape(_RESOLUTION, _RESOLUTION)
            ax.contourf(across, up, inside, levels=[0.5, 1.5], colors=colour, alpha=0.14, zorder=0)
            own = rows[y[rows] == label]
            ax.scatter(*cells[own].T, areas[own], colour, alpha=0.8, edgecolors="w", linewidths=0.3)
            keys += ax.plot([], [], "o", color=colour)
    legend(figure, keys, [*map(literal, classes)], loc="outside lower center", ncols=len(COLOURS))
    return figure
