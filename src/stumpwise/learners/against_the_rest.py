"""A two-class learner for each score, for algorithms that know only two classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stumpwise.boosting.distributions import Distribution
from stumpwise.boosting.learner import Hypothesis, Learner, Member
from stumpwise.boosting.rows import Rows
from stumpwise.model.ensemble import Combination, Ensemble
from stumpwise.runtime.arrays import Floats


@dataclass
class Side:
    """One class against the rest. Class 1 of `rows` is the one that `score` speaks for."""

    rows: Rows
    learner: Learner
    score: int
    n_scores: int

    def voter(self, h: Hypothesis) -> Member:
        return h.voter() if self.n_scores == 1 else h.rater(_votes, self.score)

    def margins(self, member: Member) -> Floats:
        ensemble = self.learner.ensemble([member], [1.0], np.zeros(self.n_scores), "sum")
        scores = ensemble.scores(self.rows.table, self.rows.n_threads)
        return self.rows.signs[:, 0] * scores[self.rows.order, self.score]


class AgainstTheRest(Learner):
    """The booster fits each side's own learner, and leaves in `notes` what the model keeps."""

    def __init__(self, sides: Sequence[Side]) -> None:
        super().__init__()
        self.sides = sides
        self.notes: dict[str, Any] = {}

    def begin_round(self, index: int) -> None:
        super().begin_round(index)
        for side in self.sides:
            side.learner.begin_round(index)

    def _fit(self, distribution: Distribution) -> Hypothesis:
        return next(s.learner for s in self.sides if s.rows is distribution.rows).fit(distribution)

    def ensemble(
        self, members: Sequence[Member], coefs: Any, intercept: Any, combination: Combination
    ) -> Ensemble:
        return self.sides[0].learner.ensemble(members, coefs, intercept, combination)


def _votes(means: Floats) -> Floats:
    return np.where(means > 1e-10, 1.0, -1.0)
