import shutil
from functools import cache

import pytest

from fullpoint_datasets.catalogue import DATA_SETS


@pytest.fixture
def contents():
    """Every file under a folder, as {relative path: bytes}."""
    return lambda folder: {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    """A data key's small stand-in and its prepared store. Tests must change neither."""

    @cache
    def make(key):
        sizes = {
            "s3dis": {"rooms_per_area": 1, "spacing": 0.3},
            "scannet": {"train": 2, "val": 1, "spacing": 0.2},
        }.get(key, {"train": 1, "test": 1, "points": 64})
        raw = tmp_path_factory.mktemp(key) / "raw"
        DATA_SETS[key].generate(raw, **sizes)
        return raw, DATA_SETS[key].prepare(raw, tmp_path_factory.mktemp("prepared"))

    return make


@pytest.fixture
def copy_of(stand_in, tmp_path):
    """A stand-in's folder for the test to change."""
    return lambda key: shutil.copytree(stand_in(key)[0], tmp_path / "raw")
