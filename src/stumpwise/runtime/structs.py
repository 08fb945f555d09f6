"""Python objects whose fields kernels reach through one pointer.

A kernel that needs thirty arrays would otherwise unpack each of them on every call.
"""

import operator
from collections.abc import Sequence
from typing import Any, ClassVar

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import lower_builtin, lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_global
from numba.extending import NativeValue, infer_getattr, models, register_model, unbox

from stumpwise.runtime.spans import SpanType, make_struct

_WORD = ir.IntType(64)
_WORDS_PER_FIELD = 3  # an address and up to two extents


class Struct:
    """Fields are integers, floats, C-ordered arrays of one or two axes, Structs or lists of them.

    The first instance of a class fixes the types. Kernels may assign to numbers; Python may also
    assign new arrays, between calls.
    """

    _numba_type_: ClassVar["_StructType"]
    address: int
    _words: Any
    _reals: Any
    _lists: dict[str, Any]

    def __init__(self, **fields: Any) -> None:
        cls = type(self)
        names = cls.__annotations__
        if "_numba_type_" not in vars(cls):
            kinds = tuple((name, _type_of(fields[name])) for name in names)
            struct_type = _StructType(f"{cls.__module__}.{cls.__qualname__}", kinds)
            for name, (slot, kind) in struct_type.fields.items():
                if kind is types.int64 or kind is types.float64:
                    setattr(cls, name, _number_property(slot, kind))
            cls._numba_type_ = struct_type
        words = np.zeros(_WORDS_PER_FIELD * len(names), np.int64)
        vars(self).update(_words=words.data, _reals=words.view(np.float64).data)
        vars(self).update(address=words.ctypes.data, _lists={})
        for name in names:
            self.__setattr__(name, fields[name])

    def __setattr__(self, name: str, value: Any) -> None:
        slot, kind = self._numba_type_.fields[name]
        words, category = self._words, type(kind)
        if category is types.Integer:
            words[slot] = value
            return
        if category is types.Float:
            self._reals[slot] = value
            return
        vars(self)[name] = value
        if category is _StructType:
            words[slot] = value.address
            return
        if category is _ListType:
            value = self._lists[name] = np.array([item.address for item in value], np.int64)
        elif not value.flags.c_contiguous or value.dtype != kind.numpy_type:
            raise TypeError(f"{name} must be a C-ordered array of {kind.numpy_type}")
        words[slot], words[slot + 1], words[slot + 2] = (
            value.ctypes.data,
            len(value),
            value.shape[-1],
        )


def _number_property(slot: int, kind: Any) -> property:
    if kind is types.float64:
        return property(lambda struct: struct._reals[slot])
    return property(lambda struct: struct._words[slot])


class _StructType(types.Type):
    def __init__(self, name: str, kinds: Sequence[tuple[str, Any]]) -> None:
        self.fields = {
            field: (index * _WORDS_PER_FIELD, kind) for index, (field, kind) in enumerate(kinds)
        }
        super().__init__(name)


class _ListType(types.Type):
    def __init__(self, item: _StructType) -> None:
        self.item = item
        super().__init__(f"ListOf{item}")


def _type_of(value: Any) -> Any:
    if isinstance(value, Struct):
        return value._numba_type_
    if isinstance(value, list):
        return _ListType(value[0]._numba_type_)
    if isinstance(value, np.ndarray):
        return SpanType(numba.from_dtype(value.dtype), value.ndim)
    return types.float64 if isinstance(value, float) else types.int64


register_model(_StructType)(models.OpaqueModel)
register_model(_ListType)(models.OpaqueModel)


@unbox(_StructType)
def _unbox(_: Any, struct: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(struct, "address")
    pointer = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return NativeValue(pointer)


@infer_getattr
class _FieldTyping(AttributeTemplate):
    key = _StructType

    def generic_resolve(self, struct: _StructType, name: str) -> Any:  # type: ignore[override]
        return struct.fields[name][1] if name in struct.fields else None


@infer_global(operator.getitem)
class _ItemTyping(AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        return args[0].item(args[0], types.intp) if isinstance(args[0], _ListType) else None


def _word_at(builder: Any, base: Any, index: Any, kind: Any = _WORD) -> Any:
    word = builder.gep(builder.bitcast(base, _WORD.as_pointer()), [index])
    return builder.bitcast(word, kind.as_pointer())


@lower_builtin(operator.getitem, _ListType, types.intp)
def _get_item(context: Any, builder: Any, _: Any, args: Any) -> Any:
    return builder.load(_word_at(builder, args[0], args[1], cgutils.voidptr_t))


@lower_getattr_generic(_StructType)
def _get_field(context: Any, builder: Any, struct: _StructType, base: Any, name: str) -> Any:
    slot, kind = struct.fields[name]

    def load(offset: int, llvm_type: Any) -> Any:
        word = builder.load(_word_at(builder, base, _WORD(slot + offset), llvm_type))
        if not isinstance(kind, types.Number):  # no kernel changes it, so loops need not reload it
            word.set_metadata("invariant.load", builder.module.add_metadata([]))
        return word

    if not isinstance(kind, SpanType):
        return load(0, context.get_value_type(kind))
    data = load(0, context.get_value_type(types.CPointer(kind.dtype)))
    return make_struct(builder, data, *(load(1 + axis, _WORD) for axis in range(kind.ndim)))


@lower_setattr_generic(_StructType)
def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    slot, kind = signature.args[0].fields[name]
    value = context.cast(builder, args[1], signature.args[1], kind)
    builder.store(value, _word_at(builder, args[0], _WORD(slot), value.type))
