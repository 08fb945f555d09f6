"""Fitting a cascade's stages to a table, and putting the chosen ones together."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from operator import length_hint
from typing import Any

import numpy as np

from stumpwise.boosting.booster import Booster
from stumpwise.boosting.cascade import CascadeEnd, Sample, Stage, StageGoal, grow_cascade
from stumpwise.boosting.learner import Learner
from stumpwise.boosting.operating_points import (
    Candidate,
    Plan,
    budget_for,
    cheapest_plan,
    survivors,
)
from stumpwise.boosting.rows import Rows
from stumpwise.estimators.assembly import with_gains
from stumpwise.estimators.problem import Problem
from stumpwise.inputs.table import Table
from stumpwise.model.cascade import Cascade
from stumpwise.model.ensemble import Ensemble
from stumpwise.model.tree import Tree
from stumpwise.runtime.arrays import Array

_LEAST_NEGATIVES = 10  # to fit a further stage on
_MOST_HELD_OUT_NEGATIVES = 200_000


class TableSurvivors:
    """The rows of a table that pass every stage so far. `sign` is -1 if class 0 is positive."""

    def __init__(self, fitted: Problem, held_out: Problem, sign: int, n_threads: int) -> None:
        fitted, held_out = (replace(each, y=each.y ^ (sign < 0)) for each in (fitted, held_out))
        self._fitted, self._n_threads = fitted, n_threads
        self._is_alive = _is_counted(fitted)
        self.fitted_positives = fitted.table.take(np.flatnonzero(self._is_alive & (fitted.y == 1)))
        negatives, positives = (
            np.flatnonzero(_is_counted(held_out) & (held_out.y == k)) for k in range(2)
        )
        self.positive_share = len(positives) / (len(positives) + len(negatives))
        negatives = negatives[:: 1 + len(negatives) // _MOST_HELD_OUT_NEGATIVES]
        self.positives, self.negatives = map(held_out.table.take, (positives, negatives))
        self._held_out = self.positives, self.negatives
        self.problem = fitted  # of the last sample

    def draw(self) -> Sample | CascadeEnd:
        """Each stage starts with as much weight on the positives as on the negatives."""
        sizes = np.bincount(self._fitted.y[self._is_alive], minlength=2)
        is_first = self._held_out[1] is self.negatives
        if not is_first and (sizes[0] < _LEAST_NEGATIVES or not self._held_out[1].n_rows):
            return CascadeEnd.NO_NEGATIVES
        weights = self._is_alive * (sizes.min() / sizes)[self._fitted.y]
        self.problem = replace(self._fitted, weights=weights)
        return Sample(self.problem.rows(self._n_threads), *self._held_out)

    def admit(self, stage: Stage) -> None:
        # Every positive stays, since the thresholds may yet be lowered.
        scores = stage.ensemble.scores(self._fitted.table, self._n_threads)[:, 0]
        self._is_alive &= (scores >= stage.threshold) | (self._fitted.y == 1)
        positives, negatives = self._held_out
        self._held_out = positives, negatives.take(np.flatnonzero(stage.negatives_kept))

    def plan(self, stages: Sequence[Ensemble], recall: float, most_false: float | None) -> Plan:
        """Choose the stages, their sizes and their thresholds, on all the held-out rows."""
        n_held = self.positives.n_rows
        held_share = n_held / (n_held + self.fitted_positives.n_rows)
        budget = budget_for(n_held, recall, held_share)
        candidates = [self._candidates(*stage) for stage in enumerate(stages)]
        return cheapest_plan(candidates, budget, held_share, self.positive_share, most_false)

    def _candidates(self, number: int, ensemble: Ensemble) -> list[Candidate]:
        """Return the stage at its full size and at some smaller ones."""
        sizes = np.unique(np.ceil(len(ensemble) * np.array([0.25, 0.5, 1])).astype(int)).tolist()

        def scores(size: int, table: Table) -> Array:
            return ensemble.part(0, size).scores(table, self._n_threads)[:, 0]

        return [
            Candidate(
                number,
                size,
                scores(size, self.positives),
                scores(size, self.negatives),
                float(scores(size, self.fitted_positives).min()),
            )
            for size in sizes
        ]


def fit_stages(
    source: TableSurvivors,
    booster: Booster,
    learner_for: Callable[[Rows], Learner],
    goals: Iterator[StageGoal],
) -> tuple[list[Ensemble], CascadeEnd]:
    """Return the stages, and why there are no more. After one of no use, a larger one is tried."""
    ensembles: list[Ensemble] = []
    while True:
        stages = grow_cascade(source, booster, learner_for, goals)
        try:
            while True:
                ensembles.append(next(stages).ensemble)
        except StopIteration as stop:
            if stop.value is not CascadeEnd.NO_PROGRESS or not length_hint(goals):
                return ensembles, stop.value


def cascade_of(
    plan: Plan, stages: Sequence[Ensemble], sign: int
) -> tuple[Cascade, list[dict[str, Any]]]:
    """Return the cascade, and each stage's figures on the held-out rows that reach it."""
    trees: list[Tree] = []
    coefs, shortfalls, figures = [], [], []
    for number, (candidate, threshold) in enumerate(plan.points):
        stage = stages[candidate.stage]
        trees += map(stage.member, range(candidate.size))
        coefs += stage.coefs[: candidate.size].tolist()
        positives, negatives = survivors(plan.points[:number], candidate)
        gaps = threshold - candidate.negatives[negatives]
        shortfalls.append(float(np.median(gaps[gaps > 0])) if (gaps > 0).any() else 0.0)
        figures.append(
            {
                "members": candidate.size,
                "threshold": threshold,
                "recall": float((candidate.positives[positives] >= threshold).mean()),
                "false_positive_rate": float((gaps <= 0).sum() / max(len(gaps), 1)),
            }
        )
    ensemble = Ensemble.of(trees, coefs, [0.0])
    stage_numbers = np.arange(len(figures)).repeat([each.size for each, _ in plan.points])
    ensemble = with_gains(ensemble, np.ones(len(figures)), stage_numbers)
    stops = np.bincount(stage_numbers).cumsum()
    thresholds = np.array([threshold for _, threshold in plan.points])
    penalties = (sum(shortfalls) - np.cumsum(shortfalls)).clip(0)
    return Cascade(ensemble, stops, thresholds, penalties, sign), figures


def _is_counted(problem: Problem) -> Array:
    return np.ones(len(problem.y), bool) if problem.weights is None else problem.weights > 0
