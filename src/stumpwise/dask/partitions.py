"""Dask arrays and frames as lazy partitions, each with its own labels and weights."""

import math
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from stumpwise.inputs.source import is_sparse


class Partition(NamedTuple):
    number: int
    X: Any
    y: Any
    weights: Any = None


def partitions_of(X: Any, y: Any, weights: Any = None, suffix: str = "") -> list[Any]:
    """Return a delayed Partition for each of X's. `suffix` completes the arguments' names."""
    X = by_rows(X, "X" + suffix)
    if is_sparse(X._meta):
        raise ValueError("a sparse X cannot be fitted on Dask; make its chunks dense")
    if y is None:
        raise ValueError(f"y{suffix} is missing")
    collections = [X, _cut_like(X, y, "y" + suffix)]
    if weights is not None:
        collections.append(_cut_like(X, weights, "sample_weight"))
    # Optimised apart, X and y would each be read, and perhaps shuffled or merged, in their own way.
    parts = [
        np.ravel(whole.to_delayed(optimize_graph=False))
        if isinstance(whole, da.Array)
        else whole.to_delayed(optimize_graph=False)
        for whole in collections
    ]
    for name, others in zip(("y" + suffix, "sample_weight"), parts[1:], strict=False):
        if len(others) != len(parts[0]):
            raise ValueError(
                f"X{suffix} has {len(parts[0])} partitions, but {name} has {len(others)}; "
                "they must be cut at the same rows"
            )
    together = dask.delayed(_partition, name="partition")
    return [together(number, *cells) for number, cells in enumerate(zip(*parts, strict=True))]


def by_rows(X: Any, name: str = "X") -> Any:
    """Return a Dask frame as it is, and a Dask matrix with whole rows in each chunk."""
    if not _is_lazy(X):
        raise ValueError(f"{name} must be a Dask array or frame, not {type(X).__name__}")
    if X.ndim != 2:
        raise ValueError(f"{name} must have 2 dimensions, but has {X.ndim}")
    return X.rechunk({1: -1}) if isinstance(X, da.Array) and X.numblocks[1] > 1 else X


def _partition(number: int, *cells: Any) -> Partition:
    return Partition(number, *cells)


def _is_lazy(data: Any) -> bool:
    return dask.is_dask_collection(data) and hasattr(data, "to_delayed")


def _cut_like(X: Any, column: Any, name: str) -> Any:
    if not _is_lazy(column):
        if not _has_known_rows(X):
            raise ValueError(f"{name} must be a Dask collection, partitioned as X is")
        values = np.asarray(column)
        column = da.from_array(values if values.ndim else np.broadcast_to(values, len(X)), -1)
    if _has_known_rows(X) and _has_known_rows(column):
        if len(column) != len(X):
            raise ValueError(f"X has {len(X)} rows, but {name} has {len(column)}")
        column = column.rechunk((X.chunks[0], *column.shape[1:]))
    return by_rows(column, name) if column.ndim > 1 else column


def _has_known_rows(data: Any) -> bool:
    return isinstance(data, da.Array) and not math.isnan(data.shape[0])
