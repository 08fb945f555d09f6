"""An estimator's class and parameters as JSON, for the model file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import stumpwise
from stumpwise.estimators.tree_settings import TREE_CLASSES
from stumpwise.formats.container import require
from stumpwise.formats.labels import pack_labels, unpack_labels

# Code cannot be stored. A model predicts without these, but a new fit must be given them again.
_DROPPED = ("callback", "random_state")


def pack_parameters(estimator: Any) -> dict[str, Any]:
    """Name the nearest of our own classes, since a file must open without its author's code."""
    ours = next(cls for cls in type(estimator).__mro__ if cls.__module__.startswith("stumpwise."))
    values = {name: getattr(estimator, name) for name in ours._get_param_names()}  # type: ignore[attr-defined]
    packed = {name: _pack(value, name) for name, value in values.items()}
    return {"estimator": ours.__name__, "parameters": packed}


def unpack_estimator(name: str, packed: dict[str, Any]) -> Any:
    cls: Any = getattr(stumpwise, name) if name in stumpwise.__all__ else None
    require(hasattr(cls, "save") and hasattr(cls, "fit"), "its estimator is unknown")
    return cls(**unpack_parameters(packed))


def unpack_parameters(packed: dict[str, Any]) -> dict[str, Any]:
    return {name: _unpack(value) for name, value in packed.items()}


def _pack(value: Any, name: str) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Mapping):
        keys = pack_labels(np.fromiter(value, object))
        return {"keys": keys, "values": _pack(list(value.values()), name)}
    if type(value) in TREE_CLASSES.values():
        settings = {key: _pack(setting, key) for key, setting in value.get_params().items()}
        return {"tree": type(value).__name__, "parameters": settings}
    if hasattr(value, "make_booster"):
        return pack_parameters(value)
    if np.iterable(value):
        return [_pack(item, name) for item in value]
    return None if name in _DROPPED else f"<{type(value).__name__}, which was not saved>"


def _unpack(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "float" in value:
        return float(value["float"])
    if "estimator" in value:
        return unpack_estimator(value["estimator"], value["parameters"])
    if "tree" in value:
        return TREE_CLASSES[value["tree"]](**unpack_parameters(value["parameters"]))
    return dict(zip(unpack_labels(value["keys"]).tolist(), value["values"], strict=True))
