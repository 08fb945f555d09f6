"""From partitions to a plan that every worker follows, and to the pieces that it follows it on."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import dask

from stumpwise.boosters.discrete import Discrete
from stumpwise.boosters.logit import Logit
from stumpwise.boosters.mh import MH
from stumpwise.boosting.booster import Booster
from stumpwise.dask import refusals
from stumpwise.dask.edges import edges_from, picks_for, sample
from stumpwise.dask.pieces import pieces_of
from stumpwise.dask.survey import HELD_OUT, TRAINING, Reader, informed, sizes_in
from stumpwise.estimators.problem import Problem
from stumpwise.estimators.tree_settings import tree_settings
from stumpwise.model.model import Model
from stumpwise.model.target import Target
from stumpwise.runtime.arrays import Integers
from stumpwise.trees.allocation import lanes_for
from stumpwise.trees.edges import Edges
from stumpwise.trees.settings import TreeSettings


@dataclass(frozen=True, eq=False)
class Plan:
    estimator: Any  # without its callback, which stays with the client
    whole: Problem  # it has no rows
    edges: Edges
    settings: TreeSettings
    lanes: int
    sizes: Integers  # (partitions, training and held out, groups)
    seed: int
    earlier: Model | None


class Prepared(NamedTuple):
    plan: Plan
    sample: Problem
    pieces: list[Any]  # delayed, one for each partition


class Compute(Protocol):
    def __call__(self, tasks: Sequence[Any], /) -> Sequence[Any]: ...


def prepare(
    estimator: Any, training: Sequence[Any], validation: Sequence[Any], compute: Compute
) -> Prepared:
    """Pass over the delayed partitions twice, keeping none of them, and set up the third pass."""
    earlier = vars(estimator).get("model_") if estimator.warm_start else None
    seed = earlier.notes.get("seed", 0) if earlier else estimator._seed()
    splits = estimator.early_stopping not in (False, "auto") and not validation
    reader = Reader(
        estimator._target_kind,
        estimator.categorical_features,
        seed,
        held_share=estimator.validation_fraction if splits else 0.0,
        schema=earlier.schema if earlier else None,
    )
    surveys = [*compute(_for_each(_survey, training, reader))]
    reader = informed(reader, surveys, estimator.class_weight)
    checker = replace(reader, held_share=1, largest=1.0)
    surveys += compute(_for_each(_survey, validation, checker))
    whole = reader.whole
    assert whole is not None
    if earlier:
        estimator._check_resumable(earlier, whole, False)
    sizes = sizes_in(whole.target, surveys)
    lengths = sizes[: len(training), TRAINING].sum(axis=1)
    n_rows = int(lengths.sum())
    refusals.check_size(n_rows, refusals.MAX_ROWS, "rows", "fit to a sample of them")
    if (splits or validation) and not sizes[:, HELD_OUT].any():
        raise ValueError("no rows can be held out: there are too few in each partition")
    settings = tree_settings(estimator, whole, n_rows)

    samples = compute(_for_each(sample, training, reader, each=picks_for(lengths)))
    trees = earlier.ensemble if earlier else None
    sampled, edges = edges_from(whole, samples, n_rows, estimator.max_bins, trees)
    lanes, n_planes = _histogram_shape(estimator.make_booster(seed), whole.target, settings)
    refusals.check_size(
        8 * lanes * n_planes * int(edges.starts[-1]),
        refusals.MAX_HISTOGRAM_BYTES,
        "bytes in the histograms of one tree",
        "lower max_depth, max_leaf_nodes or max_bins",
    )

    pieces = _for_each(pieces_of, training, reader, edges, each=sizes)
    pieces += _for_each(pieces_of, validation, checker, edges, each=sizes[len(training) :])
    silent = copy.copy(estimator)
    silent.callback, silent.verbose = None, 0
    vars(silent).pop("model_", None)
    plan = Plan(silent, whole, edges, settings, lanes, sizes, seed, earlier)
    return Prepared(plan, sampled, pieces)


def _survey(partition: Any, reader: Reader) -> Any:
    return reader.survey(partition)


def _for_each(job: Any, partitions: Sequence[Any], *shared: Any, each: Any = None) -> list[Any]:
    once = [dask.delayed(argument, traverse=False, pure=False) for argument in shared]
    return [
        dask.delayed(job, pure=False)(partition, *once, *([] if each is None else [each[index]]))
        for index, partition in enumerate(partitions)
    ]


def _histogram_shape(booster: Booster, target: Target, settings: TreeSettings) -> tuple[int, int]:
    """Foresee a row's lanes, which the layout of bins is tuned to, and a tree's most planes."""
    n_leaves = refusals.most_leaves(settings.max_depth, settings.max_leaf_nodes)
    if isinstance(booster, Logit):
        return lanes_for(2, settings), n_leaves
    if isinstance(booster, Discrete) or (target.n_outputs == 1 and not isinstance(booster, MH)):
        return lanes_for(1, settings), n_leaves * len(target.scored)
    return lanes_for(2 * target.n_outputs, settings), n_leaves
