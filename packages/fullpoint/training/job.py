"""From prepared data and an experiment to a model folder."""

import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from fullpoint.hardware import choose_device, choose_precision
from fullpoint.model_folder import Labelling, ModelCard, Preprocessing, save_model
from fullpoint.progress import progress_report
from fullpoint.settings import Experiment, TrainingRecord
from fullpoint.tasks import class_of
from fullpoint.tasks.base import Task
from fullpoint.tracking import TrackedRun
from fullpoint.training.batches import TrainingCrops, batch_loader, default_workers
from fullpoint.training.checkpoints import CheckpointStore, training_key
from fullpoint.training.loop import TrainingLoop
from fullpoint.training.schedules import Allowance, BySteps, ByTime, Schedule


def train(
    experiment: Experiment,
    data: Any,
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

    Left out, the last four are a benchmark's: the task's inputs, classes numbered from 0, random weights,
    and all of a recipe's minutes for this call.
    """
    allowance = allowance or Allowance(started=time.monotonic())
    torch_device = choose_device(device)
    experiment = replace(experiment, precision=choose_precision(experiment.precision, torch_device))
    recipe = experiment.recipe
    task: Task = class_of("training", experiment)(experiment, data)
    if preprocessing:
        task.preprocessing = preprocessing
    torch.manual_seed(experiment.seed)
    network = task.new_network()
    network.load_state_dict(first_weights or {}, strict=False)

    store = CheckpointStore(
        checkpoints, training_key(experiment, f"{data.fingerprint} {task.preprocessing.inputs}")
    )
    state = store.load()
    if state:
        print(f"Found step {state.step} in {store.path}.", flush=True)
        network.load_state_dict(state.network)

    with TrackedRun.of_model(experiment, store.key, data.kind) as run:
        if state is None or not state.finished:
            crops = TrainingCrops(task)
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
                    task=task,
                    schedule=schedule,
                    store=store,
                    resumed=state,
                    run=run,
                    progress=progress,
                ).fit(loader, torch_device)

        card = ModelCard(
            architecture=task.architecture,
            preprocessing=task.preprocessing,
            classes=task.classes,
            labelling=labelling or task.labelling,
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
