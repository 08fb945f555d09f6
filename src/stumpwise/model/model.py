"""Everything that a fit leaves behind, and that a model file holds."""

from dataclasses import dataclass, field
from typing import Any

from stumpwise.inputs.schema import Schema
from stumpwise.model.ensemble import Ensemble
from stumpwise.model.link import Link
from stumpwise.model.target import Target
from stumpwise.runtime.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class Model:
    """It predicts by itself; the estimator classes add scikit-learn's protocol to it."""

    schema: Schema
    target: Target
    ensemble: Ensemble
    link: Link
    # How it was made. Predicting needs neither, and the model file stores whatever they hold.
    notes: dict[str, Any] = field(default_factory=dict)  # values that JSON can hold
    records: dict[str, Array] = field(default_factory=dict)  # numeric arrays

    def scores(self, X: Any, n_threads: int = 1) -> Floats:
        return self.ensemble.scores(self.schema.encode(X), n_threads)

    def predict(self, X: Any, n_threads: int = 1) -> Array:
        return self.target.predictions(self.scores(X, n_threads))

    def predict_proba(self, X: Any, n_threads: int = 1) -> Floats:
        return self.target.probabilities(self.scores(X, n_threads), self.link)
