"""Which columns matter, and how."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stumpwise.inputs.table import ArrayTable, SparseTable, Table
from stumpwise.model.abilities import trees_for
from stumpwise.model.model import Model
from stumpwise.model.wording import cell_text, column_name, score_names
from stumpwise.plots.style import COLOURS, dressed, legend, literal, panels, some_rows
from stumpwise.runtime.arrays import Floats, Integers

_ROWS_AVERAGED = 300
_GRID_SIZE = 80
_MOST_CATEGORIES = 12
_MOST_SCORES = 5


def importances(estimator: Any, n: int = 15, ax: Any = None) -> Any:
    """Draw the `n` columns that removed the most loss."""
    chosen, columns = most_important(estimator, n), estimator.model_.schema.columns
    ax = dressed(ax, "Importance", "share of the loss reduction")
    ax.barh(range(len(chosen)), estimator.feature_importances_[chosen], color=COLOURS[0])
    ax.set_yticks(range(len(chosen)), [literal(column_name(columns[j])) for j in chosen])
    ax.invert_yaxis()
    ax.grid(axis="y", visible=False)
    return ax


def most_important(estimator: Any, n: int) -> Integers:
    shares = estimator.feature_importances_
    return np.argsort(-shares, kind="stable")[: min(n, np.count_nonzero(shares))]


def feature_effects(estimator: Any, X: Any, features: Sequence[str | int] | None = None) -> Any:
    """Draw the effects of those columns, by default the six most important; return the figure."""
    model = estimator.model_
    trees_for("plotting effects", model)
    chosen = most_important(estimator, 6) if features is None else _places(model, features)
    table = model.schema.encode(X)
    figure, axes = panels(len(chosen), 3, (3.8, 3.0))
    for feature, ax in zip(chosen, axes, strict=True):
        feature_effect(model, table, feature, ax)
    return figure


def feature_effect(model: Model, table: Table, feature: int, ax: Any) -> None:
    """Draw the mean score as one column is set to each of its values: its partial dependence."""
    column = model.schema.columns[feature]
    cells = table.block(slice(None), np.array([feature]))[:, 0].astype(np.float64)
    grid = _commonest(cells) if column.kind == "category" else _span(cells)
    sample = table.take(some_rows(table.n_rows, _ROWS_AVERAGED))
    means = [model.scores(_with_cell(sample, feature, cell)).mean(axis=0) for cell in grid]
    names = score_names(model.target)
    effects = np.reshape(means, (len(grid), len(names)))
    if model.target.kind == "number":
        measure = f"mean {literal(names[0])}"
    else:
        effects = effects - model.scores(sample).mean(axis=0)
        measure = f"score for {literal(names[0])}" if len(names) == 1 else "score"
    shown = np.sort(np.argsort(-np.abs(effects).sum(axis=0), kind="stable")[:_MOST_SCORES])
    title = literal(column_name(column))
    if column.kind == "category":
        dressed(ax, title, xlabel=measure)
        order = np.argsort(-effects[:, shown[0]], kind="stable")
        grid, effects = grid[order], effects[order]
        lines = ax.plot(effects[:, shown], range(len(grid)), "o")
        ax.set_yticks(range(len(grid)), [literal(cell_text(column, cell)) for cell in grid])
        ax.set_ylim(len(grid) - 0.5, -0.5)
    else:
        dressed(ax, title, ylabel=measure)
        along = (grid * 1e3).astype("datetime64[ms]") if column.kind == "date" else grid
        lines = ax.plot(along, effects[:, shown], drawstyle="steps-mid")
        ax.tick_params("x", labelrotation=30 if column.kind == "date" else 0)
    for place, (line, k) in enumerate(zip(lines, shown, strict=True)):
        line.set_color(COLOURS[k if len(names) <= len(COLOURS) else place])
    if len(names) > 1:
        below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.18), "ncols": 3}
        legend(ax, lines, [literal(names[k]) for k in shown], **below)


def _places(model: Model, features: Sequence[str | int]) -> list[int]:
    places = {column.name: j for j, column in enumerate(model.schema.columns)}
    if unknown := [feature for feature in features if feature not in places]:
        raise ValueError(f"the model has no column {unknown[0]!r}")
    return [places[feature] for feature in features]


def _commonest(cells: Floats) -> Floats:
    codes, counts = np.unique(cells, return_counts=True)
    return codes[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]


def _span(cells: Floats) -> Floats:
    """Return values across the column, dense where its cells are, and short of its outliers."""
    finite = cells[np.isfinite(cells)]
    if len(distinct := np.unique(finite)) <= _GRID_SIZE:
        return distinct
    quantiles = np.quantile(finite, np.linspace(0.005, 0.995, _GRID_SIZE // 2))
    ends = quantiles if quantiles[0] < quantiles[-1] else distinct
    return np.union1d(quantiles, np.linspace(ends[0], ends[-1], _GRID_SIZE // 2))


def _with_cell(table: Table, feature: int, cell: float) -> Table:
    if isinstance(table, SparseTable):
        matrix = table.matrix.astype(np.float64).tolil()
        matrix[:, feature] = cell
        return SparseTable(matrix.tocsr())
    cells = table.block(slice(None)).astype(np.float64)
    cells[:, feature] = cell
    return ArrayTable(cells)
