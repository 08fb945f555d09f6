"""A table as bin numbers, laid out for histograms and for partitions."""

import numpy as np

from stumpwise.runtime.arrays import Array, Floats
from stumpwise.runtime.structs import Struct

# How a feature's cells are stored: a byte each, four bytes each, or only those that are not zero.
BYTES, WIDE, SPARSE = range(3)

FEATURE = np.dtype(
    [
        ("edges", np.int64),  # where its `upper` and `value` start
        ("ladder", np.int64),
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
# whose columns have `slots[first:first + width]`. All other features form one last block, of
# width 0, for which `list_slots` lists each row's slots.
BLOCK = np.dtype([(name, np.int64) for name in ("start", "first", "width", "slot", "slot_stop")])


class Bins(Struct):
    """Rows stand in the order of training. Without `blocks`, no histogram can be kept."""

    n_rows: int
    n_slots: int
    features: Array
    upper: Floats
    value: Floats
    ladders: Floats
    narrow: Array  # uint8 cells
    wide: Array  # uint32 cells; if the table is sparse, the stored cells' slots
    sparse_rows: Array  # the row of each of `wide`, if the table is sparse
    blocks: Array
    slots: Array
    list_starts: Array
    list_slots: Array
