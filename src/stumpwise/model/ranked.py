"""A quicker way through deep trees on numbers, for large tables.

Each key is first replaced by its rank among the thresholds of its column. A rank is one byte, so
an instruction tests eight times as many rows, and eight times as many stay in the cache. Ranking
costs as much as dozens of trees, and its set-up as much as thousands of rows, which is why it is
not the only way.
"""

from typing import Any, NamedTuple

import numpy as np

from stumpwise.model.descent import BYTE_LANES, descend
from stumpwise.model.keys import HIGHEST, Keys, aligned
from stumpwise.model.layout import HEAD, HEAD_DEPTH, N_TESTS, Layout, heaps_below
from stumpwise.model.walking import add_leaves, walk
from stumpwise.runtime.arrays import Array, Floats, Integers
from stumpwise.runtime.jit import U, kernel

LEAST_ROWS = 30_000

_CROWN_DEPTH = 2 * HEAD_DEPTH
_N_ENDS = N_TESTS + 1
_LEVELS = np.array([place.bit_length() for place in range(1, _N_ENDS)])
_TOP_RANK = 255  # a column with more thresholds than this takes several planes of bytes
_RANKING_COST = 14  # processor cycles a plane, for a row
_LEAST_SAVING = 0.15
_BLOCK = 1024


class Ranked(NamedTuple):
    """Trees that test ranks. The top eight levels of each, its crown, are two layers of heads.

    A row's byte starts at 0. Each head in turn moves on the rows whose byte is its `output`: the
    top one sets the high four bits, and a lower one the rest.
    """

    edges: Integers  # (n_planes, 256): ascending thresholds
    columns: Integers  # for each plane
    steps: Array
    crowns: Array  # the heads of all the members
    crown_starts: Integers
    ends: Integers  # (n_members, 256): the node that each byte stands for
    saving: float  # as a share of the layout's cost


def is_large(layout: Layout, n_rows: int) -> bool:
    """Whether that many rows would repay the set-up."""
    return n_rows >= max(LEAST_ROWS, 50 * len(layout.leaves) / (len(layout.heads) or 1))


def ranked_trees(layout: Layout) -> Ranked | None:
    """Return the trees in terms of ranks, if they can be, and if that would save time."""
    depths = layout.heads["depth"]
    if len(layout.splits.sets) or layout.tree_size < 2 * _N_ENDS:
        return None
    steps, edges, columns = _planes(layout.splits.steps)
    crowns, crown_starts, ends = _crowns(steps, layout.heads["nodes"][:, 0], depths)
    cost = _RANKING_COST * len(edges) + (2.0 ** crowns["depth"] + 4).sum() / 48
    cost += (3.5 + layout.heads["width"] / 4 + 2.5 * (depths - _CROWN_DEPTH).clip(min=0)).sum()
    saving = 1 - cost / layout.cost
    ranked = Ranked(edges, columns, steps, crowns, crown_starts, ends, saving)
    return ranked if saving >= _LEAST_SAVING else None


def _planes(steps: Array) -> tuple[Array, Integers, Integers]:
    """Return steps that test planes of ranks, and each plane's thresholds and column."""
    is_split = steps["child"] != np.arange(len(steps))
    tests = steps[is_split]
    thresholds, which = np.unique(tests["threshold"], return_inverse=True)
    pairs = (tests["slot"] >> 1).astype(np.int64) * len(thresholds) + which
    pairs, which = np.unique(pairs, return_inverse=True)
    columns, numbers = np.divmod(pairs, len(thresholds))
    ranks = (np.arange(len(pairs)) - np.searchsorted(columns, columns)) % _TOP_RANK
    planes = (ranks == 0).cumsum() - 1
    edges = np.full((planes[-1] + 1, _TOP_RANK + 1), HIGHEST)
    edges[planes, ranks] = thresholds[numbers]
    steps = steps.copy()
    steps["threshold"], steps["slot"] = _TOP_RANK, 0
    steps["threshold"][is_split] = ranks[which]
    steps["slot"][is_split] = 2 * planes[which] + (tests["slot"] & 1)
    return steps, edges, columns[ranks == 0]


def _crowns(steps: Array, roots: Integers, depths: Integers) -> tuple[Array, Integers, Integers]:
    upper = heaps_below(steps, roots)
    # The top head is no deeper than it has to be, since a few full heads beat many small ones.
    top = (depths[:, None] - HEAD_DEPTH).clip(0, HEAD_DEPTH)
    exits, is_unused = np.divmod(np.arange(_N_ENDS), _N_ENDS >> top)
    lower = heaps_below(steps, np.take_along_axis(upper, 2**top - 1 + exits, axis=1).ravel())
    heaps = np.concatenate([upper[:, None], lower.reshape(len(roots), _N_ENDS, -1)], axis=1)
    tests = heaps[..., :N_TESTS]
    is_split = steps["child"][tests] != tests
    is_split[:, 0] &= top >= _LEVELS
    is_split[:, 1:, 0] &= is_unused == 0
    at = members, places = is_split[..., 0].nonzero()
    heads = np.zeros(len(members), HEAD)
    heads["depth"] = (is_split[at] * _LEVELS).max(axis=1)
    heads["slots"], heads["thresholds"] = steps["slot"][tests[at]], steps["threshold"][tests[at]]
    heads["output"] = entries = (places - 1).clip(min=0) * _N_ENDS
    heads["ends"] = entries[:, None] + np.outer(np.where(places, 1, _N_ENDS), np.arange(_N_ENDS))
    ends = lower[:, N_TESTS:].reshape(len(roots), -1).astype(np.uint32)
    return heads, np.searchsorted(members, np.arange(len(roots) + 1)), ends


def add_ranked(layout: Layout, ranked: Ranked, keys: Keys, totals: Floats, *steps: int) -> None:
    """Add the members' outputs to a flat array with those steps between rows and scores."""
    # An odd number of cache lines spreads the planes over the cache's sets.
    stride = (-(-keys.n_rows // BYTE_LANES) | 1) * BYTE_LANES
    ranks = aligned(2 * len(ranked.edges) * stride // 8, np.int64).view(np.uint8)
    offsets = np.arange(0, len(ranks), stride)
    _rank(ranked.edges, ranked.columns, keys.flat, keys.offsets, keys.n_rows, ranks, offsets)
    trees = (
        ranked.crowns,
        layout.splits._replace(steps=ranked.steps),
        (layout.leaves, layout.addends),
    )
    rows = ranks, offsets, keys.n_rows, (totals, *steps)
    scratch = np.empty(_BLOCK, np.uint8), np.empty(_BLOCK, np.int64), np.empty(_BLOCK, np.uint32)
    for group in layout.groups():
        members = layout.heads[group], ranked.crown_starts[group.start :], ranked.ends[group]
        _add_members(*members, *trees, *rows, *scratch)


@kernel
def _rank(
    edges: Integers,
    columns: Integers,
    keys: Integers,
    key_offsets: Integers,
    n_rows: int,
    ranks: Array,
    offsets: Integers,
) -> None:
    """Count the edges below each key. As with keys, a plane has two slots, which may be one."""
    for slot in range(len(offsets)):
        plane, first = slot >> 1, key_offsets[2 * columns[slot >> 1]]
        source, target = key_offsets[2 * columns[plane] + (slot & 1)], offsets[slot]
        if slot & 1 and source == first:
            offsets[slot] = offsets[slot - 1]
            continue
        own = edges[plane]
        for r in range(n_rows):
            key, rank = keys[U(source + r)], 0
            for bit in range(7, -1, -1):
                rank += (key > own[U(rank + (1 << bit) - 1)]) << bit
            ranks[U(target + r)] = rank


@kernel
def _add_members(
    heads: Array,
    crown_starts: Integers,
    ends: Integers,
    crowns: Array,
    splits: Any,
    outcomes: Any,
    ranks: Array,
    offsets: Integers,
    n_rows: int,
    out: Any,
    reached: Array,
    at: Integers,
    active: Integers,
) -> None:
    for start in range(0, n_rows, _BLOCK):
        stop = min(start + _BLOCK, n_rows)
        for t in range(len(heads)):
            for i in range(stop - start):
                reached[U(i)] = 0
            for i in range(crown_starts[t], crown_starts[t + 1]):
                descend(crowns[i], ranks, offsets, start, stop, reached, -start)
            for i in range(stop - start):
                at[U(i)] = ends[U(t), reached[U(i)]]
            levels = heads[t].depth - _CROWN_DEPTH
            walk(splits, False, levels, ranks, offsets, start, stop, at, active)
            add_leaves(outcomes, heads[t].width, at, start, stop, out)
