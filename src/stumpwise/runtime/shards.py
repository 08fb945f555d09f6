"""The seam between machines."""

from typing import TypeVar

from stumpwise.runtime.arrays import Floats

Amount = TypeVar("Amount", float, Floats)


class Shards:
    """Every total over rows passes through here. On one machine, it is already the total.

    On several, each runs the same fit on its own rows, makes the same calls in the same order, and
    must get the very same bits back.
    """

    several = False

    def sum(self, amount: Amount) -> Amount:
        return amount

    def max(self, amount: float) -> float:
        return amount
