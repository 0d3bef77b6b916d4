"""`dvc repro`, with independent runs side by side: one at a time on each device.

python -m pipelines.spread eval_s3dis_6fold --devices cuda:0 cuda:1
python -m pipelines.spread --devices cpu cpu     every table, two runs at a time
"""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

from fullpoint.hardware import choose_device
from fullpoint.params import Params, read_params
from fullpoint.validation import suggestion
from fullpoint_core.errors import InputError
from pipelines import check
from pipelines.graph import Needs, needs_of, read_stages
from pipelines.stage import DEVICE_VARIABLE, OUT, run_stage

LOGS = OUT / "logs"
REPRO = ("dvc", "--wait-for-lock", "repro")  # DVC lets go of its lock while a stage's command runs


def environment_for(device: str, devices: list[str]) -> dict[str, str]:
    """A GPU is the only one that its run sees, and runs share the cores."""
    environment = {"OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 1) // len(devices))), **os.environ}
    kind, _, index = device.partition(":")
    if kind == "cuda" and index:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        environment["CUDA_VISIBLE_DEVICES"] = visible.split(",")[int(index)] if visible else index
    return environment | {DEVICE_VARIABLE: kind}


def run_side_by_side(stages_of: dict[str, list[str]], devices: list[str]) -> None:
    free: SimpleQueue[str] = SimpleQueue()
    for device in devices:
        free.put(device)
    LOGS.mkdir(parents=True, exist_ok=True)

    def run(number: int, name: str) -> None:
        device, log, start = free.get(), LOGS / f"{name}.txt", time.monotonic()
        title = f"{number}/{len(stages_of)} {name}, on {device}"
        print(f"{title}: started, see {log}", flush=True)
        try:
            with log.open("w") as file:
                command, environment = [*REPRO, "-s", *stages_of[name]], environment_for(device, devices)
                failed = subprocess.call(command, env=environment, stdout=file, stderr=file)
        finally:
            free.put(device)
        print(f"{title}: {'FAILED' if failed else 'done'} after {time.monotonic() - start:.0f} s", flush=True)

    with ThreadPoolExecutor(len(devices)) as pool:
        list(pool.map(run, range(1, len(stages_of) + 1), stages_of))  # an interruption cancels the rest


def prepare_for(targets: list[str], params: Params) -> Needs:
    """Check the targets, their runs and their data, and have DVC prepare that data."""
    stages = read_stages()
    for name in (target.partition("@")[0] for target in targets):
        if name not in stages:
            raise InputError(f"dvc.yaml has no stage {name!r}. {suggestion(name, stages)}")
    check.main(targets)
    needs = needs_of(targets, params)
    if subprocess.call([*REPRO, "snapshot", *(f"prepare@{key}" for key in needs.data)]):
        sys.exit(1)
    return needs


def main(targets: list[str], *, devices: list[str]) -> None:
    params = read_params()
    if params.launcher:
        raise InputError("Each run gets one device here. Empty `launcher` in params.yaml, or use dvc repro.")
    for device in devices:
        choose_device(device)
    run_side_by_side(prepare_for(targets, params).runs, devices)
    sys.exit(subprocess.call([*REPRO, "--keep-going", *targets]))  # it tries the failed runs once more


if __name__ == "__main__":
    run_stage(main)
