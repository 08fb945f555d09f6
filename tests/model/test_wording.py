from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from stumpwise.inputs.schema import Column, Schema
from stumpwise.inputs.table import ArrayTable
from stumpwise.model.ensemble import Ensemble
from stumpwise.model.scorecard import scorecard
from stumpwise.model.tree import LEAF, NODE, Tree
from stumpwise.model.wording import cell_text, threshold_texts, tree_text
from tests.model.random_models import model_of, random_cells, random_ensemble

SCHEMA = Schema((Column("age"), Column("town", "category", ("Ayr", "Bath", "Ely\x1b"))), True)


def split(feature, threshold, child, missing_left=False, n_codes=0):
    return threshold, 0.5, 0, feature, child, 0, n_codes, 0, missing_left


def leaf(number):
    return 0, 0.5, 0, LEAF, number, 0, 0, 0, False


def model_with(*trees):
    members = [
        Tree(np.array(nodes, NODE), np.array(values, float)[:, None], np.array([0, 2], np.int32))
        for nodes, values in trees
    ]
    return replace(model_of(Ensemble.of(members, [0.5] * len(trees), [0]), (0, 3)), schema=SCHEMA)


def test_a_tree_prints_in_the_users_words():
    nodes = [split(0, 30.5, 1), split(1, np.nan, 3, True, 2), leaf(0), leaf(1), leaf(2)]
    model = model_with((nodes, [1, -1, 0.25]))
    assert tree_text(model).splitlines() == [
        "member 0, coefficient 0.5",
        "├─ age <= 30.5",
        "│  ├─ town is anything else: class 1 -1",
        r"│  └─ town in {Ayr, 'Ely\x1b'}: class 1 +0.25",
        "└─ age > 30.5 or missing: class 1 +1",
    ]
    with pytest.raises(ValueError, match="no member 1"):
        tree_text(model, 1)
    with pytest.raises(ValueError, match="needs stumps"):
        scorecard(model)


def test_stumps_print_as_a_scorecard():
    roots = split(0, 30.5, 1), split(0, 50, 1, True), split(1, np.nan, 1, n_codes=2)
    model = model_with(*[([root, leaf(0), leaf(1)], [0, 2]) for root in roots])
    assert str(scorecard(model)).splitlines() == [
        "points for           class 1",
        "base                  +1.500",
        "age",
        "  <= 30.5             -1.000",
        "  > 30.5, <= 50       +0.000",
        "  > 50                +1.000",
        "  missing             +0.000",
        "town",
        r"  Ayr, 'Ely\x1b'      -0.500",
        "  Bath                +0.500",
        "  missing or unseen   +0.500",
    ]


@pytest.mark.parametrize("shape", [(1, (1,), "sum"), (3, (1, 3), "centred")])
def test_a_scorecards_points_add_up_to_the_score(shape):
    rng = np.random.default_rng(0)
    model = model_of(random_ensemble(rng, (0, 0), [0] + [1] * 40, *shape), (0, 0))
    cells, card = random_cells(rng, (0, 0), 200), scorecard(model)
    total = card.base
    for name, x in zip(["x0", "x1"], cells.T, strict=True):
        _, points, thresholds = card.columns[name]
        total = total + points[np.where(np.isnan(x), -1, np.searchsorted(thresholds, x))]
    assert_allclose(total, model.scores(ArrayTable(cells)), atol=1e-12)


def test_thresholds_keep_the_digits_that_matter():
    assert cell_text(Column(0), 0.1 + 0.2) == "0.3"
    assert cell_text(Column(0), 1.7e9 + 19.5) == "1700000019.5"
    assert cell_text(Column(0, "date"), 86_400.0) == "1970-01-02"
    assert threshold_texts(Column(0), [1, 1.0000001]) == ["1", "1.0000001"]
