"""What cannot be done with which kind of model, refused in one place."""

from typing import Literal

from stumpwise.model.ensemble import Ensemble
from stumpwise.model.model import Model

Purpose = Literal[
    "saving",
    "exporting",
    "printing",
    "plotting effects",
    "pruning",
    "explaining",
    "a scorecard",
    "early exit",
]
_SUITS_A_CASCADE = ("saving", "exporting", "printing", "plotting effects")
_NEEDS_A_SUM = ("explaining", "a scorecard")


def trees_for(purpose: Purpose, model: Model) -> Ensemble:
    """Return the model's trees, or raise a ValueError that says why they cannot serve."""
    ensemble = model.ensemble
    if not isinstance(ensemble, Ensemble):
        raise ValueError(
            f"{purpose} needs Stumpwise's own trees, and this model has another weak learner;"
            f" {'pickle it, or ' if purpose == 'saving' else ''}fit it without `estimator`"
        )
    if model.cascade is not None and purpose not in _SUITS_A_CASCADE:
        raise ValueError(f"{purpose} needs one sum of trees, and this model is a cascade of them")
    if purpose in _NEEDS_A_SUM and ensemble.combination == "median":
        raise ValueError(
            f"{purpose} needs a sum of trees, and this model takes their weighted median;"
            " sklearn.inspection works on any model"
        )
    if purpose == "a scorecard" and len(ensemble) and ensemble.layout.heads["depth"].max() > 1:
        raise ValueError(
            "a scorecard needs stumps, and this model has deeper trees;"
            " fit it with max_depth=1, or use explain"
        )
    if purpose == "early exit" and model.target.kind == "number":
        raise ValueError("early exit settles labels, and this model predicts a number")
    return ensemble
