"""Adding up the members' outputs.

A row's addends are added one by one in the members' order, whichever way a tree is descended. So
its score is the same to the bit in any batch, on any thread and on any processor.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from stumpwise.inputs.table import Table
from stumpwise.model.descent import descend
from stumpwise.model.keys import Batch, Keys, aligned
from stumpwise.model.layout import HEAD_DEPTH, N_TESTS, Layout
from stumpwise.runtime.arrays import Array, Floats, Integers
from stumpwise.runtime.jit import U, inlined, kernel
from stumpwise.runtime.threads import map_in_threads, spans

_BLOCK = 256  # rows that go through all the trees together, their keys in the nearest cache
_DEEP_BLOCK = 1024  # deep trees are larger than the keys, so more rows share a visit to one
_SPAN_CELLS = 1 << 17  # their keys fill a second-level cache
_SPAN_CYCLES = 5e8  # Ctrl-C waits for the spans that have begun
_CYCLES_FOR_A_THREAD = 2e6


def for_each_sum(
    use: Callable[[slice, Floats], None],
    layout: Layout,
    initial: Floats,
    table: Table,
    n_threads: int,
) -> None:
    """Call `use(span, totals)` on spans of rows that cover the table."""
    columns = layout.columns

    def job(span: slice) -> None:
        use(span, sums(layout, Batch(table, span, columns.features).keys(columns), initial))

    for_each_span(job, table.n_rows, len(columns.ids) + len(initial), layout.cost, n_threads)


def for_each_span(
    job: Callable[[slice], None], n_rows: int, width: int, cost: float, n_threads: int
) -> None:
    """Cut rows of that many cells and processor cycles into spans that stay in the cache."""
    size = max(min(_SPAN_CELLS // (width + 4), int(_SPAN_CYCLES / (cost + 1))), _BLOCK)
    if n_rows * cost < _CYCLES_FOR_A_THREAD:
        n_threads = 1
    else:
        n_spans = -(-n_rows // (size * n_threads)) * n_threads
        size = -(-n_rows // n_spans)
    map_in_threads(job, spans(n_rows, size), n_threads)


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
    block = min(keys.stride, _DEEP_BLOCK if layout.cost > 12 * len(layout.heads) else _BLOCK)
    at, active = np.empty(block, np.int64), np.empty(block, np.uint32)
    trees = layout.heads, *layout.splits, layout.leaves, layout.addends
    _add_members(*trees, keys.flat, keys.offsets, keys.n_rows, flat, *steps, at, active)
    return totals


@inlined
def _set_goes_right(code: int, start: int, last: int, sides: Array, listed: Integers) -> int:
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


@inlined
def next_node(
    splits: Any, has_sets: bool, keys: Integers, offsets: Integers, node: int, row: int
) -> int:
    steps, sets, sides, listed = splits
    step = steps[U(node)]
    key = keys[U(offsets[step.slot] + row)]
    right = np.int64(key > step.threshold)
    if has_sets:
        right |= _set_goes_right(key, sets[U(node)].start, sets[U(node)].last, sides, listed)
    return step.child + right


@inlined
def _answer_sets(
    head: Any, splits: Any, keys: Integers, offsets: Integers, start: int, stop: int
) -> None:
    """Put a 1 in a spare slot for each row that a head's large set of categories sends right."""
    steps, sets, sides, listed = splits
    for i in range(N_TESTS):
        if head.large_sets >> i & 1:
            node = U(head.nodes[i])
            first, last = sets[node].start, sets[node].last
            codes, answers = offsets[steps[node].slot], offsets[U(head.slots[i])]
            for r in range(start, stop):
                code = keys[U(codes + r)]
                keys[U(answers + r)] = _set_goes_right(code, first, last, sides, listed)


@inlined
def _most_have_arrived(steps: Array, at: Integers, n_rows: int) -> bool:
    lead = i = 0
    while i < n_rows and -4 < lead < 4:
        lead += 1 if steps[U(at[U(i)])].child == at[U(i)] else -1
        i += 1
    return lead > 0


@inlined
def _walk(
    head: Any,
    splits: Any,
    keys: Integers,
    offsets: Integers,
    start: int,
    stop: int,
    at: Integers,
    active: Integers,
) -> None:
    """Move `at` from the head's ends to the leaves, a level at a time so that rows overlap."""
    steps, has_sets = splits[0], head.has_sets != 0
    n_rows, levels = stop - start, head.depth - HEAD_DEPTH
    while levels > 0:
        for i in range(n_rows):
            at[U(i)] = next_node(splits, has_sets, keys, offsets, at[U(i)], start + i)
        levels -= 1
        if levels > 2 and _most_have_arrived(steps, at, n_rows):
            break
    # In a lopsided tree most rows have arrived by now, and it pays to list the others.
    n_active = n_rows if levels > 0 else 0
    for i in range(n_active):
        active[U(i)] = i
    for level in range(levels):
        if level % 3 == 0:
            n_listed, n_active = n_active, 0
            for i in range(n_listed):
                r = active[U(n_active)] = active[U(i)]
                n_active += steps[U(at[r])].child != at[r]
            if n_active == 0:
                break
        for i in range(n_active):
            r = active[U(i)]
            at[r] = next_node(splits, has_sets, keys, offsets, at[r], start + r)


@kernel
def _add_members(
    heads: Array,
    steps: Array,
    sets: Array,
    sides: Array,
    listed: Integers,
    leaves: Array,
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
    splits = steps, sets, sides, listed
    for start in range(0, n_rows, len(at)):
        stop = min(start + len(at), n_rows)
        for t in range(len(heads)):
            head = heads[t]
            if head.large_sets:
                _answer_sets(head, splits, keys, offsets, start, stop)
            if head.output >= 0:
                descend(head, keys, offsets, start, stop, totals, head.output * output_step)
                continue
            descend(head, keys, offsets, start, stop, at, -start)
            _walk(head, splits, keys, offsets, start, stop, at, active)
            if row_step == 1:
                for i in range(stop - start):
                    leaf = leaves[U(at[U(i)])]
                    totals[U(leaf.output * output_step + start + i)] += leaf.first
                continue
            for i in range(stop - start):
                leaf = leaves[U(at[U(i)])]
                source, target = leaf.start, (start + i) * row_step + leaf.output
                for k in range(head.width):
                    totals[U(target + k)] += addends[U(source + k)]
