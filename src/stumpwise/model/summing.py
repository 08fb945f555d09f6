"""Adding up the members' outputs.

A row's addends are added one by one in the members' order, whichever way a tree is descended. So
its score is the same to the bit in any batch, on any thread and on any processor.
"""

from collections.abc import Callable

import numpy as np

from stumpwise.inputs.table import Table
from stumpwise.model.descent import descent
from stumpwise.model.keys import Batch, Keys, aligned
from stumpwise.model.layout import HEAD_DEPTH, MASK_BITS, Layout
from stumpwise.runtime.arrays import Array, Floats, Integers
from stumpwise.runtime.jit import U, inlined, kernel
from stumpwise.runtime.threads import map_in_threads, spans

_BLOCK = 128  # rows that go through all the trees together, their keys in the nearest cache
_DEEP_BLOCK = 1024  # deep trees are larger than the keys, so more rows share a visit to one
_BATCH_CELLS = 1 << 19
_CYCLES_FOR_A_THREAD = 2e6
_STEPS_A_PASS = 3

_descend_one, _descend_two, _descend_head = descent(1), descent(2), descent(HEAD_DEPTH)


def for_each_sum(
    use: Callable[[slice, Floats], None],
    layout: Layout,
    initial: Floats,
    table: Table,
    n_threads: int,
) -> None:
    """Call `use(span, totals)` on spans of rows that cover the table."""

    def job(batch: Batch, span: slice) -> None:
        use(span, sums(layout, batch.keys(layout.columns), initial))

    for_each_batch(job, table, layout, len(initial), n_threads)


def for_each_batch(
    job: Callable[[Batch, slice], None],
    table: Table,
    layout: Layout,
    n_outputs: int,
    n_threads: int,
) -> None:
    """Call `job(batch, span)` on batches that cover the table and stay in the cache."""
    features = layout.columns.features
    size = min(max(_BATCH_CELLS // (len(features) + n_outputs), _BLOCK), 1 << 14)
    if table.n_rows * layout.cost < _CYCLES_FOR_A_THREAD:
        n_threads = 1
    else:
        n_batches = -(-table.n_rows // (size * n_threads)) * n_threads
        size = -(-table.n_rows // n_batches)
    map_in_threads(
        lambda span: job(Batch(table, span, features), span), spans(table.n_rows, size), n_threads
    )


def sums(layout: Layout, keys: Keys, initial: Floats) -> Floats:
    """Return `initial`, for all rows or for each, plus the addends, as (n_rows, n_outputs)."""
    n_outputs = initial.shape[-1]
    flat = aligned(n_outputs * keys.stride, np.float64)
    if layout.by_row:
        totals, steps = flat.reshape(-1, n_outputs), (n_outputs, 1)
    else:
        totals, steps = flat.reshape(n_outputs, -1).T, (1, keys.stride)
    totals[keys.n_rows :] = 0
    totals = totals[: keys.n_rows]
    totals[:] = initial
    block = min(keys.stride, _DEEP_BLOCK if len(layout.leaves) > 64 * len(layout.heads) else _BLOCK)
    at, active = np.empty(block, np.int64), np.empty(block, np.uint32)
    trees = layout.heads, *layout.splits, layout.leaves, layout.addends
    _add_members(*trees, keys.flat, keys.offsets, keys.n_rows, flat, *steps, at, active)
    return totals


@inlined
def set_goes_right(code: int, start: int, last: int, sides: Array, listed: Integers) -> int:
    if last >= 0:
        return sides[U(start) + min(U(code), U(last))]
    low, high = start, start - last - 1
    others = listed[high]
    while low < high:
        middle = (low + high) >> 1
        if listed[middle] == code:
            return 1 - others
        low, high = (middle + 1, high) if listed[middle] < code else (low, middle)
    return others


@kernel
def _add_members(
    heads: Array,
    steps: Array,
    sets: Integers,
    sides: Array,
    listed: Integers,
    leaves: Integers,
    addends: Floats,
    keys: Integers,
    offsets: Integers,
    n_rows: int,
    totals: Floats,
    row_step: int,
    output_step: int,
    at: Integers,
    active: Integers,
) -> None:
    for start in range(0, n_rows, len(at)):
        stop = min(start + len(at), n_rows)
        for t in range(len(heads)):
            head = heads[t]
            if head.has_sets:
                for i in range((1 << min(head.depth, HEAD_DEPTH)) - 1):
                    node = U(head.nodes[i])
                    first, last, mask = sets[node, 0], sets[node, 1], head.masks[i]
                    codes, answers = offsets[steps[node].slot], offsets[U(head.slots[i])]
                    if 0 < last < MASK_BITS:
                        for r in range(start, stop):
                            code = min(keys[U(codes + r)], MASK_BITS - 1)
                            keys[U(answers + r)] = mask >> code & 1
                    elif last:
                        for r in range(start, stop):
                            code = keys[U(codes + r)]
                            keys[U(answers + r)] = set_goes_right(code, first, last, sides, listed)
            if head.output >= 0:
                shift = head.output * output_step
                if head.depth <= 1:
                    _descend_one(head, keys, offsets, start, stop, totals, shift)
                elif head.depth == 2:
                    _descend_two(head, keys, offsets, start, stop, totals, shift)
                else:
                    _descend_head(head, keys, offsets, start, stop, totals, shift)
                continue
            _descend_head(head, keys, offsets, start, stop, at, -start)

            n_active, levels, has_sets = stop - start, head.depth - HEAD_DEPTH, head.has_sets
            for i in range(n_active if levels > 0 else 0):
                active[U(i)] = i
            while levels > 0 and n_active:
                n_kept = 0
                for i in range(n_active):
                    row = active[U(i)]
                    node = U(at[row])
                    for _ in range(_STEPS_A_PASS):
                        step = steps[node]
                        key = keys[U(offsets[step.slot] + start + row)]
                        right = np.int64(key > step.threshold)
                        if has_sets:
                            right |= set_goes_right(
                                key, sets[node, 0], sets[node, 1], sides, listed
                            )
                        node = U(step.child + right)
                    at[row] = node
                    active[U(n_kept)] = row
                    n_kept += steps[node].child != node
                n_active, levels = n_kept, levels - _STEPS_A_PASS

            width = head.width
            for i in range(stop - start):
                node = U(at[U(i)])
                source, target = (
                    leaves[node, 0],
                    (start + i) * row_step + leaves[node, 1] * output_step,
                )
                if width == 1:
                    totals[U(target)] += addends[source]
                else:
                    for k in range(width):
                        totals[U(target + k)] += addends[U(source + k)]
