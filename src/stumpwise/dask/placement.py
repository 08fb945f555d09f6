"""Which worker fits which pieces."""

from collections.abc import Sequence

from stumpwise.runtime.arrays import Integers

_TOLERATED = 1.05  # times the mean load


def place(holders: Sequence[str], sizes: Integers, workers: Sequence[str]) -> dict[str, list[int]]:
    """Leave pieces with their holders, except to relieve a worker that all others would wait for.

    Workers that end up with no rows are left out.
    """
    shares: dict[str, list[int]] = {worker: [] for worker in sorted({*workers, *holders})}
    for index, holder in enumerate(holders):
        if sizes[index]:
            shares[holder].append(index)
    loads = {worker: int(sizes[own].sum()) for worker, own in shares.items()}
    while True:
        heavy, light = max(loads, key=loads.__getitem__), min(workers, key=loads.__getitem__)
        gap = loads[heavy] - loads[light]
        moved = min(shares[heavy], key=lambda index: abs(2 * sizes[index] - gap))
        if loads[heavy] <= _TOLERATED * sizes.sum() / len(loads) or sizes[moved] >= gap:
            return {worker: sorted(own) for worker, own in shares.items() if own}
        shares[heavy].remove(moved)
        shares[light].append(moved)
        loads[heavy] -= int(sizes[moved])
        loads[light] += int(sizes[moved])
