"""A project with one small run, whose commands are watched from inside."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import torch
import yaml
from safetensors.torch import load_file

from tests.pipeline.conftest import ROOT, Project

STEPS = 24
SMALL = {
    "data": "s3dis",
    "test": "Area_5",
    "network": "fptransformer",
    "recipe": "s3dis_adamw",
    "options": {"depths": [1, 1, 1, 1, 1], "widths": [32, 32, 32, 32, 32]},
    "changes": {"steps": STEPS, "crops_per_step": 2, "crops_per_device": 1},
}
MODEL, RESULT = "out/smoke/small/model", "out/smoke/small/result.json"
REPRO = "dvc", "repro", "evaluate@small"
TRAIN = "python", "-m", "pipelines.train", "small"
EVALUATE = "python", "-m", "pipelines.evaluate", "small"
PATIENCE = 1800  # seconds, after which a command is taken to hang


class Jobs(Project):
    def __init__(self, folder, small=True):
        super().__init__(folder)
        self.events, self.environment = [], {}
        self._log, self._output = folder / "watch.log", folder / "output.log"
        self.set(device="cpu", precision="float32")
        if small:
            self.set(runs={"small": SMALL}, data={"s3dis": "data/generated/s3dis"})

    def set(self, **changes):
        path = self.folder / "params.yaml"
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | changes, sort_keys=False))

    def change_recipe(self, **changes):
        self.set(runs={"small": SMALL | {"changes": SMALL["changes"] | changes}})

    @contextmanager
    def started(self, *command, **orders):
        """Nothing is inherited: DVC and MLflow act differently when they see that they are under test."""
        self._log.write_text("")
        environment = self.environment | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": os.pathsep.join(map(str, [Path(__file__).with_name("watcher"), ROOT / "packages"])),
            "HOME": str(self.folder / ".dvc/tmp/home"),
            "DVC_SITE_CACHE_DIR": str(self.folder / ".dvc/tmp/site"),
            "OMP_NUM_THREADS": "1",
            "WATCH": json.dumps(orders | {"log": str(self._log)}),
        }
        with self._output.open("w") as output:
            job = subprocess.Popen(
                command,
                cwd=self.folder,
                env=environment,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        with ended_afterwards(job):
            yield job
        self.output = self._output.read_text()
        self.events = [json.loads(line) for line in self._log.read_text().splitlines()]

    def watch(self, *command, fails=False, **orders):
        with self.started(*command, **orders) as job:
            job.wait(PATIENCE)
        assert bool(job.returncode) == fails, self.output
        return self.output

    def seen(self, kind):
        return [event[kind] for event in self.events if kind in event]

    def weights(self, model=MODEL):
        return load_file(self.folder / model / "model.safetensors")

    def scores(self, result=RESULT):
        """All but the record of the training, which holds its seconds."""
        return json.loads((self.folder / result).read_text()) | {"models": None}

    def only_run(self, experiment="s3dis", address=None):
        """The finished MLflow run, which must be the only one, and each step's loss in it."""
        from mlflow import MlflowClient

        client = MlflowClient(address or f"sqlite:///{self.folder}/mlflow.db")
        (run,) = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
        assert run.info.status == "FINISHED"
        losses = client.get_metric_history(run.info.run_id, "train/loss")
        return run, sorted((loss.step, loss.value) for loss in losses)

    def litter(self):
        found = (path.relative_to(self.folder) for path in self.folder.rglob(".*"))
        return [path for path in found if path.suffix in (".partial", ".lock", ".tmp")]


@contextmanager
def ended_afterwards(leader):
    """A process that leads a group of its own."""
    try:
        yield leader
    finally:
        with suppress(ProcessLookupError):
            os.killpg(leader.pid, signal.SIGKILL)
        leader.wait()


def assert_identical(weights, others):
    torch.testing.assert_close(weights, others, rtol=0, atol=0)


def run_or_skip(*command):
    """For what takes root, on Linux."""
    try:
        subprocess.run(command, check=True, capture_output=True, text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        pytest.skip(f"`{command[0]}` cannot be used here: {getattr(error, 'stderr', error)}")
