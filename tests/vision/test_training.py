import numpy as np
import pytest

from stumpwise.vision import Detector, files, survivors
from stumpwise.vision.evaluation import recall_curve
from stumpwise.vision.haar import HaarTable
from stumpwise.vision.scanner import scan_patches
from stumpwise.vision.settings import Settings
from tests.vision.peers import FRONTAL, listed, opencv_boxes
from tests.vision.scenes import SMALL, backgrounds, scenes

IMAGES, BOXES = scenes(40, seed=0)
NOISE = np.random.default_rng(0).integers(0, 256, (300, 12, 12), dtype=np.uint8)


def train(**settings):
    return Detector.train(IMAGES, backgrounds(), boxes=BOXES, **SMALL | settings)


def same(one, other):
    parts = [
        (d.cascade.nodes.tobytes(), d.cascade.stages.tobytes(), d.history_) for d in (one, other)
    ]
    return parts[0] == parts[1]


@pytest.fixture(scope="module")
def trained():
    return train(n_jobs=1)


def test_it_finds_new_objects_and_opencv_agrees(trained, tmp_path):
    images, boxes = scenes(30, seed=1)
    assert trained.window == (34, 17)
    found = [trained.detect(image, return_confidence=True) for image in images]
    curve = recall_curve((*pair, truth) for pair, truth in zip(found, boxes, strict=True))
    assert curve.found[-1] >= 28
    assert curve.false_positives[-1] <= 2
    trained.save(tmp_path / "sign.xml")
    for image in images[:5]:
        assert listed(trained.detect(image, 1.1, 0)) == opencv_boxes(
            tmp_path / "sign.xml", image, 1.1, 0
        )


def test_every_stage_meets_its_goal(trained):
    assert len(trained.history_) == len(trained.cascade.stages) > 2
    assert all(row["recall"] >= Settings.stage_recall for row in trained.history_)
    assert all(row["false_positive_rate"] <= 0.5 for row in trained.history_)


@pytest.mark.parametrize(
    ("algorithm", "max_depth"), [("gentle", 1), ("real", 2), ("discrete", 3), ("logit", 1)]
)
def test_the_scanner_decides_as_the_fitted_ensemble_did(algorithm, max_depth, monkeypatch):
    fitted, admit = [], survivors.PatchSurvivors.admit

    def recording(self, stage):
        fitted.append((stage, self._features))
        admit(self, stage)

    monkeypatch.setattr(survivors.PatchSurvivors, "admit", recording)
    settings = {"algorithm": algorithm, "max_depth": max_depth, "n_stages": 1, "jitter": 0}
    detector = Detector.train(NOISE[:100], NOISE[100:], **SMALL | settings)
    ((stage, features),) = fitted
    patches = np.random.default_rng(1).integers(0, 256, (2000, 12, 12), dtype=np.uint8)
    patches = np.concatenate([NOISE, patches])
    expected = stage.ensemble.scores(HaarTable(patches, features))[:, 0] >= stage.threshold
    assert 0.1 < expected.mean() < 0.9
    assert np.array_equal(
        scan_patches(detector.cascade, patches, 1)["tile"], np.flatnonzero(expected)
    )


@pytest.mark.parametrize("name", ["sign.xml", "sign.detector"])
def test_an_interrupted_run_resumes_to_the_same_detector(trained, name, tmp_path, monkeypatch):
    write = files.write

    def dying(path, cascade, notes):
        write(path, cascade, notes)
        if len(cascade.stages) == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(files, "write", dying)
        train(checkpoint=tmp_path / name)
    partial = Detector.load(tmp_path / name)
    assert (len(partial.history_), partial.stop_reason_) == (2, None)
    assert same(train(checkpoint=tmp_path / name, n_jobs=3), trained)
    assert same(Detector.load(tmp_path / name), trained)
    assert Detector.load(tmp_path / name).stop_reason_ == trained.stop_reason_


def test_a_checkpoint_of_another_run_is_left_alone(tmp_path):
    path = tmp_path / "sign.xml"
    train(checkpoint=path, n_stages=1)
    saved = path.read_bytes()
    with pytest.raises(ValueError, match="other settings"):
        train(checkpoint=path, mirror=True)
    with pytest.raises(ValueError, match="other images"):
        Detector.train(IMAGES, backgrounds()[:2], boxes=BOXES, checkpoint=path, **SMALL)
    assert path.read_bytes() == saved
    path.write_bytes(FRONTAL.read_bytes())
    with pytest.raises(ValueError, match="not trained by Stumpwise"):
        train(checkpoint=path)


@pytest.mark.parametrize(
    ("settings", "reason", "words"),
    [
        ({"n_stages": 2}, "n_stages", "all the stages"),
        ({"false_positive_rate": 0.05}, "target_reached", "target is met"),
        ({"false_positive_rate": 0}, "no_negatives", "negatives ran out"),
    ],
)
def test_it_says_why_it_stopped(settings, reason, words, capsys):
    detector = train(**settings, verbose=True)
    lines = capsys.readouterr().err.splitlines()
    assert detector.stop_reason_ == reason
    assert words in lines[-1]
    assert sum(line.startswith("Stage") for line in lines) == len(detector.history_)


def test_backgrounds_that_show_the_object_end_training():
    copies = NOISE[:1].repeat(200, axis=0)
    settings = SMALL | {"jitter": 0, "n_estimators": 20}
    assert (
        Detector.train(NOISE[:50], [*copies, *NOISE[100:]], **settings).stop_reason_
        == "no_progress"
    )


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"positives": []}, "positives holds no images"),
        ({"positives": NOISE // 16}, "positives are too flat"),
        ({"backgrounds": NOISE // 16}, "backgrounds are too flat"),
        ({"backgrounds": NOISE[0]}, "one image"),
        ({"window": 13}, "no background is as large as the 13 x 13"),
        ({"window": (2, 9)}, "a side must be"),
        ({"window": 200, "n_features": None}, "GiB"),
        ({"boxes": [[0, 0, 5, 5]]}, "300 images, but 1 arrays"),
        ({"boxes": [[20, 0, 5, 5]] * 300}, "outside image 0"),
        ({"stage_recall": 99}, "stage_recall"),
        ({"n_samples": 1.5}, "n_samples"),
        ({"algorithm": "best"}, "algorithm"),
    ],
)
def test_bad_input_is_refused_with_its_cause(changes, cause):
    with pytest.raises(ValueError, match=cause):
        Detector.train(**{"positives": NOISE, "backgrounds": NOISE} | SMALL | changes)
