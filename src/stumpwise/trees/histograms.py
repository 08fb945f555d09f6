"""Sums over rows: a part's mass, and its plane.

Of two siblings only the smaller is summed, class by class. The other is the parent less that one,
unless the subtraction would leave mostly rounding error.
"""

from typing import Any

from stumpwise.runtime.arrays import Array, Floats
from stumpwise.runtime.crew import Task
from stumpwise.runtime.instructions import add_lanes, load_lanes, prefetch
from stumpwise.runtime.jit import U, inlined, reordered, subroutine
from stumpwise.trees.workspace import NOISE_LIMIT, NONE, Workspace

_AHEAD = 24  # rows


@Task
def measure(space: Workspace, index: int, thread: int) -> None:
    """Do one job for one block of features. The first block also records the masses."""
    n_blocks, n_plane_jobs = len(space.bins.blocks), space.n_plane_jobs
    planed = index < n_plane_jobs * n_blocks
    block = index // n_plane_jobs if planed else 0
    job = space.jobs[index % n_plane_jobs if planed else index - n_plane_jobs * (n_blocks - 1)]
    sums, part = space.desks[thread].lane_sums, job.scanned
    while True:
        for lane in range(space.lanes):
            sums[lane] = 0.0
        weigh(space, space.parts[part], False, sums)
        weight = weight_of(space, sums)
        if planed:
            _fill(space, space.parts[part], space.bins.blocks[block])
        if block == 0:
            _record(space, part, sums, weight)
        if part == job.derived or job.derived == NONE:
            return
        part = job.derived
        for lane in range(space.lanes):
            sums[lane] = space.mass[job.parent, lane] - sums[lane]
        noise = space.parts[job.parent].noise + weight
        if noise <= NOISE_LIMIT * weight_of(space, sums):
            break
    if block == 0:
        _record(space, part, sums, noise)
    if planed:
        first, stop = space.bins.blocks[block].slot, space.bins.blocks[block].slot_stop
        whole = space.pool[space.parts[part].plane * space.plane_size :]
        taken = space.pool[space.parts[job.scanned].plane * space.plane_size :]
        for k in range(U(first * space.lanes), U(stop * space.lanes)):
            whole[k] -= taken[k]


@inlined
def _record(space: Workspace, part: int, sums: Floats, noise: float) -> None:
    space.parts[part].noise = noise
    for lane in range(space.lanes):
        space.mass[part, lane] = sums[lane]


@subroutine
def weight_of(space: Workspace, mass: Floats) -> float:
    weight = 0.0
    for lane in range(space.weight_lanes):
        weight += mass[lane]
    return weight


@subroutine
def weigh(space: Workspace, part: Any, passive_too: bool, sums: Floats) -> None:
    """Add the lanes of a part's rows to `sums`."""
    lanes = space.lanes
    for run in space.runs[part.run : part.run_stop]:
        if passive_too or not run.passive:
            rows, first_row = space.lists[run.start : run.stop], space.stripes[run.stripe].start
            for start in range(0, len(rows), 512):  # short sums lose less to rounding
                batch = rows[start : start + 512]
                for lane in range(lanes):
                    sums[lane] += _sum_at(space.stats[first_row * lanes + lane :], batch, lanes)


@reordered
def _sum_at(values: Floats, rows: Array, stride: int) -> float:
    total = 0.0
    for k in range(len(rows)):
        total += values[U(rows[U(k)]) * U(stride)]
    return total


@subroutine
def _fill(space: Workspace, part: Any, block: Any) -> None:
    plane, lanes = space.pool[part.plane * space.plane_size :], space.lanes
    for k in range(U(block.slot * lanes), U(block.slot_stop * lanes)):
        plane[k] = 0.0
    slots = space.bins.slots[block.first : block.first + block.width]
    for run in space.runs[part.run : part.run_stop]:
        if run.passive:
            continue
        if block.width == 0:
            add_lists(space, run, block, plane)
            continue
        rows, first_row = space.lists[run.start : run.stop], space.stripes[run.stripe].start
        cells = space.bins.narrow[block.start + first_row * block.width :]
        stats = space.stats[first_row * lanes :]
        if lanes == 1:
            _add_bytes(cells, slots, stats, rows, plane, 1, 1)
        elif lanes == 2:
            _add_bytes(cells, slots, stats, rows, plane, 2, 2)
        else:
            _add_bytes(cells, slots, stats, rows, plane, lanes, 4)


@inlined
def _add_bytes(
    cells: Array, slots: Array, stats: Floats, rows: Array, plane: Floats, lanes: int, at_once: int
) -> None:
    """The hottest loop there is. Four rows go together, to share the load of each slot."""
    n_rows, width, size = U(len(rows)), U(len(slots)), U(lanes)
    k = U(0)
    while k + U(4) <= n_rows:
        ahead = min(k + U(_AHEAD), n_rows - U(4))
        for step in range(4):
            prefetch(cells, U(rows[ahead + U(step)]) * width + (width >> U(1)))
            prefetch(stats, U(rows[ahead + U(step)]) * size)
        a, b, c, d = U(rows[k]), U(rows[k + U(1)]), U(rows[k + U(2)]), U(rows[k + U(3)])
        lane = U(0)
        while lane < size:
            of_a = load_lanes(stats, a * size + lane, at_once)
            of_b = load_lanes(stats, b * size + lane, at_once)
            of_c = load_lanes(stats, c * size + lane, at_once)
            of_d = load_lanes(stats, d * size + lane, at_once)
            for j in range(width):
                slot = U(slots[j])
                add_lanes(plane, (slot + cells[a * width + j]) * size + lane, of_a, at_once)
                add_lanes(plane, (slot + cells[b * width + j]) * size + lane, of_b, at_once)
                add_lanes(plane, (slot + cells[c * width + j]) * size + lane, of_c, at_once)
                add_lanes(plane, (slot + cells[d * width + j]) * size + lane, of_d, at_once)
            lane += U(at_once)
        k += U(4)
    while k < n_rows:
        a = U(rows[k])
        for j in range(width):
            for lane in range(size):
                plane[(U(slots[j]) + cells[a * width + j]) * size + lane] += stats[a * size + lane]
        k += U(1)


@subroutine
def add_lists(space: Workspace, run: Any, block: Any, plane: Floats) -> None:
    """Add a run to a plane, for a block that lists each row's slots."""
    first_row, size = space.stripes[run.stripe].start, U(space.lanes)
    starts, slots = space.bins.list_starts[block.start + first_row :], space.bins.list_slots
    stats = space.stats[first_row * space.lanes :]
    for row in space.lists[run.start : run.stop]:
        first, stop = U(starts[row]), U(starts[U(row) + U(1)])
        for lane in range(size):
            amount = stats[U(row) * size + lane]
            for at in range(first, stop):
                plane[U(slots[at]) * size + lane] += amount
