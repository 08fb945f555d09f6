"""One worker's part: the ordinary fit, on its own pieces."""

import copy
from collections.abc import Callable, Sequence

from stumpwise.boosting.driver import Monitor
from stumpwise.boosting.rows import Rows
from stumpwise.dask.exchange import Exchange, WorkerShards
from stumpwise.dask.pieces import BinnedTable, Joiner, Piece, held_out_table, starts_of
from stumpwise.dask.plan import Plan
from stumpwise.dask.survey import HELD_OUT, TRAINING
from stumpwise.inputs.table import Table
from stumpwise.learners.tree import TreeLearner
from stumpwise.model.model import Model
from stumpwise.runtime.arrays import Array
from stumpwise.runtime.crew import Crew
from stumpwise.trees.binning import copies_of, dense_bins
from stumpwise.trees.bins import Bins


def fit_shard(
    plan: Plan,
    own: Sequence[int],
    load: Callable[[int], Sequence[Piece | None]],
    exchange: Exchange,
    n_threads: int,
    watcher: Monitor,
) -> Model:
    """Fit with the partitions `own`, in ascending order. Every worker ends with the same model."""
    whole, edges, own = plan.whole, plan.edges, list(own)

    def joiner_for(role: int) -> Joiner:
        return Joiner(whole, plan.sizes[own, role], lambda index: load(own[index])[role])

    def rows_of(role: int, table: Table, joined: Joiner) -> Rows:
        sizes = plan.sizes[:, role]
        shards = WorkerShards(exchange, starts_of(sizes)[own].T.ravel(), sizes[own].T.ravel())
        return Rows.of(table, joined.y, joined.weights, len(whole.target.scored), n_threads, shards)

    def copies(bins: Bins) -> list[list[Array]]:
        return [copies_of(bins, place) for place in range(whole.table.n_columns)]

    joiner = joiner_for(TRAINING)
    bins = dense_bins(joiner.n_rows, edges, True, plan.lanes, lambda b: joiner.fill(copies(b)))
    rows = rows_of(TRAINING, BinnedTable([arrays[0] for arrays in copies(bins)], edges), joiner)
    held_out = None
    if plan.sizes[:, HELD_OUT].any():
        joiner = joiner_for(HELD_OUT)
        table, columns = held_out_table(joiner.n_rows, edges)
        joiner.fill([[column] for column in columns])
        held_out = rows_of(HELD_OUT, table, joiner)
    joiner.weights = None  # the rows have their own copy

    estimator = copy.copy(plan.estimator)
    estimator.model_ = plan.earlier
    with Crew(n_threads) as crew:
        learner = TreeLearner(rows, edges, plan.settings, crew, plan.seed, bins)
        model = estimator._boost(whole, rows, held_out, learner, plan.earlier, plan.seed, [watcher])
    exchange.any(False, "end")  # no worker leaves while another could still wait for it
    return model
