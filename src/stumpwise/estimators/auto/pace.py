"""The progress of a search, and when it has to stop."""

import math
from collections.abc import Callable
from time import perf_counter

import numpy as np

from stumpwise.boosting.booster import StopReason
from stumpwise.boosting.validation import Progress


class Pace:
    """Counts rounds against a plan, tells the callback, and watches the clock.

    The plan is of the most rounds there can be, so the count jumps where a stage ends early.
    """

    def __init__(
        self, time_limit: float | None, callback: Callable[[Progress], object] | None
    ) -> None:
        self._callback, self._end = callback, perf_counter() + (time_limit or math.inf)
        self.n_rounds = self._round = self._stage_stop = 0
        self.loss: float | None = None
        self.interrupted = False

    def now(self) -> float:
        return perf_counter()

    @property
    def seconds_left(self) -> float:
        return 0.0 if self.interrupted else self._end - perf_counter()

    def begin_stage(self, most_rounds: int, share_of_time: float) -> None:
        self._round, self._stage_stop = self._stage_stop, self._stage_stop + most_rounds
        self._stage_end = perf_counter() + share_of_time * self.seconds_left

    def is_over(self) -> bool:
        """Tell whether the stage must end."""
        return self.interrupted or perf_counter() >= self._stage_end

    def count_round(self, _: object) -> StopReason | None:
        """A monitor for `boost`, which ends the rounds with the stage."""
        self._round += 1
        if self._callback and not self.interrupted:
            progress = Progress(self._round, self.n_rounds, math.nan, math.nan, self.loss)
            answer = self._callback(progress)
            self.interrupted = answer is True or answer is np.True_
        return StopReason.CALLBACK if self.is_over() else None
