"""Training against `opencv_traincascade`: equal samples, stages and rates, one thread each.

    python -m benchmarks.detector_training --data DIR --peer PATH/opencv_traincascade --work FOLDER

OpenCV takes many minutes, so it runs once, and FOLDER keeps its cascade and time for later runs.
Times are processor seconds, which on one thread is the time on an idle machine.
"""

import argparse
import resource
import statistics
import struct
import subprocess
import time
from pathlib import Path

import cv2
import numpy as np

from stumpwise.vision import Detector
from stumpwise.vision.images import image_files, to_grey
from stumpwise.vision.mining import Backgrounds
from stumpwise.vision.scanner import scan_patches


def train_peer(options, patches):
    """Return OpenCV's detector and its processor seconds."""
    folder = options.work / f"{options.samples}-samples-{options.stages}-stages"
    if not (folder / "seconds").exists():
        folder.mkdir(parents=True)
        with (folder / "pos.vec").open("wb") as file:
            file.write(struct.pack("<iihh", len(patches), patches[0].size, 0, 0))
            file.writelines(b"\0" + patch.astype("<i2").tobytes() for patch in patches)
        backgrounds = image_files(options.data.resolve() / "backgrounds")
        (folder / "bg.txt").write_text("".join(f"{path}\n" for path in backgrounds))
        # The buffers hold every feature's values, which is where it is fastest.
        settings = (
            f"-data . -vec pos.vec -bg bg.txt -w 24 -h 24 -numPos {options.samples} "
            f"-numNeg {options.samples} -numStages {options.stages} -numThreads 1 "
            "-minHitRate 0.995 -maxFalseAlarmRate 0.5 "
            "-precalcValBufSize 4096 -precalcIdxBufSize 4096"
        )
        with (folder / "log").open("w") as log:
            command = [options.peer.resolve(), *settings.split()]
            subprocess.run(command, cwd=folder, stdout=log, check=True)
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        (folder / "seconds").write_text(str(usage.ru_utime + usage.ru_stime))
    return Detector.load(folder / "cascade.xml"), float((folder / "seconds").read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--peer", type=Path, required=True, help="the program, from OpenCV 3.4")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--samples", type=int, default=1000, help="of each class, in a stage")
    parser.add_argument("--stages", type=int, default=14)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    heads = np.random.default_rng(0).permutation(
        np.load(options.data / "caltech_faces36.npz")["pos"]
    )
    faces = np.array([cv2.resize(head[3:33, 3:33], (24, 24)) for head in heads])
    # OpenCV replaces the positives that a stage loses, and aborts if there are none to spare.
    patches, unseen = np.split(faces, [options.samples * 115 // 100])
    peer, peer_seconds = train_peer(options, patches)
    backgrounds = options.data / "backgrounds"
    equal = {"n_samples": options.samples, "n_stages": len(peer.cascade.stages), "jitter": 0}
    equal |= {"stage_recall": 0.995, "false_positive_rate": 0, "n_jobs": 1, "verbose": False}
    results = {"opencv_traincascade": (peer, peer_seconds)}
    Detector.train(patches, backgrounds, **equal | {"n_stages": 1, "n_features": 1000})  # compiles
    for name, more in (("all features", {"n_features": None}), ("default features", {})):
        seconds = []
        for _ in range(options.repeats):
            start = time.process_time()
            detector = Detector.train(patches, backgrounds, **equal, **more)
            seconds.append(time.process_time() - start)
        results[f"Stumpwise, {name}"] = detector, statistics.median(seconds)

    scenes = [to_grey(file) for file in image_files(options.data / "uiuc_single")]  # no faces
    print("| trainer | seconds | ratio | stumps | unseen faces kept | unseen windows kept |")
    print("|---|---|---|---|---|---|")
    for name, (detector, seconds) in results.items():
        recall = len(scan_patches(detector.cascade, unseen, 1)) / len(unseen)
        rate = Backgrounds(scenes, (24, 24), 0, 1).draw(detector.cascade, 3000).pass_rate
        print(
            f"| {name} | {seconds:.1f} | {peer_seconds / seconds:.0f}x | "
            f"{len(detector.cascade.nodes)} | {recall:.1%} | 1 in {1 / rate:,.0f} |"
        )


if __name__ == "__main__":
    main()
