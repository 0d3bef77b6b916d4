"""Every data key of params.yaml. A reader or generator is imported only when it is used."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any


@dataclass(frozen=True)
class DataSet:
    title: str
    reader: str  # a module with CLASSES, SPLITS, check, files and prepare
    generator: str  # a module whose `generate` writes a stand-in in the official layout
    store: str  # the module and class of what prepare writes
    tasks: tuple[str, ...]
    arguments: Mapping[str, bool] = field(default_factory=dict)  # of check, files and prepare
    layout: Mapping[str, bool] = field(default_factory=dict)  # arguments of generate

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(import_module(self.reader).CLASSES)

    @property
    def splits(self) -> tuple[str, ...]:
        return tuple(import_module(self.reader).SPLITS)

    def check(self, source: Path | str) -> None:
        """Raise `InputError` unless this folder or archive is laid out as the data set."""
        import_module(self.reader).check(source, **self.arguments)

    def files(self, source: Path | str) -> list[Path]:
        """The raw files that `prepare` reads, or their archive."""
        return import_module(self.reader).files(source, **self.arguments)

    def prepare(self, source: Path | str, out: Path | str) -> Any:
        """Write the prepared store, and open it."""
        return import_module(self.reader).prepare(source, out, **self.arguments)

    def open(self, folder: Path | str) -> Any:
        return resolve_name(self.store)(folder)

    def generate(self, out: Path | str, **sizes: float) -> None:
        import_module(self.generator).generate(out, **sizes, **self.layout)


_SCENES = "fullpoint_datasets.prepared:PreparedScenes"
_SHAPES = "fullpoint_datasets.prepared_shapes:PreparedShapes"
_FRAMES = "fullpoint_datasets.kitti.store:PreparedFrames"


def _modules(reader: str, generator: str | None = None) -> tuple[str, str]:
    return f"fullpoint_datasets.{reader}", f"fullpoint_datasets.generated.{generator or reader}"


DATA_SETS = {
    "s3dis": DataSet("S3DIS", *_modules("s3dis", "rooms"), _SCENES, ("segmentation",)),
    "scannet": DataSet("ScanNet v2", *_modules("scannet"), _SCENES, ("segmentation", "detection")),
    "modelnet40": DataSet("ModelNet40", *_modules("modelnet40"), _SHAPES, ("classification",)),
    "modelnet40_normals": DataSet(
        "ModelNet40 with normals",
        *_modules("modelnet40"),
        _SHAPES,
        ("normals", "classification"),
        arguments={"normals": True},
        layout={"resampled": True},
    ),
    "scanobjectnn": DataSet("ScanObjectNN", *_modules("scanobjectnn"), _SHAPES, ("classification",)),
    "scanobjectnn_nobg": DataSet(
        "ScanObjectNN without background",
        *_modules("scanobjectnn"),
        _SHAPES,
        ("classification",),
        arguments={"background": False},
    ),
    "shapenetpart": DataSet("ShapeNetPart", *_modules("shapenetpart"), _SHAPES, ("parts",)),
    "kitti": DataSet("KITTI", *_modules("kitti"), _FRAMES, ("detection",)),
}
