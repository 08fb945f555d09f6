"""Totally corrective AdaBoost (Šochman and Matas 2004)."""

import math
from dataclasses import dataclass, field

import numpy as np

from stumpwise.boosters.discrete import Discrete
from stumpwise.boosters.mh import MH, label_shares
from stumpwise.boosters.real import ConfidenceRated
from stumpwise.boosting.booster import Booster, Past, Round, Rounds, StopReason
from stumpwise.boosting.distributions import ClassWeights, LabelWeights
from stumpwise.boosting.learner import Hypothesis, Learner, Member
from stumpwise.boosting.margin_matrix import MarginMatrix
from stumpwise.boosting.newton import ExponentialLoss, minimise
from stumpwise.boosting.rows import Rows
from stumpwise.runtime.arrays import Floats

_NO_ERROR = 1e-6  # rows with less of the weight than this are not worth the unbounded steps
_LEAST_EDGE = 1e-7  # the solver leaves a tenth of this to the members that it has


@dataclass(frozen=True)
class Corrective(Booster):
    """After each round of `plain`, minimise its exponential loss over all the coefficients.

    No member in use then has an edge: a two-class voter has weighted error 1/2. So the weak
    learner must bring something new, and the same loss takes fewer members.

    SAMME's loss has its minimum where each row's class only beats the mean of the others, which
    labels few rows rightly. So with more classes, discrete members vote on each, as in AdaBoost.MH.
    """

    plain: Discrete | ConfidenceRated = field(default_factory=Discrete)

    def rounds(self, rows: Rows, learner: Learner, past: Past | None) -> Rounds:
        plain = self._plain_for(rows)
        by_label = rows.n_classes > 2 and not isinstance(plain, Discrete)
        weights = LabelWeights(rows, 1 / rows.n_classes) if by_label else ClassWeights(rows)
        width = rows.n_classes if by_label else 1
        shares = np.ones(width) * (label_shares(rows) if isinstance(plain, MH) else 1 / width)
        loss = ExponentialLoss((rows.weights[:, None] * shares).ravel(), rows.shards)
        matrix = MarginMatrix.empty(len(rows) * width, rows.n_threads)
        coefs = past.ensemble.coefs if past else np.zeros(0)
        for member in map(past.ensemble.member, range(len(coefs))) if past else ():
            matrix.append(_line(plain, rows, learner, member))
        terms = loss(matrix.margins(coefs))
        while True:
            weights.assign(terms.curvatures.reshape(-1, width) if by_label else terms.curvatures)
            member, error = _member(plain, learner.fit(weights))
            line = _line(plain, rows, learner, member)
            if rows.shards.sum(float((line * terms.curvatures).sum())) <= _LEAST_EDGE:
                if learner.may_draw_again():
                    continue
                return StopReason.CONVERGED if len(coefs) else StopReason.NO_EDGE
            matrix.append(line)
            coefs = minimise(matrix, loss, np.append(coefs, 0.0), _LEAST_EDGE / 10, rows.shards)
            margins = matrix.margins(coefs)
            before, terms = terms, loss(margins)
            normaliser = math.exp(terms.log_loss - before.log_loss)
            yield Round([member], coefs, error, normaliser, math.exp(terms.log_loss))
            if rows.shards.sum(float(loss.weights[margins <= 0].sum())) < _NO_ERROR:
                return StopReason.PERFECT  # scaling up would lower the loss without end

    def row_weights(self, rows: Rows, past: Past) -> Floats:
        return self._plain_for(rows).row_weights(rows, past)

    def _plain_for(self, rows: Rows) -> Booster:
        is_samme = isinstance(self.plain, Discrete) and not self.plain.m1 and rows.n_classes > 2
        return MH() if is_samme else self.plain


def _member(plain: Booster, h: Hypothesis) -> tuple[Member, float]:
    if isinstance(plain, ConfidenceRated):
        return h.rater(plain.confidence), h.error_of(h.means)
    return h.voter(), h.error if isinstance(plain, Discrete) else h.error_of(h.signs)


def _line(plain: Booster, rows: Rows, learner: Learner, member: Member) -> Floats:
    """Return what the member adds to each margin."""
    alone = Past(learner.ensemble([member], [1.0], np.zeros(rows.signs.shape[1]), "sum"), {})
    if isinstance(plain, Discrete):
        return plain.margins(rows, alone)
    return (rows.signs * alone.scores(rows)).ravel()
