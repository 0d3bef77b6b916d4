"""Arrays parked on disk, so that memory does not follow the size of a scan."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np


class Spill:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def put(self, array: np.ndarray) -> int:
        """Store a flat array, and return the offset at which `get` finds it."""
        offset = self._file.seek(0, os.SEEK_END)
        self._file.write(np.ascontiguousarray(array).view(np.uint8).data)
        return offset

    def get(self, offset: int, count: int, dtype: np.dtype) -> np.ndarray:
        self._file.seek(offset)
        return np.frombuffer(self._file.read(count * dtype.itemsize), dtype)


@contextmanager
def spill_in(folder: Path | None) -> Iterator[Spill]:
    """Its file has no name, so that even a kill leaves nothing behind."""
    with tempfile.TemporaryFile(dir=folder) as file:
        yield Spill(file)
