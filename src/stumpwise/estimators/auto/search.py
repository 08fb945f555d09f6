"""The whole search: try each candidate, weigh them, and fit those chosen to all rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from stumpwise.boosting.rows import Rows
from stumpwise.estimators.auto.blend import blend_weights, weighted_sum, with_share_of_gains
from stumpwise.estimators.auto.candidates import Candidate, candidates_for, folds_for
from stumpwise.estimators.auto.folds import held_out_masks, some_of, table_weights
from stumpwise.estimators.auto.pace import Pace
from stumpwise.estimators.auto.trial import Run, Trial
from stumpwise.estimators.problem import Problem
from stumpwise.learners.tree import TreeLearner
from stumpwise.model.ensemble import Ensemble
from stumpwise.runtime.crew import Crew
from stumpwise.trees.binning import bin_table


class Binned:
    """Rows that are binned once, for all candidates."""

    def __init__(self, problem: Problem, rows: Rows, crew: Crew, seed: int) -> None:
        self._rows, self._crew, self._seed = rows, crew, seed
        self._edges = replace(problem, weights=table_weights(rows)).edges(255, crew.n_threads)
        self._bins = bin_table(rows.table, rows.order, self._edges, True, crew.n_threads)

    def run(self, candidate: Candidate) -> Run:
        self._seed += 1
        learner = TreeLearner(
            self._rows, self._edges, candidate.settings, self._crew, self._seed, self._bins
        )
        return Run(candidate, learner)


def search(
    problem: Problem, rows: Rows, crew: Crew, seed: int, pace: Pace
) -> tuple[Ensemble, list[dict[str, Any]]]:
    """Return the blend, whose scores are half the log-odds, and an account of each trial."""
    candidates = candidates_for(len(rows), rows.table.n_columns, rows.n_classes)
    masks = held_out_masks(rows, *folds_for(len(rows)))
    if not masks:  # every class has one row, so there is nothing to do but learn them
        parts = [(rows, np.arange(len(rows)))]
    else:
        parts = [(some_of(rows, ~mask), np.flatnonzero(mask)) for mask in masks]
    folds = [
        Binned(problem, training, crew, seed + 100 * k) for k, (training, _) in enumerate(parts)
    ]
    tables = [rows.table.take(rows.order[held]) for _, held in parts]
    held_out = some_of(rows, np.concatenate([held for _, held in parts]))
    pace.n_rounds = (len(folds) + 1) * sum(each.most_rounds for each in candidates)

    trials: list[Trial] = []
    for candidate in candidates:
        if trials and pace.seconds_left <= 0:
            break
        pace.begin_stage(len(folds) * candidate.most_rounds, 0.9 / (len(candidates) - len(trials)))
        trials.append(Trial(candidate, [f.run(candidate) for f in folds], tables, held_out, pace))
        pace.loss = min(trial.loss for trial in trials)
    weights, _ = blend_weights([trial.scores / trial.temperature for trial in trials], held_out)

    whole, ensembles, factors = None, [], []
    for trial, weight in zip(trials, weights, strict=True):
        pace.begin_stage(trial.candidate.most_rounds, 0.9)
        if weight == 0 and weights.any():
            continue
        fitted = trial.ensembles
        if 1.5 * trial.seconds_a_round * trial.n_rounds < pace.seconds_left:
            whole = whole or Binned(problem, rows, crew, seed - 100)
            run = whole.run(trial.candidate)
            run.go_to(trial.n_rounds, pace)
            fitted = fitted if pace.is_over() else [run.ensemble()]
        ensembles += [with_share_of_gains(each, weight / len(fitted)) for each in fitted]
        factors += [weight / trial.temperature / len(fitted)] * len(fitted)
    account = [
        {
            "name": trial.candidate.name,
            "rounds": trial.n_rounds,
            "log_loss": trial.loss,
            "weight": weight,
        }
        for trial, weight in zip(trials, weights.tolist(), strict=True)
    ]
    return weighted_sum(ensembles, factors), account
