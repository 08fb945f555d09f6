"""Looking inside a fitted model, and shipping it."""

from stumpwise.model.model import Model


class InspectionMixin:
    model_: Model
