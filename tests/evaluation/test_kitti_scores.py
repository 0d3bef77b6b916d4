import numpy as np
import pytest

from fullpoint_core.geometry.camera_boxes import OBJECT
from fullpoint_evaluation import kitti_pairs
from fullpoint_evaluation.kitti import score_frames
from tests.evaluation.kitti_by_loops import average_precisions

NOTHING = np.zeros(0, OBJECT)


def cars(count, height=50):
    """In a row, with falling scores."""
    rows = [
        ("Car", 0, 0, 0, (100 * i, 0, 100 * i + 80, height), (1.5, 1.6, 4), (10 * i, 1.7, 20), 0, 1 - i / 100)
        for i in range(count)
    ]
    return np.array(rows, OBJECT)


@pytest.mark.parametrize(
    ("count", "r40", "r11"), [(1, 0, 1), (2, 2.5, 1), (39, 95, 10), (41, 100, 11), (90, 100, 11)]
)
def test_perfect_detections_reach_the_stated_ceiling(count, r40, r11):
    scores = score_frames([cars(count)], [cars(count)])
    for view in scores.ap["Car"].values():
        assert view == {"R11": pytest.approx([100 * r11 / 11] * 3), "R40": pytest.approx([r40] * 3)}
    assert scores.figures()["car_moderate_r40"] == pytest.approx(r40)
    endings = [line.partition("R40 of ")[2] for line in scores.ceilings() if line.startswith("Car")]
    assert endings == ([f"{r40} / {r40} / {r40}."] if count < 41 else [])


def test_one_confident_false_car_costs_one_part_in_42():
    found = cars(42)
    found["score"][41] = 2
    assert score_frames([cars(41)], [found]).ap["Car"]["3d"]["R40"] == pytest.approx([100 * 41 / 42] * 3)


def test_unlabelled_regions_forgive_in_the_image_only_and_vans_everywhere():
    truths, found = cars(42), cars(42)
    found["score"][41], truths["type"][41] = 2, "Van"
    assert score_frames([truths], [found]).ap["Car"]["3d"]["R40"] == [100] * 3
    truths["type"][41] = "DontCare"
    views = score_frames([truths], [found]).ap["Car"]
    assert [views[view]["R40"][0] for view in ("2d", "bev")] == pytest.approx([100, 100 * 41 / 42])


def test_a_height_at_the_limit_fails_it():
    assert score_frames([cars(3, height=40)], [NOTHING]).objects["Car"] == [0, 3, 3]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "frames", [([], []), ([NOTHING], [NOTHING]), ([cars(2)], [NOTHING]), ([NOTHING], [cars(2)])]
)
def test_nothing_scores_zero(frames):
    scores = score_frames(*frames)
    assert list(scores.figures().values()) == [0] * 18
    assert "Cyclist has no object" in scores.ceilings()[-1]


def crowded_frame(rng):
    """Overlapping labels, each with rival results. Scores tie, and heights meet the limits."""
    truths = cars(rng.integers(0, 14))
    truths["type"] = rng.choice(
        ["Car", "Car", "Car", "Pedestrian", "Cyclist", "Van", "Person_sitting", "DontCare"], len(truths)
    )
    truths["occlusion"], truths["truncation"] = (
        rng.choice([0, 0, 0, 0, 1, 2, 3], len(truths)),
        rng.choice([0, 0, 0.15, 0.3, 0.6], len(truths)),
    )
    truths["pixels"] = rng.uniform(0, 90, (len(truths), 1)) * [1, 0, 1, 0] + [0, 0, 80, 0]
    truths["pixels"][:, 3] = rng.choice([25, 28, 40, 44, 60, 60], len(truths))
    truths["base"][:, 0], truths["rotation"] = (
        rng.uniform(0, 4, len(truths)),
        rng.normal(0.5, 0.1, len(truths)),
    )
    found = np.repeat(truths, rng.integers(0, 4, len(truths)))
    found["type"] = np.where(rng.random(len(found)) < 0.2, "Car", found["type"])
    found["pixels"] += rng.integers(-4, 5, (len(found), 4))
    found["base"] += rng.normal(0, 0.12, (len(found), 3))
    found["score"] = rng.integers(-5, 60, len(found)) / 60
    return truths, rng.permutation(found)


@pytest.mark.parametrize("seed", range(3))
def test_crowded_frames_score_as_the_loops_do(seed, monkeypatch):
    monkeypatch.setattr(kitti_pairs, "_PAIRS_AT_ONCE", 500)
    rng = np.random.default_rng(seed)
    labels, results = zip(*(crowded_frame(rng) for _ in range(45)), strict=True)
    scores = score_frames(labels, results)
    assert scores.objects["Car"][2] > 41
    for name, views in scores.ap.items():
        for view, figures in views.items():
            expected = average_precisions(labels, results, name, view)
            assert figures == {key: pytest.approx(values) for key, values in expected.items()}
            assert 0 < figures["R40"][2] < 100
