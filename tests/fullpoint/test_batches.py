from dataclasses import replace

import pytest

from fullpoint.tasks.rooms import Segmentation
from fullpoint.team import Team
from fullpoint.training.batches import Share, TrainingCrops, batch_loader
from fullpoint_core.errors import InputError
from fullpoint_core.networks.transformer import create_model


@pytest.fixture(scope="module")
def layout():
    return create_model("point_transformer").layout


def crops_of(experiment, data, scenes=None):
    task = Segmentation(experiment, data)
    task.scenes = scenes or data.scenes
    return TrainingCrops(task)


def features_by_batch(crops, layout, first_step=0, workers=0):
    loader = batch_loader(crops, layout, Share(crops, Team(), first_step), workers=workers)
    return [batch.clouds.features.numpy().tobytes() for batch in loader]


def test_identical_clouds_get_different_crops_and_the_same_for_any_worker_count(data, experiment, layout):
    crops = crops_of(experiment(points=None, epochs=2), data, [data.scenes[0]] * 4)
    alone = features_by_batch(crops, layout)
    assert len(set(alone)) == len(alone) == 8
    assert features_by_batch(crops, layout, workers=2) == alone


def test_a_later_start_skips_whole_steps(data, experiment, layout):
    crops = crops_of(experiment(points=None, epochs=2, crops_per_step=4, crops_per_device=2), data)
    assert crops.steps == 3
    assert features_by_batch(crops, layout, first_step=1) == features_by_batch(crops, layout)[2:]


def test_the_seed_changes_the_crops(data, experiment):
    first, second = (crops_of(replace(experiment(), seed=seed), data)[0] for seed in (0, 1))
    assert first.features.tobytes() != second.features.tobytes()


def test_an_epoch_visits_every_scene(data, experiment):
    crops = crops_of(experiment(points=None, voxel_size=0.001, crop_points=10**6), data)
    sizes = [len(crops[number].pos) for number in range(len(crops))]
    assert sorted(sizes) == pytest.approx(sorted(scene.points for scene in data.scenes), abs=3)


@pytest.mark.parametrize("crop_points", [512, 3000, 50_000], ids=["below", "near", "above the rooms' size"])
@pytest.mark.parametrize("crops_per_step", [1, 3])
def test_a_budget_of_points_is_met_exactly(data, experiment, crop_points, crops_per_step):
    crops = crops_of(experiment(points=40_001, crop_points=crop_points, crops_per_step=crops_per_step), data)
    sizes = [len(crops[number].pos) for number in range(len(crops))]
    assert sum(sizes) == 40_001
    assert len(sizes) == crops.steps * crops_per_step
    assert 480 < min(sizes) <= max(sizes) <= crop_points


@pytest.mark.parametrize("size", [1, 2, 3, 5, 16])
def test_any_team_covers_each_step_once_with_every_crop_weighing_the_same(data, experiment, size):
    crops = crops_of(experiment(points=None, steps=2, crops_per_step=16, crops_per_device=4), data)
    shares = [Share(crops, Team(rank, size), first_step=1) for rank in range(size)]
    assert sorted(number for share in shares for batch in share for number in batch) == list(range(16, 32))
    assert len({len(share) for share in shares}) == 1
    for share in shares:  # gradients are averaged over a batch, its process's batches and the processes
        for batch, weight in zip(share, share.weights, strict=True):
            assert len(batch) <= 4
            assert weight / len(batch) / len(share) / size == pytest.approx(1 / 16)


def test_more_processes_than_crops_are_refused(data, experiment):
    with pytest.raises(InputError, match="2 processes cannot share a step of 1 crops"):
        Share(crops_of(experiment(), data), Team(0, 2))
