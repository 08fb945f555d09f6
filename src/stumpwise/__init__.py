"""AdaBoost and its whole family."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stumpwise.boosters.losses import MarginLoss as MarginLoss
    from stumpwise.estimators.adaboost import AdaBoostClassifier as AdaBoostClassifier
    from stumpwise.estimators.auto.classifier import AutoBoostClassifier as AutoBoostClassifier
    from stumpwise.estimators.brownboost import BrownBoostClassifier as BrownBoostClassifier
    from stumpwise.estimators.cascade import CascadeClassifier as CascadeClassifier
    from stumpwise.estimators.classifier import BoostingClassifier as BoostingClassifier
    from stumpwise.estimators.loading import load as load
    from stumpwise.estimators.logitboost import LogitBoostClassifier as LogitBoostClassifier
    from stumpwise.estimators.lpboost import LPBoostClassifier as LPBoostClassifier
    from stumpwise.estimators.mh import AdaBoostMHClassifier as AdaBoostMHClassifier
    from stumpwise.estimators.regressor import AdaBoostRegressor as AdaBoostRegressor
    from stumpwise.estimators.shrinking import prune as prune
    from stumpwise.estimators.shrinking import refit as refit

# Names load on first use, so that the command line starts without scikit-learn or Numba.
_HOMES = {
    "AdaBoostClassifier": "estimators.adaboost",
    "AdaBoostMHClassifier": "estimators.mh",
    "AdaBoostRegressor": "estimators.regressor",
    "AutoBoostClassifier": "estimators.auto.classifier",
    "BoostingClassifier": "estimators.classifier",
    "BrownBoostClassifier": "estimators.brownboost",
    "CascadeClassifier": "estimators.cascade",
    "LogitBoostClassifier": "estimators.logitboost",
    "LPBoostClassifier": "estimators.lpboost",
    "MarginLoss": "boosters.losses",
    "load": "estimators.loading",
    "prune": "estimators.shrinking",
    "refit": "estimators.shrinking",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'stumpwise' has no attribute {name!r}")
    return getattr(import_module(f"stumpwise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
