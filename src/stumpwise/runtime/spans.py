"""The arrays of a Struct, as kernels see them: an address and a length.

They can be indexed, sliced, iterated over and measured with `len`. Negative indices mean nothing,
so an access is one instruction, where NumPy's rules cost several and stop loops from vectorising.
With NUMBA_BOUNDSCHECK=1, every index is checked.
"""

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import RefType, iternext_impl, lower_builtin
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import models, register_model
from numba.np.numpy_support import as_dtype


class SpanType(types.IterableType):
    """A matrix is a span of rows."""

    def __init__(self, dtype: Any, ndim: int) -> None:
        self.dtype, self.ndim, self.numpy_type = dtype, ndim, as_dtype(dtype)
        self.item = SpanType(dtype, 1) if ndim == 2 else dtype
        super().__init__(f"Span{ndim}({dtype})")

    @property
    def iterator_type(self) -> Any:
        return _Iterator(self)


class _Iterator(types.SimpleIteratorType):
    def __init__(self, span: SpanType) -> None:
        self.span = span
        super().__init__(f"iter({span})", span.item)


@register_model(SpanType)
class _SpanModel(models.StructModel):
    def __init__(self, manager: Any, span: SpanType) -> None:
        extents = [("length", types.intp), ("width", types.intp)][: span.ndim]
        super().__init__(manager, span, [("data", types.CPointer(span.dtype)), *extents])


@register_model(_Iterator)
class _IteratorModel(models.StructModel):
    def __init__(self, manager: Any, iterator: _Iterator) -> None:
        members = [("span", iterator.span), ("index", types.EphemeralPointer(types.intp))]
        super().__init__(manager, iterator, members)


def _is_cell_index(span: Any, index: Any) -> bool:
    if isinstance(index, types.BaseTuple):
        axes: Any = index
        return len(axes) == span.ndim and all(isinstance(axis, types.Integer) for axis in axes)
    return isinstance(index, types.Integer) and span.ndim == 1


@infer_global(operator.getitem)
class _GetTyping(AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        span, index = args
        if not isinstance(span, SpanType):
            return None
        if _is_cell_index(span, index):
            return span.dtype(span, index)
        if isinstance(index, types.SliceType) and not index.has_step:
            return span(span, index)
        return span.item(span, index) if isinstance(index, types.Integer) else None


@infer_global(operator.setitem)
class _SetTyping(AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        span, index, _ = args
        is_cell = isinstance(span, SpanType) and _is_cell_index(span, index)
        return types.void(span, index, span.dtype) if is_cell else None


@infer_global(len)
class _LenTyping(AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        return types.intp(*args) if isinstance(args[0], SpanType) else None


def make_struct(builder: Any, *members: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, members)


def _address(context: Any, builder: Any, span: SpanType, value: Any, index: Any, at: Any) -> Any:
    """Return where a cell or a row starts."""
    pairs = [(index, at)]
    if not isinstance(index, types.Integer):
        pairs = list(zip(index, cgutils.unpack_tuple(builder, at), strict=True))
    address = builder.extract_value(value, 0)
    for axis, (kind, place) in enumerate(pairs):
        place = context.cast(builder, place, kind, types.intp)
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, place, builder.extract_value(value, 1 + axis))
        if axis + 1 < span.ndim:
            place = builder.mul(place, builder.extract_value(value, 2))
        address = builder.gep(address, [place], inbounds=True)
    return address


@lower_builtin(operator.getitem, SpanType, types.Integer)
@lower_builtin(operator.getitem, SpanType, types.BaseTuple)
def _get(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    span, index = signature.args
    address = _address(context, builder, span, args[0], index, args[1])
    if _is_cell_index(span, index):
        return context.unpack_value(builder, span.dtype, address)
    return make_struct(builder, address, builder.extract_value(args[0], 2))


@lower_builtin(operator.setitem, SpanType, types.Any, types.Any)
def _set(context: Any, builder: Any, signature: Any, args: Any) -> None:
    span, index, _ = signature.args
    address = _address(context, builder, span, args[0], index, args[1])
    context.pack_value(builder, span.dtype, args[2], address)


@lower_builtin(operator.getitem, SpanType, types.SliceType)
def _slice(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    start, stop = (builder.extract_value(args[1], member) for member in range(2))
    data, length, *width = cgutils.unpack_tuple(builder, args[0], 1 + signature.args[0].ndim)
    stop = builder.select(builder.icmp_signed("<", stop, length), stop, length)
    data = builder.gep(data, [builder.mul(start, *width) if width else start])
    return make_struct(builder, data, builder.sub(stop, start), *width)


@lower_builtin(len, SpanType)
def _length(context: Any, builder: Any, _: Any, args: Any) -> Any:
    return builder.extract_value(args[0], 1)


@lower_builtin("getiter", SpanType)
def _iterate(context: Any, builder: Any, _: Any, args: Any) -> Any:
    return make_struct(builder, args[0], cgutils.alloca_once_value(builder, ir.IntType(64)(0)))


@lower_builtin("iternext", _Iterator)
@iternext_impl(RefType.UNTRACKED)
def _next(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    span, (value, counter) = signature.args[0].span, cgutils.unpack_tuple(builder, args[0], 2)
    index = builder.load(counter)
    is_valid = builder.icmp_signed("<", index, builder.extract_value(value, 1))
    result.set_valid(is_valid)
    with builder.if_then(is_valid):
        result.yield_(_get(context, builder, span.item(span, types.intp), (value, index)))
        builder.store(cgutils.increment_index(builder, index), counter)
