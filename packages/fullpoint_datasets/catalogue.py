"""Every data key of params.yaml. A reader or generator is imported only when it is used."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class DataSet:
    title: str
    reader: str  # a module with CLASSES, SPLITS, check, files and prepare
    generator: str  # a module whose `generate` writes a stand-in in the official layout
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

    def generate(self, out: Path | str, **sizes: float) -> None:
        import_module(self.generator).generate(out, **sizes, **self.layout)


def _modules(reader: str, generator: str | None = None) -> tuple[str, str]:
    return f"fullpoint_datasets.{reader}", f"fullpoint_datasets.generated.{generator or reader}"


DATA_SETS = {
    "s3dis": DataSet("S3DIS", *_modules("s3dis", "rooms"), ("segmentation",)),
    "scannet": DataSet("ScanNet v2", *_modules("scannet"), ("segmentation", "detection")),
    "modelnet40": DataSet("ModelNet40", *_modules("modelnet40"), ("classification",)),
    "modelnet40_normals": DataSet(
        "ModelNet40 with normals",
        *_modules("modelnet40"),
        ("normals", "classification"),
        arguments={"normals": True},
        layout={"resampled": True},
    ),
    "scanobjectnn": DataSet("ScanObjectNN", *_modules("scanobjectnn"), ("classification",)),
    "scanobjectnn_nobg": DataSet(
        "ScanObjectNN without background",
        *_modules("scanobjectnn"),
        ("classification",),
        arguments={"background": False},
    ),
    "shapenetpart": DataSet("ShapeNetPart", *_modules("shapenetpart"), ("parts",)),
    "kitti": DataSet("KITTI", *_modules("kitti"), ("detection",)),
}
