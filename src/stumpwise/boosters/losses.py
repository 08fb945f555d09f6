"""Losses of the margin m = y F(x), for LogitBoost."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from stumpwise.model.link import Link
from stumpwise.runtime.arrays import Floats


class MarginLoss(ABC):
    """A falling, differentiable loss. Define `value` and `derivative`, in plain NumPy."""

    link = Link("logistic", 2.0)

    @abstractmethod
    def value(self, margins: Floats) -> Floats: ...

    @abstractmethod
    def derivative(self, margins: Floats) -> Floats: ...

    def curvature(self, margins: Floats) -> Floats | float:
        """Return the second derivative, for Newton steps. By default a bound on it, which is safe
        also where the loss is straight or concave."""
        return self._largest_curvature

    def evaluate(self, margins: Floats) -> tuple[Floats, Floats, Floats | float]:
        """Return all three. Override it where they share work."""
        return self.value(margins), self.derivative(margins), self.curvature(margins)

    @cached_property
    def _largest_curvature(self) -> float:
        grid, spacing = np.linspace(-2, 4, 61, retstep=True)
        return float(np.abs(np.diff(self.derivative(grid))).max() / spacing) or 1.0


class LogLoss(MarginLoss):
    """ln(1 + exp(-2 m)): F is half the log-odds."""

    def value(self, margins: Floats) -> Floats:
        return self.evaluate(margins)[0]

    def derivative(self, margins: Floats) -> Floats:
        return self.evaluate(margins)[1]

    def curvature(self, margins: Floats) -> Floats:
        return self.evaluate(margins)[2]

    def evaluate(self, margins: Floats) -> tuple[Floats, Floats, Floats]:
        # Both chances come from the odds, so neither is lost as the other nears 1.
        odds_against = np.exp(-2 * margins.clip(-150, 150))
        twice_right = 2 / (1 + odds_against)
        twice_wrong = odds_against * twice_right
        return np.log1p(odds_against), -twice_wrong, twice_wrong * twice_right


class ModifiedHuber(MarginLoss):
    """Zhang (2004): -4 m below -1, (m - 1)^2 up to 1, then 0. F estimates 2 p - 1."""

    link = Link("clipped", 1.0)

    def value(self, margins: Floats) -> Floats:
        return np.where(margins < -1, -4 * margins, (1 - margins).clip(0) ** 2)

    def derivative(self, margins: Floats) -> Floats:
        return -2 * (1 - margins).clip(0, 2)

    def curvature(self, margins: Floats) -> float:
        return 2.0
