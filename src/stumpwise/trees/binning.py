"""Making the Bins of a table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stumpwise.inputs.table import SparseTable, Table
from stumpwise.runtime.arrays import Array, Integers
from stumpwise.runtime.threads import map_in_threads, spans
from stumpwise.trees.bins import BLOCK, BYTES, FEATURE, SPARSE, WIDE, Bins
from stumpwise.trees.edges import Edges
from stumpwise.trees.ladders import bin_tile, build_ladders, slot_cells

_BLOCK_SLOTS, _BLOCK_WIDTH = 7500, 64  # a block's histogram should about fit a first-level cache
_BOTH_ORDERS_UP_TO = 256  # columns; beyond, partitions are too small a part to earn a second copy
_TILE_COLUMNS, _TILE_CELLS = 256, 1 << 18


def bin_table(
    table: Table, order: Integers, edges: Edges, by_rows: bool, n_threads: int, lanes: int = 1
) -> Bins:
    """Bin the rows `order` of a table. `by_rows` asks for the blocks that histograms need."""
    if not isinstance(table, SparseTable):
        return dense_bins(
            len(order), edges, by_rows, lanes, lambda bins: _fill(bins, table, order, n_threads)
        )
    bins = _empty_bins(len(order), edges)
    _bin_sparse(bins, table.matrix, order, n_threads)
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
        ladders=np.empty(0),
        narrow=np.empty(0, np.uint8),
        blocks=np.empty(0, BLOCK),
        list_starts=np.empty(0, np.int64),
        **dict.fromkeys(("wide", "sparse_rows", "slots", "list_slots"), np.empty(0, np.uint32)),
    )


def dense_bins(
    n_rows: int, edges: Edges, by_rows: bool, lanes: int, fill: Callable[[Bins], None]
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
        _lay_out_blocks(bins, narrow, two_copies * len(narrow) * n_rows, lanes)
        if not two_copies:
            features["start"], features["stride"] = (
                features["block_start"],
                features["block_stride"],
            )

    fill(bins)
    if by_rows and len(wide):
        cells = bins.wide.reshape(len(wide), n_rows).T
        slots = np.add(cells, features["slot"][wide].astype(np.uint32), order="C")
        _add_list_block(bins, wide[0], np.arange(n_rows + 1) * len(wide), slots.ravel())
    return bins


def _fill(bins: Bins, table: Table, order: Integers, n_threads: int) -> None:
    build_ladders(bins)
    places = np.full(table.n_rows, -1, np.int32)
    places[order] = np.arange(len(order), dtype=np.int32)

    def fill(tile: tuple[slice, slice]) -> None:
        rows, span = tile
        columns = None if table.n_columns <= _TILE_COLUMNS else np.arange(span.start, span.stop)
        bin_tile(bins, table.block(rows, columns), places[rows], span.start)

    height = _TILE_CELLS // min(table.n_columns, _TILE_COLUMNS)
    tiles = [
        (rows, columns)
        for columns in spans(table.n_columns, _TILE_COLUMNS)
        for rows in spans(table.n_rows, height)
    ]
    map_in_threads(fill, tiles, n_threads)


def _lay_out_blocks(bins: Bins, narrow: Integers, start: int, lanes: int) -> None:
    features = bins.features
    n_cells = int(features["n_bins"][narrow].sum()) * min(lanes, 4)
    n_blocks = max(-(-n_cells // _BLOCK_SLOTS), -(-len(narrow) // _BLOCK_WIDTH))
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


def _add_list_block(bins: Bins, first_feature: int, starts: Integers, slots: Array) -> None:
    block = 0, 0, 0, bins.features["slot"][first_feature], bins.n_slots
    bins.blocks = np.array([*bins.blocks.tolist(), block], BLOCK)
    bins.list_starts, bins.list_slots = starts.astype(np.int64), slots


def _bin_sparse(bins: Bins, matrix: Any, order: Integers, n_threads: int) -> None:
    features = bins.features
    features["layout"], features["slot"] = SPARSE, features["edges"]
    build_ladders(bins)
    rows = matrix[order]
    slots = np.empty(rows.nnz, np.uint32)

    def fill(span: slice) -> None:
        columns = rows.indices[span].astype(np.int32, copy=False)
        slot_cells(bins, columns, rows.data[span].astype(np.float64), slots[span])

    map_in_threads(fill, spans(rows.nnz, _TILE_CELLS), n_threads)
    _add_list_block(bins, 0, rows.indptr, slots)
    rows.data = slots
    columns = rows.tocsc()
    features["start"], features["stride"] = columns.indptr[:-1], np.diff(columns.indptr)
    bins.sparse_rows, bins.wide = columns.indices.astype(np.uint32), columns.data
