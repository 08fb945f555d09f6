"""An ensemble as plain arrays, and back. Kernels check no bounds, so every index is checked."""

from collections.abc import Mapping
from typing import Any, get_args

import numpy as np

from stumpwise.formats.container import require, vector
from stumpwise.inputs.schema import Schema
from stumpwise.model.ensemble import Combination, Ensemble
from stumpwise.model.tree import LEAF, NODE
from stumpwise.runtime.arrays import Array, Integers
from stumpwise.runtime.ranges import joined_ranges

_NODE_FIELDS: Any = NODE.names
_VECTORS = {
    "node_starts": np.int64,
    "values": np.float64,
    "value_starts": np.int64,
    "categories": np.int32,
    "category_starts": np.int64,
    "coefs": np.float64,
    "intercept": np.float64,
}


def pack_ensemble(ensemble: Ensemble) -> dict[str, Array]:
    """Each field of the nodes is an array of its own, which compresses far better."""
    return {
        **{name: ensemble.nodes[name] for name in _NODE_FIELDS},
        **{name: np.asarray(getattr(ensemble, name), dtype) for name, dtype in _VECTORS.items()},
        "combination": np.frombuffer(ensemble.combination.encode(), np.uint8),
    }


def unpack_ensemble(arrays: Mapping[str, Array], schema: Schema) -> Ensemble:
    """Return the ensemble, or raise a ValueError unless it is sound and fits the schema."""
    nodes = np.zeros(len(arrays["threshold"]), NODE)
    for name in _NODE_FIELDS:
        field = vector(arrays, name, NODE[name])
        require(len(field) == len(nodes), "the nodes' fields differ in length")
        nodes[name] = field != 0 if NODE[name] == np.bool_ else field
    combination: Any = vector(arrays, "combination", np.uint8).tobytes().decode()
    require(combination in get_args(Combination), "the members' combination is unknown")
    vectors = {name: vector(arrays, name, dtype) for name, dtype in _VECTORS.items()}
    ensemble = Ensemble(nodes=nodes, combination=combination, **vectors)
    check_ensemble(ensemble, schema)
    return ensemble


def check_ensemble(ensemble: Ensemble, schema: Schema) -> None:
    _check_starts(ensemble.node_starts, len(ensemble), len(ensemble.nodes))
    _check_starts(ensemble.value_starts, len(ensemble), len(ensemble.values))
    _check_starts(ensemble.category_starts, len(ensemble), len(ensemble.categories))
    member = np.repeat(np.arange(len(ensemble)), np.diff(ensemble.node_starts))
    _check_shapes(ensemble, member)
    _check_leaves(ensemble, member)
    _check_splits(ensemble, member, schema)
    _check_numbers(ensemble)


def _check_starts(starts: Integers, n_members: int, total: int) -> None:
    require(
        len(starts) == n_members + 1
        and (starts[0], starts[-1]) == (0, total)
        and starts[:-1] <= starts[1:],
        "the members do not divide their arrays",
    )


def _check_shapes(ensemble: Ensemble, member: Integers) -> None:
    nodes, starts = ensemble.nodes, ensemble.node_starts
    require(np.diff(starts) % 2 == 1, "a tree has an even number of nodes")
    splits = np.flatnonzero(nodes["feature"] != LEAF)
    left = starts[member[splits]] + nodes["child"][splits]
    require((splits < left) & (left + 1 < starts[member[splits] + 1]), "a child is out of place")
    n_parents = np.bincount(np.concatenate([starts[:-1], left, left + 1]), minlength=len(nodes))
    require(n_parents == 1, "a member is not a tree")


def _check_leaves(ensemble: Ensemble, member: Integers) -> None:
    is_leaf = ensemble.nodes["feature"] == LEAF
    n_leaves = (np.diff(ensemble.node_starts) + 1) // 2
    numbers = joined_ranges(np.zeros_like(n_leaves), n_leaves)
    require(ensemble.nodes["child"][is_leaf] == numbers, "the leaves are misnumbered")
    widths, spare = np.divmod(np.diff(ensemble.value_starts), n_leaves)
    require((widths > 0) & (spare == 0), "the values do not match the leaves")
    first = ensemble.nodes["output"][is_leaf]
    require(
        (first >= 0) & (first + widths[member[is_leaf]] <= ensemble.n_outputs),
        "a leaf adds to a score that does not exist",
    )


def _check_splits(ensemble: Ensemble, member: Integers, schema: Schema) -> None:
    feature = ensemble.nodes["feature"]
    require((feature >= LEAF) & (feature < len(schema.columns)), "a split's column is unknown")
    on_sets = np.flatnonzero((feature != LEAF) & np.isnan(ensemble.nodes["threshold"]))
    start, stop = (ensemble.nodes[end][on_sets].astype(int) for end in ("set_start", "set_stop"))
    room = np.diff(ensemble.category_starts)[member[on_sets]]
    sizes = stop - start
    require(
        sizes.sum() <= len(ensemble.categories) and (start >= 0) & (sizes >= 0) & (stop <= room),
        "a set of categories is out of place",
    )
    first = ensemble.category_starts[member[on_sets]] + start
    codes = ensemble.categories[joined_ranges(first, sizes)]
    owner = np.repeat(on_sets, sizes)
    n_codes = np.array([len(column.categories) for column in schema.columns], int)
    require((codes >= 0) & (codes < n_codes[feature[owner]]), "a split's category is unknown")
    require((np.diff(codes) > 0) | (np.diff(owner) > 0), "a set of categories is out of order")


def _check_numbers(ensemble: Ensemble) -> None:
    require(ensemble.n_outputs > 0, "it has no scores")
    cover = ensemble.nodes["cover"]
    require(np.isfinite(cover) & (cover >= 0), "a node's weight is negative or not finite")
    with np.errstate(all="ignore"):
        largest = np.maximum.reduceat(np.abs(ensemble.values), ensemble.value_starts[:-1])
        reach = np.abs(ensemble.coefs) @ largest + np.abs(ensemble.intercept)
        require(np.isfinite(reach), "its scores are not finite")
    if ensemble.combination == "median":
        require(ensemble.n_outputs == 1, "a median has several scores")
        require(ensemble.coefs >= 0, "a median has a negative weight")
