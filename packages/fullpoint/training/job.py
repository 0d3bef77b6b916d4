"""From prepared scenes and an experiment to a model folder."""

from dataclasses import replace
from pathlib import Path

import torch

from fullpoint.hardware import choose_device, choose_precision
from fullpoint.model_folder import Architecture, ModelCard, Preprocessing, save_model
from fullpoint.progress import progress_report
from fullpoint.settings import Experiment, TrainingRecord
from fullpoint.tracking import TrackedRun
from fullpoint.training.batches import TrainingCrops, batch_loader, default_workers
from fullpoint.training.checkpoints import CheckpointStore, training_key
from fullpoint.training.loop import TrainingLoop
from fullpoint.training.tasks import Segmentation
from fullpoint_core.errors import InputError
from fullpoint_datasets.prepared import PreparedScenes, SceneInfo


def train(
    experiment: Experiment, data: PreparedScenes, *, out: Path, checkpoints: Path, device: str = "auto"
) -> ModelCard:
    """Train, or carry on from the checkpoint of the same settings, data and code, and write the model."""
    torch_device = choose_device(device)
    experiment = replace(experiment, precision=choose_precision(experiment.precision, torch_device))
    recipe = experiment.recipe
    scenes = training_scenes(data, experiment.test)
    architecture = Architecture(
        network=experiment.network,
        task="segmentation",
        in_channels=6 if scenes[0].has_colour else 3,
        classes=len(data.classes),
        options=experiment.options,
    )
    torch.manual_seed(experiment.seed)
    network = architecture.build()

    store = CheckpointStore(checkpoints, training_key(experiment, data.fingerprint))
    state = store.load()
    if state:
        print(f"Found step {state.step} in {store.path}.", flush=True)
        network.load_state_dict(state.network)

    with TrackedRun.of_model(experiment, store.key, data.kind) as run:
        if state is None or not state.finished:
            crops = TrainingCrops(data, scenes, recipe, experiment.seed)
            first_step = state.step if state else 0
            loader = batch_loader(
                crops,
                network.layout,
                first_step=first_step,
                workers=default_workers(torch_device),
                pinned=torch_device.type == "cuda",
            )
            title = f"Training {experiment.name} ({torch_device}, {experiment.precision})"
            with progress_report(title, crops.steps, first_step) as progress:
                state = TrainingLoop(
                    network=network,
                    task=Segmentation(recipe.label_smoothing),
                    experiment=experiment,
                    steps=crops.steps,
                    store=store,
                    resumed=state,
                    run=run,
                    progress=progress,
                ).fit(loader, torch_device)

        card = ModelCard(
            architecture=architecture,
            preprocessing=Preprocessing(voxel_size=recipe.voxel_size, crop_points=recipe.crop_points),
            classes=data.classes,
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


def training_scenes(data: PreparedScenes, test: str) -> list[SceneInfo]:
    splits = sorted({scene.split for scene in data.scenes})
    if test not in splits:  # or a slip of the pen would train on the test rooms
        raise InputError(f"The data has no split {test!r}. Set test to one of {', '.join(splits)}.")
    if len(splits) == 1:
        raise InputError(f"Every scene is in {test}, the test split. Add another split to train on.")
    return [scene for scene in data.scenes if scene.split != test]
