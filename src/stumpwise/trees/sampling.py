"""Random choices that depend on a seed and a counter alone, so any thread can make them."""

import numpy as np

from stumpwise.runtime.crew import Task
from stumpwise.runtime.jit import U, inlined
from stumpwise.trees.workspace import Workspace

_ROW_CHOICES = 1 << 30


@inlined
def random_below(seed: int, counter: int, limit: int) -> np.int64:
    """Return a whole number below `limit`, which must be under 2**32, by SplitMix64."""
    bits = U(seed) * U(0xD1342543DE82EF95) + U(counter + 1) * U(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> U(30))) * U(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> U(27))) * U(0x94D049BB133111EB)
    return np.int64((bits >> U(32)) * U(limit) >> U(32))


@Task
def choose_rows(space: Workspace, index: int, thread: int) -> None:
    """Part a stripe of the root into rows that choose this tree's splits, and passive ones."""
    stripe, lanes = space.stripes[index], space.lanes
    out, stats = space.lists[stripe.start :], space.stats[stripe.start * space.lanes :]
    seed, n_rows = ~space.seed, stripe.stop - stripe.start
    lucky_below, trim_below = space.keep_share * _ROW_CHOICES, space.trim_below
    low, high = 0, n_rows - 1
    for row in range(n_rows):
        weight = 0.0
        for lane in range(space.weight_lanes):
            weight += stats[row * lanes + lane]
        place = space.places[stripe.start + row] if len(space.places) else stripe.start + row
        lucky = random_below(seed, place, _ROW_CHOICES) < lucky_below
        active = lucky & (weight >= trim_below)
        out[low] = out[high] = row
        low, high = low + active, high - 1 + active
    space.runs[2 * index].stop = space.runs[2 * index + 1].start = stripe.start + low
