"""OpenCV's cascades and answers, and random cascades to ask both detectors about."""

from pathlib import Path

import cv2
import numpy as np
import skimage.data

from stumpwise.vision.cascade import NODE, STAGE, Cascade

WHEEL = Path(cv2.data.haarcascades)
FRONTAL = WHEEL / "haarcascade_frontalface_default.xml"
LBP = Path(skimage.data.lbp_frontal_face_cascade_filename())


def portrait():
    """A colour photograph with one face in it."""
    return skimage.data.astronaut()[20:230, 120:345]


def grey_portrait():
    return cv2.cvtColor(portrait(), cv2.COLOR_RGB2GRAY)


def listed(boxes):
    return sorted(np.reshape(boxes, (-1, 4)).tolist())


def opencv_boxes(path, image, *settings, **sizes):
    return listed(cv2.CascadeClassifier(str(path)).detectMultiScale(image, *settings, **sizes))


def random_cascade(rng, kind, tree_size, n_stages=3):
    """Return a cascade of which each stage passes a fair share of the windows."""
    width, height = (int(side) for side in rng.integers(9, 30, 2))
    nodes = np.zeros((n_stages, 4, tree_size), NODE)
    for tree in nodes.reshape(-1, tree_size):
        free = [(0, 0), (0, 1)]
        for child in range(1, tree_size):
            parent, side = free.pop(rng.integers(len(free)))
            tree["children"][parent, side] = child - parent
            free += [(child, 0), (child, 1)]
    nodes = nodes.ravel()
    nodes["leaves"] = np.where(nodes["children"], 0, rng.normal(size=(len(nodes), 2)))
    for feature in nodes["feature"]:
        feature["tilted"] = kind == "haar" and rng.random() < 0.4
        for part in range(1 if kind == "lbp" else rng.integers(2, 4)):
            w, h = rng.integers(1, min(width, height) // 3 + 1, 2)
            x, y = rng.integers(0, [width - 3 * w + 1, height - 3 * h + 1])
            if feature["tilted"]:
                x, y = rng.integers([h, 0], [width - w + 1, height - w - h + 1])
            feature["rects"][part] = x, y, w, h
            feature["weights"][part] = 0 if kind == "lbp" else (-1) ** part * 9.7 / (w * h)
    if kind == "lbp":
        nodes["codes"] = rng.integers(-(2**31), 2**31, (len(nodes), 8))
    else:
        nodes["threshold"] = rng.normal(0, 0.01, len(nodes))
    means = nodes["leaves"].reshape(n_stages, -1).sum(axis=1) / (tree_size + 1)
    stages = [((k + 1) * 4 * tree_size, mean - 0.3) for k, mean in enumerate(means)]
    return Cascade((width, height), kind, nodes, np.array(stages, STAGE))
