import numpy as np

from stumpwise.vision.evaluation import overlap, recall_curve


def test_overlap_is_intersection_over_union():
    others = np.array([[0, 0, 10, 10], [5, 0, 10, 10], [20, 20, 5, 5], [2, 2, 5, 4]])
    assert overlap(np.array([0, 0, 10, 10]), others).tolist() == [1, 1 / 3, 0, 0.2]


def test_an_object_is_found_once_and_by_the_most_confident_box():
    a, b, elsewhere = [0, 0, 10, 10], [30, 0, 10, 10], [60, 60, 9, 9]
    curve = recall_curve(
        [
            (np.array([[1, 0, 10, 10], a, b]), np.array([5.0, 9.0, 2.0]), [a, b]),
            (np.array([elsewhere]), np.array([2.0]), []),
            (np.zeros((0, 4)), np.zeros(0), [a]),
        ]
    )
    assert curve.n_objects == 3
    assert np.transpose(curve[:3]).tolist() == [[9, 1, 0], [5, 1, 1], [2, 2, 2]]
    assert [curve.found_at(limit) for limit in range(3)] == [1, 1, 2]


def test_no_detections_find_nothing():
    assert recall_curve([(np.zeros((0, 4)), np.zeros(0), [[0, 0, 5, 5]])]).found_at(10) == 0
