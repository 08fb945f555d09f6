"""Opening a saved model as the estimator that made it."""

import os
from typing import Any

import stumpwise
from stumpwise.boosting.ledger import check_records
from stumpwise.estimators.fitted import FittedMixin
from stumpwise.estimators.stored_parameters import unpack_parameters
from stumpwise.formats.container import require, validating
from stumpwise.formats.model_file import read_model
from stumpwise.model.model import Model


def load(path: str | os.PathLike[str]) -> Any:
    """Return the fitted estimator that `save` wrote. A damaged file is a ValueError."""
    model = read_model(path)
    with validating(path):
        check_records(model)
        return estimator_of(model)


def estimator_of(model: Model) -> Any:
    usual = "AdaBoostRegressor" if model.target.kind == "number" else "BoostingClassifier"
    name = model.notes.get("estimator", usual)
    cls: Any = getattr(stumpwise, name) if name in stumpwise.__all__ else None
    require(isinstance(cls, type) and issubclass(cls, FittedMixin), "its estimator is unknown")
    estimator = cls(**unpack_parameters(model.notes.get("parameters", {})))
    estimator.model_ = model
    return estimator
