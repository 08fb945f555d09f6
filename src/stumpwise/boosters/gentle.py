"""Gentle AdaBoost (Friedman, Hastie and Tibshirani 2000)."""

from dataclasses import dataclass

from stumpwise.boosters.real import ConfidenceRated
from stumpwise.runtime.arrays import Floats


@dataclass(frozen=True)
class Gentle(ConfidenceRated):
    """f = (W+ - W-) / (W+ + W-): one Newton step on the exponential loss, so never beyond 1."""

    def confidence(self, means: Floats) -> Floats:
        return means
