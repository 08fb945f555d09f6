"""A model of stumps as one step function a column."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stumpwise.inputs.schema import Column
from stumpwise.inputs.table import ArrayTable
from stumpwise.model.abilities import trees_for
from stumpwise.model.ensemble import Ensemble
from stumpwise.model.model import Model
from stumpwise.model.shapley import contributions
from stumpwise.model.tree import LEAF
from stumpwise.model.wording import cell_text, column_name, score_names, threshold_texts
from stumpwise.runtime.arrays import Floats

_ALIGNED_UP_TO = 60  # characters; a longer list of categories runs on


class Steps(NamedTuple):
    """One column's points. The last condition is that of a missing cell."""

    conditions: list[str]
    points: Floats  # (n_conditions, n_scores)
    thresholds: Floats  # between the conditions on a number; empty for categories


@dataclass(frozen=True, eq=False, repr=False)
class Scorecard:
    """A row's score is `base` plus, for each column, the points of the condition that it meets."""

    score_names: list[str]
    base: Floats
    columns: dict[str, Steps]  # the widest range of points first

    def __repr__(self) -> str:
        rows = [("points for", self.score_names), ("base", _signed(self.base))]
        for name, steps in self.columns.items():
            rows.append((name, []))
            rows += zip(
                [f"  {c}" for c in steps.conditions], map(_signed, steps.points), strict=True
            )
        left = min(max(len(label) for label, _ in rows), _ALIGNED_UP_TO)
        right = max(len(cell) for _, cells in rows for cell in cells) + 2
        lines = [
            label.ljust(left) + "".join(c.rjust(right) for c in cells) for label, cells in rows
        ]
        return "\n".join(line.rstrip() for line in lines)


def scorecard(model: Model) -> Scorecard:
    ensemble = trees_for("a scorecard", model)
    features = ensemble.nodes["feature"][ensemble.node_starts[:-1]]
    # Each column's stumps are asked about a table of that column alone.
    nodes = ensemble.nodes.copy()
    nodes["feature"] = nodes["feature"].clip(max=0)
    alone, columns = replace(ensemble, nodes=nodes), {}
    for feature in np.unique(features[features != LEAF]):
        column = model.schema.columns[feature]
        steps = _category_steps if column.kind == "category" else _number_steps
        columns[column_name(column)] = steps(
            column, alone.select(np.flatnonzero(features == feature))
        )
    order = sorted(columns, key=lambda name: -np.ptp(columns[name].points, axis=0).max())
    base = contributions(alone, ArrayTable(np.zeros((0, 1)))).base
    return Scorecard(score_names(model.target), base, {name: columns[name] for name in order})


def _number_steps(column: Column, stumps: Ensemble) -> Steps:
    thresholds = np.unique(stumps.nodes["threshold"][stumps.node_starts[:-1]])
    thresholds = thresholds[thresholds < np.inf]
    conditions = ["not missing"]
    if texts := threshold_texts(column, thresholds.tolist()):
        between = [f"> {low}, <= {high}" for low, high in pairwise(texts)]
        conditions = [f"<= {texts[0]}", *between, f"> {texts[-1]}"]
    points = _points(stumps, np.append(thresholds, [np.inf, np.nan]))
    return Steps([*conditions, "missing"], points, thresholds)


def _category_steps(column: Column, stumps: Ensemble) -> Steps:
    points = _points(stumps, np.append(np.arange(len(column.categories)), np.nan))
    groups: dict[tuple[float, ...], list[str]] = {}
    for code, row in enumerate(points[:-1].tolist()):
        groups.setdefault(tuple(row), []).append(cell_text(column, code))
    conditions = [", ".join(groups[row]) for row in sorted(groups)]
    listed = np.array([*sorted(groups), points[-1]])
    return Steps([*conditions, "missing or unseen"], listed, np.zeros(0))


def _points(stumps: Ensemble, cells: Floats) -> Floats:
    return contributions(stumps, ArrayTable(cells[:, None])).values[:, 0]


def _signed(points: Floats) -> list[str]:
    return [f"{value:+.3f}" for value in points]
