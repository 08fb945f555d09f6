"""BrownBoost's potential, as a function of the step and the time, from a summary of the rows.

Margins, steps and times are all in units of sqrt(c) here. The potential of a margin m with time s
left is erfc(m + s) / 2. The summary has a few moments of the margins in each of many narrow bins,
and a Taylor series about each bin's middle then gives the sum over its rows to about 1e-11.
"""

import math
from collections.abc import Callable

import numpy as np

from stumpwise.runtime.arrays import Floats
from stumpwise.runtime.jit import kernel

LONGEST_STEP = 6.0
REACH = 20  # a margin beyond this has no slope left, after any step and at any time
BINS_PER_UNIT = 8
N_BINS = 2 * REACH * BINS_PER_UNIT + 1
N_MOMENTS = 8


class Potential:
    def __init__(self, moments: Floats, level: float) -> None:
        self._moments, self._level, self._sums, self._time = moments, level, np.empty((2, 3)), 0.0

    def __call__(self, step: float, time: float) -> float:
        return sum(self._at(step, time)[0])

    def time_after(self, step: float, near: float | None = None) -> float:
        """Return the time left at which, after this step, the potential is at its level."""

        def excess(time: float) -> tuple[float, float]:
            potentials, weights, _ = self._at(step, time)
            return sum(potentials) - self._level, -sum(weights)

        self._time = _root(excess, -2 * REACH, 2 * REACH, self._time if near is None else near)
        return self._time

    def best_step(self, time: float, guess: float) -> float:
        """Return the step that leaves the least time: there the hypothesis has no edge."""

        def edge(step: float) -> tuple[float, float]:
            _, (wrong, right), (wrong_slope, right_slope) = self._at(step, self.time_after(step))
            # The time falls at the rate of the edge, which slows right rows and hurries wrong ones.
            slope = 2 * (right_slope * wrong + wrong_slope * right) / (right + wrong + 1e-300)
            return right - wrong, slope

        self._time = time
        return _root(edge, 0.0, LONGEST_STEP, min(guess, LONGEST_STEP))

    def last_step(self, too_long: float) -> float:
        """Return the step, short of one that overshoots, at which the time just runs out."""

        def excess(step: float) -> tuple[float, float]:
            potentials, (wrong, right), _ = self._at(step, 0.0)
            return sum(potentials) - self._level, wrong - right

        return _root(excess, 0.0, too_long, 0.0)

    def _at(self, step: float, time: float) -> list[list[float]]:
        """Return the potential, the weight and the weight's slope, each of wrong and right rows."""
        _expand(self._moments, step, time, self._sums)
        return self._sums.T.tolist()


def _root(f: Callable[[float], tuple[float, float]], low: float, high: float, x: float) -> float:
    """Newton's method inside a bracket. `f` gives a value, positive below the root, and a slope."""
    for _ in range(100):
        value, slope = f(x)
        low, high = (x, high) if value > 0 else (low, x)
        # Further off there can be other roots, so it walks and does not leap.
        move = min(max(-value / slope, -0.5), 0.5) if slope < 0 else math.copysign(0.5, value)
        if abs(move) <= 1e-8 or high - low <= 1e-14:
            return min(max(x + move, low), high)
        x = x + move if low < x + move < high else (low + high) / 2
    return x


@kernel
def _expand(moments: Floats, step: float, time: float, sums: Floats) -> None:
    for right in range(2):
        potential = weight = slope = 0.0
        for place in range(N_BINS):
            powers = moments[right, place]
            if powers[0] == 0:
                continue
            z = place / BINS_PER_UNIT - REACH + time + step * (2 * right - 1)
            potential += powers[0] * math.erfc(z) / 2
            # The derivatives of exp(-z^2), by Hermite's recurrence.
            before, derivative, scale = 0.0, math.exp(-min(z * z, 400.0)) / math.sqrt(math.pi), 1.0
            for order in range(N_MOMENTS):
                after, term = -2 * (z * derivative + order * before), scale * powers[order]
                potential -= term * before
                weight += term * derivative
                slope += term * after
                before, derivative = derivative, after
                scale *= 1 / (BINS_PER_UNIT * (order + 1))
        sums[right, 0], sums[right, 1], sums[right, 2] = potential, weight, slope
