"""From prepared scenes and an experiment to a model folder."""

import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from fullpoint.hardware import choose_device, choose_precision
from fullpoint.model_folder import Architecture, Labelling, ModelCard, Preprocessing, save_model
from fullpoint.progress import progress_report
from fullpoint.settings import Experiment, Recipe, TrainingRecord
from fullpoint.tracking import TrackedRun
from fullpoint.training.batches import TrainingCrops, batch_loader, default_workers
from fullpoint.training.checkpoints import CheckpointStore, training_key
from fullpoint.training.loop import TrainingLoop
from fullpoint.training.schedules import Allowance, BySteps, ByTime, Schedule
from fullpoint.training.tasks import Segmentation, balancing_weights
from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import IGNORE
from fullpoint_datasets.inputs import Inputs
from fullpoint_datasets.prepared import PreparedScenes, SceneInfo
from fullpoint_datasets.survey import survey

_SCENES_TO_MEASURE = 5


def train(
    experiment: Experiment,
    data: PreparedScenes,
    *,
    out: Path,
    checkpoints: Path,
    device: str = "auto",
    preprocessing: Preprocessing | None = None,
    labelling: Labelling | None = None,
    first_weights: Mapping[str, torch.Tensor] | None = None,
    allowance: Allowance | None = None,
) -> ModelCard:
    """Train, or carry on from the checkpoint of the same settings, data and code, and write the model.

    Left out, the last four are a benchmark's: position and colour, classes numbered from 0, random weights,
    and all of a recipe's minutes for this call.
    """
    allowance = allowance or Allowance(started=time.monotonic())
    torch_device = choose_device(device)
    experiment = replace(experiment, precision=choose_precision(experiment.precision, torch_device))
    recipe = experiment.recipe
    scenes = training_scenes(data, experiment.test)
    preprocessing = preprocessing or _benchmark_preprocessing(data, scenes, recipe)
    architecture = architecture_of(experiment, preprocessing.inputs, len(data.classes))
    torch.manual_seed(experiment.seed)
    network = architecture.build()
    network.load_state_dict(first_weights or {}, strict=False)

    store = CheckpointStore(
        checkpoints, training_key(experiment, f"{data.fingerprint} {preprocessing.inputs}")
    )
    state = store.load()
    if state:
        print(f"Found step {state.step} in {store.path}.", flush=True)
        network.load_state_dict(state.network)

    with TrackedRun.of_model(experiment, store.key, data.kind) as run:
        if state is None or not state.finished:
            crops = TrainingCrops(data, scenes, recipe, experiment.seed, preprocessing.inputs)
            first_step, position = (state.step, state.position) if state else (0, 0)
            schedule: Schedule = (
                ByTime(recipe.minutes, allowance, position) if recipe.minutes else BySteps(crops.steps)
            )
            loader = batch_loader(
                crops,
                network.layout,
                first_step=first_step,
                workers=default_workers(torch_device),
                pinned=torch_device.type == "cuda",
            )
            title = f"Training {experiment.name} ({torch_device}, {experiment.precision})"
            with progress_report(title, schedule.length, position) as progress:
                state = TrainingLoop(
                    network=network,
                    task=_segmentation(data, scenes, recipe, torch_device),
                    experiment=experiment,
                    schedule=schedule,
                    store=store,
                    resumed=state,
                    run=run,
                    progress=progress,
                ).fit(loader, torch_device)

        card = ModelCard(
            architecture=architecture,
            preprocessing=preprocessing,
            classes=data.classes,
            labelling=labelling or Labelling(codes=tuple(range(len(data.classes)))),
            training=TrainingRecord(
                key=store.key,
                experiment=experiment,
                data=data.kind,
                parameters=sum(weight.numel() for weight in network.parameters()),
                trained_points=state.points,
                steps=state.step,
                skipped_steps=int(state.guard["skipped"]),
                seconds=round(state.seconds, 3),
            ),
        )
        save_model(out, card, network)
        run.log(card.training.metrics())
    return card


def architecture_of(experiment: Experiment, inputs: Inputs, classes: int) -> Architecture:
    return Architecture(
        network=experiment.network,
        task="segmentation",
        in_channels=inputs.channels,
        classes=classes,
        options=experiment.options,
    )


def training_scenes(data: PreparedScenes, test: str) -> list[SceneInfo]:
    splits = sorted({scene.split for scene in data.scenes})
    if test not in splits:  # or a slip of the pen would train on the test rooms
        raise InputError(f"The data has no split {test!r}. Set test to one of {', '.join(splits)}.")
    if len(splits) == 1:
        raise InputError(f"Every scene is in {test}, the test split. Add another split to train on.")
    return [scene for scene in data.scenes if scene.split != test]


def _benchmark_preprocessing(
    data: PreparedScenes, scenes: Sequence[SceneInfo], recipe: Recipe
) -> Preprocessing:
    measured = scenes[:: max(1, len(scenes) // _SCENES_TO_MEASURE)]
    spacings = [
        spacing for scene in measured if (spacing := survey([data.load(scene)], scene.points).spacing)
    ]
    return Preprocessing(
        voxel_size=recipe.voxel_size,
        crop_points=recipe.crop_points,
        inputs=Inputs(colour=scenes[0].has_colour),
        spacing=statistics.median(spacings) if spacings else None,
    )


def _segmentation(
    data: PreparedScenes, scenes: Sequence[SceneInfo], recipe: Recipe, device: torch.device
) -> Segmentation:
    if not recipe.class_balance:
        return Segmentation(recipe.label_smoothing)
    labels = (data.load(scene).fields["label"] for scene in scenes)
    counts = sum(np.bincount(label[label != IGNORE], minlength=len(data.classes)) for label in labels)
    weights = balancing_weights(torch.tensor(counts, device=device), recipe.class_balance)
    return Segmentation(recipe.label_smoothing, weights)
