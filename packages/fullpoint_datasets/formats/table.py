"""A scan as flat columns, which is how PLY, PCD and CSV store it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.formats.fields import CHANNELS, Columns, split_field
from fullpoint_datasets.formats.scan import Scan


@dataclass(frozen=True)
class Table:
    out: Path
    points: int
    clouds: Callable[[], Iterator[Cloud]]
    source: Scan | None = None

    def chunks(self) -> Iterator[Columns]:
        """x, y, z, then any red, green, blue, then the fields."""
        for cloud in self.clouds():
            columns = list(zip("xyz", cloud.xyz.T, strict=True))
            if cloud.rgb is not None:
                levels = np.rint(cloud.rgb * np.iinfo(self._colour_type).max).astype(self._colour_type)
                columns += zip(CHANNELS, levels.T, strict=True)
            for name, values in cloud.fields.items():
                columns += split_field(name, values)
            yield self._named_once(columns)

    def packed(self, columns: Columns) -> np.ndarray:
        """Little-endian records, with the one-word names that binary formats' headers need."""
        for name, values in columns.items():
            if values.dtype.kind not in "iuf":
                raise InputError(
                    f"{self.out} cannot hold the field {name!r}, which is not numbers. Write CSV."
                )
        columns = self._named_once([(re.sub(r"\s", "_", name), values) for name, values in columns.items()])
        layout = [(name, values.dtype.newbyteorder("<")) for name, values in columns.items()]
        return np.rec.fromarrays(list(columns.values()), dtype=layout)

    @cached_property
    def _colour_type(self) -> type[np.uint8 | np.uint16]:
        """Eight bits, which every program reads, unless that would lose something."""
        for cloud in self.clouds():
            if cloud.rgb is not None and (np.abs(cloud.rgb * 255 - np.rint(cloud.rgb * 255)) > 1e-3).any():
                return np.uint16
        return np.uint8

    def _named_once(self, columns: list[tuple[str, np.ndarray]]) -> Columns:
        names = [name for name, _ in columns]
        for name in names:
            if names.count(name) > 1:
                raise InputError(f"{self.out} would have two fields called {name!r}. Rename one of them.")
        return dict(columns)
