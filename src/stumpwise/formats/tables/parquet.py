"""Parquet, whose columns keep their types."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from stumpwise.formats.tables.opening import PlainFile, check_unpacked_size
from stumpwise.formats.tables.sheet import CELLS_A_BATCH, Batch, Sheet, numbered


def parquet_sheet(file: PlainFile) -> Sheet:
    try:
        parquet = pyarrow.parquet.ParquetFile(file.path, pre_buffer=False, buffer_size=2**20)
    except (OSError, pa.ArrowInvalid) as error:
        raise ValueError(f"the Parquet file is damaged: {error}") from None
    # pandas stores its row labels in a column of this name.
    names = parquet.schema_arrow.names
    kept = [j for j, name in enumerate(names) if not re.fullmatch(r"__index_level_\d+__", name)]
    check_unpacked_size(parquet.metadata.num_rows, file.path)

    def batches() -> Iterator[Batch]:
        row = 1
        try:
            for cells in parquet.iter_batches(max(1000, 4 * CELLS_A_BATCH // len(names))):
                cells.validate(full=True)
                arrays = [_with_plain_text(cells.column(j)) for j in kept]
                yield Batch(pa.table(arrays, numbered(len(kept))), np.arange(row, row + len(cells)))
                row += len(cells)
        except (OSError, pa.ArrowInvalid) as error:
            raise ValueError(f"the Parquet file is damaged: {error}") from None

    if not kept:
        raise ValueError("it has no columns")
    return Sheet([names[j] for j in kept], batches(), "row {}".format, "Parquet")


def _with_plain_text(column: pa.Array) -> pa.Array:
    is_text = column.type in (pa.large_string(), pa.string_view())
    return column.cast(pa.string()) if is_text else column
