import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.boxes import Detections
from fullpoint_evaluation.average_precision import average_precisions, box_scores, match


def cubes(xs):
    """Boxes 3 long at these x. Two that are d apart have an IoU of (3 − d) / (3 + d)."""
    return torch.tensor([[x, 0, 0, 3, 1, 1, 0] for x in xs], dtype=torch.float32).reshape(-1, 7)


def scene(found, true):
    """From (x, score, class) of each detection and (x, class) of each true box."""
    xs, scores, classes = zip(*found, strict=True) if found else ((), (), ())
    detections = Detections(cubes(xs), torch.tensor(scores).float(), torch.tensor(classes).long())
    return match(detections, cubes([x for x, _ in true]), torch.tensor([label for _, label in true]).long())


def test_precision_is_made_to_fall_before_it_is_summed():
    # Hit, miss, miss, hit, hit for four boxes: precisions 1, 2/4 and 3/5, and the last lifts the second.
    found = [(0, 0.9, 0), (50, 0.8, 0), (60, 0.7, 0), (10, 0.6, 0), (20, 0.5, 0)]
    areas = average_precisions([scene(found, [(0, 0), (10, 0), (20, 0), (30, 0)])], 1)
    assert areas[:, 0] == pytest.approx([55, 55])


def test_an_overlap_must_exceed_the_threshold():
    assert average_precisions([scene([(1, 0.9, 0)], [(0, 0)])], 1)[:, 0].tolist() == [100, 0]  # IoU 1/2


def test_a_detection_whose_best_box_is_taken_has_no_second_choice():
    areas = average_precisions([scene([(0, 0.9, 0), (0.25, 0.8, 0)], [(0, 0), (1, 0)])], 1)
    assert areas[:, 0].tolist() == [50, 50]


def test_a_loose_detection_takes_a_box_only_at_the_low_threshold():
    areas = average_precisions([scene([(0, 0.5, 0), (1.5, 0.9, 0)], [(0, 0)])], 1)  # IoU 1 and 1/3
    assert areas[:, 0].tolist() == [100, 50]


def test_scenes_are_ranked_together_and_matched_apart():
    scenes = [scene([(0, 0.5, 0)], [(0, 0)]), scene([(0, 0.9, 0)], []), scene([], [(0, 0)])]
    assert average_precisions(scenes, 1)[0, 0] == 25


def test_a_class_never_detected_scores_zero_and_one_never_present_has_no_score():
    areas = average_precisions([scene([(0, 0.9, 0), (10, 0.9, 2)], [(0, 0), (10, 1)])], 3)
    np.testing.assert_array_equal(areas[0], [100, 0, np.nan])
    assert np.isnan(average_precisions([scene([], [])], 2)).all()


def by_the_protocol(scenes, label, threshold):
    ranked = sorted(
        ((score, i, x) for i, (found, _) in enumerate(scenes) for x, score, own in found if own == label),
        reverse=True,
    )
    count = sum(own == label for _, true in scenes for _, own in true)
    if not count:
        return np.nan
    claimed, recall, precision = set(), [0.0], [0.0]
    for rank, (_, i, x) in enumerate(ranked, 1):
        gaps = [(abs(x - at), j) for j, (at, own) in enumerate(scenes[i][1]) if own == label]
        gap, j = min(gaps, default=(3, None))
        if (3 - gap) / (3 + gap) > threshold:
            claimed.add((i, j))
        recall.append(len(claimed) / count)
        precision.append(len(claimed) / rank)
    return 100 * sum((recall[i] - recall[i - 1]) * max(precision[i:]) for i in range(1, len(recall)))


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_it_agrees_with_the_protocol_followed_step_by_step(seed):
    rng = np.random.default_rng(seed)
    scenes = [
        (
            [(rng.uniform(0, 9), rng.random(), rng.integers(2)) for _ in range(rng.integers(12))],
            [(rng.uniform(0, 9), rng.integers(2)) for _ in range(rng.integers(5))],
        )
        for _ in range(3)
    ]
    expected = [[by_the_protocol(scenes, label, limit) for label in range(2)] for limit in (0.25, 0.5)]
    np.testing.assert_allclose(average_precisions([scene(*each) for each in scenes], 2), expected)


def test_the_mean_leaves_out_absent_classes():
    scores = box_scores([scene([(1, 0.9, 0)], [(0, 0), (10, 1)])], ["bed", "chair", "sofa"])
    assert scores.figures == {"map25": 50, "map50": 0} and scores.absent == ("sofa",)
    assert scores.by_class["ap25"] == {"bed": 100, "chair": 0}
    with pytest.raises(InputError, match="nothing to score"):
        box_scores([scene([(1, 0.9, 0)], [])], ["bed"])
