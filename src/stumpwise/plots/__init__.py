"""Pictures of a fitted estimator. Each function returns the Matplotlib axes or figure it drew."""

from stumpwise.plots.features import feature_effects, importances
from stumpwise.plots.quality import calibration, predicted_against_actual
from stumpwise.plots.rounds import learning_curves, margin_distributions
from stumpwise.plots.teaching import boosting_rounds

__all__ = [
    "boosting_rounds",
    "calibration",
    "feature_effects",
    "importances",
    "learning_curves",
    "margin_distributions",
    "predicted_against_actual",
]
