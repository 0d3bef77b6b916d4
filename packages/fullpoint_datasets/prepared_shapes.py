"""The prepared store of objects: all shapes end to end in memory-mapped arrays. See docs/data.md."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_datasets.prepared import Kind, Prepared, seal
from fullpoint_datasets.shapes import Shape

# How n points are drawn. Under the first two, the stored points are in farthest-point order.
# first        the first n, in training and at test
# random       any n in training, the first n at test
# replacement  any n, with replacement, in training and at test
Sampling = Literal["first", "random", "replacement"]

_ARRAYS = {"xyz": ("<f4", (3,)), "normals": ("<f4", (3,)), "parts": ("u1", ())}  # type, and shape of a row


class ShapeInfo(NamedTuple):
    name: str  # "airplane_0001"
    split: str  # "train"
    points: int
    category: int
    start: int  # its first row in the arrays


class PreparedShapes(Prepared):
    """Objects with z up, each in the unit sphere. It pickles as its folder's name."""

    content = "shapes"

    def _read(self, manifest: dict[str, Any]) -> None:
        self.sampling: Sampling = manifest["sampling"]
        # The part labels of each category, or nothing if the data set has no parts.
        self.parts = tuple(range(*ends) for ends in pairwise([0, *accumulate(manifest["part_counts"])]))
        shapes = manifest["shapes"]
        starts = [0, *accumulate(shapes["points"])]
        columns = (shapes[key] for key in ("names", "splits", "points", "categories"))
        self.scenes = list(map(ShapeInfo._make, zip(*columns, starts[:-1], strict=True)))
        self._arrays = {name: self._map(name) for name in _ARRAYS if name in manifest["arrays"]}
        if "xyz" not in self._arrays or any(len(array) != starts[-1] for array in self._arrays.values()):
            raise ValueError("the arrays do not match the manifest")

    @property
    def has_normals(self) -> bool:
        return "normals" in self._arrays

    def load(self, info: ShapeInfo) -> Shape:
        """Read-only views of the files."""
        rows = slice(info.start, info.start + info.points)
        return Shape(category=info.category, **{name: array[rows] for name, array in self._arrays.items()})

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return type(self), (self.folder,)


class ShapeWriter:
    """Streams shapes into a folder, so that no data set need fit in memory."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._digests: dict[str, Any] = {}
        self.shapes: list[ShapeInfo] = []

    def write(self, shapes: Iterable[tuple[str, str, Shape]]) -> None:
        """Store all the shapes, each with its name and split."""
        files: dict[str, BinaryIO] = {}
        rows = 0
        with ExitStack() as stack:
            for name, split, shape in shapes:
                arrays = {key: array for key in _ARRAYS if (array := getattr(shape, key)) is not None}
                if not files:
                    for key in arrays:
                        files[key] = stack.enter_context((self._folder / f"{key}.npy").open("wb"))
                        self._digests[key] = hashlib.sha256()
                        _write_header(files[key], key, 0)
                if odd := arrays.keys() ^ files.keys():
                    raise InputError(
                        f"Only one of {self.shapes[0].name} and {name} has {min(odd)}. "
                        "Take all the files from one release."
                    )
                for key, array in arrays.items():
                    data = np.ascontiguousarray(array, _ARRAYS[key][0]).data
                    files[key].write(data)
                    self._digests[key].update(data)
                self.shapes.append(ShapeInfo(name, split, len(shape.xyz), int(shape.category), rows))
                rows += len(shape.xyz)
            for key, file in files.items():
                _write_header(file, key, rows)

    def finish(
        self,
        *,
        classes: Sequence[str],
        kind: Kind,
        sampling: Sampling,
        part_counts: Sequence[int] = (),
        notes: Sequence[str] = (),
    ) -> None:
        names, splits, points, categories, _ = zip(*self.shapes, strict=True)
        content = {
            "kind": kind,
            "classes": classes,
            "part_counts": part_counts,
            "sampling": sampling,
            "arrays": {key: digest.hexdigest() for key, digest in self._digests.items()},
            "shapes": {"names": names, "splits": splits, "points": points, "categories": categories},
        }
        seal(self._folder, content, notes)


def _write_header(file: BinaryIO, array: str, rows: int) -> None:
    """NumPy pads a header so that the row count can grow in place."""
    dtype, row = _ARRAYS[array]
    file.seek(0)
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": (rows, *row)}
    np.lib.format.write_array_header_1_0(file, header)
