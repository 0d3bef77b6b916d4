"""A stand-in for ModelNet40, as its h5 release or as the resampled one. Both have true normals."""

from pathlib import Path

import numpy as np

from fullpoint_datasets.generated.objects import as_published, numbers_of, objects, write_h5
from fullpoint_datasets.generated.stand_ins import format_table, stand_in, write_lines
from fullpoint_datasets.modelnet40 import CLASSES
from fullpoint_datasets.shapes import Shape


def generate(
    out: Path | str, train: int, test: int, points: int, seed: int = 0, *, resampled: bool = False
) -> None:
    """Write `train` and `test` shapes of each class."""
    with stand_in(out, "ModelNet40", train=train, test=test, points=points, seed=seed) as folder:
        write_lines(folder / ("modelnet40_shape_names.txt" if resampled else "shape_names.txt"), CLASSES)
        for split, numbers in numbers_of(train, test).items():
            shapes = {name: as_published(shape) for name, shape, _ in objects(CLASSES, numbers, points, seed)}
            (_write_resampled if resampled else _write_h5)(folder, split, shapes)


def _write_h5(folder: Path, split: str, shapes: dict[str, Shape]) -> None:
    xyz, categories, normals, _ = zip(*shapes.values(), strict=True)
    arrays = {
        "data": np.stack(xyz),
        "label": np.array(categories, np.uint8)[:, None],
        "normal": np.stack(normals),
    }
    write_h5(folder / f"ply_data_{split}0.h5", arrays)


def _write_resampled(folder: Path, split: str, shapes: dict[str, Shape]) -> None:
    write_lines(folder / f"modelnet40_{split}.txt", shapes)
    for name, shape in shapes.items():
        path = folder / CLASSES[shape.category] / f"{name}.txt"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(format_table(np.hstack([shape.xyz, np.asarray(shape.normals)]), ","))
