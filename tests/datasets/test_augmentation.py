import colorsys

import numpy as np
import pytest

from fullpoint_datasets.augmentation import RECOLOURINGS, draw_move

GREY = np.full((200, 3), 0.5, np.float32)


def draws(name, rgb, room_rgb=None, count=1000):
    rng = np.random.default_rng(0)
    return np.array(
        [RECOLOURINGS[name](rgb, rgb if room_rgb is None else room_rgb, rng) for _ in range(count)]
    )


def moves(*names):
    rng = np.random.default_rng(0)
    return np.array([draw_move(names, rng) for _ in range(500)])


def test_scale_is_isotropic_within_a_tenth():
    matrices = moves("scale")
    factors = matrices[:, 0, 0]
    np.testing.assert_array_equal(matrices, factors[:, None, None] * np.eye(3))
    assert (factors.min(), factors.max()) == pytest.approx((0.9, 1.1), abs=0.005)


def test_rotation_and_flips_keep_lengths_and_the_up_axis():
    matrices = moves("rotate_z", "flip")
    assert np.allclose(matrices @ matrices.transpose(0, 2, 1), np.eye(3))
    assert (matrices[:, 2] == [0, 0, 1]).all()
    assert np.abs(moves("rotate_z")[:, :2, :2].mean(axis=0)).max() < 0.1
    assert {tuple(np.diag(m)) for m in moves("flip")} == {(1, 1, 1), (1, -1, 1), (-1, 1, 1), (-1, -1, 1)}


def test_auto_contrast_stretches_by_the_room_not_the_crop():
    room = np.array([[0.2, 0.2, 0.3], [0.6, 0.6, 0.3], [0.5, 0.3, 0.3]], np.float32)
    red, green, blue = draws("auto_contrast", room[2:], room)[:, 0].T
    assert np.mean(red != 0.5) == pytest.approx(0.2, abs=0.04)
    assert red.max() == pytest.approx(0.75, abs=0.01)  # (0.5 − 0.2) / 0.4
    np.testing.assert_allclose((red - 0.5) / 0.25, (0.3 - green) / 0.05, atol=1e-4)  # one blend factor
    assert (blue == room[0, 2]).all()  # a constant channel cannot be stretched


def test_colour_shift_moves_all_points_together():
    shifts = draws("colour_shift", GREY) - 0.5
    assert (shifts == shifts[:, :1]).all()
    assert (shifts.min(), shifts.max()) == pytest.approx((-0.05, 0.05), abs=0.001)
    assert shifts.any(axis=(1, 2)).mean() == pytest.approx(0.95, abs=0.02)


def test_colour_jitter_moves_each_point_alone():
    spread = draws("colour_jitter", GREY).std(axis=1).mean(axis=1)
    assert np.mean(spread > 0) == pytest.approx(0.95, abs=0.02)
    assert spread[spread > 0].mean() == pytest.approx(0.005, rel=0.02)


@pytest.mark.parametrize("seed", range(6))
def test_hue_and_saturation_match_colorsys(seed):
    corners = [[0, 0, 0], [1, 1, 1], [0.5, 0.5, 0.5], [1, 0, 0], [1, 1, 0], [0, 1, 1], [1, 0, 1]]
    rgb = np.vstack([corners, np.random.default_rng(9).random((200, 3))]).astype(np.float32)
    rng = np.random.default_rng(seed)
    turn, gain = rng.uniform(-0.5, 0.5), rng.uniform(0.8, 1.2)
    hsv = [colorsys.rgb_to_hsv(*colour) for colour in rgb.tolist()]
    expected = [colorsys.hsv_to_rgb((h + turn) % 1, min(s * gain, 1), v) for h, s, v in hsv]
    changed = RECOLOURINGS["hue_saturation"](rgb, rgb, np.random.default_rng(seed))
    np.testing.assert_allclose(changed, expected, atol=1e-5)
