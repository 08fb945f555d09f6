"""A table as bin numbers, laid out for histograms and for partitions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stumpwise.inputs.table import SparseTable, Table
from stumpwise.runtime.arrays import Array, Floats, Integers
from stumpwise.runtime.jit import U, inlined, kernel
from stumpwise.runtime.structs import Struct
from stumpwise.runtime.threads import map_in_threads, spans
from stumpwise.trees.edges import Edges

# How a feature's cells are stored: a byte each, four bytes each, or only those that are not zero.
BYTES, WIDE, SPARSE = range(3)

FEATURE = np.dtype(
    [
        ("edges", np.int64),  # where its `upper` and `value` start
        ("slot", np.int64),  # where its bins start in a histogram
        # Row i is at start + i * stride, and in a block also at block_start + i * block_stride.
        # A sparse feature has `stride` stored cells from `start` on.
        ("start", np.int64),
        ("stride", np.int64),
        ("block_start", np.int64),
        ("block_stride", np.int64),
        ("n_bins", np.int32),
        ("zero_bin", np.int32),
        ("layout", np.int8),
        ("categorical", np.bool_),
    ],
    align=True,
)

# Features that one task adds to a histogram, row by row. A block of bytes is a matrix at `start`,
# whose columns have `slots[first:first + width]`. Any other (width 0) lists each row's slots, and
# its `list_starts` begin at `start`.
BLOCK = np.dtype([(name, np.int64) for name in ("start", "first", "width", "slot", "slot_stop")])

_BLOCK_WIDTH = 32  # two such histograms about fill a first-level cache
_BOTH_ORDERS_UP_TO = 256  # columns; beyond, partitions are too small a part to earn a second copy
_TILE_COLUMNS, _TILE_CELLS = 256, 1 << 18


class Bins(Struct):
    """Rows stand in the order of training. Without `blocks`, no histogram can be kept."""

    n_rows: int
    n_slots: int
    features: Array
    upper: Floats
    value: Floats
    narrow: Array  # uint8 cells
    wide: Array  # uint32 cells
    sparse_rows: Array  # the row of each of `wide`, if the table is sparse
    blocks: Array
    slots: Array
    list_starts: Array
    list_slots: Array


def bin_table(table: Table, order: Integers, edges: Edges, by_rows: bool, n_threads: int) -> Bins:
    """Bin the rows `order` of a table. `by_rows` asks for the blocks that histograms need."""
    if not isinstance(table, SparseTable):
        return dense_bins(
            len(order), edges, by_rows, n_threads, lambda bins: _fill(bins, table, order, n_threads)
        )
    bins = _empty_bins(len(order), edges)
    _bin_sparse(bins, table.matrix[order].tocsc(), n_threads)
    return bins


def copies_of(bins: Bins, column: int) -> list[Array]:
    """Return views of each copy of a dense column's cells; the first is the quickest to read."""
    feature = bins.features[column]
    cells = bins.wide if feature["layout"] == WIDE else bins.narrow
    steps = feature[["start", "stride"]].item(), feature[["block_start", "block_stride"]].item()
    return [cells[start::stride][: bins.n_rows] for start, stride in dict.fromkeys(steps)]


def _empty_bins(n_rows: int, edges: Edges) -> Bins:
    features = np.zeros(len(edges.categorical), FEATURE)
    features["edges"], features["n_bins"] = edges.starts[:-1], np.diff(edges.starts)
    features["categorical"] = edges.categorical
    return Bins(
        n_rows=n_rows,
        n_slots=int(edges.starts[-1]),
        features=features,
        upper=edges.upper,
        value=edges.value,
        narrow=np.empty(0, np.uint8),
        blocks=np.empty(0, BLOCK),
        list_starts=np.empty(0, np.int64),
        **dict.fromkeys(("wide", "sparse_rows", "slots", "list_slots"), np.empty(0, np.uint32)),
    )


def dense_bins(
    n_rows: int, edges: Edges, by_rows: bool, n_threads: int, fill: Callable[[Bins], None]
) -> Bins:
    """Lay out the cells, and have `fill` write every copy of them."""
    bins = _empty_bins(n_rows, edges)
    features = bins.features
    is_wide = features["n_bins"] > 256
    narrow, wide = np.flatnonzero(~is_wide), np.flatnonzero(is_wide)
    features["layout"] = np.where(is_wide, WIDE, BYTES)
    in_slot_order = np.concatenate([narrow, wide])
    sizes = features["n_bins"][in_slot_order]
    features["slot"][in_slot_order] = np.cumsum(sizes) - sizes
    for members in (narrow, wide):
        features["start"][members] = np.arange(len(members)) * n_rows
    features["stride"] = features["block_stride"] = 1
    features["block_start"] = features["start"]

    two_copies = by_rows and len(narrow) <= _BOTH_ORDERS_UP_TO
    bins.narrow = np.empty((1 + two_copies) * len(narrow) * n_rows, np.uint8)
    bins.wide = np.empty(len(wide) * n_rows, np.uint32)
    if by_rows and len(narrow):
        _lay_out_blocks(bins, narrow, two_copies * len(narrow) * n_rows, n_threads)
        if not two_copies:
            features["start"], features["stride"] = (
                features["block_start"],
                features["block_stride"],
            )

    fill(bins)
    if by_rows and len(wide):
        lists = []
        for members in np.array_split(np.arange(len(wide)), min(n_threads, len(wide))):
            cells = bins.wide.reshape(len(wide), n_rows)[members].T
            slots = np.add(cells, features["slot"][wide[members]].astype(np.uint32), order="C")
            lists.append((wide[members], np.arange(n_rows + 1) * len(members), slots.ravel()))
        _add_list_blocks(bins, lists)
    return bins


def _fill(bins: Bins, table: Table, order: Integers, n_threads: int) -> None:
    places = np.full(table.n_rows, -1, np.int32)
    places[order] = np.arange(len(order), dtype=np.int32)

    def fill(tile: tuple[slice, slice]) -> None:
        rows, span = tile
        columns = None if table.n_columns <= _TILE_COLUMNS else np.arange(span.start, span.stop)
        _bin_tile(bins, _as_any_matrix(table.block(rows, columns)), places[rows], span.start)

    height = _TILE_CELLS // min(table.n_columns, _TILE_COLUMNS)
    tiles = [
        (rows, columns)
        for columns in spans(table.n_columns, _TILE_COLUMNS)
        for rows in spans(table.n_rows, height)
    ]
    map_in_threads(fill, tiles, n_threads)


def _as_any_matrix(cells: Array) -> Array:
    """Give every tile one type, so that one compiled kernel serves arrays and frames alike."""
    return np.require(cells.T, np.float64, ["C", "W", "A"])


def _lay_out_blocks(bins: Bins, narrow: Integers, start: int, n_threads: int) -> None:
    features = bins.features
    n_blocks = -(-len(narrow) // (_BLOCK_WIDTH * n_threads)) * n_threads
    n_blocks = max(1, min(n_blocks, len(narrow) // 2))
    firsts = np.arange(n_blocks + 1) * len(narrow) // n_blocks
    blocks = np.empty(n_blocks, BLOCK)
    blocks["first"], blocks["width"] = firsts[:-1], np.diff(firsts)
    blocks["start"] = start + firsts[:-1] * bins.n_rows
    slots = features["slot"][narrow]
    bounds = np.append(slots, slots[-1] + features["n_bins"][narrow[-1]])[firsts]
    blocks["slot"], blocks["slot_stop"] = bounds[:-1], bounds[1:]
    owner = np.repeat(blocks, blocks["width"])
    features["block_start"][narrow] = owner["start"] + np.arange(len(narrow)) - owner["first"]
    features["block_stride"][narrow] = owner["width"]
    bins.blocks, bins.slots = blocks, slots.astype(np.uint32)


def _add_list_blocks(bins: Bins, lists: Sequence[tuple[Integers, Integers, Array]]) -> None:
    """Each of `lists` is a block's features, where each row's slots start, and the slots."""
    blocks, starts, n_listed = bins.blocks.tolist(), [], 0
    for index, (members, row_starts, slots) in enumerate(lists):
        first, last = bins.features[members[0]], bins.features[members[-1]]
        stop = last["slot"] + last["n_bins"]
        blocks.append((index * (bins.n_rows + 1), 0, 0, first["slot"], stop))
        starts.append(row_starts.astype(np.int64) + n_listed)
        n_listed += len(slots)
    bins.blocks = np.array(blocks, BLOCK)
    bins.list_starts = np.concatenate(starts)
    bins.list_slots = np.concatenate([slots for *_, slots in lists])


def _bin_sparse(bins: Bins, matrix: Any, n_threads: int) -> None:
    features = bins.features
    features["layout"], features["slot"] = SPARSE, features["edges"]
    features["start"], features["stride"] = matrix.indptr[:-1], np.diff(matrix.indptr)
    bins.sparse_rows = matrix.indices.astype(np.uint32)
    bins.wide = np.empty(matrix.nnz, np.uint32)
    _bin_stored_cells(bins, matrix.data.astype(np.float64, copy=False))
    matrix.data = bins.wide + np.repeat(features["slot"].astype(np.uint32), features["stride"])
    # Blocks hold equal numbers of cells.
    cuts = np.searchsorted(matrix.indptr[:-1], np.arange(1, n_threads) * matrix.nnz / n_threads)
    lists = []
    for members in filter(len, np.split(np.arange(len(features)), cuts)):
        by_row = matrix[:, members[0] : members[-1] + 1].tocsr()
        lists.append((members, by_row.indptr, by_row.data))
    _add_list_blocks(bins, lists)


@inlined
def _bin_of(x: float, upper: Floats, value: Floats, n_bins: int, categorical: bool) -> Any:
    found, size = U(1), U(n_bins - 1)
    while size > 1:
        half = size >> U(1)
        found += half * U(upper[found + half - U(1)] < x)
        size -= half
    return found if (value[found] == x if categorical else x == x) else U(0)


@kernel
def _bin_tile(bins: Bins, tile: Floats, places: Integers, first_column: int) -> None:
    """`tile` is (columns, rows), and `places` tells where each of its rows goes, if anywhere."""
    narrow, wide = bins.narrow, bins.wide
    for column in range(len(tile)):
        feature, cells = bins.features[first_column + column], tile[column]
        upper, value = bins.upper[feature.edges :], bins.value[feature.edges :]
        n_bins, categorical, is_wide = feature.n_bins, feature.categorical, feature.layout == WIDE
        start, stride = feature.start, feature.stride
        block_start, block_stride = feature.block_start, feature.block_stride
        for row in range(len(cells)):
            place = places[U(row)]
            if place >= 0:
                found = _bin_of(cells[U(row)], upper, value, n_bins, categorical)
                if is_wide:
                    wide[U(start + place)] = found
                else:
                    narrow[U(start + place * stride)] = found
                    narrow[U(block_start + place * block_stride)] = found


@kernel
def _bin_stored_cells(bins: Bins, cells: Floats) -> None:
    for feature in bins.features:
        upper, value = bins.upper[feature.edges :], bins.value[feature.edges :]
        feature.zero_bin = _bin_of(0.0, upper, value, feature.n_bins, feature.categorical)
        for at in range(feature.start, feature.start + feature.stride):
            bins.wide[at] = _bin_of(cells[at], upper, value, feature.n_bins, feature.categorical)
