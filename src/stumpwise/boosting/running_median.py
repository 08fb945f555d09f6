"""Each row's weighted median, kept up to date as members are added."""

import numpy as np

from stumpwise.runtime.arrays import Array, Floats, Integers
from stumpwise.runtime.jit import kernel, subroutine


class RunningMedian:
    """Two heaps of member numbers for each row: those up to the median, and those above it."""

    def __init__(self, n_rows: int) -> None:
        self.medians = np.zeros(n_rows)
        self._n_members = 0
        self._coefs, self._outputs = np.zeros(0), np.zeros((n_rows, 0))
        self._heaps = np.zeros((n_rows, 2, 0), np.int32)
        self._sizes, self._surplus = np.zeros((n_rows, 2), np.int64), np.zeros(n_rows)

    def add(self, outputs: Floats, coef: float) -> None:
        member = self._n_members
        if member == len(self._coefs):
            self._coefs, self._outputs = _lengthened(self._coefs), _lengthened(self._outputs)
            self._heaps = _lengthened(self._heaps)
        self._coefs[member], self._outputs[:, member] = coef, outputs
        _insert(
            member,
            self._coefs,
            self._outputs,
            self._heaps,
            self._sizes,
            self._surplus,
            self.medians,
        )
        self._n_members += 1


def _lengthened(array: Array) -> Array:
    longer = np.zeros((*array.shape[:-1], 2 * array.shape[-1] + 32), array.dtype)
    longer[..., : array.shape[-1]] = array
    return longer


@kernel
def _insert(
    member: int,
    coefs: Floats,
    outputs: Floats,
    heaps: Array,
    sizes: Integers,
    surplus: Floats,
    medians: Floats,
) -> None:
    """`surplus` is the lower heap's weight less the upper's: as small as can be without a minus."""
    for row in range(len(medians)):
        values, size = outputs[row], sizes[row]
        side = 1 if member > 0 and values[member] > medians[row] else 0
        moving, excess = member, surplus[row] + coefs[member] * (1 - 2 * side)
        while True:
            _push(heaps[row, side], size[side], moving, values, 1 - 2 * side)
            size[side] += 1
            if excess < 0 and size[1] > 0:
                side = 0
            elif size[0] > 1 and excess - 2 * coefs[heaps[row, 0, 0]] >= 0:
                side = 1
            else:
                break
            size[1 - side] -= 1
            moving = _pop(heaps[row, 1 - side], size[1 - side], values, 2 * side - 1)
            excess += 2 * coefs[moving] * (1 - 2 * side)
        surplus[row], medians[row] = excess, values[heaps[row, 0, 0]]


@subroutine
def _push(heap: Array, place: int, member: int, values: Floats, sign: int) -> None:
    """The member with the largest `sign * value` is on top."""
    while place > 0 and sign * values[heap[(place - 1) // 2]] < sign * values[member]:
        heap[place] = heap[(place - 1) // 2]
        place = (place - 1) // 2
    heap[place] = member


@subroutine
def _pop(heap: Array, new_size: int, values: Floats, sign: int) -> int:
    top, place = heap[0], 0
    while 2 * place + 1 < new_size:
        child = 2 * place + 1
        child += (
            child + 1 < new_size and sign * values[heap[child + 1]] > sign * values[heap[child]]
        )
        heap[place], place = heap[child], child
    _push(heap, place, heap[new_size], values, sign)
    return top
