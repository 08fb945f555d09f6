"""Lazy predictions. An array gives an array; a frame gives a series or frame with its index."""

import copy
from typing import Any

import dask
import dask.array as da
import numpy as np

from stumpwise.dask.partitions import by_rows
from stumpwise.runtime.arrays import Array


def predict(estimator: Any, X: Any) -> Any:
    return _lazily(estimator, "predict", X)


def predict_proba(estimator: Any, X: Any) -> Any:
    return _lazily(estimator, "predict_proba", X)


def decision_function(estimator: Any, X: Any) -> Any:
    return _lazily(estimator, "decision_function", X)


def _lazily(estimator: Any, method: str, X: Any) -> Any:
    X = by_rows(X)
    estimator = copy.copy(estimator)
    # Dask gives each partition a thread, and a callback may be something that cannot travel.
    vars(estimator).update(n_jobs=1, callback=None)
    # One row of gaps shows the result's shape, and finds a missing column before any work starts.
    is_array = isinstance(X, da.Array)
    gaps = np.full((1, X.shape[1]), np.nan) if is_array else X._meta.astype(object).reindex([0])
    nothing = getattr(estimator, method)(gaps)[:0]
    shared = dask.delayed(estimator, traverse=False, pure=False)
    if is_array:
        chunks = (X.chunks[0], *((width,) for width in nothing.shape[1:]))
        dropped = [1] if nothing.ndim == 1 else []
        return X.map_blocks(
            _for_block, shared, method, nothing, meta=nothing, chunks=chunks, drop_axis=dropped
        )
    meta = _for_frame(X._meta, estimator, method, nothing)
    return X.map_partitions(_for_frame, shared, method, nothing, meta=meta)


def _for_block(X: Any, estimator: Any, method: str, nothing: Array) -> Array:
    return getattr(estimator, method)(X) if X.shape[0] else nothing


def _for_frame(X: Any, estimator: Any, method: str, nothing: Array) -> Any:
    import pandas

    values = _for_block(X, estimator, method, nothing)
    if values.ndim == 1:
        return pandas.Series(values, X.index, name="prediction" if method == "predict" else "score")
    return pandas.DataFrame(values, X.index, estimator.classes_)
