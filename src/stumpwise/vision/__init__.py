"""Viola-Jones object detectors: training, scanning and OpenCV's cascade files."""

from stumpwise.vision.detector import Detector

__all__ = ["Detector"]
