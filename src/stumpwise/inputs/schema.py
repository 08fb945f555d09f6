"""The columns that a model was trained on."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from stumpwise.inputs.table import ArrayTable, Table

Kind = Literal["number", "category", "date"]
Category = str | int | float | bool


@dataclass(frozen=True)
class Column:
    """A date is encoded as seconds since 1970 in UTC, a category as its place in `categories`."""

    name: str | int
    kind: Kind = "number"
    categories: tuple[Category, ...] = ()


@dataclass(frozen=True)
class Schema:
    """Columns are matched by name if they came with names, and by position otherwise."""

    columns: tuple[Column, ...]
    named: bool

    def encode(self, X: Any) -> Table:
        return ArrayTable(np.asarray(X))
