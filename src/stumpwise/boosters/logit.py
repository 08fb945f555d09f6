"""LogitBoost (Friedman, Hastie and Tibshirani 2000), and the same steps on any margin loss."""

from dataclasses import dataclass

import numpy as np

from stumpwise.boosters.losses import MarginLoss
from stumpwise.boosters.newton import LogLossResponses, MarginResponses, NewtonResponses
from stumpwise.boosting.booster import NO_EDGE, Booster, Past, Round, Rounds, StopReason
from stumpwise.boosting.learner import Learner
from stumpwise.boosting.rows import Rows
from stumpwise.model.ensemble import Combination
from stumpwise.model.link import Link
from stumpwise.runtime.arrays import Floats
from stumpwise.runtime.crew import Crew


@dataclass(frozen=True)
class Logit(Booster):
    """Newton steps: fit z = -y loss'(m) / loss''(m) by least squares with weights loss''(m).

    For the log loss that is z = (y* - p) / (2 p (1 - p)). A round has a hypothesis for each score.
    K classes take the paper's symmetric form, or with another loss, each goes against the rest.
    """

    loss: MarginLoss | None = None  # the log loss
    max_response: float = 4.0  # on the scale of log-odds, which for two classes is 2 z

    def rounds(self, rows: Rows, learner: Learner, past: Past | None) -> Rounds:
        responses = self._responses(rows, learner.crew, past)
        n_scores = len(responses.scores)
        shrinkage = (n_scores - 1) / n_scores if self._is_symmetric(rows.n_classes) else 1
        coef = self.learning_rate * shrinkage
        loss, _ = responses.refresh()
        while True:
            members, largest = [], 0.0
            for score in range(n_scores):
                responses.aim_at(score)
                h = learner.fit(responses)
                h.add_to_rows(responses.scores[score], coef * _rounded(h.means))
                members.append(h.rater(_rounded, score))
                largest = max(largest, np.abs(h.means).max())
            if largest <= NO_EDGE and not learner.is_random:
                return StopReason.CONVERGED if learner.round else StopReason.NO_EDGE
            earlier_loss, (loss, error) = loss, responses.refresh()
            yield Round(members, [coef] * n_scores, error, loss / (earlier_loss or 1), loss)

    def link(self, n_classes: int) -> Link:
        if self._is_symmetric(n_classes):
            return Link("softmax", 1.0)
        if self.loss and self.loss.link.kind == "clipped":
            return self.loss.link
        return super().link(n_classes)

    def combination(self, n_classes: int) -> Combination:
        return "centred" if self._is_symmetric(n_classes) else "sum"

    def row_weights(self, rows: Rows, past: Past) -> Floats:
        """The pull of each row, |w z|: w alone is small for rows that are badly wrong."""
        responses = self._responses(rows, Crew(1), past)
        responses.refresh()
        return np.abs(responses.pulls).sum(axis=0) * rows.weights

    def _is_symmetric(self, n_classes: int) -> bool:
        return n_classes > 2 and self.loss is None

    def _responses(self, rows: Rows, crew: Crew, past: Past | None) -> NewtonResponses:
        scores = past.scores(rows).T.copy() if past else np.zeros(rows.signs.shape[::-1])
        if self.loss is None:
            return LogLossResponses(rows, scores, self.max_response, crew)
        return MarginResponses(rows, scores, self.max_response / 2, self.loss)


def _rounded(means: Floats) -> Floats:
    """Classes in the same plight get the same steps, so rounding errors do not pick among them."""
    return means.round(12)
