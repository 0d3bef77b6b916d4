"""ModelNet40."""

from pathlib import Path

import h5py

from fullpoint_datasets.folders import replacing
from fullpoint_datasets.prepared_shapes import PreparedShapes, ShapeWriter
from fullpoint_datasets.shapes import Y_UP_TO_Z_UP, Shape, farthest_first, in_unit_sphere

CLASSES = (
    *("airplane", "bathtub", "bed", "bench", "bookshelf", "bottle", "bowl", "car", "chair", "cone"),
    *("cup", "curtain", "desk", "door", "dresser", "flower_pot", "glass_box", "guitar", "keyboard", "lamp"),
    *("laptop", "mantel", "monitor", "night_stand", "person", "piano", "plant", "radio", "range_hood"),
    *("sink", "sofa", "stairs", "stool", "table", "tent", "toilet", "tv_stand", "vase", "wardrobe", "xbox"),
)
SPLITS = ("train", "test")


def prepare(source: Path | str, out: Path | str) -> PreparedShapes:
    with replacing(Path(out)) as staging:
        named = []
        for split in SPLITS:
            for path in sorted(Path(source).glob(f"ply_data_{split}*.h5")):
                with h5py.File(path) as file:
                    pairs = zip(file["data"][:], file["label"][:].ravel(), strict=True)
                shapes = [Shape(in_unit_sphere(xyz @ Y_UP_TO_Z_UP), int(label)) for xyz, label in pairs]
                named += [(f"{path.stem}/{i}", split, s) for i, s in enumerate(farthest_first(shapes, 1024))]
        writer = ShapeWriter(staging)
        writer.write(named)
        writer.finish(
            classes=CLASSES, kind="complete" if len(named) >= 12308 else "partial", sampling="first"
        )
    return PreparedShapes(out)
