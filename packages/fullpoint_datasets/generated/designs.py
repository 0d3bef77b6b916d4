"""A rough likeness of each class of ModelNet40, ScanObjectNN and ShapeNetPart.

A solid's arguments are its length, width, bottom, top, x, y and part.
"""

from functools import partial

from fullpoint_datasets.generated.solids import Solid

box, ball, tube = partial(Solid, "box"), partial(Solid, "ball"), partial(Solid, "tube")


def _along_x(solid: Solid) -> list[Solid]:
    """The solid and its mirror image."""
    return [solid, solid._replace(x=-solid.x)]


def _along_y(solid: Solid) -> list[Solid]:
    return [solid, solid._replace(y=-solid.y)]


def _four(solid: Solid) -> list[Solid]:
    return [twin for half in _along_x(solid) for twin in _along_y(half)]


def _legs(x: float, y: float, top: float, part: int = 0) -> list[Solid]:
    return _four(tube(0.06, 0.06, 0, top, x, y, part))


def _tray(length: float, width: float, bottom: float, top: float) -> list[Solid]:
    ends = _along_x(box(0.03, width, bottom, top, length / 2))
    return [
        box(length, width, bottom, bottom + 0.03),
        *ends,
        *_along_y(box(length, 0.03, bottom, top, 0, width / 2)),
    ]


def _shelves(length: float, width: float, top: float, count: int) -> list[Solid]:
    levels = (top * number / (count - 1) for number in range(count))
    return [
        *_along_x(box(0.03, width, 0, top, length / 2)),
        *(box(length, width, z, z + 0.03) for z in levels),
    ]


def _handle(length: float, bottom: float, top: float, part: int) -> list[Solid]:
    return [
        *_along_x(box(0.04, 0.06, bottom, top, length / 2, 0, part)),
        box(length, 0.06, top, top + 0.04, part=part),
    ]


DESIGNS: dict[str, list[Solid]] = {
    "airplane": [
        ball(0.25, 2, 0.1, 0.35),
        box(1.9, 0.35, 0.2, 0.23, part=1),
        box(0.03, 0.25, 0.3, 0.65, 0, -0.85, 2),
        *_along_x(ball(0.14, 0.4, 0.04, 0.18, 0.4, 0.1, 3)),
    ],
    "bag": [*_handle(0.4, 0.6, 0.85, part=0), box(0.8, 0.25, 0, 0.6, part=1)],
    "bathtub": _tray(1.7, 0.75, 0, 0.55),
    "bed": [
        box(1.5, 2, 0.1, 0.5),
        box(1.5, 0.06, 0, 1, 0, -1),
        *_along_x(ball(0.6, 0.35, 0.5, 0.65, 0.35, -0.7)),
    ],
    "bench": [box(1.8, 0.4, 0.42, 0.47), box(1.8, 0.04, 0.6, 0.85, 0, -0.2), *_legs(0.8, 0.16, 0.42)],
    "bin": [tube(0.5, 0.5, 0, 0.8, taper=1.25), ball(0.5, 0.5, 0, 0.02)],
    "bookshelf": _shelves(0.9, 0.3, 1.9, 6),
    "bottle": [tube(0.3, 0.3, 0, 0.65), tube(0.3, 0.3, 0.65, 0.8, taper=0.35), tube(0.1, 0.1, 0.8, 1.05)],
    "bowl": [tube(0.45, 0.45, 0, 0.35, taper=2.3), ball(0.45, 0.45, 0, 0.02)],
    "box": [box(0.7, 0.55, 0, 0.45)],
    "cabinet": [box(0.8, 0.45, 0.1, 1.3), *_legs(0.35, 0.18, 0.1)],
    "cap": [ball(0.7, 0.7, -0.15, 0.45), ball(0.65, 0.6, 0, 0.03, 0, 0.5, 1)],
    "car": [
        box(0.7, 0.9, 0.68, 0.71, 0, -0.15),
        box(0.75, 0.5, 0.46, 0.49, 0, 0.7, 1),
        *_four(ball(0.12, 0.35, 0, 0.35, 0.45, 0.65, 2)),
        box(0.8, 2, 0.15, 0.45, part=3),
    ],
    "chair": [
        box(0.5, 0.04, 0.5, 1, 0, -0.23),
        box(0.5, 0.5, 0.44, 0.5, part=1),
        *_legs(0.21, 0.21, 0.44, 2),
        *_along_x(box(0.05, 0.4, 0.66, 0.7, 0.27, 0, 3)),
    ],
    "cone": [tube(0.7, 0.7, 0, 1, taper=0.05), box(0.85, 0.85, -0.04, 0)],
    "cup": [tube(0.5, 0.5, 0.3, 0.8, taper=1.3), tube(0.08, 0.08, 0, 0.3), ball(0.45, 0.45, 0, 0.03)],
    "curtain": [tube(0.2, 0.12, 0, 1.8, x / 5) for x in range(-5, 6)],
    "desk": [box(1.5, 0.7, 0.72, 0.76), box(0.4, 0.65, 0, 0.72, 0.52), box(0.04, 0.65, 0, 0.72, -0.72)],
    "door": [box(0.9, 0.05, 0, 2), ball(0.12, 0.2, 0.95, 1.07, 0.33)],
    "dresser": [box(1.2, 0.5, 0, 0.85), *(box(1, 0.06, z, z + 0.18, 0, 0.28) for z in (0.1, 0.35, 0.6))],
    "earphone": [
        *_along_x(ball(0.2, 0.4, 0, 0.45, 0.35)),
        *_handle(0.75, 0.45, 0.85, part=1),
        tube(0.03, 0.03, -0.7, 0, 0.35, 0, 2),
    ],
    "flower_pot": [tube(0.4, 0.4, 0, 0.5, taper=1.5), tube(0.04, 0.04, 0.4, 0.9), ball(0.3, 0.3, 0.85, 1.1)],
    "glass_box": [box(1.2, 0.5, 0, 0.5)],
    "guitar": [
        box(0.13, 0.03, 1.25, 1.45),
        box(0.07, 0.04, 0.65, 1.25, part=1),
        ball(0.5, 0.1, 0, 0.45, part=2),
        ball(0.38, 0.1, 0.35, 0.68, part=2),
    ],
    "keyboard": [box(1.4, 0.45, 0, 0.05)],
    "knife": [ball(0.18, 0.02, 0.4, 1.4), tube(0.1, 0.07, 0, 0.45, part=1)],
    "lamp": [
        ball(0.4, 0.4, 0, 0.06),
        tube(0.55, 0.55, 0.75, 1.1, part=1, taper=0.5),
        ball(0.2, 0.2, 1.15, 1.22, part=2),
        tube(0.05, 0.05, 0.05, 0.8, part=3),
    ],
    "laptop": [box(1, 0.7, 0, 0.04), box(1, 0.03, 0.04, 0.7, 0, -0.35, 1)],
    "mantel": [box(1.7, 0.35, 0.85, 1.15), *_along_x(box(0.3, 0.25, 0, 0.85, 0.6))],
    "monitor": [box(1, 0.05, 0.25, 0.85), tube(0.1, 0.06, 0, 0.25), ball(0.45, 0.35, 0, 0.03)],
    "motorbike": [
        ball(0.3, 0.45, 0.7, 0.92, 0, 0.2),
        box(0.28, 0.5, 0.75, 0.82, 0, -0.3, 1),
        *_along_y(ball(0.12, 0.6, 0, 0.6, 0, 0.7, 2)),
        box(0.7, 0.05, 1, 1.05, 0, 0.5, 3),
        ball(0.2, 0.12, 0.75, 0.95, 0, 0.65, 4),
        box(0.25, 0.75, 0.25, 0.68, part=5),
    ],
    "mug": [
        box(0.05, 0.08, 0.15, 0.55, 0.55),
        *(box(0.25, 0.08, z, z + 0.05, 0.42) for z in (0.12, 0.52)),
        tube(0.6, 0.6, 0, 0.7, part=1),
        ball(0.6, 0.6, 0, 0.02, part=1),
    ],
    "night_stand": [box(0.5, 0.45, 0.25, 0.6), *_legs(0.2, 0.18, 0.25)],
    "person": [
        ball(0.2, 0.22, 1.5, 1.78),
        ball(0.42, 0.25, 0.8, 1.5),
        *_along_x(tube(0.14, 0.14, 0, 0.9, 0.1)),
        *_along_x(tube(0.09, 0.09, 0.8, 1.42, 0.28)),
    ],
    "piano": [
        box(1.4, 0.35, 0, 1.25),
        box(1.4, 0.35, 0.62, 0.75, 0, 0.35),
        *_along_x(tube(0.08, 0.08, 0, 0.62, 0.62, 0.45)),
    ],
    "pillow": [ball(0.7, 0.5, 0, 0.2)],
    "pistol": [
        box(0.1, 1, 0.5, 0.65),
        box(0.11, 0.25, 0, 0.5, 0, -0.35, 1),
        box(0.04, 0.25, 0.33, 0.45, 0, -0.08, 2),
    ],
    "plant": [
        tube(0.05, 0.05, 0, 0.9),
        *_four(ball(0.4, 0.4, 0.5, 0.6, 0.25, 0.25)),
        ball(0.5, 0.5, 0.85, 1.2),
    ],
    "radio": [box(0.8, 0.25, 0, 0.4), tube(0.04, 0.04, 0.4, 1, 0.3)],
    "range_hood": [box(1, 0.6, 0, 0.06), tube(0.9, 0.55, 0.06, 0.3, taper=0.35), box(0.3, 0.25, 0.3, 0.95)],
    "rocket": [
        tube(0.22, 0.22, 0, 1.5),
        box(0.65, 0.02, 0, 0.3, part=1),
        box(0.02, 0.65, 0, 0.3, part=1),
        tube(0.22, 0.22, 1.5, 1.95, part=2, taper=0.05),
    ],
    "sink": [*_tray(0.6, 0.45, 0, 0.18), tube(0.05, 0.05, 0.18, 0.42, 0, -0.2)],
    "skateboard": [
        *_four(ball(0.07, 0.12, 0, 0.12, 0.16, 0.45)),
        box(0.35, 1.4, 0.15, 0.17, part=1),
        *_along_y(box(0.25, 0.06, 0.06, 0.14, 0, 0.45, 2)),
    ],
    "sofa": [
        box(1.8, 0.85, 0, 0.42),
        box(1.8, 0.2, 0.42, 0.85, 0, -0.33),
        *_along_x(box(0.2, 0.85, 0, 0.62, 1)),
    ],
    "stairs": [box(1, 0.28, 0.2 * step, 0.2 * step + 0.05, 0, -0.28 * step) for step in range(7)],
    "stool": [ball(0.4, 0.4, 0.7, 0.78), *_legs(0.14, 0.14, 0.72)],
    "table": [box(1.5, 0.9, 0.72, 0.76), *_legs(0.68, 0.38, 0.72, 1), box(1.35, 0.08, 0.2, 0.26, part=2)],
    "tent": [tube(2, 2, 0, 0.6), tube(2, 2, 0.6, 1.3, taper=0.02)],
    "toilet": [
        box(0.45, 0.2, 0.4, 0.8, 0, -0.3),
        ball(0.4, 0.55, 0.22, 0.44, 0, 0.05),
        tube(0.25, 0.35, 0, 0.3),
    ],
    "tv_stand": _shelves(1.5, 0.45, 0.5, 3),
    "vase": [ball(0.55, 0.55, 0, 0.7), tube(0.18, 0.18, 0.65, 1.05, taper=2)],
    "wardrobe": [box(1.1, 0.6, 0, 2)],
    "xbox": [box(0.25, 0.85, 0, 1)],
}
DESIGNS |= {"display": DESIGNS["monitor"], "shelf": DESIGNS["bookshelf"]}
