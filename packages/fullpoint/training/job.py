"""From prepared data and an experiment to a model folder."""

import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from fullpoint.hardware import (
    choose_device,
    choose_precision,
    keeping_freed_memory,
    naming_the_cure_for_memory,
)
from fullpoint.model_folder import Labelling, ModelCard, Preprocessing, read_card
from fullpoint.progress import progress_report
from fullpoint.settings import Experiment, TrainingRecord
from fullpoint.tasks import class_of
from fullpoint.tasks.base import Task
from fullpoint.team import current_team
from fullpoint.tracking import TrackedRun
from fullpoint.training.batches import (
    Share,
    TrainingCrops,
    batch_loader,
    default_workers,
    naming_a_lost_worker,
)
from fullpoint.training.checkpoints import Checkpoint, CheckpointStore, training_key
from fullpoint.training.schedules import Allowance, BySteps, ByTime, Schedule
from fullpoint_core.errors import InputError

LESS_MEMORY = "Lower crops_per_device or crop_points, or set the network's option recompute"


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
    less_memory: str = LESS_MEMORY,
) -> ModelCard:
    """Train, or carry on from the checkpoint of the same settings, data and code, and write the model.

    Left out, the last five are a benchmark's: the task's inputs, classes numbered from 0, random weights,
    all of a recipe's minutes for this call, and advice in params.yaml's terms.
    Every process of a team calls this.
    """
    allowance = allowance or Allowance(started=time.monotonic())
    team, torch_device = current_team(), choose_device(device)
    precision = team.agreed(choose_precision(experiment.precision, torch_device))
    experiment = replace(experiment, precision=precision)
    task: Task = class_of("training", experiment)(experiment, data)
    if preprocessing:
        task.preprocessing = preprocessing
    if labelling:
        task.labelling = labelling
    key = key_of(task)
    if len(set(team.gathered(key))) > 1:
        raise InputError("The machines differ in settings, data or code. Give them all the same project.")
    store = CheckpointStore(checkpoints, key)

    with ExitStack() as stack:
        run = None
        if team.leads:
            stack.enter_context(store.claimed())
            run = stack.enter_context(TrackedRun.of_model(experiment, key, data.kind))
        if team.agreed(store.is_finished):
            print(f"Found the finished model in {store.model}.", flush=True)
        else:
            torch.manual_seed(experiment.seed)
            network = task.new_network()
            network.load_state_dict(first_weights or {}, strict=False)
            with naming_the_cure_for_memory(less_memory), naming_a_lost_worker():
                last = fit(network, task, store, run, torch_device, allowance)
            if team.leads:
                store.finish(card_of(task, network, last), network)

        card = None
        if run:
            card = read_card(store.model)  # which may have been trained under another name or budget
            card = replace(
                card, labelling=task.labelling, training=replace(card.training, experiment=experiment)
            )
            store.hand_over(out, card)
            run.log(card.training.metrics())
    shared = team.agreed(card)
    assert shared
    return shared


def key_of(task: Task) -> str:
    return training_key(task.experiment, f"{task.data.fingerprint} {task.preprocessing.inputs}")


def fit(
    network: Any,
    task: Task,
    store: CheckpointStore,
    run: TrackedRun | None,
    device: torch.device,
    pace: Allowance | Schedule,
) -> Checkpoint:
    """For the recipe's length, within an allowance, or for as long as a given schedule says."""
    from fullpoint.training.loop import TrainingLoop  # Lightning takes seconds to import

    team, experiment, recipe = current_team(), task.experiment, task.recipe
    resumed = team.agreed(store.load() if team.leads else None)
    if resumed:
        print(f"Found step {resumed.step} in {store.folder}.", flush=True)
        network.load_state_dict(resumed.network)
    first_step, position = (resumed.step, resumed.position) if resumed else (0, 0)
    crops = TrainingCrops(task)
    if isinstance(pace, Allowance):
        pace = ByTime(recipe.minutes, pace, position) if recipe.minutes else BySteps(crops.steps)
    share = Share(crops, team, first_step)
    loader = batch_loader(
        crops, network.layout, share, workers=default_workers(device), pinned=device.type == "cuda"
    )
    where = f"{team.size} × {device.type}" if team.joined else device
    title = f"Training {experiment.name} ({where}, {experiment.precision})"
    with progress_report(title, pace.length, position) as progress:
        loop = TrainingLoop(
            network=network,
            task=task,
            share=share,
            schedule=pace,
            store=store,
            resumed=resumed,
            run=run,
            progress=progress,
        )
        with keeping_freed_memory(device.type == "cpu" and task.static_steps):
            return loop.fit(loader, device)


def card_of(task: Task, network: torch.nn.Module, last: Checkpoint) -> ModelCard:
    return ModelCard(
        architecture=task.architecture,
        preprocessing=task.preprocessing,
        classes=task.classes,
        labelling=task.labelling,
        training=TrainingRecord(
            key=last.key,
            experiment=task.experiment,
            data=task.data.kind,
            parameters=sum(weight.numel() for weight in network.parameters()),
            trained_points=last.points,
            steps=last.step,
            skipped_steps=int(last.guard["skipped"]),
            seconds=round(last.seconds, 3),
        ),
    )
