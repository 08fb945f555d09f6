import numpy as np
import pytest

from stumpwise.boosting.cascade import threshold_keeping


@pytest.mark.parametrize("recall", [0.5, 0.9, 0.99, 1.0])
def test_no_threshold_with_that_recall_stops_more_negatives(recall):
    rng = np.random.default_rng(0)
    positives, negatives = rng.normal(1, 1, 200).round(1), rng.normal(-1, 1, 300).round(1)
    threshold = threshold_keeping(recall, positives, negatives)
    best = max(score for score in positives if (positives >= score).mean() >= recall)
    assert (positives >= threshold).mean() >= recall
    assert (negatives >= threshold).sum() == (negatives >= best).sum()


def test_separated_classes_get_the_middle_of_the_gap():
    assert threshold_keeping(1, np.array([3.0, 5.0]), np.array([-4.0, 1.0])) == 2
