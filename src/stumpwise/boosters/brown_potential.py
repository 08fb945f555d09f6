"""BrownBoost's potential, as a function of the step and the time, from one pass over the rows.

Margins, steps and times are all in units of sqrt(c) here. The potential of a margin m with time s
left is erfc(m + s) / 2. The pass keeps a few moments of the margins in each of many narrow bins,
and a Taylor series about each bin's middle then gives the sum over its rows to about 1e-11.
"""

import math
from collections.abc import Callable

import numpy as np

from stumpwise.runtime.arrays import Floats
from stumpwise.runtime.instructions import add_lanes
from stumpwise.runtime.jit import U, kernel
from stumpwise.runtime.shards import Shards

LONGEST_STEP = 6.0
_REACH = 20  # a margin beyond this has no slope left, after any step and at any time
_BINS_PER_UNIT = 8
_N_BINS = 2 * _REACH * _BINS_PER_UNIT + 1
_N_MOMENTS = 8


class Potential:
    """`agreements` are +1 where a hypothesis is right and -1 where it is wrong."""

    def __init__(
        self, margins: Floats, agreements: Floats, shares: Floats, level: float, shards: Shards
    ) -> None:
        moments = np.zeros(2 * _N_BINS * _N_MOMENTS)
        _gather(margins.ravel(), agreements.ravel(), shares.ravel(), moments)
        self._moments = shards.sum(moments).reshape(2, _N_BINS, _N_MOMENTS)
        self._level, self._sums, self._time = level, np.empty((2, 3)), 0.0

    def __call__(self, step: float, time: float) -> float:
        return sum(self._at(step, time)[0])

    def time_after(self, step: float, near: float | None = None) -> float:
        """Return the time left at which, after this step, the potential is at its level."""

        def excess(time: float) -> tuple[float, float]:
            potentials, weights, _ = self._at(step, time)
            return sum(potentials) - self._level, -sum(weights)

        self._time = _root(excess, -2 * _REACH, 2 * _REACH, self._time if near is None else near)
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
def _gather(margins: Floats, agreements: Floats, shares: Floats, moments: Floats) -> None:
    for k in range(len(margins)):
        place = (min(max(margins[U(k)], -_REACH), _REACH) + _REACH) * _BINS_PER_UNIT
        nearest = np.rint(place)
        cell = U(np.int64(nearest) + _N_BINS * (agreements[U(k)] > 0)) * U(_N_MOMENTS)
        offset, share = place - nearest, shares[U(k)]
        square = offset * offset
        a, b, c, d = share, share * offset, share * square, share * offset * square
        add_lanes(moments, cell, (a, b, c, d), 4)
        fourth = square * square
        add_lanes(moments, cell + U(4), (a * fourth, b * fourth, c * fourth, d * fourth), 4)


@kernel
def _expand(moments: Floats, step: float, time: float, sums: Floats) -> None:
    for right in range(2):
        potential = weight = slope = 0.0
        for place in range(_N_BINS):
            powers = moments[right, place]
            if powers[0] == 0:
                continue
            z = place / _BINS_PER_UNIT - _REACH + time + step * (2 * right - 1)
            potential += powers[0] * math.erfc(z) / 2
            # The derivatives of exp(-z^2), by Hermite's recurrence.
            before, derivative, scale = 0.0, math.exp(-min(z * z, 400.0)) / math.sqrt(math.pi), 1.0
            for order in range(_N_MOMENTS):
                after, term = -2 * (z * derivative + order * before), scale * powers[order]
                potential -= term * before
                weight += term * derivative
                slope += term * after
                before, derivative = derivative, after
                scale *= 1 / (_BINS_PER_UNIT * (order + 1))
        sums[right, 0], sums[right, 1], sums[right, 2] = potential, weight, slope
