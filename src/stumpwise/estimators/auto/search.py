"""The whole search: try each candidate, weigh them, and fit those chosen to all rows."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from stumpwise.boosters.logistic import prior_scores
from stumpwise.boosting.rows import Rows
from stumpwise.estimators.auto.blend import blend_weights, weighted_sum, with_share_of_gains
from stumpwise.estimators.auto.candidates import Candidate, candidates_for, folds_for
from stumpwise.estimators.auto.folds import held_out_masks, some_of
from stumpwise.estimators.auto.pace import Pace
from stumpwise.estimators.auto.trial import Run, Trial
from stumpwise.estimators.problem import Problem
from stumpwise.learners.tree import TreeLearner
from stumpwise.model.ensemble import Ensemble
from stumpwise.runtime.crew import Crew
from stumpwise.trees.binning import Bins, bin_table

_MAX_BINS = 255
_SHARE_SPARED = 0.06  # so few rows held out would add too little to be worth a second fit
_USABLE_TIME = 0.9  # of what is left; the rest is for scoring and blending
_REFIT_COST = 1.5  # at most, over that of a fold
# A trial that learned nothing has a huge temperature, which the blend could never undo.
_HOTTEST = 4.0


class Search:
    def __init__(self, problem: Problem, rows: Rows, crew: Crew, seed: int, pace: Pace) -> None:
        self._rows, self._crew, self._seed, self._pace = rows, crew, seed, pace
        counted = np.bincount(rows.order, minlength=rows.table.n_rows).astype(np.float64)
        self._edges = replace(problem, weights=counted).edges(_MAX_BINS, crew.n_threads)

    def best_model(self) -> tuple[Ensemble, list[dict[str, Any]]]:
        """Return the blend, whose scores are half the log-odds, and an account of each trial."""
        trials, held_out = self._trials()
        prior = prior_scores(self._rows)
        temperatures = [min(trial.temperature, _HOTTEST) for trial in trials]
        scores = [trial.scores / t for trial, t in zip(trials, temperatures, strict=True)]
        weights, prior_weight = blend_weights(scores, prior, held_out)
        shares = (weights / (weights.sum() or 1)).tolist()
        ensembles, factors = [], []
        for trial, share, factor in zip(trials, shares, weights / temperatures, strict=True):
            self._pace.begin_stage(trial.candidate.most_rounds, _USABLE_TIME)
            fitted = self._refitted(trial, len(held_out)) if share else []
            ensembles += [with_share_of_gains(each, share / len(fitted)) for each in fitted]
            factors += [factor / len(fitted) for _ in fitted]
        account = [t.describe() | {"share": share} for t, share in zip(trials, shares, strict=True)]
        return weighted_sum(ensembles, factors, prior_weight * prior), account

    def _trials(self) -> tuple[list[Trial], Rows]:
        rows, pace = self._rows, self._pace
        masks = held_out_masks(rows, *folds_for(len(rows)))
        # Where every class has one row, there is nothing to do but learn them.
        training = [some_of(rows, ~mask) for mask in masks] or [rows]
        held = [np.flatnonzero(mask) for mask in masks] or [np.arange(len(rows))]
        folds = [(part, self._binned(part)) for part in training]
        tables = [rows.table.take(rows.order[part]) for part in held]
        held_out = some_of(rows, np.concatenate(held))

        candidates = candidates_for(len(rows), rows.table.n_columns, rows.n_classes)
        pace.n_rounds = (len(folds) + 1) * sum(each.most_rounds for each in candidates)
        trials: list[Trial] = []
        for candidate in candidates:
            n_left = len(candidates) - len(trials)
            pace.begin_stage(len(folds) * candidate.most_rounds, _USABLE_TIME / n_left)
            runs = [self._run(candidate, *fold) for fold in folds]
            trials.append(Trial(candidate, runs, tables, held_out, pace))
            pace.loss = min(trial.loss for trial in trials)
            if pace.seconds_left <= trials[-1].seconds_a_round * len(folds):
                break
        return trials, held_out

    def _refitted(self, trial: Trial, n_held_out: int) -> list[Ensemble]:
        """Return the trial's rounds on all rows or, failing the time or the need, on each fold."""
        candidate = trial.candidate.stretched(trial.n_rounds)
        seconds = _REFIT_COST * trial.seconds_a_round * candidate.most_rounds
        if n_held_out <= _SHARE_SPARED * len(self._rows) or seconds >= self._pace.seconds_left:
            return trial.ensembles
        run = self._run(candidate, self._rows, self._all_bins)
        run.go_to(candidate.most_rounds, self._pace)
        return trial.ensembles if self._pace.is_over() else [run.ensemble()]

    @cached_property
    def _all_bins(self) -> Bins:
        return self._binned(self._rows)

    def _binned(self, rows: Rows) -> Bins:
        return bin_table(rows.table, rows.order, self._edges, True, self._crew.n_threads)

    def _run(self, candidate: Candidate, rows: Rows, bins: Bins) -> Run:
        self._seed += 1
        learner = TreeLearner(rows, self._edges, candidate.settings, self._crew, self._seed, bins)
        return Run(candidate, learner)
