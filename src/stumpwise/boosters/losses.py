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

    @cached_property
    def _largest_curvature(self) -> float:
        grid, spacing = np.linspace(-2, 4, 61, retstep=True)
        return float(np.abs(np.diff(self.derivative(grid))).max() / spacing) or 1.0


class ModifiedHuber(MarginLoss):
    """Zhang (2004): -4 m below -1, (m - 1)^2 up to 1, then 0. F estimates 2 p - 1."""

    link = Link("clipped", 1.0)

    def value(self, margins: Floats) -> Floats:
        return np.where(margins < -1, -4 * margins, (1 - margins).clip(0) ** 2)

    def derivative(self, margins: Floats) -> Floats:
        return -2 * (1 - margins).clip(0, 2)

    def curvature(self, margins: Floats) -> float:
        return 2.0
