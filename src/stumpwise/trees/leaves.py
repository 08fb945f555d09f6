"""A finished tree: writing it out, and reaching its rows leaf by leaf."""

from stumpwise.model.tree import LEAF
from stumpwise.runtime.arrays import Array, Floats
from stumpwise.runtime.crew import Task
from stumpwise.runtime.instructions import lowest_bit
from stumpwise.runtime.jit import U, bookkeeping, subroutine
from stumpwise.trees.histograms import weigh, weight_of
from stumpwise.trees.planning import chain_runs
from stumpwise.trees.workspace import NONE, Workspace


@bookkeeping
def write_tree(space: Workspace, out: Array, mass: Floats, codes: Array) -> int:
    """Fill a model's nodes and the (leaves, channels) masses. Return how many codes there are."""
    for stripe in space.stripes:
        stripe.first_run = NONE
    n_leaves = n_codes = 0
    for index in range(space.n_nodes):
        node, written = space.nodes[index], out[index]
        written.cover = node.weight / space.nodes[0].weight if space.nodes[0].weight > 0 else 1.0
        written.set_start = n_codes
        if node.child == NONE:
            written.feature, written.child, node.leaf = LEAF, n_leaves, n_leaves
            space.leaf_nodes[n_leaves] = index
            for part in range(node.part, node.part_stop):
                for lane in range(space.used_lanes):
                    channel = space.parts[part].group * space.used_lanes + lane
                    mass[n_leaves, channel] = space.all_mass[part, lane]
            n_leaves += 1
            if node.part < node.part_stop:
                chain_runs(space, index, NONE)
        else:
            split, feature = node.split, space.bins.features[node.split.feature]
            written.feature, written.child = split.feature, node.child
            written.threshold, written.missing_left = split.threshold, split.missing_left != 0
            written.gain = max(split.gain, 0.0)
            for place in range(len(space.sets[0]) if feature.categorical else 0):
                word = space.sets[split.set, place]
                while word:
                    member = 64 * place + lowest_bit(word)
                    if n_codes < len(codes):
                        codes[n_codes] = space.bins.value[feature.edges + member]
                    n_codes += 1
                    word &= word - U(1)
        written.set_stop = n_codes
    return n_codes


@Task
def weigh_leaf(space: Workspace, leaf: int, thread: int) -> None:
    """Sum a leaf's rows, the passive ones too, into `leaf_table`."""
    node, sums = space.nodes[space.leaf_nodes[leaf]], space.desks[thread].lane_sums
    for part in space.parts[node.part : node.part_stop]:
        for lane in range(space.lanes):
            sums[lane] = 0.0
        for run in space.runs[part.run : part.run_stop]:
            weigh(space, run, sums)
        for lane in range(space.used_lanes):
            space.leaf_table[leaf, part.group * space.used_lanes + lane] = sums[lane]


@Task
def add_to_rows(space: Workspace, index: int, thread: int) -> None:
    """Add each leaf's value, from `leaf_table`, to `row_out` for the rows of a stripe."""
    out, place = space.row_out[space.stripes[index].start :], space.stripes[index].first_run
    while place != NONE:
        run = space.runs[place]
        value = space.leaf_table[space.nodes[run.node].leaf, 0]
        for row in space.lists[run.start : run.stop]:
            out[row] += value
        place = run.next


@Task
def rescale(space: Workspace, index: int, thread: int) -> None:
    """Multiply by the factors in `leaf_table`: the rows of a stripe, or a chunk of the planes."""
    if index % 2 == 0 and index // 2 < len(space.stripes):
        _rescale_rows(space, index // 2)
    elif index % 2 == 1 and space.carrying and index // 2 < space.n_groups * space.carry_chunks:
        _carry(space, index // 2 // space.carry_chunks, index // 2 % space.carry_chunks)


@subroutine
def _rescale_rows(space: Workspace, index: int) -> None:
    stripe, lanes, used = space.stripes[index], space.lanes, space.used_lanes
    stats, place = space.stats[stripe.start * space.lanes :], stripe.first_run
    while place != NONE:
        run = space.runs[place]
        factors = space.leaf_table[space.nodes[run.node].leaf][stripe.group * space.used_lanes :]
        if used == 1:
            factor = factors[0]
            for row in space.lists[run.start : run.stop]:
                stats[row * lanes] *= factor
        else:
            for row in space.lists[run.start : run.stop]:
                for lane in range(used):
                    stats[row * lanes + lane] *= factors[lane]
        place = run.next


@subroutine
def _carry(space: Workspace, group: int, chunk: int) -> None:
    """Make a group's next root plane: the sum of its leaves' planes, each times its factor.

    One leaf has inherited the root's own plane, and goes first. The first chunk also carries the
    mass and the bound on rounding errors.
    """
    lanes, used, size = space.lanes, space.used_lanes, space.plane_size
    start = space.bins.n_slots * chunk // space.carry_chunks * lanes
    stop = space.bins.n_slots * (chunk + 1) // space.carry_chunks * lanes
    root = space.pool[group * size + start : group * size + stop]
    mass, noise = space.mass[group], 0.0
    for turn in range(2 * space.n_leaves):
        leaf, first = turn % space.n_leaves, turn < space.n_leaves
        node = space.nodes[space.leaf_nodes[leaf]]
        for index in range(node.part, node.part_stop):
            part = space.parts[index]
            if part.group != group or (part.plane == group) != first:
                continue
            plane, largest = space.pool[part.plane * size + start :], 0.0
            for lane in range(lanes):
                factor = space.leaf_table[leaf, group * used + lane] if lane < used else 1.0
                largest = max(largest, factor * (lane < used))
                _add_scaled(root[lane:], plane[lane:], factor, lanes, first)
                if chunk == 0:
                    mass[lane] = factor * space.mass[index, lane] + (0.0 if first else mass[lane])
            noise += largest * part.noise
    if chunk == 0:
        space.parts[group].noise = noise + weight_of(space, mass)


@subroutine
def _add_scaled(total: Floats, term: Floats, factor: float, step: int, in_place: bool) -> None:
    if in_place:
        for k in range((len(total) + step - 1) // step):
            total[k * step] *= factor
    else:
        for k in range((len(total) + step - 1) // step):
            total[k * step] += factor * term[k * step]
