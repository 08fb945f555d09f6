"""The coefficients, none negative, that minimise a convex loss of the margins.

A negative coefficient would turn a monotonic member around.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from stumpwise.boosting.margin_matrix import MarginMatrix, one_blas_thread
from stumpwise.runtime.arrays import Floats
from stumpwise.runtime.shards import Shards

_RIDGE = 1e-11  # members often depend on each other
_LARGEST_FALL = 20.0  # of the loss's logarithm; where the classes separate it has no minimum


class Terms(NamedTuple):
    """The loss's logarithm, and its derivatives in each margin as shares of the loss."""

    log_loss: float
    slopes: Floats
    curvatures: Floats


Loss: TypeAlias = Callable[[Floats], Terms]


@dataclass(frozen=True)
class ExponentialLoss:
    weights: Floats
    shards: Shards = field(default_factory=Shards)

    def __call__(self, margins: Floats) -> Terms:
        top = self.shards.max(-float(margins.min(initial=np.inf)))
        losses = self.weights * np.exp(np.maximum(-margins - top, -300))
        total = self.shards.sum(float(losses.sum()))
        losses /= total
        return Terms(top + math.log(total), -losses, losses)


@dataclass(frozen=True)
class LogisticLoss:
    """The cross-entropy between `targets` and the chances whose log-odds are the margins."""

    weights: Floats
    targets: Floats | float = 1.0

    def __call__(self, margins: Floats) -> Terms:
        odds = np.exp(-np.minimum(np.abs(margins), 300))
        losses = np.log1p(odds) + np.maximum(-margins, 0) + (1 - self.targets) * margins
        total = float((self.weights * losses).sum())
        lesser, shares = odds / (1 + odds), self.weights / total
        slopes = (1 - self.targets) - np.where(margins > 0, lesser, 1 - lesser)
        return Terms(math.log(total), shares * slopes, shares * lesser * (1 - lesser))


def minimise(
    matrix: MarginMatrix,
    loss: Loss,
    coefs: Floats,
    tolerance: float = 1e-8,
    shards: Shards | None = None,
) -> Floats:
    """Take Newton steps from `coefs` until no member has an edge above `tolerance`.

    The Hessian costs as much as many steps, so BFGS keeps it up to date while steps go well.
    """
    add_up = (shards or Shards()).sum
    margins = matrix.margins(coefs)
    terms = loss(margins)
    floor, last_edge = terms.log_loss - _LARGEST_FALL, 0.0
    step = last_gradient = np.zeros(len(coefs))
    with one_blas_thread():
        for _ in range(200):
            gradient = add_up(matrix.edges(terms.slopes))
            free = np.flatnonzero((coefs > 0) | (gradient < -tolerance))
            edge = np.abs(gradient[free]).max(initial=0)
            if edge <= tolerance or terms.log_loss < floor:
                break
            change = gradient - last_gradient
            if edge > last_edge / 2 or not change @ step > 0:
                hessian = add_up(matrix.gram(terms.curvatures))
                hessian += _RIDGE * (hessian.diagonal().max() or 1) * np.eye(len(coefs))
            else:
                pull = hessian @ step
                hessian += np.outer(change, change / (change @ step))
                hessian -= np.outer(pull, pull / (pull @ step))
            step = np.zeros(len(coefs))
            step[free] = _bounded_step(hessian[np.ix_(free, free)], gradient[free], coefs[free])
            shift = matrix.margins(step)
            for _ in range(50):
                trial = loss(margins + shift)
                if trial.log_loss <= terms.log_loss + 0.01 * min(gradient.dot(step), 0) + 1e-13:
                    break
                step, shift = step / 2, shift / 2
            else:
                break
            coefs, margins, terms = (coefs + step).clip(0), margins + shift, trial
            last_edge, last_gradient = edge, gradient
    return coefs


def _bounded_step(hessian: Floats, gradient: Floats, coefs: Floats) -> Floats:
    """Head for the quadratic's minimum, holding each coefficient that reaches zero there."""
    aim = coefs - np.linalg.solve(hessian, gradient)
    if aim.min() >= 0:
        return aim - coefs
    inverse, now = np.linalg.inv(hessian), coefs.copy()
    while len(crossing := np.flatnonzero(aim < 0)):
        shares = now[crossing] / (now - aim)[crossing]
        first = crossing[shares.argmin()]
        now += shares.min() * (aim - now)
        column = inverse[:, first] / inverse[first, first]
        aim -= column * aim[first]
        inverse -= np.outer(column, inverse[first])
        now[first] = aim[first] = inverse[first] = inverse[:, first] = 0
    return aim - coefs
