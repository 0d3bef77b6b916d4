"""Each stage's start-up, as its time at the smoke budget, and the scoring of a full-density room."""

import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import yaml

import fullpoint as fp
from benchmarks.data import room_folder
from benchmarks.timing import ForwardClock
from benchmarks.workloads import real_room
from fullpoint.models.rooms import Model
from fullpoint_datasets import s3dis
from fullpoint_datasets.sampling import fragments

ROOT = Path(__file__).parent.parent
RUN = "s3dis_area5"
STAGES = (
    *(f"check train@{RUN}", "snapshot", "generate s3dis", "survey s3dis", "prepare s3dis"),
    *(f"train {RUN}", f"evaluate {RUN}"),
)


def seconds_of(*arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def time_stages() -> None:
    shutil.copytree(ROOT / "pipelines", "pipelines")
    shutil.copy(ROOT / "dvc.yaml", "dvc.yaml")
    params = yaml.safe_load((ROOT / "params.yaml").read_text())
    params["budget"], params["data"]["s3dis"] = "smoke", "data/generated/s3dis"
    Path("params.yaml").write_text(yaml.safe_dump(params))
    floor = min(seconds_of("-c", "import torch") for _ in range(2))
    print(f"{'import torch':<24}{floor:6.1f} s")
    for stage in STAGES:
        seconds = seconds_of("-m", *f"pipelines.{stage}".split())
        print(f"{stage:<24}{seconds:6.1f} s{seconds / floor:6.1f}x that", flush=True)


def time_scoring(room: Path) -> None:
    """With the smoke model's weights, which cost the same as any, and the paper's preprocessing."""
    cloud, trained = s3dis.read_room(room)[0], fp.load(f"out/smoke/{RUN}/model")
    preprocessing = replace(trained.card.preprocessing, voxel_size=0.04, crop_points=80_000)
    model = Model(replace(trained.card, preprocessing=preprocessing), trained.network)
    clock = ForwardClock(model.network)
    passed = sum(map(len, fragments(cloud.xyz, voxel_size=0.04, max_points=80_000)))
    print(f"{room.name}: {len(cloud):,} points, and {passed:,} in its fragments, {model.predictor.precision}")
    for quick in False, True:
        clock.seconds, start = 0.0, time.perf_counter()
        model.predict(cloud, quick=quick, force=True)
        seconds = time.perf_counter() - start
        mode = "quick mode" if quick else "every fragment"
        print(f"{mode:<24}{seconds:6.1f} s, {clock.seconds / seconds:.0%} in the network")


if __name__ == "__main__":
    real = real_room(__doc__)
    real = real and real.resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        time_stages()
        time_scoring(room_folder(real, Path(scratch)))
