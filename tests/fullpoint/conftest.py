import shutil
from dataclasses import replace

import pytest

from fullpoint.settings import Experiment, Recipe
from fullpoint_datasets import s3dis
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
