import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fullpoint_core.errors import InputError
from fullpoint_evaluation.confusion import confusion_matrix
from fullpoint_evaluation.scores import segmentation_scores as scores


def test_ignored_and_absent_classes():
    result = scores(
        confusion_matrix([0, 1, 1, 2], [1, 1, 2, 2], classes=4, ignore=0), ["void", "a", "b", "c"]
    )
    assert result.figures == pytest.approx({"miou": 50, "macc": 75, "oa": 200 / 3})
    assert result.counts == {"points": 3}
    assert (result.by_class["iou"], result.absent) == ({"a": 50, "b": 50}, ("void", "c"))


def test_a_class_never_predicted_or_never_true_scores_zero():
    result = scores(confusion_matrix([0, 0, 1, 1], [0, 0, 2, 2], classes=3), "abc")
    assert (result.by_class["iou"], result.absent) == ({"a": 100, "b": 0, "c": 0}, ())
    assert result.figures == pytest.approx({"miou": 100 / 3, "macc": 50, "oa": 50})


def test_pooled_scores_weigh_points_not_folds():
    folds = confusion_matrix([0] * 8 + [1], [0] * 8 + [1], 2), confusion_matrix([0, 1], [1, 0], 2)
    miou = scores(sum(folds), "ab").figures["miou"]
    assert miou == pytest.approx((80 + 100 / 3) / 2)  # the folds' mean is 50


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(-1, 19), st.integers(0, 19))))
def test_the_matrix_matches_a_loop_even_for_8_bit_labels(pairs):
    expected = np.zeros((20, 20), np.int64)
    for true, predicted in pairs:
        expected[true, predicted] += true != -1
    truth, predicted = np.array(pairs, np.int8).reshape(-1, 2).T
    np.testing.assert_array_equal(confusion_matrix(truth, predicted, 20), expected, strict=True)


@pytest.mark.parametrize(
    ("truth", "predicted", "message"),
    [
        ([2], [0], "true label is 2"),
        ([0], [-1], "predicted label is -1"),
        ([0.5], [0], "0.5"),
        ([0, 1], [0], "shape"),
    ],
)
def test_labels_that_are_not_classes_are_refused(truth, predicted, message):
    with pytest.raises(InputError, match=message):
        confusion_matrix(truth, predicted, 2)


def test_nothing_to_score_is_refused():
    with pytest.raises(InputError, match="No point"):
        scores(confusion_matrix([-1], [0], 2), "ab")
