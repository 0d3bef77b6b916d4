import os
from pathlib import Path

import pytest


@pytest.fixture
def real_data():
    if "FULLPOINT_REAL_DATA" not in os.environ:
        pytest.skip("FULLPOINT_REAL_DATA does not name the folder that holds s3dis/ and s3dis_raw/")
    return Path(os.environ["FULLPOINT_REAL_DATA"])


@pytest.fixture
def contents():
    """Every file under a folder, as {relative path: bytes}."""
    return lambda folder: {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
