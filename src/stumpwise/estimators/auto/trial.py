"""One candidate, boosted on each fold until the held-out rows stop gaining."""

import math
import time
from collections.abc import Sequence

import numpy as np

from stumpwise.boosters.logistic import Logistic, prior_scores
from stumpwise.boosting.booster import StopReason
from stumpwise.boosting.driver import boost
from stumpwise.boosting.ledger import Ledger
from stumpwise.boosting.rows import Rows
from stumpwise.boosting.validation import held_out_calibration
from stumpwise.estimators.auto.candidates import Candidate
from stumpwise.estimators.auto.pace import Pace
from stumpwise.inputs.table import Table
from stumpwise.learners.tree import TreeLearner
from stumpwise.model.ensemble import Ensemble
from stumpwise.runtime.arrays import Floats

_FIRST_LOOK, _GROWTH = 8, 1.4  # the held-out rows are scored after ever longer stretches of rounds
_PATIENCE = 2  # stretches


class Run:
    """A candidate's rounds on one set of rows."""

    def __init__(self, candidate: Candidate, learner: TreeLearner) -> None:
        rows, booster = learner.rows, candidate.booster
        self.ledger, self._learner = Ledger(), learner
        self._rounds = booster.rounds(rows, learner, None)
        self.intercept = prior_scores(rows) * isinstance(booster, Logistic)

    def go_to(self, n_rounds: int, pace: Pace) -> None:
        def monitor(_: Ledger) -> StopReason | None:
            return StopReason.CALLBACK if pace.count_round() else None

        boost(self._rounds, self._learner, self.ledger, n_rounds, [monitor])

    def ensemble(self, start: int = 0, stop: int | None = None) -> Ensemble:
        rounds = self.ledger.rounds[start:stop]
        trees, coefs = [done.members[0] for done in rounds], [done.coefs[0] for done in rounds]
        return Ensemble.of(trees, coefs, self.intercept * (start == 0))


class Trial:
    """`scores` are those of the held-out rows after the best number of rounds, `n_rounds`."""

    def __init__(
        self,
        candidate: Candidate,
        runs: Sequence[Run],
        tables: Sequence[Table],
        held_out: Rows,
        pace: Pace,
    ) -> None:
        self.candidate, self.loss, self.n_rounds = candidate, math.inf, 0
        calibration = held_out_calibration(held_out, candidate.booster.link(held_out.n_classes))
        began, done, waited = time.perf_counter(), 0, 0
        scores: Floats = np.zeros(())
        while done < candidate.most_rounds and waited < _PATIENCE and not (done and pace.is_over()):
            goal = min(candidate.most_rounds, max(_FIRST_LOOK, round(done * _GROWTH)))
            for run in runs:
                run.go_to(goal, pace)
            steps = [
                run.ensemble(done).scores(table, held_out.n_threads)
                for run, table in zip(runs, tables, strict=True)
            ]
            scores, done, waited = scores + np.concatenate(steps), goal, waited + 1
            loss = calibration.fit(scores, precision=1e-3)
            if loss < self.loss * (1 - 1e-6):
                self.loss, self.n_rounds, waited = loss, done, 0
                self.scores, self.temperature = scores, calibration.link.temperature
        self.seconds_a_round = (time.perf_counter() - began) / done / len(runs)
        self.ensembles = [run.ensemble(0, self.n_rounds) for run in runs]
