"""ScanObjectNN's hardest variant, PB_T50_RS, with or without the background around each object."""

from collections import Counter
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from fullpoint_datasets import sources
from fullpoint_datasets.sources import RawPath, child

if TYPE_CHECKING:
    from fullpoint_datasets.prepared_shapes import PreparedShapes

CLASSES = (
    *("bag", "bin", "box", "cabinet", "chair", "desk", "display", "door"),
    *("shelf", "table", "bed", "pillow", "sink", "sofa", "toilet"),
)
FILE_NAMES = {
    "train": "training_objectdataset_augmentedrot_scale75.h5",
    "test": "test_objectdataset_augmentedrot_scale75.h5",
}
SPLITS = tuple(FILE_NAMES)
FOLDERS = {True: "main_split", False: "main_split_nobg"}  # with background, and without

# With background there are 11,416 and 2,882. No count is published without, so a twentieth may be missing.
_FEWEST_SHAPES = Counter(train=10_845, test=2_738)
_POINTS = 2048


def check(source: Path | str, background: bool = True) -> None:
    with _opened(source) as root:
        _find(root, background)


def files(source: Path | str, background: bool = True) -> list[Path]:
    with _opened(source) as root:
        return sources.on_disk(root, _find(root, background).values())


def prepare(source: Path | str, out: Path | str, background: bool = True) -> "PreparedShapes":
    from fullpoint_datasets.h5_shapes import read_shapes
    from fullpoint_datasets.prepared_shapes import PreparedShapes, ShapeWriter
    from fullpoint_datasets.shape_preparation import ordered

    with _opened(source) as root:
        paths = _find(root, background)
        with sources.preparing(source, out, ()) as (folder, _):
            writer = ShapeWriter(folder)
            writer.write(
                ordered(s for split in SPLITS for s in read_shapes(paths[split], split, len(CLASSES)))
            )
            counts = Counter(shape.split for shape in writer.shapes if shape.points >= _POINTS)
            kind = sources.judge(root, complete=counts >= _FEWEST_SHAPES)
            writer.finish(classes=CLASSES, kind=kind, sampling="random")
    return PreparedShapes(out)


def _opened(source: Path | str) -> AbstractContextManager[RawPath]:
    def has_a_split(folder: RawPath) -> bool:
        return any(child(folder, name) for name in FOLDERS.values())

    return sources.opened(source, has_a_split, "the folder that holds ScanObjectNN's main_split/")


def _find(root: RawPath, background: bool) -> dict[str, RawPath]:
    cure = "Unpack the whole of h5_files.zip."
    folder = sources.required(root, FOLDERS[background], cure)
    return {split: sources.required(folder, name, cure) for split, name in FILE_NAMES.items()}
