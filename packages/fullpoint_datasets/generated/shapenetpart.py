"""A stand-in for ShapeNetPart, as its release with normals."""

import json
from pathlib import Path

import numpy as np

from fullpoint_datasets.generated.objects import as_published, numbers_of, objects
from fullpoint_datasets.generated.stand_ins import format_table, stand_in, write_lines
from fullpoint_datasets.shapenetpart import CLASSES, FIRST_PARTS, LIST_FOLDER, LISTS, SYNSETS


def generate(out: Path | str, train: int, test: int, points: int, seed: int = 0) -> None:
    """Write `train` and `test` shapes of each category. An eighth of the former are listed for validation."""
    with stand_in(out, "ShapeNetPart", train=train, test=test, points=points, seed=seed) as folder:
        categories = (f"{name.title()}\t{synset}" for name, synset in zip(CLASSES, SYNSETS, strict=True))
        write_lines(folder / "synsetoffset2category.txt", categories)
        for name in (LIST_FOLDER, *SYNSETS):
            (folder / name).mkdir()

        training, testing = numbers_of(train, test).values()
        for list_name, numbers in zip(
            LISTS, (training[train // 8 :], training[: train // 8], testing), strict=True
        ):
            listed = []
            for name, shape, _ in objects(CLASSES, numbers, points, seed):
                xyz, category, normals, parts = as_published(shape)
                table = np.column_stack([xyz, np.asarray(normals), np.asarray(parts) + FIRST_PARTS[category]])
                (folder / SYNSETS[category] / f"{name}.txt").write_bytes(format_table(table, " "))
                listed.append(f"shape_data/{SYNSETS[category]}/{name}")
            (folder / LIST_FOLDER / list_name).write_bytes(json.dumps(listed).encode())
