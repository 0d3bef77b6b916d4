import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest

from fullpoint import cli
from fullpoint.settings import Experiment, Recipe
from fullpoint_datasets import s3dis
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.formats.files import write
from fullpoint_datasets.generated.rooms import generate


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rooms")
    generate(folder / "raw", rooms_per_area=1, spacing=0.15, seed=0)
    return s3dis.prepare(folder / "raw", folder / "prepared")


@pytest.fixture(scope="session")
def experiment():
    """Makes the experiment of a shallow network, with changes to its recipe."""
    recipe = Recipe(
        optimizer="adamw",
        learning_rate=0.003,
        warmup=0.25,
        points=4096,
        voxel_size=0.15,
        crop_points=1024,
        augmentations=("scale", "colour_jitter"),
    )

    def with_recipe(**changes):
        return Experiment(
            name="small",
            budget="smoke",
            dataset="s3dis",
            test="Area_5",
            network="fptransformer",
            options={"depths": [1, 1, 1, 1, 1], "widths": [32, 32, 32, 32, 32]},
            recipe=replace(recipe, **changes),
            precision="float32",
        )

    return with_recipe


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    from mlflow import MlflowClient

    path = tmp_path_factory.mktemp("mlflow") / "mlflow.db"
    MlflowClient(f"sqlite:///{path}")
    return path


@pytest.fixture
def mlflow_client(empty_database, tmp_path, monkeypatch):
    """A client of the test's own store: a copy, since making one takes seconds."""
    from mlflow import MlflowClient

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{shutil.copy(empty_database, tmp_path)}")
    return MlflowClient()


@pytest.fixture(scope="session")
def trained_folder(data, experiment, empty_database, tmp_path_factory):
    from fullpoint.training.job import train

    folder = tmp_path_factory.mktemp("trained")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{shutil.copy(empty_database, folder)}")
        train(experiment(points=60 * 1024), data, out=folder / "model", checkpoints=folder, device="cpu")
    return folder / "model"


@pytest.fixture(scope="session")
def village():
    """Makes an aerial scan on a map grid: ground (2), trees (5) and roofs (6), with telling intensity."""

    def village(seed, side=30.0):
        rng = np.random.default_rng(seed)
        count = int(side**2 * 8)
        x, y = rng.uniform(0, side, (2, count))
        across, along = (x + rng.uniform(0, 15)) % 15, (y + rng.uniform(0, 15)) % 15
        codes = np.select([(across < 7) & (along < 7), (across > 9) & (along > 9)], [6, 5], 2)
        z = np.select([codes == 6, codes == 5], [6, rng.uniform(2, 9, count)], 0) + rng.normal(0, 0.02, count)
        intensity = rng.normal(np.where(codes == 5, 600, 1200), 200).clip(0).astype(np.uint16)
        xyz = np.column_stack([x, y, z]).round(3) + np.array([583_000, 4_485_000, 210])
        return Cloud(xyz, fields={"classification": codes.astype(np.uint8), "intensity": intensity})

    return village


@pytest.fixture(scope="session")
def villages(village, tmp_path_factory):
    folder = tmp_path_factory.mktemp("villages")
    for seed in range(3):
        write(village(seed), folder / f"tile_{seed}.laz")
    return folder


@pytest.fixture(scope="session")
def village_model(villages, empty_database, tmp_path_factory):
    folder = tmp_path_factory.mktemp("village_model")
    options = ["--steps", "80", "--crop-points", "1024", "--names", "2=ground,5=[red]tree's[/],6=roof"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{shutil.copy(empty_database, folder)}")
        cli.app(["train", str(villages), "--out", str(folder / "bob's"), *options], standalone_mode=False)
    return folder / "bob's"


@pytest.fixture
def fullpoint(monkeypatch, capsys, tmp_path):
    """Runs the command in the test's folder, and gives what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False, errors=True):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["fullpoint", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        out, err = capsys.readouterr()
        assert bool(ending.value.code) == fails, (out, err, ending.value.code)
        return f"{out}{err}{ending.value.code or ''}" if errors else out

    return run
