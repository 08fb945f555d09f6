"""Numbering the distinct texts of a long Arrow column, when there are few of them.

Arrow's own hashing branches on each text's length, which a processor cannot foresee. Here a text
of up to 16 bytes is two machine words, so most rows are placed without a branch that depends on it.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from stumpwise.inputs.cells import Coded
from stumpwise.runtime.arrays import Array
from stumpwise.runtime.jit import U, kernel

SLOT_BITS = 13
MOST_TEXTS, MOST_PROBES = 2048, 32
LENGTH, HEAD, TAIL, ROW = range(4)  # what is kept of each distinct text
MASKS = np.array([2 ** (8 * n) - 1 for n in range(9)], np.uint64)


def few_texts(array: Any) -> Coded | None:
    """Return the coded column, or None if it has too many distinct texts for this method."""
    array = array.cast(pa.large_string())
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    _, offset_buffer, data = array.buffers()
    if data is None or data.size <= 8:
        return None
    offsets = np.frombuffer(offset_buffer, np.int64, len(array) + 1, 8 * array.offset)
    words = np.ndarray(data.size - 7, "<u8", data, strides=(1,))  # one starts at every byte
    offsets.flags.writeable = words.flags.writeable = False
    codes, known = np.empty(len(array), np.intp), np.empty((MOST_TEXTS, 4), np.uint64)
    n_known = _number_texts(words, offsets, np.full(2**SLOT_BITS, -1, np.int16), known, codes)
    if n_known < 0:
        return None
    if array.null_count:
        np.putmask(codes, array.is_null().to_numpy(zero_copy_only=False), -1)
    return Coded(codes, array.take(known[:n_known, ROW]).fill_null("").to_pylist())


@kernel
def _number_texts(words: Array, offsets: Array, slots: Array, known: Array, codes: Array) -> int:
    n_known = 0
    for row in range(len(codes)):
        start, stop = offsets[U(row)], offsets[U(row + 1)]
        length = stop - start
        at = min(start, len(words) - 1)
        head = (words[U(at)] >> U(8 * (start - at) & 63)) & MASKS[U(min(length, 8))]
        tail = words[U(max(stop - 8, 0))] * U(length > 8)
        mixed = (head + U(length)) * U(0x1E3779B97F4A7C15) + tail * U(0x42B2AE3D27D4EB4F)
        slot = ((mixed ^ (mixed >> U(32))) * U(0x165667B19E3779F9)) >> U(64 - SLOT_BITS)
        probes, code = 0, int(slots[slot])
        while code >= 0:
            k = U(code)
            differs = (known[k, LENGTH] ^ U(length)) | (known[k, HEAD] ^ head)
            differs |= known[k, TAIL] ^ tail
            if differs == 0 and length > 16:
                other = offsets[known[k, ROW]]
                for step in range(8, length - 8, 8):
                    differs |= words[U(start + step)] ^ words[U(other + step)]
            if differs == 0:
                break
            slot = (slot + U(1)) & U(2**SLOT_BITS - 1)
            probes, code = probes + 1, int(slots[slot])
        if code < 0:
            if n_known == MOST_TEXTS or probes > MOST_PROBES:
                return -1
            slots[slot] = code = n_known
            known[n_known, LENGTH], known[n_known, HEAD] = length, head
            known[n_known, TAIL], known[n_known, ROW] = tail, row
            n_known += 1
        codes[U(row)] = code
    return n_known
