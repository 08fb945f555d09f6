import base64
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix

from stumpwise import AdaBoostClassifier, AdaBoostRegressor
from stumpwise.cli import main

PENGUINS = pd.read_csv(Path(__file__).parents[2] / "examples/penguins.csv").dropna()


class Page(HTMLParser):
    """The tags, the pictures, and each table's rows under its title."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.pictures, self.tables = set(), [], {}
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            kind, data = dict(attributes)["src"].split(",")
            assert kind == "data:image/svg+xml;base64"
            self.pictures.append(ElementTree.fromstring(base64.b64decode(data)))
        elif tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        if self.lasttag == "h3":
            self.rows = self.tables[data] = []
        elif self.lasttag in ("td", "th") and data != "\n":
            self.rows[-1].append(data)


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def fit_and_save(estimator, frame, target):
        frame.to_csv("rows.csv", index=False)
        estimator.fit(frame.drop(columns=target), frame[target]).save("fitted.model")
        return estimator

    return fit_and_save


def report(target):
    assert main(["report", "fitted.model", "rows.csv", "--target", target]) == 0
    return Page(Path("fitted.html"))


def test_the_report_has_the_models_own_figures(saved):
    frame = PENGUINS.reset_index(drop=True)
    frame.loc[7, "species"] = "Gentoo"
    model = saved(AdaBoostClassifier(n_estimators=8), frame, "species")
    page = report("species")
    assert page.tables["Metrics"][1][:2] == ["accuracy", f"{model.score(frame, frame.species):.2%}"]
    shown = [
        [int(n.replace("·", "0")) for n in row[1:]]
        for row in page.tables["Confusion matrix: predicted across"][1:]
    ]
    assert shown == confusion_matrix(frame.species, model.predict(frame)).tolist()
    assert page.tables["Worst first"][1][:3] == ["8", "Gentoo", "Adelie"]
    assert len(page.pictures) >= 6


def test_the_users_text_stays_text(saved):
    odd = '</td><script>alert("$x_$")</script> & 企鵝'
    frame = PENGUINS[["species", "island"]].replace({"Adelie": f"{odd}!", "Dream": f"{odd}?"})
    saved(AdaBoostClassifier(n_estimators=4), frame.rename(columns={"island": odd}), "species")
    page = report("species")
    assert "script" not in page.tags
    assert (page.tables["Classes"][1][0], page.tables["Worst first"][0][-1]) == (f"{odd}!", odd)
    assert any(odd[:20] in "".join(picture.itertext()) for picture in page.pictures)


def test_a_regressors_report(saved):
    frame = PENGUINS[["body_mass_g", "sex"]]
    model = saved(AdaBoostRegressor(n_estimators=4), frame, "body_mass_g")
    worst = np.abs(model.predict(frame) - frame["body_mass_g"]).argmax()
    assert report("body_mass_g").tables["Worst first"][1][0] == str(worst + 1)


@pytest.mark.filterwarnings("ignore:the weak learner did no better")
def test_a_report_on_many_classes_and_no_trees(saved):
    saved(AdaBoostClassifier(), pd.DataFrame({"x": 1.0, "y": np.arange(80) % 40}), "y")
    page = report("y")
    assert page.tables["Commonest confusions"][1] == ["1", "0", "2"]
    assert not page.pictures


def test_an_exported_file_runs(saved, capsys):
    frame = PENGUINS[["species", "island", "bill_length_mm"]]
    model = saved(AdaBoostClassifier(max_depth=2), frame, "species")
    assert main(["export", "fitted.model"]) == 0
    assert "string[rows]" in capsys.readouterr().out
    inputs = {name: frame[name].to_numpy() for name in ("island", "bill_length_mm")}
    labels, chances, _ = onnxruntime.InferenceSession("fitted.onnx").run(None, inputs)
    assert list(labels) == list(model.predict(frame))
    np.testing.assert_allclose(chances, model.predict_proba(frame), atol=1e-12)


@pytest.mark.parametrize("command", [["export"], ["report", "rows.csv"]])
def test_the_model_is_never_overwritten(saved, capsys, command):
    saved(AdaBoostClassifier(n_estimators=2), PENGUINS, "species")
    earlier = Path("fitted.model").read_bytes()
    assert main([command[0], "fitted.model", *command[1:], "-o", "fitted.model"]) == 1
    assert "is an input" in capsys.readouterr().err
    assert Path("fitted.model").read_bytes() == earlier
