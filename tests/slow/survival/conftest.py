import shutil

import pytest

from tests.slow.jobs import REPRO, Jobs


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """What every other job should end with."""
    jobs = Jobs(tmp_path_factory.mktemp("unbroken"))
    jobs.watch(*REPRO)
    return jobs


@pytest.fixture
def jobs(unbroken, tmp_path):
    """A project whose data is prepared."""
    jobs = Jobs(tmp_path / "project")
    shutil.copytree(unbroken.folder / "out/s3dis", jobs.folder / "out/s3dis")
    return jobs
