"""Detection against OpenCV's `detectMultiScale`: the same cascades, images and threads.

    python -m benchmarks.detection --data DIR --lbp lbpcascade_frontalface.xml

DIR holds the folders mit_cmu/ and backgrounds/ (see docs/detector-benchmarks.md).
"""

import argparse
import statistics
import time
from pathlib import Path

import cv2
import numpy as np
import skimage.data

from stumpwise.vision import Detector
from stumpwise.vision.images import image_files, to_grey

CASCADES = {"stumps": "frontalface_default", "trees": "frontalface_alt2"}
CASCADES["tilted"] = "frontalcatface_extended"


def mosaic(photographs, width=4000, height=3000):
    """Lay photographs side by side, which keeps detail in every pixel as enlarging would not."""
    canvas, x, y, row_height = np.zeros((height, width), np.uint8), 0, 0, height
    for photograph in photographs:
        part = photograph[: height - y, : width - x]
        canvas[y : y + part.shape[0], x : x + part.shape[1]] = part
        x, row_height = x + part.shape[1], min(row_height, part.shape[0])
        if x == width:
            x, y, row_height = 0, y + row_height, height
    return canvas


def workloads(data):
    frame = cv2.resize(to_grey(skimage.data.astronaut()[:384]), (640, 480))
    return {
        "MIT+CMU": [to_grey(file) for file in image_files(data / "mit_cmu")],
        "640x480": [frame] * 5,
        "12-megapixel": [mosaic(map(to_grey, image_files(data / "backgrounds")))],
    }


def compare(path, images, threads, repeats):
    """Return the median seconds an image for OpenCV and for us, and whether the boxes agree."""
    peer, detector = cv2.CascadeClassifier(str(path)), Detector.load(path)
    contenders = peer.detectMultiScale, lambda image: detector.detect(image, n_jobs=threads)
    seconds, same = np.zeros((repeats, 2)), True
    for detect in contenders:
        detect(to_grey(skimage.data.astronaut()[:256, 100:356]))
    for totals in seconds:
        for image in images:
            answers = []
            for index, detect in enumerate(contenders):
                start = time.perf_counter()
                boxes = detect(image)
                totals[index] += time.perf_counter() - start
                answers.append(sorted(np.reshape(boxes, (-1, 4)).tolist()))
            same &= answers[0] == answers[1]
    return *(statistics.median(column) / len(images) for column in seconds.T), same


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--lbp", type=Path, help="an LBP cascade; OpenCV's wheel has none")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", help="some of MIT+CMU, 640x480 and 12-megapixel")
    options = parser.parse_args()
    cv2.setNumThreads(options.threads)
    wheel = Path(cv2.data.haarcascades)
    paths = {kind: wheel / f"haarcascade_{name}.xml" for kind, name in CASCADES.items()}
    if options.lbp:
        paths["LBP"] = options.lbp
    print("| images | cascade | OpenCV, ms | Stumpwise, ms | ratio | same boxes |")
    print("|---|---|---|---|---|---|")
    for name, images in workloads(options.data).items():
        for kind, path in paths.items() if name in (options.only or [name]) else ():
            theirs, ours, same = compare(path, images, options.threads, options.repeats)
            cells = f"{theirs * 1e3:.1f} | {ours * 1e3:.1f} | {theirs / ours:.1f}x"
            print(f"| {name} | {kind} | {cells} | {'yes' if same else 'NO'} |", flush=True)


if __name__ == "__main__":
    main()
