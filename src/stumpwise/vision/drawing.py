"""Boxes on a copy of an image."""

from pathlib import Path
from typing import Any

from stumpwise.runtime.arrays import Array
from stumpwise.runtime.atomic import replacing
from stumpwise.vision.images import pillow, to_bytes

_FOUND, _TRUE = "#00ff40", "#ff40ff"


def save_with_boxes(path: Path, image: Any, boxes: Array, truth: Array) -> None:
    """Write the image as JPEG or PNG, with the boxes in green and the true ones in magenta."""
    PIL, pixels = pillow(), to_bytes(image)
    copy = PIL.Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    copy = copy.convert("RGBA" if pixels.shape[2] in (2, 4) and not is_jpeg(path) else "RGB")
    pen, width = PIL.ImageDraw.Draw(copy), max(2, max(copy.size) // 500)
    for group, colour, line in ((truth, _TRUE, width // 2), (boxes, _FOUND, width)):
        for x, y, w, h in group.tolist():
            pen.rectangle((x, y, x + max(w - 1, 0), y + max(h - 1, 0)), outline=colour, width=line)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        copy.save(file, "JPEG" if is_jpeg(path) else "PNG", quality=92, compress_level=1)


def is_jpeg(path: Path) -> bool:
    return path.suffix.lower() in (".jpg", ".jpeg")
