"""Trees and their coefficients, as immutable flat arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from stumpwise.inputs.table import Table
from stumpwise.model.tree import LEAF, NODE, Tree
from stumpwise.runtime.arrays import Array, Floats, Integers

# "centred" is a sum less the mean of the row's scores; "median" is the weighted median.
Combination = Literal["sum", "centred", "median"]


@dataclass(frozen=True, eq=False)
class Ensemble:
    """F(x) = intercept + the combination of each member's output with its coefficient.

    Member t owns `nodes[node_starts[t]:node_starts[t + 1]]`, and likewise of the rest.
    """

    nodes: Array
    node_starts: Integers
    values: Floats
    value_starts: Integers
    categories: Array
    category_starts: Integers
    coefs: Floats  # (n_members,)
    intercept: Floats  # (n_outputs,)
    combination: Combination = "sum"

    @classmethod
    def of(
        cls, members: Sequence[Tree], coefs: Any, intercept: Any, combination: Combination = "sum"
    ) -> Self:
        return cls(
            *_joined([tree.nodes for tree in members], NODE),
            *_joined([tree.values for tree in members], np.float64),
            *_joined([tree.categories for tree in members], np.int32),
            np.array(coefs, np.float64),
            np.array(intercept, np.float64),
            combination,
        )

    def __len__(self) -> int:
        return len(self.coefs)

    @property
    def n_outputs(self) -> int:
        return len(self.intercept)

    def member(self, t: int) -> Tree:
        nodes = self.nodes[self.node_starts[t] : self.node_starts[t + 1]]
        values = self.values[self.value_starts[t] : self.value_starts[t + 1]]
        categories = self.categories[self.category_starts[t] : self.category_starts[t + 1]]
        return Tree(nodes, values.reshape((len(nodes) + 1) // 2, -1), categories)

    def select(self, members: Iterable[int], coefs: Any = None) -> Self:
        """Return an ensemble of those members, with their own coefficients or new ones."""
        chosen = list(members)
        coefs = self.coefs[chosen] if coefs is None else coefs
        return self.of([self.member(t) for t in chosen], coefs, self.intercept, self.combination)

    def with_coefs(self, coefs: Any) -> Self:
        return replace(self, coefs=np.array(coefs, np.float64))

    def scores(self, table: Table, n_threads: int = 1) -> Floats:
        """Return F for each row, as (n_rows, n_outputs)."""
        outputs = [self.member_scores(t, table) for t in range(len(self))]
        if self.combination == "median":
            stacked = np.hstack(outputs)
            order = np.argsort(stacked, axis=1)
            below = np.cumsum(self.coefs[order], axis=1)
            middle = (below >= 0.5 * below[:, -1:]).argmax(axis=1)[:, None]
            return np.take_along_axis(stacked, np.take_along_axis(order, middle, 1), 1)
        total = np.tile(self.intercept, (table.n_rows, 1))
        for coef, output in zip(self.coefs, outputs, strict=True):
            total += coef * output
        return total

    def member_scores(self, t: int, table: Table) -> Floats:
        """Return one member's output before its coefficient, as (n_rows, n_outputs)."""
        nodes, values, categories = self.member(t)
        cells = table.block(slice(None)).astype(np.float64)
        at = np.zeros(table.n_rows, np.intp)
        for index, node in enumerate(nodes):
            if node["feature"] != LEAF:
                x = cells[:, node["feature"]]
                if np.isnan(node["threshold"]):
                    listed = np.isin(x, categories[node["set_start"] : node["set_stop"]])
                    left = listed != node["missing_left"]
                else:
                    left = np.where(np.isnan(x), node["missing_left"], x <= node["threshold"])
                at = np.where(at == index, node["child"] + ~left, at)
        out = np.zeros((table.n_rows, self.n_outputs))
        outputs = nodes["output"][at, None] + np.arange(values.shape[1])
        np.put_along_axis(out, outputs, values[nodes["child"][at]], axis=1)
        return out - out.mean(axis=1, keepdims=True) if self.combination == "centred" else out


def _joined(parts: list[Array], dtype: Any) -> tuple[Array, Integers]:
    starts = np.cumsum([0, *(part.size for part in parts)], dtype=np.int64)
    # Joining bytes avoids NumPy's slow promotion of structured types.
    flat = b"".join([np.ascontiguousarray(part, dtype).tobytes() for part in parts])
    return np.frombuffer(flat, dtype), starts
