"""The weighted median of the members' outputs."""

import numpy as np

from stumpwise.runtime.arrays import Floats, Integers
from stumpwise.runtime.jit import U, kernel

_BLOCK = 512


def median_ranks(ranks: Floats, coefs: Floats, n_ranks: int) -> Integers:
    """Return each row's least rank that has half of the weight at or below it.

    `ranks` is (n_rows, n_members), and holds whole numbers below `n_ranks`.
    """
    medians = np.zeros(len(ranks), np.int32)
    by_member = np.ascontiguousarray(ranks.T, np.int32)
    _bisect(by_member, coefs.copy(), (n_ranks - 1).bit_length(), medians, np.empty(_BLOCK))
    return medians


@kernel
def _bisect(ranks: Integers, coefs: Floats, n_bits: int, medians: Integers, below: Floats) -> None:
    """Settle the median a bit at a time. Unlike sorting, that vectorises over rows."""
    half = 0.0
    for t in range(len(coefs)):
        half += coefs[t] / 2
    for start in range(0, len(medians), _BLOCK):
        n_rows = min(_BLOCK, len(medians) - start)
        for bit in range(n_bits - 1, -1, -1):
            for r in range(n_rows):
                medians[U(start + r)] += 1 << bit
                below[U(r)] = 0
            for t in range(len(coefs)):
                coef = coefs[t]
                for r in range(n_rows):
                    is_below = ranks[U(t), U(start + r)] < medians[U(start + r)]
                    below[U(r)] += coef if is_below else 0.0
            for r in range(n_rows):
                medians[U(start + r)] -= 0 if below[U(r)] < half else 1 << bit
