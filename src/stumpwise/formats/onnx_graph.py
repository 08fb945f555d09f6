"""Writing an ONNX graph as nested calls."""

from collections.abc import Iterable
from typing import Any

import numpy as np

try:
    import onnx
except ImportError:
    raise ImportError("ONNX export needs onnx: pip install onnx") from None

_ML = "ai.onnx.ml"
_ML_OPERATORS = ("TreeEnsemble", "LabelEncoder")
_OPSETS = {"": 21, _ML: 5}
_IR_VERSION = 10


class Graph:
    """A value is known by its name. Anything else that an operator is given becomes a constant."""

    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="stumpwise")
        self._names: set[str] = set()

    def input(self, name: str, dtype: Any, *shape: int) -> str:
        self._graph.input.append(_rows_of(self._unused(name), dtype, shape))
        return self._graph.input[-1].name

    def output(self, name: str, value: str, dtype: Any, *shape: int) -> None:
        self._graph.output.append(_rows_of(self._unused(name), dtype, shape))
        self._graph.node.append(
            onnx.helper.make_node("Identity", [value], [self._graph.output[-1].name])
        )

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        return self.several(1, operator, *operands, **attributes)[0]

    def several(
        self, n_results: int, operator: str, *operands: Any, **attributes: Any
    ) -> list[str]:
        inputs = [value if isinstance(value, str) else self._constant(value) for value in operands]
        results = [self._unused(f"{operator}_{len(self._names)}") for _ in range(n_results)]
        for name, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[name] = onnx.numpy_helper.from_array(value)
        domain = _ML if operator in _ML_OPERATORS else None
        node = onnx.helper.make_node(operator, inputs, results, domain=domain, **attributes)
        self._graph.node.append(node)
        return results

    def cast(self, value: str, dtype: Any) -> str:
        return self("Cast", value, to=_element_type(dtype))

    def model(self, metadata: dict[str, str]) -> Any:
        opsets = [onnx.helper.make_opsetid(*opset) for opset in _OPSETS.items()]
        model = onnx.helper.make_model(
            self._graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="stumpwise"
        )
        onnx.helper.set_model_props(model, metadata)
        return model

    def _constant(self, value: Any) -> str:
        name = self._unused(f"constant_{len(self._names)}")
        self._graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def _unused(self, name: str) -> str:
        while not name or name in self._names:
            name += "_"
        self._names.add(name)
        return name


def signature(model: Any) -> list[tuple[str, str, str]]:
    """Return the role, the name and the type of each of a model's inputs and outputs."""
    return [
        (role, value.name, _type_text(value.type.tensor_type))
        for role, values in (("input", model.graph.input), ("output", model.graph.output))
        for value in values
    ]


def _type_text(tensor: Any) -> str:
    shape = ", ".join(str(size.dim_param or size.dim_value) for size in tensor.shape.dim)
    return f"{onnx.TensorProto.DataType.Name(tensor.elem_type).lower()}[{shape}]"


def _rows_of(name: str, dtype: Any, shape: Iterable[int]) -> Any:
    return onnx.helper.make_tensor_value_info(name, _element_type(dtype), ["rows", *shape])


def _element_type(dtype: Any) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
