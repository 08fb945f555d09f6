"""Sending rows down a tree one test at a time: for deep levels, and large sets of categories."""

from typing import Any

import numpy as np

from stumpwise.model.layout import N_TESTS
from stumpwise.runtime.arrays import Array, Integers
from stumpwise.runtime.jit import U, inlined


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
def answer_sets(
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
def walk(
    splits: Any,
    has_sets: bool,
    levels: int,
    keys: Integers,
    offsets: Integers,
    start: int,
    stop: int,
    at: Integers,
    active: Integers,
) -> None:
    """Move `at` down to the leaves, a level at a time so that rows overlap."""
    steps, n_rows = splits[0], stop - start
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


@inlined
def add_leaves(outcomes: Any, width: int, at: Integers, start: int, stop: int, out: Any) -> None:
    """Add the addends of the leaf that each row has reached to its totals."""
    leaves, addends = outcomes
    totals, row_step, output_step = out
    if row_step == 1:
        for i in range(stop - start):
            leaf = leaves[U(at[U(i)])]
            totals[U(leaf.output * output_step + start + i)] += leaf.first
        return
    for i in range(stop - start):
        leaf = leaves[U(at[U(i)])]
        source, target = leaf.start, (start + i) * row_step + leaf.output
        for k in range(width):
            totals[U(target + k)] += addends[U(source + k)]
