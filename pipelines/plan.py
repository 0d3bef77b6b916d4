"""Check the data, time a few steps, and estimate what `dvc repro` with the same targets would take."""

import resource
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch

from fullpoint.hardware import choose_device, choose_precision, naming_the_cure_for_memory
from fullpoint.params import Params, read_params
from fullpoint.tasks import class_of
from fullpoint.training.checkpoints import CheckpointStore
from fullpoint.training.job import LESS_MEMORY, key_of
from fullpoint.training.trial import Trial, share_left
from fullpoint_datasets.catalogue import DATA_SETS
from pipelines.graph import Needs
from pipelines.spread import prepare_for
from pipelines.stage import CHECKPOINTS, prepared_folder, run_stage

COPIES_OF_A_MODEL = 3  # under its key, as the stage's output, and in DVC's cache
CHECKPOINTS_AT_ONCE = 3


@dataclass(frozen=True)
class Estimate:
    name: str
    training: float  # seconds
    scoring: float
    trial: Trial


def estimates(params: Params, needs: Needs, device: torch.device) -> Iterator[Estimate]:
    """One for each model that is not finished."""
    stores = {key: DATA_SETS[key].open(prepared_folder(key)) for key in needs.data}
    for key, data in stores.items():
        print(f"{key}: {len(data.scenes):,} {data.content}, {data.kind} data")
    precision = choose_precision(params.precision, device)
    trials: dict[str, Trial] = {}
    for run, stages in needs.runs.items():
        for experiment in (repeats := params.repeats(run)):
            experiment = replace(experiment, precision=precision)
            task = class_of("training", experiment)(experiment, stores[experiment.dataset])
            if (store := CheckpointStore(CHECKPOINTS, key_of(task))).is_finished:
                continue
            if (alike := str(replace(experiment, test="", seed=0).flat_settings())) not in trials:
                print(f"Timing {run} on {device}, in {precision}", flush=True)
                with naming_the_cure_for_memory(LESS_MEMORY):
                    trials[alike] = Trial.of(task, device)
            trial = trials[alike]
            passes_of = {"evaluate": 1, **trial.passes}
            passes = sum(passes_of.get(stage.partition("@")[0], 0) for stage in stages)
            name = f"{run}, seed {experiment.seed}" if len(repeats) > 1 else run
            training = share_left(task, store) * trial.training_seconds(task)
            yield Estimate(name, training, trial.scoring_seconds(task, passes), trial)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 3600 else f"{seconds / 3600:,.1f} h"


def size(count: float) -> str:
    return f"{count / 1e6:.0f} MB" if count < 1e9 else f"{count / 1e9:,.1f} GB"


def print_estimates(models: Sequence[Estimate], device: torch.device) -> None:
    width = max(len(model.name) for model in models)
    print(f"\n{'':{width}}  training   scoring")
    for model in models:
        print(f"{model.name:{width}}{duration(model.training):>10}{duration(model.scoring):>10}")

    seconds = sum(model.training + model.scoring for model in models)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    on_gpu = (
        f", and {size(torch.cuda.max_memory_reserved(device))} on the GPU" if device.type == "cuda" else ""
    )
    disk = COPIES_OF_A_MODEL * sum(model.trial.model_bytes for model in models)
    disk += CHECKPOINTS_AT_ONCE * max(model.trial.checkpoint_bytes for model in models)
    free = shutil.disk_usage(".").free
    print(f"\nTime:   about {duration(seconds)} on one {device.type} device, and the start of each stage")
    print(f"Memory: about {size(peak)}{on_gpu}, without loader workers")
    print(f"Disk:   about {size(disk)} more, with {size(free)} free{': NOT ENOUGH' * (disk > free)}")
    print("These are estimates, from a few steps under the machine's present load.")


def main(targets: list[str]) -> None:
    params = read_params()
    needs, device = prepare_for(targets, params), choose_device(params.device)
    if models := list(estimates(params, needs, device)):
        print_estimates(models, device)
    else:
        print("No model is left to train.")


if __name__ == "__main__":
    run_stage(main)
