"""Two real processes under torchrun, against one."""

import os
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from fullpoint.models import load
from fullpoint.scoring import score
from fullpoint.team import places_from_srun
from fullpoint.training.job import train

MEMBER = """
import pickle
from pathlib import Path
from fullpoint.models import load
from fullpoint.scoring import score
from fullpoint.team import teamwork
from fullpoint.team import places_from_srun
from fullpoint.training.job import train

experiment, data, scenes = pickle.loads(Path("job.pickle").read_bytes())
with teamwork("cpu") as team:
    own = Path(f"process{team.rank}")
    card = train(experiment, data, out=own / "model", checkpoints=own, device="cpu")
    model, scores = load("process0/model", device="cpu"), []
    for data.scenes in scenes:
        scores.append(score(model, data, split="all"))
    Path(f"scores{team.rank}.pickle").write_bytes(pickle.dumps((card, scores)))
"""


def test_two_processes_train_and_score_as_one_does(data, experiment, mlflow_client, monkeypatch):
    small = experiment(optimizer="sgd", points=None, steps=3, crops_per_step=4, crops_per_device=2)
    scenes = [[replace(scene, split="all") for scene in data.scenes[:count]] for count in (3, 1)]
    Path("job.pickle").write_bytes(pickle.dumps((small, data, scenes)))
    Path("member.py").write_text(MEMBER)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    paths = os.pathsep.join(filter(None, sys.path))
    ending = subprocess.run(
        [*torchrun, "--nproc-per-node=2", "member.py"],
        env=os.environ | {"PYTHONPATH": paths, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert ending.returncode == 0, ending.stderr
    assert ending.stdout.count("Training small (2 × cpu, float32) 3/3") == 1
    assert not Path("process1").exists()
    (run,) = mlflow_client.search_runs([mlflow_client.get_experiment_by_name("s3dis").experiment_id])
    assert len(mlflow_client.get_metric_history(run.info.run_id, "train/loss")) == 3

    (card, scores), other = (pickle.loads(Path(f"scores{rank}.pickle").read_bytes()) for rank in (0, 1))
    assert other == (card, scores)
    alone = train(small, data, out=Path("alone/model"), checkpoints=Path("alone"), device="cpu")
    assert card.training.trained_points == alone.training.trained_points
    model = load("process0/model", device="cpu")
    shared, single = model.network.state_dict(), load_file("alone/model/model.safetensors")
    for name, _ in model.network.named_parameters():  # running statistics follow the leader's batches alone
        torch.testing.assert_close(shared[name], single[name], rtol=0, atol=1e-4)
    for some, expected in zip(scenes, scores, strict=True):
        monkeypatch.setattr(data, "scenes", some)
        assert score(model, data, split="all") == expected


@pytest.mark.parametrize(
    ("hosts", "first"),
    [("gpu[07-09,12],cpu1", "gpu07"), ("a,b[1-2]", "a"), ("rack[2,4]-node[10-11]", "rack2-node10")],
)
def test_sruns_tasks_meet_on_the_first_host_of_their_step(hosts, first):
    given = {"STEP_NODELIST": hosts, "JOB_ID": "17", "STEP_ID": "2", "PROCID": "5", "LOCALID": "1"}
    given = {f"SLURM_{name}": value for name, value in given.items()} | {"SLURM_STEP_NUM_TASKS": "8"}
    places = {"RANK": "5", "LOCAL_RANK": "1", "WORLD_SIZE": "8", "MASTER_ADDR": first, "MASTER_PORT": "16702"}
    assert places_from_srun(given) == places
    assert places_from_srun(given | {"MASTER_PORT": "9"}) == places | {"MASTER_PORT": "9"}
