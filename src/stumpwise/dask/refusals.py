"""What cannot be distributed."""

from typing import Any

from stumpwise.boosters.discrete import Discrete
from stumpwise.boosters.logit import Logit
from stumpwise.boosters.mh import MH
from stumpwise.boosters.real import ConfidenceRated
from stumpwise.estimators.boosting import Boosting
from stumpwise.estimators.parameters import check_parameters
from stumpwise.estimators.tree_settings import runs_on_our_trees

MAX_LEAVES = 4096
MAX_CATEGORIES = 1_000_000  # in one column
MAX_HISTOGRAM_BYTES = 1 << 30  # of one tree's leaves
# The trees count rows, and index three lists of a worker's rows, with 32 bits.
MAX_ROWS, MAX_ROWS_ON_A_WORKER = 2**31 - 1, 700_000_000

# These take every total through the rows' shards. A subclass that keeps their rounds does too.
_SHARED_ROUNDS = {booster.rounds for booster in (Discrete, ConfidenceRated, Logit, MH)}


def check_distributable(estimator: Any) -> None:
    """Raise a ValueError for whatever the estimator's own settings rule out."""
    has_plain_fit = isinstance(estimator, Boosting) and type(estimator).fit is Boosting.fit
    if has_plain_fit:
        check_parameters(estimator)
    if not has_plain_fit or type(estimator.make_booster(0)).rounds not in _SHARED_ROUNDS:
        corrective = "totally corrective " * bool(getattr(estimator, "totally_corrective", False))
        raise ValueError(
            f"{corrective}{type(estimator).__name__} cannot be fitted on Dask; "
            "discrete, real and gentle AdaBoost, M1, LogitBoost and AdaBoost.MH can"
        )
    if not runs_on_our_trees(estimator.estimator):
        raise ValueError(
            f"a {type(estimator.estimator).__name__} as `estimator` needs all rows in one place; "
            "on Dask, use our own trees"
        )
    if estimator.max_bins is None:
        raise ValueError("max_bins=None needs every value in one place; on Dask, give a number")
    trees = estimator if estimator.estimator is None else estimator.estimator
    depth = trees.max_depth
    if depth == "auto":
        depth = None if trees.max_leaf_nodes else 1
    if most_leaves(depth, trees.max_leaf_nodes) > MAX_LEAVES:
        raise ValueError(
            f"on Dask, every node's histogram travels, so a tree may have {MAX_LEAVES:,} leaves; "
            f"set max_depth to at most {MAX_LEAVES.bit_length() - 1}, or set max_leaf_nodes"
        )


def most_leaves(max_depth: int | None, max_leaf_nodes: int | None) -> int:
    return min(2 ** min(max_depth or 30, 30), max_leaf_nodes or 2**30)


def check_size(amount: int, limit: int, what: str, advice: str) -> None:
    if amount > limit:
        raise ValueError(f"{what}: {amount:,}, and on Dask the limit is {limit:,}; {advice}")
