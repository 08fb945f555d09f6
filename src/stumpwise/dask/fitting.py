"""`stumpwise.dask.fit`."""

from typing import Any, TypeVar

import distributed

from stumpwise.boosting.ledger import Ledger
from stumpwise.dask.cluster import Cluster, ClusterError
from stumpwise.dask.partitions import partitions_of
from stumpwise.dask.plan import prepare
from stumpwise.dask.refusals import check_distributable
from stumpwise.dask.supervisor import Supervisor
from stumpwise.estimators.assembly import warn_of_trouble
from stumpwise.estimators.boosting import Boosting
from stumpwise.estimators.tree_settings import warn_of_unused_settings

Estimator = TypeVar("Estimator", bound=Boosting)


def fit(
    estimator: Estimator,
    X: Any,
    y: Any,
    client: Any = None,
    *,
    sample_weight: Any = None,
    X_val: Any = None,
    y_val: Any = None,
) -> Estimator:
    """Fit the estimator on Dask arrays or frames, and return it: an ordinary fitted model.

    `client` is by default the current one. If the fit is cut short, by a ClusterError or anything
    else, the estimator holds the rounds so far, from which `warm_start` can go on.
    """
    check_distributable(estimator)
    warn_of_unused_settings(estimator)
    if (X_val is None) != (y_val is None):
        raise ValueError("X_val and y_val must be given together")
    training = partitions_of(X, y, sample_weight)
    validation = [] if X_val is None else partitions_of(X_val, y_val, suffix="_val")
    cluster = Cluster(client or _current_client())
    prepared = prepare(estimator, training, validation, cluster.compute)
    supervisor = Supervisor(cluster, prepared, estimator._monitors())
    try:
        estimator.model_ = model = supervisor.run()
    except BaseException as error:
        if (so_far := supervisor.model_so_far()) is None:
            raise
        estimator.model_ = so_far
        kept = f"the estimator keeps the first {estimator.n_rounds_:,} rounds"
        if isinstance(error, ClusterError):
            raise ClusterError(f"{error}; {kept}") from None
        error.add_note(kept)
        raise
    warn_of_trouble(model, Ledger.of(model), estimator.stop_reason_, estimator.learning_rate)
    return estimator


def _current_client() -> Any:
    try:
        return distributed.get_client()
    except ValueError:
        raise ValueError("there is no Dask client; start a distributed.Client first") from None
