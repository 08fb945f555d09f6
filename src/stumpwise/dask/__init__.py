"""Fitting and predicting on a Dask cluster."""

try:
    import distributed as _  # noqa: F401
except ImportError as error:
    raise ImportError("this needs Dask: pip install 'dask[complete]'") from error

from stumpwise.dask.cluster import ClusterError
from stumpwise.dask.fitting import fit
from stumpwise.dask.prediction import decision_function, predict, predict_proba

__all__ = ["ClusterError", "decision_function", "fit", "predict", "predict_proba"]
