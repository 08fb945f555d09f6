from pathlib import Path

import pytest
from PIL import Image

from stumpwise.cli import main
from stumpwise.vision import Detector
from tests.vision.scenes import backgrounds, scenes

QUICK = ["--samples", "300", "--features", "400", "-o", "sign.xml"]


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("scenes", "patches", "backgrounds"):
        Path(name).mkdir()
    lines = ["file,x,y,w,h"]
    for number, (image, [(x, y, w, h)]) in enumerate(zip(*scenes(30, 0), strict=True)):
        Image.fromarray(image).save(f"scenes/{number}.png")
        Image.fromarray(image[y : y + h, x : x + w]).save(f"patches/{number}.png")
        lines.append(f"{number}.png,{x},{y},{w},{h}")
    Path("scenes/boxes.csv").write_text("\n".join(lines))
    Path("elsewhere.csv").write_text("\n".join(lines))
    for number, image in enumerate(backgrounds()):
        Image.fromarray(image).save(f"backgrounds/{number}.png")


@pytest.mark.parametrize(
    "positives", [["patches"], ["scenes/boxes.csv"], ["scenes", "--boxes", "elsewhere.csv"]]
)
def test_from_folders_to_a_working_detector(positives, capsys):
    assert main(["detector", "train", *positives, "backgrounds", *QUICK]) == 0
    assert "Positives: 30," in capsys.readouterr().err
    assert main(["detect", "sign.xml", "scenes", "--truth", "scenes/boxes.csv"]) == 0
    assert "Found 30 of 30 objects" in capsys.readouterr().err


def test_the_same_command_goes_on_from_the_saved_stages(capsys):
    command = ["detector", "train", "patches", "backgrounds", "--window", "20x10", *QUICK]
    assert main([*command, "--stages", "1"]) == main([*command, "--stages", "2"]) == 0
    assert "Resuming sign.xml after stage 1" in capsys.readouterr().err
    detector = Detector.load("sign.xml")
    assert (detector.window, len(detector.history_)) == ((20, 10), 2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["patches", "backgrounds", "-o", "nowhere/sign.xml"], "folder nowhere does not exist"),
        (["scenes", "backgrounds", *QUICK], "boxes.csv has boxes for these images"),
        (["patches", ".", *QUICK], "both the positives and the backgrounds"),
    ],
)
def test_a_mistake_is_one_line_before_any_training(arguments, cause, capsys):
    assert main(["detector", "train", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
