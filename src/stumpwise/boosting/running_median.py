"""Each row's weighted median, kept up to date as members are added."""

import numpy as np

from stumpwise.runtime.arrays import Array, Floats
from stumpwise.runtime.crew import Crew, Task
from stumpwise.runtime.jit import subroutine
from stumpwise.runtime.structs import Struct

_SPAN = 256  # rows in a task
# `key` is a member's output, negated in the upper heap, so the largest is on top of both.
_ENTRY = np.dtype([("key", np.float64), ("coef", np.float64)])


class _Heaps(Struct):
    entries: Array  # (places, 2 * rows): the tops, which are read most, lie side by side
    sizes: Array
    surplus: Floats  # the lower heap's weight less the upper's: the least that is not negative
    medians: Floats
    outputs: Floats
    coef: float


class RunningMedian:
    """Two heaps for each row: the members up to the median, and those above it."""

    def __init__(self, n_rows: int, crew: Crew | None = None) -> None:
        self.medians, self._crew, self._n_members = np.zeros(n_rows), crew or Crew(1), 0
        self._heaps = _Heaps(
            entries=np.zeros((0, 2 * n_rows), _ENTRY),
            sizes=np.zeros(2 * n_rows, np.int64),
            surplus=np.zeros(n_rows),
            medians=self.medians,
            outputs=np.zeros(n_rows),
            coef=0.0,
        )

    def add(self, outputs: Floats, coef: float) -> None:
        heaps = self._heaps
        self._n_members += 1
        if self._n_members > len(heaps.entries):
            longer = np.zeros((4 * self._n_members + 60, len(heaps.sizes)), _ENTRY)
            used = heaps.sizes.max(initial=0)
            longer[:used].view(np.float64)[:] = heaps.entries[:used].view(np.float64)
            heaps.entries = longer
        heaps.outputs[:], heaps.coef = outputs, coef
        self._crew.run(_insert, -(-len(outputs) // _SPAN), heaps)


@Task
def _insert(heaps: _Heaps, index: int, thread: int) -> None:
    tops = heaps.entries[0]
    for row in range(index * _SPAN, min((index + 1) * _SPAN, len(heaps.medians))):
        lower, output, coef = 2 * row, heaps.outputs[row], heaps.coef
        side = 1 if heaps.sizes[lower] and output > heaps.medians[row] else 0
        key, surplus = output * (1 - 2 * side), heaps.surplus[row] + coef * (1 - 2 * side)
        while True:
            _push(heaps, lower + side, heaps.sizes[lower + side], key, coef)
            heaps.sizes[lower + side] += 1
            if surplus < 0 and heaps.sizes[lower + 1]:
                side = 0
            elif heaps.sizes[lower] > 1 and surplus - 2 * tops[lower].coef >= 0:
                side = 1
            else:
                break
            key, coef = -tops[lower + 1 - side].key, tops[lower + 1 - side].coef
            _pop(heaps, lower + 1 - side)
            surplus += 2 * coef * (1 - 2 * side)
        heaps.surplus[row], heaps.medians[row] = surplus, tops[lower].key


@subroutine
def _push(heaps: _Heaps, heap: int, place: int, key: float, coef: float) -> None:
    entries = heaps.entries
    while place > 0 and entries[(place - 1) >> 1, heap].key < key:
        entry, parent = entries[place, heap], entries[(place - 1) >> 1, heap]
        entry.key, entry.coef, place = parent.key, parent.coef, (place - 1) >> 1
    entries[place, heap].key, entries[place, heap].coef = key, coef


@subroutine
def _pop(heaps: _Heaps, heap: int) -> None:
    heaps.sizes[heap] -= 1
    entries, size, place = heaps.entries, heaps.sizes[heap], 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += child + 1 < size and entries[child + 1, heap].key > entries[child, heap].key
        entry, larger = entries[place, heap], entries[child, heap]
        entry.key, entry.coef, place = larger.key, larger.coef, child
    _push(heaps, heap, place, entries[size, heap].key, entries[size, heap].coef)
