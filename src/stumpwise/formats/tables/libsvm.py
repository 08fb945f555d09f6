"""LIBSVM's sparse rows: a label, then index:value pairs."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from stumpwise.formats.tables.opening import PlainFile
from stumpwise.formats.tables.options import MAX_SPARSE_COLUMNS
from stumpwise.formats.tables.sheet import CELLS_A_BATCH
from stumpwise.runtime.arrays import Floats

_NUMBER = r"[-+]?+(?:(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d++)?+|[nN]a[nN]|[iI]nf)"
_ROW = re.compile(
    rf"(?:({_NUMBER})(?:\s++|$))?(?:qid:\d++\s*+)?((?:\d{{1,18}}:{_NUMBER}(?:\s++|$))*+)", re.ASCII
)


class SparseRows(NamedTuple):
    matrix: Any
    labels: Floats  # NaN where a row has none


def index_base(file: PlainFile) -> int:
    """Indices count from 1, unless the file has a 0 among them."""
    has_zero = re.compile(r"[^#]*?(?<!\S)0:").match
    return 0 if any(has_zero(line) for line in file.lines() if "0:" in line[:200]) else 1


def sparse_batches(file: PlainFile, base: int, width: int) -> Iterator[SparseRows]:
    """Yield the rows. Indices past `width` are left out: in training they were always zero."""
    rows: list[tuple[int, str, str]] = []
    size = 0
    for number, line in enumerate(file.lines(), 1):
        if line := line.partition("#")[0].strip():
            match = _ROW.match(line)
            assert match is not None  # every part of the pattern is optional
            if match.end() < len(line):
                word = line[match.end() :].split()[0]
                raise ValueError(f"line {number}: {word!r:.40} is not a label or an index:value")
            rows.append((number, match[1] or "nan", match[2]))
            size += len(line)
        if size > 8 * CELLS_A_BATCH:
            yield _parsed(rows, base, width)
            rows, size = [], 0
    if rows:
        yield _parsed(rows, base, width)


def _parsed(rows: list[tuple[int, str, str]], base: int, width: int) -> SparseRows:
    lines, labels, texts = zip(*rows, strict=True)
    row_of = np.repeat(np.arange(len(rows), dtype=np.int32), [text.count(":") for text in texts])
    pairs = np.array(" ".join(texts).replace(":", " ").split(), np.float64)
    columns, values = pairs[::2].astype(np.int64) - base, pairs[1::2]
    cells = np.sort(row_of.astype(np.int64) * 2**32 + columns.clip(0, 2**31))
    for faulty, fault in (
        (row_of[columns < 0], "index 0, but the model's training file counted from 1"),
        (row_of[columns >= MAX_SPARSE_COLUMNS], f"an index over the limit, {MAX_SPARSE_COLUMNS:,}"),
        (cells[1:][np.diff(cells) == 0] >> 32, "the same index twice"),
    ):
        if len(faulty):
            raise ValueError(f"line {lines[faulty[0]]} has {fault}")
    kept = columns < width
    places = (row_of[kept], columns[kept].astype(np.int32))
    matrix = sparse.csr_array((values[kept], places), shape=(len(rows), width))
    return SparseRows(matrix, np.array(labels, np.float64))
