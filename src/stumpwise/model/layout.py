"""An ensemble's trees in the form that the prediction kernels read."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from stumpwise.model.keys import HIGHEST, LAST_BIT, N_SPARE, Columns, number_keys
from stumpwise.model.tree import LEAF
from stumpwise.runtime.arrays import Array, Floats, Integers
from stumpwise.runtime.ranges import joined_ranges
from stumpwise.runtime.threads import spans

if TYPE_CHECKING:
    from stumpwise.model.ensemble import Ensemble

# A row goes to `child`, or to the next node if its key passes. A leaf leads to itself.
STEP = np.dtype([("threshold", np.int64), ("slot", np.uint32), ("child", np.uint32)])
SET = np.dtype([("start", np.int64), ("last", np.int64)])
# A leaf's first addend, where they all start, and the first score that they add to.
OUTCOME = np.dtype([("first", np.float64), ("start", np.uint32), ("output", np.uint32)])

# A tree's head is its top four levels, filled out to a complete tree in heap order.
HEAD_DEPTH = 4
N_TESTS = N_SPARE
HEAD = np.dtype(
    [
        ("depth", np.int64),  # of the whole tree
        ("output", np.int64),  # the one score that a shallow tree adds to; otherwise -1
        ("width", np.int64),
        ("has_sets", np.int64),
        ("large_sets", np.int64),  # a bit for each test that reads a spare slot
        ("slots", np.int64, N_TESTS),
        ("thresholds", np.int64, N_TESTS),
        # The node that each path ends in or, if `output` is set, the bits of what it adds.
        ("ends", np.int64, N_TESTS + 1),
        ("nodes", np.int64, N_TESTS),
        ("masks", np.int64, N_TESTS),  # a test is `key & mask > threshold`
    ]
)
COLUMN_COST = 3.0  # processor cycles to make one cell's key
_NODES_IN_CACHE = 10_000


class Splits(NamedTuple):
    """What decides each node's way.

    A split on categories has a `start` and a `last` in `sets`, and a code goes right if
    `sides[start + min(code, last)]`. A set too sparse for that has a negative `last`, and lists
    its codes in `listed[start : start - last - 1]`, followed by the side of all other codes.
    Other nodes have 0, 0.
    """

    steps: Array
    sets: Array
    sides: Array
    listed: Integers


class Layout(NamedTuple):
    """Nodes keep their places in the ensemble, and indices count from its start."""

    columns: Columns
    splits: Splits
    heads: Array
    leaves: Array  # an OUTCOME for each node
    addends: Floats  # the leaves' values times their members' coefficients
    by_row: bool  # whether a row's scores lie side by side, which suits wide leaves
    tree_size: float  # the mean number of nodes
    cost: float  # of a row, roughly in processor cycles

    def groups(self) -> list[slice]:
        """Return runs of members small enough to stay in the cache while many rows go through."""
        return spans(len(self.heads), max(1, int(_NODES_IN_CACHE / self.tree_size)))

    def part(self, start: int, stop: int) -> "Layout":
        """Return the layout of those members. It is made at once, but reads all the columns."""
        heads = self.heads[start:stop]
        return self._replace(heads=heads, cost=_row_cost(self.columns, heads))


def lay_out(ensemble: "Ensemble") -> Layout:
    nodes, roots = ensemble.nodes, ensemble.node_starts[:-1]
    sizes = ensemble.node_starts[1:] - roots
    n_values = ensemble.value_starts[1:] - ensemble.value_starts[:-1]
    widths = n_values // ((sizes + 1) // 2)
    is_split = nodes["feature"] != LEAF
    columns, splits = _splits(ensemble, is_split, sizes)
    addends = ensemble.values * ensemble.coefs.repeat(n_values)
    leaves = np.empty(len(nodes), OUTCOME)
    numbers = np.where(is_split, 0, nodes["child"])
    leaves["start"] = ensemble.value_starts[:-1].repeat(sizes) + widths.repeat(sizes) * numbers
    leaves["first"] = addends[leaves["start"]]
    leaves["output"] = nodes["output"]
    by_row = bool(widths.max(initial=1) > 1)

    heads, ends = _heads(splits, roots, first_spare=2 * len(columns.ids))
    heads["width"] = widths
    heads["depth"] = depths = np.maximum.reduceat(ensemble.node_depths, roots)
    outputs = nodes["output"][ends]
    adds = (depths <= HEAD_DEPTH) & (outputs == outputs[:, :1]).all(axis=1) & (not by_row)
    heads["output"] = np.where(adds, outputs[:, 0], -1)
    heads["ends"] = np.where(adds[:, None], leaves["first"][ends].view(np.int64), ends)
    tree_size = len(nodes) / len(roots) if len(roots) else 1
    return Layout(
        columns, splits, heads, leaves, addends, by_row, tree_size, _row_cost(columns, heads)
    )


def member_costs(heads: Array) -> Floats:
    """Return roughly how many processor cycles each member takes for a row."""
    in_head = np.minimum(heads["depth"], HEAD_DEPTH)
    to_add = (heads["output"] < 0) * (2.5 + heads["width"] / 4)
    to_look_up = 1.5 * np.bitwise_count(heads["large_sets"])
    return to_look_up + 0.1 + 0.12 * 2.0**in_head + 3 * (heads["depth"] - in_head) + to_add


def _row_cost(columns: Columns, heads: Array) -> float:
    return float(COLUMN_COST * len(columns.ids) + member_costs(heads).sum())


def _splits(ensemble: "Ensemble", is_split: Array, sizes: Integers) -> tuple[Columns, Splits]:
    nodes = ensemble.nodes
    is_set = is_split & np.isnan(nodes["threshold"])
    is_number = is_split & ~is_set
    # Leaves read any column that is in use, to no effect.
    ids = 2 * nodes["feature"].astype(np.int64) + is_set
    ids = np.where(is_split, ids, ids.max(initial=0))
    is_used = np.bincount(ids, minlength=1) > 0
    steps = np.empty(len(nodes), STEP)
    steps["slot"] = 2 * (is_used.cumsum() - 1)[ids] + (is_number & ~nodes["missing_left"])
    steps["threshold"] = np.where(is_number, number_keys(nodes["threshold"]), HIGHEST)
    steps["child"] = ensemble.left_children
    columns = Columns(is_used.nonzero()[0] if len(nodes) else np.zeros(1, np.int64))
    if not is_set.any():
        no_sets = np.zeros(0, SET), np.zeros(1, np.uint8), np.zeros(0, np.int32)
        return columns, Splits(steps, *no_sets)
    at = is_set.nonzero()[0]
    starts = ensemble.category_starts[:-1].repeat(sizes)[at] + nodes["set_start"][at]
    sets = np.zeros(len(nodes), SET)
    sets["start"][at], sets["last"][at], sides, listed = _sets(
        ensemble.categories, starts, nodes[at]
    )
    return columns, Splits(steps, sets, sides, listed)


def _sets(categories: Integers, starts: Integers, nodes: Array) -> tuple[Array, ...]:
    sizes = (nodes["set_stop"] - nodes["set_start"]).astype(np.int64)
    codes = categories[joined_ranges(starts, sizes)]
    others_right = ~nodes["missing_left"]
    last = np.ones(len(nodes), np.int64)
    last[sizes > 0] += categories[(starts + sizes - 1)[sizes > 0]]
    # A table is never more than a few times the size of the list that it stands for.
    tabled = last <= 512 + 32 * sizes
    room = np.where(tabled, last + 1, 0)
    start = 1 + room.cumsum() - room
    sides = np.concatenate([[False], others_right.repeat(room)])
    sides[(start.repeat(sizes) + codes)[tabled.repeat(sizes)]] ^= True
    ends = sizes[~tabled].cumsum()
    listed = np.insert(codes[~tabled.repeat(sizes)], ends, others_right[~tabled])
    start[~tabled] = ends - sizes[~tabled] + np.arange(len(ends))
    last[~tabled] = -1 - sizes[~tabled]
    return start, last, sides.view(np.uint8), listed.astype(np.int32)


def heaps_below(steps: Array, roots: Integers) -> Integers:
    """Return the nodes of a head's tests and then of its ends. A leaf fills all below it."""
    heap = np.empty((len(roots), 2 * N_TESTS + 1), np.int64)
    heap[:, 0] = roots
    for level in range(HEAD_DEPTH):
        first, stop = 2**level - 1, 2 ** (level + 1) - 1
        parents = heap[:, first:stop]
        heap[:, stop : 2 * stop + 1 : 2] = left = steps["child"][parents]
        heap[:, stop + 1 : 2 * stop + 1 : 2] = left + (left != parents)
    return heap


def _heads(splits: Splits, roots: Integers, first_spare: int) -> tuple[Array, Integers]:
    heap = heaps_below(splits.steps, roots)
    heads = np.zeros(len(roots), HEAD)
    heads["masks"] = -1
    heads["nodes"] = tests = heap[:, :N_TESTS]
    heads["slots"] = splits.steps["slot"][tests]
    heads["thresholds"] = splits.steps["threshold"][tests]
    if len(splits.sets):
        heads["has_sets"] = np.logical_or.reduceat(splits.sets["last"] != 0, roots)
        _test_sets(heads, splits, first_spare)
    return heads, heap[:, N_TESTS:]


def _test_sets(heads: Array, splits: Splits, first_spare: int) -> None:
    """A set of small codes becomes a mask. For another, the kernel puts 0 or 1 in a spare slot."""
    at = members, places = splits.sets["last"][heads["nodes"]].nonzero()
    sets = splits.sets[heads["nodes"][at]]
    is_small = (sets["last"] > 0) & (sets["last"] <= LAST_BIT)
    small = sets[is_small, None]
    sides = splits.sides[small["start"] + np.minimum(np.arange(LAST_BIT + 1), small["last"])]
    masks = np.ones(len(sets), np.int64)
    masks[is_small] = np.packbits(sides, axis=1, bitorder="little").view("<i8").ravel()
    heads["masks"][at], heads["thresholds"][at] = masks, 0
    heads["slots"][at] = np.where(is_small, heads["slots"][at] + 1, first_spare + places)
    np.bitwise_or.at(heads["large_sets"], members[~is_small], 1 << places[~is_small])
