import laspy
import numpy as np
import pytest

from fullpoint_datasets.formats import las


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(las, "CHUNK_POINTS", 7)
    monkeypatch.setattr(las, "_PEEK_POINTS", 7)


@pytest.fixture
def save(tmp_path):
    """Save text or bytes under a name, and return the path."""

    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def make_las(tmp_path):
    """Twenty georeferenced points, written by laspy. `prepare` may change the header first."""

    def make_las(name="scan.las", point_format=3, version=None, prepare=None, **fields):
        header = laspy.LasHeader(point_format=point_format, version=version)
        header.scales, header.offsets = [0.01, 0.01, 0.001], [600_000, 4_485_000, 0]
        if prepare:
            prepare(header)
        data = laspy.LasData(header)
        data.X, data.Y, data.Z = np.arange(20) * 7, 51_372 + np.arange(20), np.arange(20) ** 2
        data.intensity, data.classification = np.arange(20) * 100, np.arange(20) % 3 + 1
        for field, values in fields.items():
            data[field] = values
        data.write(tmp_path / name)
        return tmp_path / name

    return make_las
