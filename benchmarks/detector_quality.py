"""Train a face and a car detector with the default settings, and test them on public scenes.

    python -m benchmarks.detector_quality --data DIR

DIR is laid out as docs/detector-benchmarks.md describes.
"""

import argparse
import resource
import time
from pathlib import Path

import cv2
import numpy as np

from stumpwise.vision import Detector
from stumpwise.vision.annotations import read_boxes
from stumpwise.vision.evaluation import recall_curve
from stumpwise.vision.images import image_files

FACE_IN_HEAD = [[4, 4, 28, 28]]  # the part of a Caltech head that the test scenes' boxes frame


def detections(detector, data, folder, **settings):
    files = image_files(data / folder)
    truth = read_boxes(data / "boxes.csv", files)
    for file in files:
        found = detector.detect(file, return_confidence=True, **settings)
        yield *found, truth.get(file.resolve(), [])


def face_report(detector, data):
    start = time.perf_counter()
    scenes = list(detections(detector, data, "mit_cmu", min_neighbors=1))
    seconds = time.perf_counter() - start
    curve = recall_curve(scenes)
    recalls = [f"{curve.found_at(n) / curve.n_objects:.1%} at {n}" for n in (10, 30, 58, 100)]
    curve = recall_curve(detections(detector, data, "mit_cmu"))
    return (
        f"MIT+CMU faces found by false positives: {', '.join(recalls)}; with the default "
        f"min_neighbors, {curve.found[-1] / curve.n_objects:.1%} at {curve.false_positives[-1]}; "
        f"{seconds:.1f} s to scan"
    )


def nearness(box, cars):
    """The UIUC rule, as 0.5 or more where it holds: the centres are within a quarter of a car."""
    offsets = box[:2] + box[2:] / 2 - cars[:, :2] - cars[:, 2:] / 2
    return 1 / (1 + ((4 * offsets / cars[:, 2:]) ** 2).sum(axis=1))


def car_report(detector, data):
    # The set's cars are all 100 x 40, and its rule compares places alone.
    sizes = {"min_size": (85, 34), "max_size": (115, 46)}
    scenes = detections(detector, data, "uiuc_single", scale_factor=1.05, min_neighbors=1, **sizes)
    curve = recall_curve(scenes, measure=nearness)
    equal = curve.found[curve.found + curve.false_positives <= curve.n_objects].max()
    curve = recall_curve(detections(detector, data, "uiuc_single"), measure=nearness)
    return (
        f"UIUC cars found where recall equals precision: {equal / curve.n_objects:.1%}; with the "
        f"default settings, {curve.found[-1] / curve.n_objects:.1%} at {curve.false_positives[-1]}"
    )


def train_faces(data, **settings):
    heads = np.load(data / "caltech_faces36.npz")["pos"]
    boxes = [FACE_IN_HEAD] * len(heads)
    return Detector.train(heads, data / "backgrounds", boxes=boxes, mirror=True, **settings)


def train_cars(data, **settings):
    patches = np.load(data / "uiuc_cars_train.npz")
    backgrounds = [*patches["neg"], data / "backgrounds"]
    return Detector.train(patches["pos"], backgrounds, mirror=True, **settings)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", choices=["faces", "cars"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", type=Path, help="a folder for the detectors")
    parser.add_argument("--peers", action="store_true", help="test OpenCV's face cascades too")
    options = parser.parse_args()
    tasks = {"faces": (train_faces, face_report), "cars": (train_cars, car_report)}
    for name in [options.only] if options.only else tasks:
        train, report = tasks[name]
        start = time.perf_counter()
        detector = train(options.data, random_state=options.seed)
        seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF)
        print(f"{detector}: {seconds:.0f} s, at most {usage.ru_maxrss / 2**20:.2f} GiB so far")
        if options.save:
            detector.save(options.save / f"{name}.xml")
        print(report(detector, options.data), flush=True)
        for peer in ("default", "alt") if name == "faces" and options.peers else ():
            path = Path(cv2.data.haarcascades) / f"haarcascade_frontalface_{peer}.xml"
            print(f"OpenCV's frontalface_{peer}: {report(Detector.load(path), options.data)}")


if __name__ == "__main__":
    main()
