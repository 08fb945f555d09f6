"""LogitBoost (Friedman, Hastie and Tibshirani 2000), and the same steps on any margin loss."""

from dataclasses import dataclass, field

import numpy as np

from stumpwise.boosters.losses import LogLoss, MarginLoss
from stumpwise.boosting.booster import NO_EDGE, Booster, Past, Round, Rounds, StopReason
from stumpwise.boosting.distributions import Responses
from stumpwise.boosting.learner import Learner
from stumpwise.boosting.rows import Rows
from stumpwise.model.ensemble import Combination
from stumpwise.model.link import Link
from stumpwise.runtime.arrays import Array, Floats

_WEIGHT_FLOOR = 1e-16
_TINY = 1e-300


@dataclass(frozen=True)
class Logit(Booster):
    """Newton steps: fit z = -y loss'(m) / loss''(m) by least squares with weights loss''(m).

    For the log loss that is z = (y* - p) / (2 p (1 - p)). A round has a hypothesis for each score.
    K classes take the paper's symmetric form, or with another loss, each goes against the rest.
    """

    loss: MarginLoss = field(default_factory=LogLoss)
    max_response: float = 4.0  # on the scale of log-odds, which for two classes is 2 z

    def rounds(self, rows: Rows, learner: Learner, past: Past | None) -> Rounds:
        state = self._state(rows, past)
        n_scores = len(state.scores)
        shrinkage = (n_scores - 1) / n_scores if self._is_symmetric(rows.n_classes) else 1
        coef = self.learning_rate * shrinkage
        loss, _ = state.refresh()
        while True:
            members, largest = [], 0.0
            for score in range(n_scores):
                h = learner.fit(state.responses_for(score))
                h.add_to_rows(state.scores[score], coef * _rounded(h.means))
                members.append(h.rater(_rounded, score))
                largest = max(largest, np.abs(h.means).max())
            if largest <= NO_EDGE and not learner.is_random:
                return StopReason.CONVERGED if past or learner.round else StopReason.NO_EDGE
            earlier_loss, (loss, error) = loss, state.refresh()
            yield Round(members, [coef] * n_scores, error, loss / (earlier_loss + _TINY), loss)

    def link(self, n_classes: int) -> Link:
        if self._is_symmetric(n_classes):
            return Link("softmax", 1.0)
        return self.loss.link if self.loss.link.kind == "clipped" else super().link(n_classes)

    def combination(self, n_classes: int) -> Combination:
        return "centred" if self._is_symmetric(n_classes) else "sum"

    def row_weights(self, rows: Rows, past: Past) -> Floats:
        """The pull of each row, |w z|: w alone is small for rows that are badly wrong."""
        state = self._state(rows, past)
        state.max_response = np.inf
        state.refresh()
        pulls = sum(np.abs(state.responses_for(k).stats[:, 1]) for k in range(len(state.scores)))
        return np.asarray(pulls)

    def _is_symmetric(self, n_classes: int) -> bool:
        return n_classes > 2 and type(self.loss) is LogLoss

    def _state(self, rows: Rows, past: Past | None) -> "_Margins":
        scores = past.scores(rows).T.copy() if past else np.zeros(rows.signs.shape[::-1])
        if self._is_symmetric(rows.n_classes):
            return _Softmax(rows, scores, self.loss, self.max_response)
        return _Margins(rows, scores, self.loss, self.max_response / 2)


def _rounded(means: Floats) -> Floats:
    """Classes in the same plight get the same steps, so rounding errors do not pick among them."""
    return means.round(12)


class _Margins:
    """The (scores, rows) matrix F, and from it each row's weight and response."""

    def __init__(self, rows: Rows, scores: Floats, loss: MarginLoss, max_response: float) -> None:
        self.rows, self.scores, self.loss, self.max_response = rows, scores, loss, max_response
        self.signs = np.ascontiguousarray(rows.signs.T)
        self._responses = Responses(rows)
        # The first score's go straight to `_responses`; the others wait for their turn.
        self._waiting = np.empty((2, len(scores) - 1, len(rows)))

    def refresh(self) -> Floats:
        """Take note of new scores, and return the mean loss and the training error."""
        return self.rows.total(self._refresh_span, len(self.scores))

    def responses_for(self, score: int) -> Responses:
        if score:
            self._responses.assign(*self._waiting[:, score - 1])
        return self._responses

    def _refresh_span(self, span: slice) -> Floats:
        losses, is_wrong, pull, curvature = self._newton_terms(span)
        shares = self.rows.weights[span]
        responses = (pull / np.maximum(curvature, _TINY)).clip(
            -self.max_response, self.max_response
        )
        weights = np.broadcast_to(np.maximum(curvature, _WEIGHT_FLOOR) * shares, pull.shape)
        self._responses.assign(weights[0], responses[0], span)
        self._waiting[0, :, span], self._waiting[1, :, span] = weights[1:], responses[1:]
        return np.array([(losses * shares).sum(), (is_wrong * shares).sum()])

    def _newton_terms(self, span: slice) -> tuple[Floats, Array, Floats, Floats | float]:
        """Return the losses, the errors, minus the gradient in F, and the curvature."""
        signs = self.signs[:, span].astype(np.float64)
        margins = signs * self.scores[:, span]
        losses, slopes, curvature = self.loss.evaluate(margins)
        is_wrong = margins <= 0 if len(signs) == 1 else self._is_misclassified(span)
        return losses, is_wrong, -signs * slopes, curvature

    def _is_misclassified(self, span: slice) -> Array:
        scores, y = self.scores[:, span], self.rows.y[span]
        return scores[y, np.arange(len(y))] < scores.max(axis=0)


class _Softmax(_Margins):
    def _newton_terms(self, span: slice) -> tuple[Floats, Array, Floats, Floats | float]:
        scores, y = self.scores[:, span], self.rows.y[span]
        gaps = np.maximum(scores - scores.max(axis=0), -300)
        odds = np.exp(gaps)
        # Leaving the top class out of the sum keeps its 1 - p from cancelling to zero.
        is_top = gaps == 0
        others = (odds * ~is_top).sum(axis=0) + (is_top.sum(axis=0) - 1)
        chances = odds / (1 + others)
        complements = np.where(is_top, others / (1 + others), 1 - chances)
        own_gaps = gaps[y, np.arange(len(y))]
        pull = np.where(self.signs[:, span] > 0, complements, -chances)
        return np.log1p(others) - own_gaps, own_gaps < 0, pull, chances * complements
