"""Viola-Jones object detectors: training, scanning and OpenCV's cascade files."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stumpwise.vision.detector import Detector

__all__ = ["Detector"]


def __getattr__(name: str) -> Any:
    """Load the class on first use, so that `--help` can read the settings without Numba."""
    if name != "Detector":
        raise AttributeError(f"module 'stumpwise.vision' has no attribute {name!r}")
    from stumpwise.vision.detector import Detector

    return Detector
