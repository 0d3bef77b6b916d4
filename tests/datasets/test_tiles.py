import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fullpoint_datasets.blending import PASSES, blended_crops
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.ground import heights_above_ground
from fullpoint_datasets.inputs import Inputs, ScaledField
from fullpoint_datasets.spill import spill_in
from fullpoint_datasets.survey import survey
from fullpoint_datasets.tiles import TileStore


def village(points=60_000, slope=0.0):
    """Ground of 100 m square with flat roofs 8 m up, in random order."""
    x, y = np.random.default_rng(0).uniform(0, 100, (2, points))
    roof = (x % 25 > 15) & (y % 25 > 15)
    return Cloud(
        np.column_stack([x, y, 8.0 * roof + slope * x]), fields={"roof": roof, "id": np.arange(points)}
    )


def chunks_of(cloud, count):
    return [cloud.take(part) for part in np.array_split(np.arange(len(cloud)), count)]


def cores(cloud, chunks, most_points):
    with spill_in(None) as spill:
        store = TileStore(spill, cloud.xyz.min(axis=0), voxel_size=0.25)
        for chunk in chunks_of(cloud, chunks):
            store.add(chunk)
        found = [tile.cloud.where(tile.core) for tile in store.tiles(most_points)]
    joined = Cloud.joined(found)
    return joined.take(joined.fields["id"].argsort()), [len(core) for core in found]


def test_tiles_hold_the_same_points_and_heights_however_the_scan_is_cut():
    cloud = village(slope=0.1)
    whole, (count,) = cores(cloud, chunks=1, most_points=10**6)
    tiled, sizes = cores(cloud, chunks=7, most_points=5000)
    assert len(sizes) > 10 and max(sizes) <= 5000
    assert count < len(cloud)
    for field in "id", "height":
        np.testing.assert_array_equal(tiled.fields[field], whole.fields[field])


def test_height_sees_past_roofs_and_low_noise():
    cloud = village()
    xyz = np.vstack([cloud.xyz + np.array([0, 0, 300]), [[50, 50, 250]]])
    np.testing.assert_allclose(heights_above_ground(xyz, 0.25)[:-1], 8.0 * cloud.fields["roof"])


def test_a_crop_that_misses_the_ground_keeps_its_height():
    inputs = Inputs(height=True, position=False, colour=False, fields=(ScaledField("gain", 10, 2),), unit=2)
    fields = {"height": np.array([6, 8], np.float32), "gain": np.array([12, np.nan])}
    pos, features = inputs.of_crop(np.array([[5.0, 5, 106], [7, 5, 108]]), None, fields)
    np.testing.assert_allclose(pos, [[0, 0, 3], [1, 0, 4]])
    np.testing.assert_allclose(features, [[3, 1, 1], [4, 1, 0]])


@pytest.mark.parametrize("chunks", [1, 20])
def test_the_spacing_is_the_whole_scans_and_tallness_ignores_the_hill(chunks):
    cloud = village(slope=0.2)
    found = survey(chunks_of(cloud, chunks), len(cloud))
    assert found.spacing == pytest.approx(100 / np.sqrt(len(cloud)), rel=0.08)
    assert 7 < found.tallness < 10


def test_the_survey_does_not_depend_on_which_part_comes_first():
    rng = np.random.default_rng(0)
    dense, sparse = rng.random((5000, 3)) * [2, 2, 0], village(15_000).xyz + np.array([10, 0, 0])
    first, last = (
        survey(chunks_of(Cloud(np.vstack(parts)), 4), 20_000) for parts in ((dense, sparse), (sparse, dense))
    )
    assert first.spacing == pytest.approx(last.spacing, rel=0.05) == pytest.approx(0.8, rel=0.1)
    assert first.tallness == last.tallness == 8


def test_a_stray_at_the_origin_gets_a_tile_of_its_own_even_with_small_voxels():
    room = village(2000).xyz / 20 + np.array([583_000, 4_485_000, 210])
    with spill_in(None) as spill:
        store = TileStore(spill, np.zeros(3), voxel_size=0.005)
        store.add(Cloud(np.vstack([room, [0, 0, 0]])))
        stray, rest = store.tiles(10**6)
    assert len(stray.cloud) == 1 and rest.core.sum() > 1990


def test_a_missing_height_is_not_the_ground_of_a_small_scan():
    xyz = np.vstack([np.random.default_rng(0).random((500, 3)) * [10, 10, 0], [5, 5, -9999]])
    assert not heights_above_ground(xyz, 0.25)[:-1].any()


@settings(max_examples=40)
@given(st.integers(1, 600), st.sampled_from([1, 2, 63, 500]), st.sampled_from([0, 1, 3]), st.floats(0.1, 1))
def test_every_core_point_has_full_weight_in_a_crop_within_the_limit(count, size, decimals, share):
    rng = np.random.default_rng(count)
    xyz, core = rng.random((count, 3)).round(decimals), rng.random(count) < share
    core[0] = True
    crops = list(blended_crops(xyz, core, size, margin=0.3))
    assert all(len(set(crop.indices)) == len(crop.indices) <= size for crop in crops)
    assert set(np.flatnonzero(core)) <= {i for crop in crops for i in crop.indices[crop.weights == 1]}


def test_blending_turns_crops_that_disagree_into_a_smooth_field():
    xyz = np.column_stack([np.random.default_rng(0).uniform(0, 100, 40_000), np.zeros((40_000, 2))])
    total, weight, seen = np.zeros(len(xyz)), np.zeros(len(xyz)), 0
    for number, crop in enumerate(blended_crops(xyz, np.ones(len(xyz), bool), 4000, margin=50)):
        total[crop.indices] += number % 2 * crop.weights
        weight[crop.indices] += crop.weights
        seen += len(crop.indices)
    assert np.abs(np.diff((total / weight)[xyz[:, 0].argsort()])).max() < 0.05
    assert seen / len(xyz) == pytest.approx(PASSES, rel=0.1)


def test_a_stray_point_far_away_shares_no_crop():
    xyz = np.vstack([village(3000).xyz + 5e5, [[0, 0, 0]]])
    crops = blended_crops(xyz, np.ones(len(xyz), bool), 1000, margin=16)
    assert [crop.indices.tolist() for crop in crops if 3000 in crop.indices] == [[3000]]
