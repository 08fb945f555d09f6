from pathlib import Path

import pandas as pd
import pytest

from stumpwise import AdaBoostClassifier, CascadeClassifier, load

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


@pytest.fixture
def trained(run):
    run("train", PENGUINS, "-t", "species", "--rounds", 60, "--depth", 2, "-o", "big.model")


def test_a_pruned_model_is_saved_and_predicts(run, trained):
    assert "after" in run("prune", "big.model", PENGUINS, "-n", 10, "-o", "small.model").out
    assert len(load("small.model")) == 10
    labels = run("predict", "small.model", PENGUINS).out.split()[1:]
    assert (pd.read_csv(PENGUINS)["species"] == labels).mean() > 0.97
    run("prune", "big.model", PENGUINS, "--tolerance", 0.05, "--method", "margin", "-o", "t.model")
    assert len(load("t.model")) < 30


def test_no_input_is_overwritten(run, trained):
    before = Path("big.model").read_bytes()
    run("prune", "big.model", PENGUINS, "-n", 10, "-o", "big.model", code=1)
    assert "not saved" in run("prune", "big.model", PENGUINS, "-n", 10).out
    assert "method must be" in run("prune", "big.model", PENGUINS, "--method", "x", code=1).err
    assert Path("big.model").read_bytes() == before


def test_a_cascade_predicts_from_the_command_line(run):
    X = pd.read_csv(PENGUINS)
    y = X.pop("species").where(lambda names: names == "Chinstrap", "other")
    model = CascadeClassifier(AdaBoostClassifier(), min_recall=0.8, random_state=0).fit(X, y)
    model.save("cascade.model")
    assert run("predict", "cascade.model", PENGUINS).out.split()[1:] == model.predict(X).tolist()
    X.assign(species=y).to_csv("two.csv", index=False)
    run("report", "cascade.model", "two.csv")
