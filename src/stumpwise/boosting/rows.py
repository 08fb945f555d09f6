"""The training rows, in the order in which boosting sees them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from stumpwise.inputs.table import Table
from stumpwise.runtime.arrays import Array, Floats, Integers
from stumpwise.runtime.shards import Shards
from stumpwise.runtime.threads import map_in_threads, spans

_SPAN_CELLS = 1 << 15  # NumPy's temporaries of this size stay in the cache


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows of weight zero are left out, and the rest are sorted by class if they have one."""

    table: Table
    order: Integers  # each row's place in `table`
    y: Array  # class numbers, a boolean matrix of labels, or numbers
    weights: Floats  # they add up to 1, over all shards
    n_classes: int  # or of labels; 0 for numbers
    n_threads: int = 1
    shards: Shards = field(default_factory=Shards)

    @classmethod
    def of(
        cls,
        table: Table,
        y: Array,
        weights: Floats | None,
        n_classes: int,
        n_threads: int = 1,
        shards: Shards | None = None,
    ) -> Self:
        shards = shards or Shards()
        if n_classes and y.ndim == 1:
            y = y.astype(np.min_scalar_type(n_classes), copy=False)  # which NumPy sorts by counting
            order = y.argsort(kind="stable").astype(np.int32)
        else:
            order = np.arange(len(y), dtype=np.int32)
        if weights is None:
            shares = np.broadcast_to(1 / shards.sum(float(len(y))), len(y))
        else:
            order = order[weights[order] > 0]
            shares = weights[order] / shards.sum(float(weights.sum()))
        return cls(table, order, y[order], shares, n_classes, n_threads, shards)

    def __len__(self) -> int:
        return len(self.order)

    def __bool__(self) -> bool:
        return True  # a shard with no rows still takes part in every total

    @cached_property
    def class_sizes(self) -> Integers:
        return np.diff(self.y.searchsorted(np.arange(self.n_classes + 1, dtype=self.y.dtype)))

    @cached_property
    def signs(self) -> Array:
        """-1 or +1 for each row and score: two classes share one score, more have one each."""
        if self.y.ndim == 2:
            has_label = self.y
        else:
            has_label = self.y[:, None] == np.arange(self.n_classes == 2, self.n_classes)
        return 2 * has_label.view(np.int8) - 1

    def sample(self, size: int) -> Self:
        """Return about `size` evenly spaced rows, in which each class keeps its whole weight."""
        here = self.class_sizes if self.n_classes and self.y.ndim == 1 else np.array([len(self)])
        groups = self.shards.sum(here.astype(np.float64)).astype(np.int64)
        if (n_all := int(groups.sum())) <= size:
            return self
        picks, start = [], 0
        for n_rows in filter(None, groups.tolist()):
            n_picks = min(n_rows, max(size * n_rows // n_all, size // (4 * len(groups)), 1))
            picks.append(start + np.arange(n_picks) * n_rows // n_picks)
            start += n_rows
        chosen, stops = self.shards.rows_at(np.concatenate(picks)), here.cumsum()
        weights, group_of = self.weights[chosen], stops.searchsorted(chosen, "right")
        masses = [group.sum() for group in np.split(self.weights, stops[:-1])]
        whole, kept = self.shards.sum(np.array([masses, np.bincount(group_of, weights, len(here))]))
        weights *= whole[group_of] / kept[group_of]
        return replace(self, order=self.order[chosen], y=self.y[chosen], weights=weights)

    def total(self, job: Callable[[slice], Any], width: int = 1) -> Any:
        """Run `job` on spans of rows, `width` cells each, and add up its results over all rows."""
        pieces = spans(len(self), max(256, _SPAN_CELLS // width)) or [slice(0, 0)]
        # Starting threads costs as much as a few spans do.
        results = map_in_threads(job, pieces, min(self.n_threads, 1 + len(pieces) // 8))
        return self.shards.sum(sum(results[1:], results[0]))
