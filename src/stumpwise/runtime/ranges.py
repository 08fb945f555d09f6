"""Many ranges of indices at once."""

import numpy as np

from stumpwise.runtime.arrays import Integers


def joined_ranges(starts: Integers, sizes: Integers) -> Integers:
    """Return `range(start, start + size)` for each pair, end to end."""
    return np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
