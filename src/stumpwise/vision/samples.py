"""Users' positives, whatever form they come in, as patches of the window's size."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import map_coordinates

from stumpwise.runtime.arrays import Array, Floats
from stumpwise.runtime.threads import map_in_threads, spans
from stumpwise.vision.annotations import read_boxes
from stumpwise.vision.cascade import MIN_SIDE
from stumpwise.vision.images import image_files, to_grey
from stumpwise.vision.pyramid import Size

_WINDOW_AREA = 24 * 24
_PIXELS_AT_ONCE = 1 << 16
# In window pixels, a share of the size, and radians. An object must be accepted at several of the
# detector's steps to get a box, and those are 2 pixels and a tenth of the size apart.
_SHIFT, _ZOOM, _TURN = 1.0, 0.1, np.radians(10)
_GRAIN = 0.3  # noise, up to this share of a patch's deviation: sensors, print and aliasing add it
_SHADE = 0.3  # light from one side, as a share of the brightness at the window's edge


class Example(NamedTuple):
    image: Any
    boxes: Floats | None  # None if the whole image is the object


def image_sources(images: Any, name: str) -> Sequence[Any]:
    """Return the images of a folder, a list of images and folders, or a stack of arrays."""
    if isinstance(images, np.ndarray):
        if images.ndim < 3 or (images.ndim == 3 and images.shape[2] <= 4):
            raise ValueError(f"{name} looks like one image; pass a list or a stack of them")
        sources = list(images)
    else:
        sources = []
        for item in [images] if isinstance(images, str | os.PathLike) else images:
            sources += image_files(item) if isinstance(item, str | os.PathLike) else [item]
    if not sources:
        raise ValueError(f"{name} holds no images")
    return sources


def examples(positives: Any, boxes: Any) -> list[Example]:
    """Pair each image with its boxes, which come from a CSV file or as one array an image."""
    is_path = isinstance(positives, str | os.PathLike)
    if is_path and boxes is None and Path(positives).suffix.lower() in (".csv", ".tsv", ".txt"):
        return [Example(*pair) for pair in read_boxes(positives).items()]
    sources = image_sources(positives, "positives")
    files = [source for source in sources if isinstance(source, Path)]
    if boxes is None:
        if is_path:
            _refuse_overlooked_boxes(Path(positives), files)
        return [Example(source, None) for source in sources]
    if isinstance(boxes, str | os.PathLike):
        if len(files) < len(sources):
            raise ValueError("a table of boxes names files; with arrays, give boxes as arrays too")
        return [Example(*pair) for pair in read_boxes(boxes, files).items()]
    if len(boxes) != len(sources):
        raise ValueError(f"there are {len(sources)} images, but {len(boxes)} arrays of boxes")
    pairs = zip(sources, map(_checked, boxes), strict=True)
    if not (boxed := [Example(source, own) for source, own in pairs if len(own)]):
        raise ValueError("there are no boxes")
    return boxed


def _refuse_overlooked_boxes(folder: Path, files: list[Path]) -> None:
    """Whole scenes, taken for cropped objects, would train a useless detector without a sign."""
    for table in sorted(folder.glob("*.[cC][sS][vV]")):
        try:
            read_boxes(table, files)
        except ValueError:
            continue
        raise ValueError(
            f"{table} has boxes for these images; give it as the positives or, if the images "
            "are already cropped, move it out of the folder"
        )


def _checked(boxes: Any) -> Floats:
    array = np.asarray(boxes, np.float64)
    if array.size and (array.ndim > 2 or array.shape[-1:] != (4,)):
        raise ValueError(f"an image's boxes have the shape (n, 4), not {array.shape}")
    array = array.reshape(-1, 4)
    if not np.isfinite(array).all() or (array[:, 2:] <= 0).any():
        raise ValueError("a box is x, y, width, height, and needs a width and a height above 0")
    return array


def natural_window(objects: list[Example]) -> Size:
    """Return the objects' usual shape, with about as many pixels as 24 x 24 or their own."""
    some = objects[:: len(objects) // 100 + 1]
    sizes = [[to_grey(image).shape[::-1]] if own is None else own[:, 2:] for image, own in some]
    size = np.median(np.concatenate(sizes), axis=0)
    size *= min(1, (_WINDOW_AREA / max(size.prod(), 1)) ** 0.5)
    width, height = np.maximum(np.rint(size), MIN_SIDE).astype(int).tolist()
    return width, height


def count(objects: list[Example]) -> int:
    return sum(1 if boxes is None else len(boxes) for _, boxes in objects)


def patches(
    objects: list[Example], window: Size, mirror: bool, jitter: int, seed: int, n_threads: int
) -> Array:
    """Return (objects, copies, height, width): each object, jittered copies and mirror images."""
    n_sides = 2 if mirror else 1
    n_copies = n_sides * (1 + jitter)
    x, y = np.meshgrid(*(np.arange(side) - (side - 1) / 2 for side in window))

    def cut(number: int) -> Array:
        image, boxes = objects[number]
        grey = to_grey(image)
        name = image if isinstance(image, Path) else f"image {number}"
        centres, scales = _frames(grey, boxes, window, name)
        rng = np.random.default_rng([seed, number])
        out = np.empty((len(scales) * n_copies, *x.shape), np.uint8)
        for span in spans(len(out), 1 + _PIXELS_AT_ONCE // x.size):
            box, copy = np.divmod(np.arange(span.start, span.stop)[:, None, None], n_copies)
            luck = rng.uniform(-1, 1, (7, *copy.shape)) * (copy >= n_sides)
            right, down, zoom, turn, light_x, light_y, grain = luck
            # Points are complex numbers, which a product turns and scales.
            points = (-1) ** (copy % n_sides) * x + 1j * y + _SHIFT * (right + 1j * down)
            points = centres[box] + points * scales[box] * np.exp(_ZOOM * zoom + 1j * _TURN * turn)
            # No blur, since the detector shrinks images without any.
            values = map_coordinates(grey, [points.imag, points.real], float, 1, mode="nearest")
            values *= 1 + 2 * _SHADE * (light_x * x / window[0] + light_y * y / window[1])
            deviations = _GRAIN * grain * values.std(axis=(1, 2), keepdims=True)
            out[span] = np.rint(values + deviations * rng.standard_normal(values.shape)).clip(
                0, 255
            )
        return out.reshape(-1, n_copies, *x.shape)

    return np.concatenate(map_in_threads(cut, range(len(objects)), n_threads))


def _frames(grey: Array, boxes: Floats | None, window: Size, name: Any) -> tuple[Array, Floats]:
    """Return each object's centre as x + iy, and how many of its pixels make one of the window's.

    A box of another shape than the window keeps its area. A whole image is trimmed instead.
    """
    size = np.array(grey.shape[::-1])
    if not grey.size:
        raise ValueError(f"{name} is empty")
    if boxes is None:
        centres, scales = size[None] / 2, (size / window).min(keepdims=True)
    else:
        centres = boxes[:, :2] + boxes[:, 2:] / 2
        scales = (boxes[:, 2:] / window).prod(axis=1) ** 0.5
    if (outside := ((centres < 0) | (centres > size)).any(axis=1)).any():
        x, y = centres[outside][0]
        raise ValueError(
            f"a box has its centre at {x:g}, {y:g}, outside {name} ({size[0]} x {size[1]})"
        )
    return (centres - 0.5) @ [1, 1j], scales
