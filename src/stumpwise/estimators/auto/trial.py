"""One candidate, boosted on each fold until the held-out rows stop gaining."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stumpwise.boosters.logistic import Logistic, prior_scores
from stumpwise.boosting.calibration import Calibration
from stumpwise.boosting.driver import boost
from stumpwise.boosting.ledger import Ledger
from stumpwise.boosting.rows import Rows
from stumpwise.estimators.auto.candidates import Candidate
from stumpwise.estimators.auto.pace import Pace
from stumpwise.inputs.table import Table
from stumpwise.learners.tree import TreeLearner
from stumpwise.model.ensemble import Ensemble
from stumpwise.runtime.arrays import Floats

_FIRST_LOOK, _GROWTH = 16, 1.35  # the held-out rows are scored after ever longer stretches
_PATIENCE = 2  # stretches in a row, in which the loss falls by less than this share:
_WORTHWHILE = 0.003


class Run:
    """A candidate's rounds on one set of rows."""

    def __init__(self, candidate: Candidate, learner: TreeLearner) -> None:
        rows, booster = learner.rows, candidate.booster
        self.ledger, self._learner = Ledger(), learner
        self._rounds = booster.rounds(rows, learner, None)
        self._intercept = prior_scores(rows) * isinstance(booster, Logistic)
        self._has_ended = False

    def go_to(self, n_rounds: int, pace: Pace) -> None:
        if not self._has_ended:
            boost(self._rounds, self._learner, self.ledger, n_rounds, [pace.count_round])
            self._has_ended = len(self.ledger) < n_rounds

    def ensemble(self, start: int = 0, stop: int | None = None) -> Ensemble:
        rounds = self.ledger.rounds[start:stop]
        trees, coefs = [done.members[0] for done in rounds], [done.coefs[0] for done in rounds]
        return Ensemble.of(trees, coefs, self._intercept * (start == 0))


class Trial:
    """`scores` are those of the held-out rows after the best number of rounds, `n_rounds`.

    `tables` has each run's held-out rows, and `held_out` all of them, one table after another.
    """

    def __init__(
        self,
        candidate: Candidate,
        runs: Sequence[Run],
        tables: Sequence[Table],
        held_out: Rows,
        pace: Pace,
    ) -> None:
        self.candidate, self.loss, self.n_rounds = candidate, math.inf, 0
        link = candidate.booster.link(held_out.n_classes)
        calibration = Calibration(link, held_out, smoothing_for(held_out))
        began, done, waited = pace.now(), 0, 0
        scores: Floats = np.zeros(())
        while done < candidate.most_rounds and waited < _PATIENCE and not (done and pace.is_over()):
            goal = min(candidate.most_rounds, max(_FIRST_LOOK, round(done * _GROWTH)))
            for run in runs:
                run.go_to(goal, pace)
            steps = [
                run.ensemble(done).scores(table, held_out.n_threads)
                for run, table in zip(runs, tables, strict=True)
            ]
            scores, done = scores + np.concatenate(steps), goal
            loss = calibration.fit(scores, precision=1e-3)
            waited = 0 if loss < self.loss * (1 - _WORTHWHILE) else waited + 1
            if loss < self.loss * (1 - 1e-6):
                self.loss, self.n_rounds = loss, done
                self.scores, self.temperature = scores, calibration.link.temperature
        n_trees = sum(len(run.ledger) for run in runs)
        self.seconds_a_round = (pace.now() - began) / max(n_trees, 1)
        self.cut_short = pace.is_over()
        self.ensembles = [run.ensemble(0, self.n_rounds) for run in runs]

    def describe(self) -> dict[str, Any]:
        n_rounds = max(map(len, self.ensembles))
        figures = {"rounds": n_rounds, "log_loss": self.loss, "cut_short": self.cut_short}
        return self.candidate.describe() | figures


def smoothing_for(held_out: Rows) -> float:
    """Half a row's worth of doubt keeps probabilities off 0 and 1 where no row was missed."""
    return 0.5 / len(held_out)
