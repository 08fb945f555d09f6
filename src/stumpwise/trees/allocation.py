"""Sizing a workspace for a table and a kind of tree."""

from typing import Any

import numpy as np

from stumpwise.runtime.arrays import Array, Floats, Integers
from stumpwise.trees.bins import SPARSE, Bins
from stumpwise.trees.settings import CRITERIA, SQUARED, Layout, TreeSettings
from stumpwise.trees.workspace import (
    JOB,
    MAX_PIECES,
    NODE,
    PART,
    RUN,
    SEARCH,
    STRIPE,
    Desk,
    Workspace,
)

MAX_ROWS = 700_000_000  # three lists of them are indexed by 32 bits
_UNLIMITED = 1 << 30
_PLANE_BYTES = 1 << 28  # allowed for any table; a larger one may use as much as its bins do
_SEARCH_CELLS, _CARRY_CELLS = 4096, 8192  # in one task


def lanes_for(used: int, settings: TreeSettings) -> int:
    """Return the lanes of a row: those used, one that counts rows, and padding to fill a vector."""
    lanes = used + (settings.min_samples_leaf > 1)
    return lanes if lanes <= 2 else -(-lanes // 4) * 4


def wants_planes(
    n_rows: int, n_features: int, n_slots: int, channels: int, settings: TreeSettings
) -> bool:
    """Tell whether histograms of all features are likely to fit, and to repay their cost."""
    drawn = settings.max_features or n_features
    fits = 2 * 8 * n_slots * channels <= max(_PLANE_BYTES, n_rows * n_features)
    return fits and 6 * drawn > n_features


def allocate(
    bins: Bins,
    group_sizes: Integers,
    stats: Floats,
    used: int,
    layout: Layout,
    settings: TreeSettings,
    rescaled: bool,
    shared: bool,
    n_threads: int,
) -> Workspace:
    """`rescaled` promises that weights will only change by a factor for each leaf and channel."""
    n_rows, lanes = stats.shape
    if n_rows > MAX_ROWS:
        raise ValueError(f"one machine takes up to {MAX_ROWS:,} rows; use stumpwise.dask")
    n_features, n_groups = len(bins.features), len(group_sizes)
    max_depth = settings.max_depth or _UNLIMITED
    n_leaves = min(2 ** min(max_depth, 30), settings.max_leaf_nodes or _UNLIMITED)
    sparse = bins.features["layout"][0] == SPARSE
    n_cells = len(bins.list_slots) if sparse else n_rows * n_features

    plane_size = -(-bins.n_slots * lanes // 8) * 8
    affordable = max(_PLANE_BYTES, n_cells * (16 if sparse else 1)) // (8 * plane_size)
    n_planes = n_leaves * n_groups
    carrying = (
        rescaled
        and len(bins.blocks) > 0
        and settings.subsample == 1
        and settings.trimming == 0
        and n_planes <= affordable
        and n_leaves * (1 + n_groups / 2) * bins.n_slots < 1.2 * n_cells
    )
    if not shared:
        n_planes = min(n_planes, affordable) if len(bins.blocks) else 0
    own_planes = n_planes
    n_planes *= 1 + shared  # the sums over all machines are kept apart
    max_pieces = min(MAX_PIECES, affordable // 4) if len(bins.blocks) else 0
    n_planes += max_pieces

    max_bins = int(bins.features["n_bins"].max())
    region = n_groups * (max_bins * lanes + (plane_size if sparse else max_bins * lanes)) + 16
    desks = [
        _desk(bins, n_groups, used, lanes, max_bins, n_planes * plane_size + thread * region)
        for thread in range(n_threads)
    ]
    stripes = _stripes(group_sizes)
    set_sizes = bins.features["n_bins"][bins.features["categorical"]]
    chunks = bins.n_slots * min(n_groups * used, 8) // _SEARCH_CELLS
    if not len(bins.blocks):
        chunks = max(chunks, 8)
    chunks = max(1, min(chunks, n_features, 4 if bins.n_slots < 50_000 else 64))
    if sparse and settings.criterion == "gini" and layout is not Layout.MOMENTS:
        chunks = 1  # the best gain so far rules out most rare features, but only within a task
    fields: dict[str, Any] = dict.fromkeys(Workspace.__annotations__, 0)
    fields.update(
        bins=bins,
        desks=desks,
        criterion=SQUARED if layout is Layout.MOMENTS else CRITERIA[settings.criterion],
        max_depth=max_depth,
        max_leaves=settings.max_leaf_nodes or _UNLIMITED,
        best_first=settings.max_leaf_nodes is not None,
        min_leaf=settings.min_samples_leaf,
        min_split=max(settings.min_samples_split, 2 * settings.min_samples_leaf),
        min_share=float(settings.min_weight_fraction_leaf),
        max_features=settings.max_features or n_features,
        monotonic=np.array([] if settings.monotonic is None else settings.monotonic, np.int64),
        random_cuts=settings.random_cuts,
        chunks=chunks,
        carrying=carrying,
        carry_chunks=-(-plane_size // _CARRY_CELLS),
        shared=shared,
        heft=0.0,
        heft_sums=np.zeros((len(stripes), 2)),
        stats=stats.reshape(-1),
        lanes=lanes,
        used_lanes=used,
        weight_lanes=used if layout is Layout.LABELS else 1,
        set_size=0 if layout is Layout.CLASSES else 2,
        stripes=stripes,
        lists=np.empty(3 * n_rows, np.uint16),
        nodes=np.zeros(4, NODE),
        parts=np.zeros(4 * n_groups + MAX_PIECES, PART),
        runs=np.zeros(8 * len(stripes), RUN),
        mass=np.zeros((4 * n_groups + MAX_PIECES, lanes)),
        all_mass=np.zeros((4 * n_groups + MAX_PIECES, lanes)),
        sets=np.zeros((4 * chunks, set_sizes.max(initial=0) // 64 + 1), np.uint64),
        pool=np.zeros(n_planes * plane_size + n_threads * region),
        plane_size=plane_size,
        max_planes=own_planes,
        spare_plane=n_planes - max_pieces,
        max_pieces=max_pieces,
        piece_mass=np.zeros((max_pieces, lanes)),
        pieces_done=np.zeros(max_pieces * len(bins.blocks), np.int64),
        jobs=np.zeros(4 * n_groups + MAX_PIECES, JOB),
        searches=np.zeros(4 * chunks, SEARCH),
        n_groups=n_groups,
        leaf_nodes=np.zeros(4, np.int64),
        leaf_table=np.zeros((0, 0)),
        row_out=np.zeros(0),
        trim_below=0.0,
        keep_share=float(settings.subsample),
        places=np.zeros(0, np.int64),
    )
    if not shared:
        fields["all_mass"] = fields["mass"]
    space = Workspace(**fields)
    _lay_out_root(space, sampled=settings.subsample < 1 or settings.trimming > 0)
    return space


def enlarge(space: Workspace) -> None:
    """Make room for another level, which can at most triple what there is."""
    n_nodes, n_parts = 3 * space.n_nodes + 2, 3 * space.n_parts + 2 + MAX_PIECES
    n_searches = space.n_searches + 2 * space.n_nodes * space.chunks
    for size, names in (
        (n_nodes, ("nodes", "leaf_nodes")),
        (n_parts, ("parts", "jobs", "mass", "all_mass")),
        (3 * space.n_runs + 2, ("runs",)),
        (n_searches, ("searches", "sets")),
    ):
        for name in names:
            old = getattr(space, name)
            if len(old) < size:
                new = np.zeros((size + size // 2, *old.shape[1:]), old.dtype)
                new[: len(old)] = old
                setattr(space, name, new)
    if not space.shared:
        space.all_mass = space.mass


def _stripes(group_sizes: Integers) -> Array:
    length = min(max(int(group_sizes.sum()) // 8, 2048), 1 << 15)
    stripes, start = [], 0
    for group, size in enumerate(group_sizes.tolist()):
        n = max(1, -(-size // length))
        stripes += [
            (start + size * k // n, start + size * (k + 1) // n, group, 0) for k in range(n)
        ]
        start += size
    return np.array(stripes, STRIPE)


def _lay_out_root(space: Workspace, sampled: bool) -> None:
    """Give the root a run for each stripe and, if rows are sampled, a passive one after it."""
    stripes, per_stripe = space.stripes, 1 + sampled
    space.n_root_runs = per_stripe * len(stripes)
    runs = space.runs[: space.n_root_runs]
    runs["stripe"] = np.arange(len(stripes)).repeat(per_stripe)
    runs["start"], runs["stop"] = (stripes[end].repeat(per_stripe) for end in ("start", "stop"))
    runs["passive"][1::2] = sampled
    bounds = per_stripe * np.searchsorted(stripes["group"], np.arange(space.n_groups + 1))
    parts = space.parts[: space.n_groups]
    parts["group"], parts["run"], parts["run_stop"] = range(len(parts)), bounds[:-1], bounds[1:]
    for start, stop, *_ in stripes.tolist():
        space.lists[start:stop] = np.arange(stop - start, dtype=np.uint16)


def _desk(bins: Bins, n_groups: int, used: int, lanes: int, max_bins: int, region: int) -> Desk:
    def scratch(size: int, dtype: Any = np.float64) -> Array:
        return np.zeros(size + 16, dtype)[
            8 : 8 + size
        ]  # shares no cache line with another thread's

    n_channels, n_features = n_groups * (used + 1), len(bins.features)
    sparse = bins.features["layout"][0] == SPARSE
    return Desk(
        **dict.fromkeys(("n_parts", "n_channels", "n_entries", "listed"), 0),
        **dict.fromkeys(
            ("weight", "least_weight", "impurity", "noise", "best_cost", "margin"), 0.0
        ),
        region=region,
        parts=scratch(n_groups, np.int64),
        source=scratch(2 * n_channels, np.int64),
        node_mass=scratch(n_channels),
        total=scratch(n_channels),
        left=np.empty((n_channels, max_bins + 8)),
        cost=scratch(max_bins),
        entry_bins=scratch(max_bins, np.uint32),
        ranks=scratch(max_bins, np.uint32),
        occupied=scratch(max_bins // 64 + 1, np.uint64),
        keys=scratch(max_bins, np.int64),
        rows=np.empty(bins.n_rows, np.uint32),
        row_parts=np.empty(bins.n_rows, np.uint16),
        row_bins=np.empty(bins.n_rows, np.uint32),
        row_stats=np.empty(bins.n_rows * lanes),
        shuffled=np.arange(n_features, dtype=np.int32),
        swaps=np.empty(n_features, np.int32),
        touched=np.zeros(bins.n_slots if sparse else 0, np.uint8),
        column=np.empty(1 << 15 if sparse else 0, np.uint32),
        lane_sums=scratch(lanes),
    )
