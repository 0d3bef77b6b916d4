"""`fullpoint train`: plan, prepare, train, validate, and only then put the model in its place."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from fullpoint.model_folder import CARD_FILE, WEIGHTS_FILE
from fullpoint.models import load
from fullpoint.models.predictor import ScenePredictor
from fullpoint.results import Result
from fullpoint.scans.description import print_plan, print_scores
from fullpoint.scans.plan import VALIDATION, Plan, make_plan
from fullpoint.scans.preparation import prepare
from fullpoint.scans.wishes import Wishes
from fullpoint.scoring import score
from fullpoint.tasks.rooms import Segmentation
from fullpoint.training.job import train
from fullpoint.training.schedules import Allowance
from fullpoint_core.errors import InputError
from fullpoint_datasets.crops import nearest
from fullpoint_datasets.prepared import PreparedScenes
from fullpoint_datasets.spill import spill_in

WORK_FOLDER = ".unfinished"  # inside the model's folder: prepared scenes and checkpoints
VALIDATION_FILE = "validation.json"

_MODEL_FILES = (WEIGHTS_FILE, VALIDATION_FILE, CARD_FILE)  # the card makes it a model, so it comes last
_REHEARSAL_POINTS = 40_000
_SECONDS_TO_SAVE_AND_EXIT = 4.0


def train_on_scans(wishes: Wishes, started: float) -> None:
    _refuse_to_replace(wishes.out)
    plan = make_plan(wishes)
    print_plan(plan)
    with _working_in(wishes.out) as work:
        data = prepare(plan, work / "prepared")
        validating = _seconds_to_validate(plan, data, wishes.device) if plan.experiment.recipe.minutes else 0
        try:
            card = train(
                plan.experiment,
                data,
                out=work,
                checkpoints=work / "checkpoints",
                device=wishes.device,
                preprocessing=plan.preprocessing,
                labelling=plan.labelling,
                first_weights=plan.first_weights,
                allowance=Allowance(started, validating + _SECONDS_TO_SAVE_AND_EXIT),
                less_memory="Lower --crop-points, or give --size small",
            )
        except KeyboardInterrupt:
            print("\nInterrupted. The same command carries on from the last checkpoint.")
            raise
        scores = score(load(work, device=wishes.device), data, quick=True)
        result = Result.of(scores, [card.training])
        result.write(work / VALIDATION_FILE)
        result.log(plan.experiment.name)

    print(f"\n{card.training.summary}")
    print_scores("Validation", result)
    store = "MLFLOW_TRACKING_URI" if os.getenv("MLFLOW_TRACKING_URI") else "mlflow.db"
    print(f"\nThe model is in {wishes.out}, and its MLflow run in {store}.")


def _refuse_to_replace(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give a folder for the model.")
    # Without its card, what lies beside an unfinished training is from that training.
    for name in [CARD_FILE] if (out / WORK_FOLDER).exists() else reversed(_MODEL_FILES):
        if (out / name).exists():
            raise InputError(
                f"{out} holds a {name} already, and a model is never replaced. Choose another --out. "
                "To train a model further, add --start-from."
            )


@contextmanager
def _working_in(out: Path) -> Iterator[Path]:
    """A folder that outlives a failure, for resuming. On success its model moves up, and the rest goes."""
    work = out / WORK_FOLDER
    work.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(work / "lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another training is writing to {out}. Choose another --out.") from None
    with lock:
        _refuse_to_replace(out)  # one may have finished while the scans were read
        yield work
        for name in _MODEL_FILES:
            (work / name).replace(out / name)
        shutil.rmtree(work)


def _seconds_to_validate(plan: Plan, data: PreparedScenes, device: str) -> float:
    """Timed on a part of the validation data, with an untrained network."""
    scenes = [scene for scene in data.scenes if scene.split == VALIDATION]
    cloud = data.load(max(scenes, key=lambda scene: scene.points))
    part = cloud.take(nearest(cloud.xyz, cloud.xyz[0], min(len(cloud), _REHEARSAL_POINTS)))
    task = Segmentation(plan.experiment, data)
    task.preprocessing = plan.preprocessing
    predictor = ScenePredictor(task.new_network(), plan.preprocessing, len(plan.classes), device)

    def rehearse() -> float:
        start = time.monotonic()
        with spill_in(data.folder) as spill:
            list(predictor.by_tiles([part], np.min(part.xyz, axis=0), spill, lambda share: None))
        return time.monotonic() - start

    rehearse()  # compiles and loads the kernels
    return 1.3 * rehearse() * sum(scene.points for scene in scenes) / len(part)
