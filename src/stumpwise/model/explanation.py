"""A model's scores, split among the user's columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stumpwise.inputs.table import SparseTable
from stumpwise.model.abilities import trees_for
from stumpwise.model.model import Model
from stumpwise.model.shapley import contributions
from stumpwise.model.wording import cell_text, column_name
from stumpwise.runtime.arrays import Array, Floats, Integers


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """`base_values + values.sum(axis=1)` is `decision_function`. As an array, it is `values`."""

    values: Floats  # (n_rows, n_columns), with a last axis of classes unless there are two
    base_values: Floats  # (n_rows,), with the same last axis
    data: Floats  # (n_rows, n_columns): the cells as the model saw them
    columns: Integers  # all of them; for sparse input, only those that the trees read
    model: Model

    @property
    def feature_names(self) -> list[str]:
        return [column_name(self.model.schema.columns[j]) for j in self.columns]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def to_shap(self) -> Any:
        """Return a `shap.Explanation`, for that package's plots."""
        import shap

        shown: Array = self.data.astype(object)
        for place, j in enumerate(self.columns):
            column = self.model.schema.columns[j]
            if column.kind != "number":
                cells, at = np.unique(self.data[:, place], return_inverse=True)
                shown[:, place] = np.array([cell_text(column, cell) for cell in cells])[at]
        classes = [str(label) for label in self.model.target.classes]
        return shap.Explanation(
            self.values,
            self.base_values,
            self.data,
            display_data=shown,
            feature_names=self.feature_names,
            output_names=classes if self.values.ndim == 3 else None,
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"Explanation of {self.shape[0]} rows by {self.shape[1]} columns:\n{self.values}"


def explain(model: Model, X: Any, n_threads: int = 1) -> Explanation:
    ensemble, target = trees_for("explaining", model), model.target
    table = model.schema.encode(X, n_threads)
    features, found, base = contributions(ensemble, table, n_threads)
    columns = features if isinstance(table, SparseTable) else np.arange(table.n_columns)
    values = found
    if len(columns) > len(features):
        values = np.zeros((table.n_rows, len(columns), ensemble.n_outputs))
        values[:, features] = found
    # A class that had no weight in training scores an infinity, which belongs to the base.
    shaped = target.decisions(values.reshape(-1, ensemble.n_outputs))
    if len(target.scored) < len(target.classes):
        shaped[np.isinf(shaped)] = 0
    base_values = target.decisions(np.tile(base, (table.n_rows, 1)))
    data = table.block(slice(None), columns).astype(np.float64)
    values = shaped.reshape(*values.shape[:2], *shaped.shape[1:])
    return Explanation(values, base_values, data, columns, model)
