"""Settings for every test."""

import os
from pathlib import Path

import pytest

from fullpoint.threads import share_cores

# The GPU suite also runs where only torch and pytest are installed.
try:
    from hypothesis import settings
except ImportError:
    pass
else:
    settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
    settings.load_profile("repeatable")

share_cores()
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)  # tests never write to a developer's own server


@pytest.fixture(scope="session")
def real_data():
    """The folder of the real data sets. They cannot be shipped, so without it a test is skipped."""
    if not (folder := os.environ.get("FULLPOINT_REAL_DATA")):
        pytest.skip("FULLPOINT_REAL_DATA does not name a folder of real data")
    return Path(folder).resolve()


@pytest.fixture
def use_threads():
    import torch  # only after share_cores

    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)
