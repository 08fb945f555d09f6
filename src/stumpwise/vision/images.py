"""Files, Pillow images and arrays as the 8-bit grey that a cascade looks at."""

import os
import struct
import warnings
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from stumpwise.runtime.arrays import Array
from stumpwise.runtime.jit import U, inlined, kernel

MAX_PIXELS = 175_000_000
MAX_SIDE = 65_535
# Still images that Pillow decodes by itself, without starting another program.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "JPEG2000", "AVIF")
_SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm"}
    | {".ppm", ".tif", ".tiff", ".webp", ".heic", ".heif"}  # the last two get a refusal by name
)


def to_grey(image: Any) -> Array:
    """Return a path, a Pillow image or a grey, RGB or RGBA array as a C-ordered uint8 matrix."""
    pixels = to_bytes(image)
    if pixels.shape[2] == 1:
        return np.require(pixels[..., 0], requirements=["C", "W"])
    grey = np.empty(pixels.shape[:2], np.uint8)
    _flatten(
        np.require(pixels, requirements=["C", "W"]).reshape(-1), pixels.shape[2], grey.reshape(-1)
    )
    return grey


def to_bytes(image: Any) -> Array:
    """Return an image, the right way up, as uint8 of shape (height, width, channels)."""
    if isinstance(image, str | os.PathLike):
        image = _read(image)
    elif hasattr(image, "getexif"):
        image = _upright_pixels(image)
    elif image is None:
        raise ValueError("the image is None, which is what cv2.imread gives when it cannot read")
    pixels = np.asarray(image)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or not 1 <= pixels.shape[2] <= 4:
        raise ValueError(
            "an image has the shape (height, width) or (height, width, 1 to 4 channels), "
            f"and this one has {pixels.shape}"
        )
    _check_size(pixels.shape[1], pixels.shape[0])
    return _eight_bits(pixels)


def image_files(path: str | os.PathLike[str]) -> list[Path]:
    """Return a file by itself, or the images in a folder and below it, less hidden ones."""
    root = Path(path)
    if not root.is_dir():
        root.stat()
        return [root]
    files = sorted(
        file
        for file in root.rglob("*")
        if file.suffix.lower() in _SUFFIXES
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(root).parts)
    )
    if not files:
        raise ValueError(f"there are no images in {root}")
    return files


def pillow() -> ModuleType:
    try:
        import PIL.Image
        import PIL.ImageDraw
        import PIL.ImageOps
    except ImportError:
        raise ImportError("this needs Pillow: pip install pillow") from None
    return PIL


def _read(path: str | os.PathLike[str]) -> Array:
    Image = pillow().Image
    Image.init()
    formats = [name for name in _FORMATS if name in Image.OPEN]
    # Pillow warns of sizes that are within our limit.
    quiet = warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)
    with Path(path).open("rb") as file, quiet:
        try:
            return _upright_pixels(Image.open(file, formats=formats))
        except Image.DecompressionBombError:
            cause = f"it has more than the limit of {MAX_PIXELS:,} pixels"
        except Image.UnidentifiedImageError:
            cause = f"it is none of {', '.join(formats)}"
        except (OSError, ValueError, SyntaxError, TypeError, EOFError, struct.error) as error:
            cause = str(error)
    raise ValueError(f"cannot read the image {path}: {cause}")


def _upright_pixels(image: Any) -> Array:
    _check_size(*image.size)
    image = pillow().ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        return np.array(image)
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return np.array(image if image.mode == mode else image.convert(mode))


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise ValueError(
            f"the image is {width:,} x {height:,}, and the limit is {MAX_PIXELS:,} pixels "
            f"and {MAX_SIDE:,} a side"
        )


def _eight_bits(pixels: Array) -> Array:
    if pixels.dtype.kind not in "buif":
        raise ValueError(f"an image holds numbers, and this one holds {pixels.dtype}")
    if pixels.dtype == np.uint8 or not pixels.size:
        return pixels.astype(np.uint8, copy=False)
    if pixels.shape[2] in (2, 4):  # opacity often has a range of its own
        return np.dstack([_eight_bits(pixels[..., :-1]), _eight_bits(pixels[..., -1:])])
    low, high = float(pixels.min()), float(pixels.max())
    # Sensors put 10 or 12 bits in 16. Taken as 16, they would be too dark to hold any object.
    whites = (255, 1023, 4095, 65535) if pixels.dtype.kind in "ui" else (1, 255, 65535)
    # Resampling overshoots a little.
    slack = 0.25 if pixels.dtype.kind == "f" else 0
    for white in whites:
        if -slack * white <= low and high <= (1 + slack) * white and (low >= 0 or high > -low):
            scaled = np.multiply(pixels, 255 / white, dtype=np.float32)
            return np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)
    raise ValueError(
        f"the image's values run from {low:g} to {high:g}; scale them to 0..1, 0..255 or 0..65535"
    )


@kernel
def _flatten(pixels: Array, n_channels: int, grey: Array) -> None:
    """Weigh red, green and blue as OpenCV does, and lay what is transparent on white."""
    if n_channels == 3:
        for i in range(U(len(grey))):
            grey[i] = _luma(pixels, U(3) * i)
        return
    for i in range(U(len(grey))):
        at = U(n_channels) * i
        value = _luma(pixels, at) if n_channels == 4 else np.int64(pixels[at])
        opacity = np.int64(pixels[at + U(n_channels - 1)])
        grey[i] = (value * opacity + 255 * (255 - opacity) + 127) // 255


@inlined
def _luma(pixels: Array, at: int) -> int:
    return (9798 * pixels[at] + 19235 * pixels[at + U(1)] + 3735 * pixels[at + U(2)] + 16384) >> 15
