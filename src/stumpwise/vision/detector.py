"""The public face of detection."""

import os
import sys
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self

import numpy as np

from stumpwise.runtime.threads import thread_count
from stumpwise.vision import files, pyramid
from stumpwise.vision.cascade import Cascade
from stumpwise.vision.grouping import group
from stumpwise.vision.images import to_grey
from stumpwise.vision.pyramid import Size
from stumpwise.vision.scanner import scan
from stumpwise.vision.settings import Settings

_MIN_SCALE_FACTOR, _MAX_SCALE_FACTOR = 1.001, 1000


class Detector:
    """A Viola-Jones cascade. Get one from `load` or `train`; threads may share it."""

    def __init__(self, cascade: Cascade, notes: dict[str, Any] | None = None) -> None:
        self.cascade = cascade
        self._notes = notes or {}

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote, or one of OpenCV's Haar or LBP cascades."""
        return cls(*files.read(path))

    @classmethod
    def train(
        cls,
        positives: Any,
        backgrounds: Any,
        *,
        boxes: Any = None,
        window: int | Size | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        verbose: bool = True,
        n_jobs: int | None = None,
        **settings: Any,
    ) -> Self:
        """Train a cascade of Haar features.

        Parameters
        ----------
        positives : folder, list or stack of images, or CSV file
            Images that are each one object; or, with `boxes`, that contain objects. A CSV file
            with the columns file, x, y, w, h stands for both.
        backgrounds : folder, list or stack of images
            Images of any size that do not show the object.
        boxes : CSV file, or an (n, 4) array of x, y, w, h for each of `positives`
        window : int or (width, height)
            By default the objects' usual shape, with about as many pixels as 24 x 24.
        checkpoint : path
            The detector is saved here after each stage, and a later call goes on from there.
        verbose : bool
            Report each stage, and why training stopped, on standard error.
        n_jobs : int
            Threads; by default one for each core. The result does not depend on it.
        **settings
            `mirror`, `jitter` and the rest of `stumpwise.vision.settings.Settings`.
        """
        from stumpwise.vision import samples, training  # detection starts sooner without them

        chosen = Settings(**settings)
        size = None if window is None else as_size(window, "window")
        trained = training.train(
            samples.examples(positives, boxes),
            samples.image_sources(backgrounds, "backgrounds"),
            size,
            chosen,
            None if checkpoint is None else Path(checkpoint),
            lambda line: print(line, file=sys.stderr, flush=True) if verbose else None,
            thread_count(n_jobs),
        )
        return cls(*trained)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write XML that OpenCV 4 loads if the name ends in .xml, and our own file otherwise."""
        files.write(path, self.cascade, self._notes)

    @property
    def window(self) -> Size:
        """The width and height of the smallest object that it finds."""
        return self.cascade.window

    @property
    def history_(self) -> list[dict[str, Any]]:
        """A row for each stage that Stumpwise trained: its size and its rates."""
        return self._notes.get("history", [])

    @property
    def stop_reason_(self) -> str | None:
        """Why training ended; None if it was interrupted, or done elsewhere."""
        return self._notes.get("stop_reason")

    def __repr__(self) -> str:
        cascade = self.cascade
        return (
            f"<Detector: {cascade.window[0]} x {cascade.window[1]} window, {len(cascade.stages)} "
            f"stages, {len(cascade.nodes)} {'LBP' if cascade.kind == 'lbp' else 'Haar'} features>"
        )

    def detect(
        self,
        image: Any,
        scale_factor: float = 1.1,
        min_neighbors: int = 3,
        *,
        min_size: int | Size | None = None,
        max_size: int | Size | None = None,
        return_confidence: bool = False,
        n_jobs: int | None = None,
    ) -> Any:
        """Find objects, and return the boxes that OpenCV 4's `detectMultiScale` does.

        Parameters
        ----------
        image : path, Pillow image or array
            An array is grey, RGB or RGBA. Reverse OpenCV's BGR with `frame[..., ::-1]`.
        scale_factor : float
            How much the window grows from one pass over the image to the next.
        min_neighbors : int
            A box needs more than this many overlapping hits. 0 returns the hits themselves.
        min_size, max_size : int or (width, height)
            The range of box sizes to look for.
        return_confidence : bool
            Also return, for each box, the sum of the margins by which its hits passed the last
            stage. It ranks boxes, and is not a probability.
        n_jobs : int
            Threads; by default one for each core. The result does not depend on it.

        Returns
        -------
        boxes : (n, 4) int32 array of x, y, width, height
        confidence : (n,) array, with `return_confidence`
        """
        if not (
            isinstance(scale_factor, Real)
            and _MIN_SCALE_FACTOR <= float(scale_factor) <= _MAX_SCALE_FACTOR
        ):
            raise ValueError(
                f"scale_factor must be from {_MIN_SCALE_FACTOR} to {_MAX_SCALE_FACTOR}, "
                f"not {scale_factor!r}"
            )
        if not isinstance(min_neighbors, Integral) or min_neighbors < 0:
            raise ValueError(f"min_neighbors must be 0, 1, 2 or so on, not {min_neighbors!r}")
        smallest, largest = as_size(min_size, "min_size"), as_size(max_size, "max_size")
        if all(largest) and (smallest[0] > largest[0] or smallest[1] > largest[1]):
            raise ValueError(f"min_size {smallest} is larger than max_size {largest}")

        grey = to_grey(image)
        size = grey.shape[1], grey.shape[0]
        factors = pyramid.scales(size, self.window, float(scale_factor), smallest, largest)
        tiles = pyramid.detection_tiles(size, self.window, factors)
        hits = scan(self.cascade, grey.reshape(-1), tiles, thread_count(n_jobs), skips=True)
        levels = tiles["level"][hits["tile"]]
        on_level = np.column_stack([hits["x"], hits["y"], np.tile(self.window, (len(hits), 1))])
        boxes = pyramid.grown(on_level, factors[levels, None])
        margins = np.maximum(hits["score"] - self.cascade.stages["threshold"][-1], 0)
        boxes, confidence = group(boxes, levels, margins, min_neighbors)
        boxes[:, 2:] = np.minimum(boxes[:, 2:], size - boxes[:, :2])
        boxes = boxes.astype(np.int32)
        return (boxes, confidence) if return_confidence else boxes


def as_size(size: Any, name: str) -> Size:
    """Return a width and height from a pair, from one number for both, or (0, 0) from None."""
    sides = np.asarray(0 if size is None else size)
    if sides.shape not in ((), (2,)) or sides.dtype.kind not in "iu" or (sides < 0).any():
        raise ValueError(f"{name} must be a number of pixels or (width, height), not {size!r}")
    width, height = np.broadcast_to(sides, 2).tolist()
    return width, height
