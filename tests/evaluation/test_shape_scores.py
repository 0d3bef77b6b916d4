import numpy as np
import pytest

from fullpoint_evaluation.normals import normal_errors, normal_scores, plane_fit
from fullpoint_evaluation.parts import part_scores, shape_iou
from fullpoint_evaluation.scores import classification_scores


def test_overall_accuracy_counts_shapes_and_mean_accuracy_classes():
    scores = classification_scores(np.array([[3, 0, 1], [1, 1, 0], [0, 0, 0]]), ["bed", "cup", "door"])
    assert scores.figures == pytest.approx({"oa": 400 / 6, "macc": (75 + 50) / 2})
    assert (scores.by_class, scores.absent) == ({"accuracy": {"bed": 75, "cup": 50}}, ("door",))


def test_a_flipped_normal_costs_two_or_nothing_and_an_unknown_one_is_left_out():
    truth = np.array([[0, 0, 1], [0, 0, 1], [0, 0, 1], [0, 0, 0]])
    predicted = np.array([[0, 0, -1], [0.8, 0, 0.6], [0, 0, 1], [1, 0, 0]])
    errors = normal_errors(predicted, truth)
    scores = normal_scores(errors, normal_errors(np.tile([1, 0, 0], (4, 1)), truth))
    expected = {"normal_error": 2.4 / 3, "unsigned_normal_error": 0.4 / 3, "plane_fit_error": 1}
    assert (scores.figures, scores.counts) == (pytest.approx(expected), {"points": 3})


def test_the_plane_fit_finds_a_tilted_plane():
    x, y = np.random.default_rng(0).random((2, 100))
    normals = plane_fit(np.column_stack([x, y, 0.75 * x]).astype(np.float32))
    assert np.abs(normals @ [-0.6, 0, 0.8]) == pytest.approx(1)


def test_a_part_in_neither_truth_nor_prediction_scores_one():
    truth, predicted = np.array([8, 8, 9, 9]), np.array([8, 9, 9, 10])
    assert shape_iou(truth, predicted, range(8, 12)) == pytest.approx((1 / 2 + 1 / 3 + 0 + 1) / 4)


def test_instance_miou_averages_shapes_and_class_miou_categories():
    scores = part_scores([(0, 0.9), (0, 0.7), (2, 0.2)], ["Bag", "Cap", "Car"])
    assert scores.figures == pytest.approx({"instance_miou": 60, "class_miou": 50})
    assert scores.absent == ("Cap",)
