from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import skimage.data

from stumpwise.vision import Detector
from stumpwise.vision.cascade import NODE, STAGE, Cascade
from stumpwise.vision.evaluation import overlap
from tests.vision.peers import (
    FRONTAL,
    LBP,
    WHEEL,
    grey_portrait,
    listed,
    opencv_boxes,
    random_cascade,
)


@pytest.fixture(scope="module")
def faces():
    return Detector.load(FRONTAL)


@pytest.mark.parametrize("path", [*sorted(WHEEL.glob("*.xml")), LBP], ids=lambda path: path.stem)
def test_every_shipped_cascade_gives_opencvs_boxes(path, tmp_path):
    image, detector = grey_portrait(), Detector.load(path)
    if path == LBP:  # scikit-image's copy lacks a part that OpenCV requires
        detector.save(path := tmp_path / "complete.xml")
    peer = cv2.CascadeClassifier(str(path))
    for neighbors in (0, 3):
        expected = listed(peer.detectMultiScale(image, 1.2, neighbors))
        assert listed(detector.detect(image, 1.2, neighbors)) == expected
    # Most find nothing in this picture, so compare their first stages as well, which find plenty.
    whole = detector.cascade
    stages = whole.stages[:3]
    start = Detector(Cascade(whole.window, whole.kind, whole.nodes[: stages["stop"][-1]], stages))
    start.save(tmp_path / "start.xml")
    expected = opencv_boxes(tmp_path / "start.xml", image, 1.3, 0)
    assert len(expected) > 20
    assert listed(start.detect(image, 1.3, 0)) == expected


@pytest.mark.parametrize("tree_size", [1, 2, 5])
@pytest.mark.parametrize("kind", ["haar", "lbp"])
def test_random_cascades_images_and_settings_give_opencvs_boxes(kind, tree_size, tmp_path):
    rng, photograph, n_boxes = np.random.default_rng(tree_size), skimage.data.camera(), 0
    for _ in range(40):
        detector = Detector(random_cascade(rng, kind, tree_size, n_stages=rng.integers(2, 6)))
        detector.save(tmp_path / "random.xml")
        top, left, height, width = rng.integers([60, 100, 5, 5], [250, 250, 170, 170])
        image = photograph[top : top + height, left : left + width]
        settings = rng.uniform(1.05, 1.8), int(rng.integers(0, 4))
        smallest = rng.integers(0, 50, 2) * rng.integers(2)
        largest = (smallest + rng.integers(0, 30, 2)) * rng.integers(2)
        expected = opencv_boxes(
            tmp_path / "random.xml", image, *settings, minSize=smallest, maxSize=largest
        )
        boxes = detector.detect(image, *settings, min_size=smallest, max_size=largest)
        assert listed(boxes) == expected
        n_boxes += len(boxes)
    assert n_boxes > 100


def test_a_tall_image_in_many_bands_gives_opencvs_boxes_on_any_number_of_threads(tmp_path):
    detector = Detector(random_cascade(np.random.default_rng(0), "haar", 2, n_stages=8))
    detector.save(tmp_path / "random.xml")
    image = np.vstack([skimage.data.camera()[:, 100:400], skimage.data.brick()[:, :300]])
    boxes = detector.detect(image, 1.3, 0, n_jobs=1)
    assert len(boxes) > 100
    assert listed(boxes) == opencv_boxes(tmp_path / "random.xml", image, 1.3, 0)
    assert np.array_equal(boxes, detector.detect(image, 1.3, 0, n_jobs=3))


def test_a_large_bright_window_overflows_nothing(tmp_path):
    nodes = np.zeros(1, NODE)
    nodes["feature"] = [[0, 0, 250, 250], [0, 0, 125, 250], [0] * 4], [-1, 2, 0], 0
    nodes["leaves"] = -1, 1
    detector = Detector(Cascade((250, 250), "haar", nodes, np.array([(1, 0)], STAGE)))
    detector.save(tmp_path / "large.xml")
    image = np.random.default_rng(0).integers(200, 256, (300, 300), dtype=np.uint8)
    expected = opencv_boxes(tmp_path / "large.xml", image, 1.1, 0)
    assert expected
    assert listed(detector.detect(image, 1.1, 0)) == expected


def test_confidence_adds_up_the_margins_of_opencvs_hits(faces):
    peer, image = cv2.CascadeClassifier(str(FRONTAL)), grey_portrait()
    hits, _, weights = peer.detectMultiScale3(image, 1.1, 0, outputRejectLevels=True)
    margins = weights - faces.cascade.stages["threshold"][-1]
    _, each = faces.detect(image, 1.1, 0, return_confidence=True)
    assert sorted(each) == pytest.approx(sorted(margins))
    (box,), (confidence,) = faces.detect(image, return_confidence=True)
    members = overlap(box, hits) > 0.3
    assert [members.sum()] == list(peer.detectMultiScale2(image)[1])
    assert confidence == pytest.approx(margins[members].sum())


def test_threads_can_share_a_detector(faces):
    images = [grey_portrait()[shift:, shift:] for shift in range(6)]
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(faces.detect, images))
    assert [listed(boxes) for boxes in together] == [listed(faces.detect(i)) for i in images]


@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (23, 500), (500, 23), (0, 40, 3), (60, 60)])
def test_a_small_or_blank_image_gives_no_boxes(faces, shape):
    boxes, confidence = faces.detect(np.zeros(shape, np.uint8), return_confidence=True)
    assert (boxes.shape, boxes.dtype, confidence.shape) == ((0, 4), np.int32, (0,))


@pytest.mark.parametrize(
    "settings",
    [
        {"scale_factor": 1},
        {"scale_factor": float("nan")},
        {"scale_factor": float("inf")},
        {"scale_factor": "1.1"},
        {"min_neighbors": -1},
        {"min_neighbors": 2.5},
        {"min_size": (1, 2, 3)},
        {"max_size": -5},
        {"min_size": 50, "max_size": 40},
    ],
)
def test_a_bad_setting_is_named(faces, settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        faces.detect(grey_portrait(), **settings)
