from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fullpoint_core.errors import InputError
from fullpoint_datasets import crops
from fullpoint_datasets.augmentation import FOR_ROOMS
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.inputs import Inputs, positions_of
from fullpoint_datasets.sampling import fragments, training_sample
from fullpoint_datasets.voxels import voxelize

seeded = settings(derandomize=True, deadline=None, max_examples=40)


def numbered(xyz):
    """A cloud whose labels tell which points were sampled."""
    return Cloud(xyz, np.random.default_rng(1).random((len(xyz), 3)), {"label": np.arange(len(xyz))})


def uniform(count, seed=0):
    return np.random.default_rng(seed).random((count, 3))


def sample(cloud, seed=0, voxel_size=0.1, max_points=10**6, augmentations=()):
    rng = np.random.default_rng(seed)
    return training_sample(
        cloud, rng, voxel_size=voxel_size, max_points=max_points, augmentations=augmentations
    )


def groups_by_dictionary(xyz, voxel_size):
    groups = defaultdict(list)
    for point, cell in enumerate(np.floor((xyz - xyz.min(axis=0)) / voxel_size)):
        groups[tuple(cell)].append(point)
    return list(groups.values())


def crops_by_brute_force(xyz, size, rng):
    potential, covered = rng.random(len(xyz)) * 1e-3, set()
    while len(covered) < len(xyz):
        distances = np.square(xyz - xyz[potential.argmin()]).sum(axis=1)
        crop = np.argsort(distances)[:size]
        potential[crop] += np.square(1 - distances[crop] / distances[crop].max())
        covered.update(crop)
        yield crop


@seeded
@given(st.integers(1, 2000), st.sampled_from([1e-5, 0.05, 0.2, 3.0]), st.booleans())
def test_voxels_match_a_dictionary(count, voxel_size, moved):
    xyz, move = uniform(count, seed=count) - 0.5, uniform(3) - 0.5 if moved else np.eye(3)
    voxels = voxelize(xyz, voxel_size, move)
    groups = [group.tolist() for group in np.split(voxels.members, voxels.starts[1:])]
    assert groups == groups_by_dictionary(xyz @ move.T, voxel_size)


@pytest.mark.parametrize(
    ("xyz", "voxel_size", "message"),
    [
        ([[0, 0, 0], [1e6, 1e6, 1e6]], 0.04, "too many voxels"),
        ([[0, 0, 0], [1e300, 0, 0]], 0.04, "too many voxels"),
        ([[0, 0, 0], [0, np.nan, 0]], 0.04, "not finite"),
        ([[0, 0, 0]], 0, "positive"),
        (np.zeros((0, 3)), 0.04, "0 points"),
        (np.zeros((5, 2)), 0.04, "shape"),
    ],
)
def test_an_impossible_grid_is_refused(xyz, voxel_size, message):
    with pytest.raises(InputError, match=message):
        fragments(np.array(xyz, float), voxel_size=voxel_size, max_points=10)


def test_a_sample_is_one_real_point_of_each_voxel_in_random_order():
    cloud = numbered(uniform(3000) + 5)
    drawn = sample(cloud)
    kept, groups = drawn.labels, groups_by_dictionary(cloud.xyz, 0.1)
    voxel_of = {point: voxel for voxel, group in enumerate(groups) for point in group}
    voxels = [voxel_of[point] for point in kept]
    assert voxels != sorted(voxels) == list(range(len(groups)))
    np.testing.assert_allclose(drawn.pos, cloud.xyz[kept] - cloud.xyz[kept].min(axis=0), atol=1e-7)
    np.testing.assert_array_equal(drawn.features, np.hstack([drawn.pos, cloud.rgb[kept]]))
    assert (drawn.pos.dtype, drawn.features.dtype, drawn.labels.dtype) == (np.float32, np.float32, np.int64)


def test_every_point_of_a_voxel_is_equally_likely():
    cloud = numbered(uniform(3) * 0.01)
    counts = np.bincount([sample(cloud, seed).labels.item() for seed in range(900)])
    assert counts == pytest.approx([300] * 3, abs=45)


def test_a_crop_is_the_points_nearest_to_one_of_them():
    cloud = numbered(uniform(300))
    balls = [set(np.argsort(np.square(cloud.xyz - centre).sum(axis=1))[:50]) for centre in cloud.xyz]
    drawn = [set(sample(cloud, seed, 1e-4, max_points=50).labels) for seed in range(10)]
    assert all(crop in balls for crop in drawn)
    assert len(set(map(frozenset, drawn))) > 5


def test_scaling_comes_before_the_voxels():
    line = numbered(np.linspace([0, 0, 0], [10, 0, 0], 20_001))
    for seed in range(5):
        drawn = sample(line, seed, augmentations=["scale"])
        factor = np.ptp(drawn.pos[:, 0]) / np.ptp(line.xyz[drawn.labels, 0])
        assert len(drawn.labels) == int(100 * factor) + 1  # voxels of the scaled line


def test_augmented_samples_follow_the_seed_and_leave_the_cloud_alone():
    cloud, original = numbered(uniform(500)), numbered(uniform(500))
    drawn = [sample(cloud, seed, max_points=64, augmentations=list(FOR_ROOMS)).features for seed in range(20)]
    np.testing.assert_array_equal(
        drawn[7], sample(cloud, 7, max_points=64, augmentations=list(FOR_ROOMS)).features
    )
    assert len({features.tobytes() for features in drawn}) == 20
    colours = np.array(drawn)[..., 3:]
    assert 0 <= colours.min() <= colours.max() <= 1 + 1e-6
    np.testing.assert_equal((cloud.xyz, cloud.rgb), (original.xyz, original.rgb))


def test_map_coordinates_stay_a_centimetre_apart():
    xyz = np.array([[500000, 4485513.72, 0], [500000, 4485513.73, 0]])
    assert positions_of(xyz)[:, 1] == pytest.approx([0, 0.01], abs=1e-7)
    assert sorted(sample(numbered(xyz), voxel_size=0.004).pos[:, 1]) == pytest.approx([0, 0.01], abs=1e-7)


def test_map_coordinates_give_the_fragments_of_the_origin():
    xyz = uniform(1500)
    here, there = (
        [set(part) for part in fragments(xyz + offset, voxel_size=0.1, max_points=200)]
        for offset in ([0, 0, 0], [500000, 4485513.72, 90])
    )
    assert here == there


def test_without_colour_the_features_are_the_positions():
    pos = positions_of(uniform(4))
    np.testing.assert_array_equal(Inputs(colour=False).of_crop(pos, None, {})[1], pos)
    assert (
        sample(Cloud(pos, None, {"label": np.zeros(4)}), augmentations=["colour_shift"]).features.shape[1]
        == 3
    )


def test_bad_sampling_settings_are_named():
    with pytest.raises(InputError, match=r"'color_shift'.*colour_shift"):
        sample(numbered(uniform(4)), augmentations=["color_shift"])
    with pytest.raises(InputError, match="max_points is 0"):
        sample(numbered(uniform(4)), max_points=0)
    with pytest.raises(InputError, match="no labels"):
        sample(Cloud(uniform(4)))


def test_fragments_by_hand():
    xyz = np.array([[x, 0, 0] for x in (0.0, 1.1, 0.2, 2.5, 0.4, 1.3)])  # voxels {0, 2, 4}, {1, 5} and {3}
    assert [part.tolist() for part in fragments(xyz, voxel_size=1, max_points=9)] == [
        [0, 1, 3],
        [2, 5, 3],
        [4, 1, 3],
    ]


@seeded
@given(st.integers(1, 400), st.sampled_from([1, 2, 63, 500]), st.sampled_from([0.01, 0.3]))
def test_fragments_reach_every_point_within_the_limit(count, max_points, voxel_size):
    xyz = uniform(count, seed=count).round(1)  # with duplicates and ties
    parts = list(fragments(xyz, voxel_size=voxel_size, max_points=max_points))
    assert set(np.concatenate(parts)) == set(range(count))
    assert all(len(set(part)) == len(part) <= max_points for part in parts)


@pytest.mark.parametrize(("count", "size"), [(101, 100), (500, 63), (3000, 20), (5000, 700)])
def test_covering_crops_are_those_of_the_protocol(count, size):
    xyz = uniform(count) ** 3 * [9, 4, 1]  # far denser in one corner
    ours = crops.covering_crops(xyz, size, np.random.default_rng(0))
    assert list(map(set, ours)) == list(map(set, crops_by_brute_force(xyz, size, np.random.default_rng(0))))


def test_the_work_of_covering_grows_linearly(monkeypatch):
    measured, measure = [], crops._squared_distances
    monkeypatch.setattr(crops, "_squared_distances", lambda *a: measured.append(a[0].shape[1]) or measure(*a))

    def distances_a_point(count):
        measured.clear()
        list(crops.covering_crops(uniform(count) * [1, 1, 0], 256, np.random.default_rng(0)))
        return sum(measured) / count

    assert distances_a_point(64_000) < 1.5 * distances_a_point(4_000)


def test_fine_jitter_displaces_each_point_by_millimetres():
    cloud = numbered(uniform(3000))
    drawn = sample(cloud, voxel_size=1e-4, augmentations=["fine_jitter"])
    noise = drawn.pos - cloud.xyz[drawn.labels]
    assert noise.std(axis=0) == pytest.approx(0.005, rel=0.05)
    assert np.ptp(noise, axis=0).max() <= 0.04 + 1e-6
    assert np.array_equal(drawn.features[:, :3], drawn.pos)
