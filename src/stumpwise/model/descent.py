"""Sending rows down a tree's head, eight at a time and without a branch.

Every test of the head is made for every row, and selects keep the end that the row reaches. The
loop is spelt out in LLVM's portable vector types: written in Python, it compiles several times
more slowly, and checks for overlapping arrays again at every tree.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from stumpwise.model.keys import LANES
from stumpwise.model.layout import HEAD, HEAD_DEPTH

_WORD = ir.IntType(64)
_WORDS, _FLOATS = ir.VectorType(_WORD, LANES), ir.VectorType(ir.DoubleType(), LANES)


def descent(depth: int) -> Any:
    """Return `descend(head, keys, offsets, start, stop, out, shift)` for heads of that depth.

    The end that row r reaches goes to `out[shift + r]`: it is added if `out` holds floats, and
    stored if it holds integers. `stop` is rounded up to a whole number of lanes.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        head, _, _, start, stop, _, shift = arguments
        keys, offsets, out = (
            context.make_array(signature.args[i])(context, builder, arguments[i]).data
            for i in (1, 2, 5)
        )
        words = builder.bitcast(head, _WORD.as_pointer())

        def field(name: str, i: int) -> Any:
            fields: Any = HEAD.fields
            return builder.load(builder.gep(words, [_WORD(fields[name][1] // 8 + i)]), align=1)

        def lanes(array: Any, index: Any, kind: Any = _WORDS) -> Any:
            return builder.bitcast(builder.gep(array, [index]), kind.as_pointer())

        n_tests = 2**depth - 1
        slots = [builder.load(builder.gep(offsets, [field("slots", i)])) for i in range(n_tests)]
        columns = [builder.gep(keys, [slot]) for slot in slots]
        thresholds = [_spread(builder, field("thresholds", i)) for i in range(n_tests)]
        ends = [_spread(builder, field("ends", i << HEAD_DEPTH - depth)) for i in range(2**depth)]

        def end_below(node: int, row: Any) -> Any:
            if node >= n_tests:
                return ends[node - n_tests]
            key = builder.load(lanes(columns[node], row), align=8)
            right = builder.icmp_signed(">", key, thresholds[node])
            return builder.select(right, end_below(2 * node + 2, row), end_below(2 * node + 1, row))

        with cgutils.for_range_slice(builder, start, stop, _WORD(LANES)) as (row, _):
            end = end_below(0, row)
            adds = signature.args[5].dtype == types.float64
            target = lanes(out, builder.add(shift, row), _FLOATS if adds else _WORDS)
            if adds:
                end = builder.fadd(builder.load(target, align=8), builder.bitcast(end, _FLOATS))
            builder.store(end, target, align=8)

    @intrinsic
    def descend(
        _: Any, head: Any, keys: Any, offsets: Any, start: Any, stop: Any, out: Any, shift: Any
    ) -> Any:
        return types.void(head, keys, offsets, types.int64, types.int64, out, types.int64), generate

    return descend


def _spread(builder: Any, word: Any) -> Any:
    first = builder.insert_element(_WORDS(ir.Undefined), word, _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
