"""Looking inside a fitted model, and shipping it."""

import copy
import os
from dataclasses import replace
from typing import Any, Self

from stumpwise.model.abilities import trees_for
from stumpwise.model.early_exit import learn_early_exit
from stumpwise.model.explanation import Explanation, explain
from stumpwise.model.model import Model
from stumpwise.model.scorecard import Scorecard, scorecard
from stumpwise.model.wording import tree_text
from stumpwise.runtime.threads import thread_count


class InspectionMixin:
    model_: Model
    n_jobs: int | None

    def explain(self, X: Any) -> Explanation:
        """Return each column's exact TreeSHAP contribution to each row's `decision_function`."""
        return explain(self.model_, X, thread_count(self.n_jobs))

    def scorecard(self) -> Scorecard:
        """Return a model of stumps as points for each column's ranges. Print it to read it."""
        return scorecard(self.model_)

    def tree_text(self, member: int = 0) -> str:
        """Return one tree as text, with the columns' and the categories' own names."""
        return tree_text(self.model_, member)

    def to_onnx(self, path: str | os.PathLike[str] | None = None) -> Any:
        """Return the model as an `onnx.ModelProto`, and write it to `path` if one is given."""
        from stumpwise.formats.onnx_export import to_onnx, write_onnx

        return to_onnx(self.model_) if path is None else write_onnx(self.model_, path)

    def with_early_exit(self, X: Any, disagreement: float | None = 0.001) -> Self:
        """Return a copy whose `predict` stops early, and changes at most that share of labels.

        X needs no labels, and must be rows that the model was not fitted on: training rows settle
        sooner than new ones. Scores and probabilities stay exact. None makes labels exact again.
        """
        model, early_exit = self.model_, None
        if disagreement is not None:
            ensemble = trees_for("early exit", model)
            table = model.schema.encode(X, thread_count(self.n_jobs))
            early_exit = learn_early_exit(model.target, ensemble, table, disagreement)
        quick = copy.copy(self)
        quick.model_ = replace(model, early_exit=early_exit)
        return quick
