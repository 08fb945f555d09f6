"""What can be chosen about a detector's training."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, get_args

Algorithm = Literal["gentle", "real", "discrete", "logit"]


@dataclass(frozen=True)
class Settings:
    """The keywords of `Detector.train`, which docs/training-detectors.md explains."""

    mirror: bool = False
    jitter: int | None = None
    false_positive_rate: float = 5e-6
    n_stages: int = 50
    stage_recall: float = 0.997
    stage_false_positive_rate: float = 0.5
    n_samples: int = 8000
    n_features: int | None = 10_000
    n_estimators: int = 500
    max_depth: int = 1
    algorithm: Algorithm = "gentle"
    random_state: int = 0

    def __post_init__(self) -> None:
        for name, low, high in _WHOLE_NUMBERS:
            value = getattr(self, name)
            if value is None and name in ("jitter", "n_features"):
                continue
            if not (isinstance(value, Integral) and low <= int(value) <= high):
                raise ValueError(
                    f"{name} must be a whole number from {low} to {high}, not {value!r}"
                )
            object.__setattr__(self, name, int(value))
        for name, least in _SHARES:
            value = getattr(self, name)
            if not (isinstance(value, Real) and least <= float(value) <= 1):
                raise ValueError(f"{name} must be from {least} to 1, not {value!r}")
            object.__setattr__(self, name, float(value))
        if self.algorithm not in (known := get_args(Algorithm)):
            raise ValueError(f"algorithm is one of {', '.join(known)}, not {self.algorithm!r}")


_WHOLE_NUMBERS = (
    ("jitter", 0, 10_000),
    ("n_stages", 1, 1000),
    ("n_samples", 10, 1_000_000),
    ("n_features", 1, 10_000_000),
    ("n_estimators", 1, 10_000),
    ("max_depth", 1, 6),
    ("random_state", 0, 2**32 - 1),
)
_SHARES = (("false_positive_rate", 0), ("stage_recall", 0.5), ("stage_false_positive_rate", 0))
