"""The votes cast so far, for algorithms whose hypotheses vote."""

import numpy as np

from stumpwise.boosting.booster import USUAL_STEP, Past
from stumpwise.boosting.learner import Learner, Member
from stumpwise.boosting.rows import Rows


class Tally:
    def __init__(self, rows: Rows, learner: Learner, past: Past | None) -> None:
        self._rows, self._learner, self._past = rows, learner, past
        self._members: list[Member] = []
        self._alphas: list[float] = []

    def add(self, member: Member, alpha: float) -> Member:
        self._members.append(member)
        self._alphas.append(alpha)
        return member

    def closing_step(self, by_label: bool) -> float:
        """Return a step for a hypothesis with no error, which puts every training row right.

        The textbook's is infinite, and would throw away the ensemble for one overfitted tree.
        """
        rows, signs = self._rows, self._rows.signs
        nothing = np.zeros(signs.shape[1])
        ensemble = self._learner.ensemble(self._members, self._alphas, nothing, "sum")
        scores = ensemble.scores(rows.table, rows.n_threads)[rows.order]
        if self._past:
            scores += self._past.scores(rows)
        if by_label:
            deficits = -signs * scores
        else:
            deficits = scores - scores[np.arange(len(rows)), rows.y, None]
        worst = rows.shards.max(float(deficits.max(initial=0)))
        return USUAL_STEP if worst < USUAL_STEP * (1 - 1e-9) else worst + USUAL_STEP
