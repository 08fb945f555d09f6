import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from stumpwise.cli import main
from tests.vision.peers import FRONTAL, grey_portrait, opencv_boxes, portrait

(FACE,) = opencv_boxes(FRONTAL, grey_portrait())


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos/more").mkdir(parents=True)
    Image.fromarray(portrait()).save("photos/one.png")
    Image.new("L", (50, 50)).save("photos/more/one.png")


def detect(*arguments):
    return main(["detect", str(FRONTAL), *arguments])


def test_boxes_as_csv_and_json(capsys):
    assert detect("photos") == 0
    header, row = csv.reader(capsys.readouterr().out.splitlines())
    assert header == ["file", "x", "y", "w", "h", "confidence"]
    assert row[:5] == ["photos/one.png", *map(str, FACE)]
    assert detect("photos", "-o", "boxes.json") == 0
    (record,) = json.loads(Path("boxes.json").read_text())
    assert {name: str(value) for name, value in record.items()} == dict(
        zip(header, row, strict=True)
    )


def test_no_boxes_is_still_a_whole_document(capsys):
    assert detect("photos/one.png", "--format", "json", "--min-size", "200x200") == 0
    assert json.loads(capsys.readouterr().out) == []


def test_a_files_name_is_no_formula(capsys):
    Path("photos/one.png").rename("=1+1,x.png")
    detect("=1+1,x.png")
    assert capsys.readouterr().out.splitlines()[1].startswith('"./=1+1,x.png",')


def test_drawing_marks_copies_and_spares_the_originals():
    assert detect("photos", "--draw", "photos") == 0
    assert np.array_equal(Image.open("photos/one.png"), portrait())
    assert Path("photos/more/one.boxes.png").exists()
    ys, xs = np.nonzero((np.array(Image.open("photos/one.boxes.png")) != portrait()).any(axis=2))
    assert [xs.min(), ys.min(), np.ptp(xs) + 1, np.ptp(ys) + 1] == FACE


def test_truth_gives_recall_and_false_positives(capsys):
    Image.fromarray(portrait()).save("photos/unlabelled.png")
    box = ",".join(map(str, FACE))
    Path("truth.csv").write_text(f"file,x,y,w,h\nphotos/one.png,{box}\nphotos/more/one.png,{box}\n")
    assert detect("photos", "--truth", "truth.csv") == 0
    assert (
        "Found 1 of 2 objects (50.0%) in 3 images. False positives: 1." in capsys.readouterr().err
    )


def test_a_broken_image_costs_only_its_own_boxes(capsys):
    Path("photos/broken.jpg").write_text("no image")
    assert detect("photos") == 1
    out, errors = capsys.readouterr()
    assert "photos/one.png" in out
    assert "broken.jpg" in errors


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.png"], "missing.png: No such file"),
        (["photos", "-o", "photos/one.png"], "is an input"),
        (["photos", "--min-size", "big"], "not a size"),
        (["photos", "--scale-factor", "1"], "scale_factor"),
    ],
)
def test_a_mistake_is_one_line(arguments, cause, capsys):
    assert detect(*arguments) != 0
    out, errors = capsys.readouterr()
    assert (out, errors.count("\n")) == ("", 1)
    assert cause in errors
