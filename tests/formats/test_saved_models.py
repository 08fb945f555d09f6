"""Files that earlier versions wrote must keep opening, and give the answers that they gave.

`saved/N/` holds a model of each kind in format version N, fitted to the penguins, and their answers
for every tenth penguin. Add a folder for a new version; never write an old one again.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stumpwise

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
FILES = sorted((Path(__file__).parent / "saved").glob("*/*.model"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_model_still_opens(path):
    expected = json.loads((path.parent / "answers.json").read_text())[path.stem]
    model, X = stumpwise.load(path), pd.read_csv(PENGUINS)[::10]
    assert type(model).__name__ == expected["estimator"]
    assert model.predict(X).tolist() == expected["predictions"]
    if "probabilities" in expected:
        np.testing.assert_allclose(
            model.predict_proba(X)[:5], expected["probabilities"], atol=1e-12
        )
