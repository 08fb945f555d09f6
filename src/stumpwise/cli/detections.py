"""What `stumpwise detect` writes: boxes, drawn copies, and recall against false positives."""

import csv
import io
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np

from stumpwise.cli.messages import printable, say
from stumpwise.runtime.arrays import Array, Floats
from stumpwise.runtime.atomic import replacing
from stumpwise.vision.drawing import is_jpeg
from stumpwise.vision.evaluation import recall_curve

_FIELDS = ("file", "x", "y", "w", "h", "confidence")


@contextmanager
def writer(output: Path | None, as_json: bool) -> Iterator[Callable[[Path, Array, Floats], None]]:
    """Yield a function that writes one image's boxes as soon as they are found."""
    with replacing(output) if output else nullcontext(sys.stdout.buffer) as stream:
        opening, separator = ("[", "") if as_json else (",".join(_FIELDS) + "\n", "")

        def emit(text: str) -> None:
            nonlocal opening
            stream.write((opening + text).encode(errors="surrogateescape"))
            stream.flush()
            opening = ""

        def write(file: Path, boxes: Array, confidence: Floats) -> None:
            nonlocal separator
            name = file.as_posix()
            if not as_json and name.lstrip().startswith(("=", "+", "-", "@")):
                name = f"./{name}"  # the same file, but no formula to a spreadsheet
            if not as_json and stream.isatty():
                name = printable(name)
            text = io.StringIO()
            for box, value in zip(boxes.tolist(), confidence.tolist(), strict=True):
                row = name, *box, round(value, 4)
                if as_json:
                    text.write(f"{separator}\n  {json.dumps(dict(zip(_FIELDS, row, strict=True)))}")
                    separator = ","
                else:
                    csv.writer(text, lineterminator="\n").writerow(row)
            emit(text.getvalue())

        yield write
        emit("\n]\n" if as_json else "")


def read_truth(path: Path, files: list[Path]) -> dict[Path, Floats]:
    """Return the true boxes of those of the files that have any."""
    from stumpwise.vision.annotations import read_boxes  # imports Arrow, which is slow to start

    listed = read_boxes(path, files)
    return {file: listed[file.resolve()] for file in files if file.resolve() in listed}


def plan_copies(files: list[Path], folder: Path) -> dict[Path, Path]:
    """Name each image's drawn copy. Subfolders are kept, so that no two copies share a name."""
    places = [Path(os.path.normpath(file.absolute())) for file in files]
    common = os.path.commonpath([place.parent for place in places])
    copies = {}
    for file, place in zip(files, places, strict=True):
        # A name of its own kind, so that no original is overwritten, whatever the folder.
        suffix = ".jpg" if is_jpeg(file) else ".png"
        stem = place.stem if place.suffix == suffix else place.name
        copies[file] = folder / place.relative_to(common).with_name(f"{stem}.boxes{suffix}")
    return copies


def report(scenes: list[tuple[Array, Floats, Array]], min_overlap: float) -> None:
    curve = recall_curve(scenes, min_overlap)
    total = int(curve.false_positives.max(initial=0))
    found, n_objects = curve.found_at(total), max(curve.n_objects, 1)
    say(
        f"Found {found} of {curve.n_objects} objects ({found / n_objects:.1%}) in {len(scenes)} "
        f"images. False positives: {total}."
    )
    limits = [0, *(step * 10**power for power in range(9) for step in (1, 2, 5))]
    rows = np.unique(np.searchsorted(curve.false_positives, limits, "right") - 1)
    if len(rows := rows[rows >= 0]):
        say("min confidence  false positives    found   recall")
    for row in rows:
        say(
            f"{curve.confidence[row]:14.4f}  {curve.false_positives[row]:15}  "
            f"{curve.found[row]:7}  {curve.found[row] / n_objects:7.1%}"
        )
