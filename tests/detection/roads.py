"""A generated road, and two-stage detectors small enough to test on it."""

import torch

from fullpoint.networks import create_model
from fullpoint_core.geometry.boxes import TrueBoxes, from_box_frame
from fullpoint_core.packed import PackedClouds

EXTENT = [0, -6.4, -3, 14, 6.4, 1]  # its map has an odd side
BOXES = torch.tensor(
    [
        [4.0, -3, -1, 4.2, 1.7, 1.5, 0.3],
        [10, 3, -0.9, 3.6, 1.6, 1.6, -2.0],
        [3, 3, -0.8, 0.7, 0.6, 1.8, 3.0],
        [10, -4, -0.8, 1.8, 0.5, 1.7, 1.2],
    ]
)
CLASSES = torch.tensor([0, 0, 1, 2])

_SMALL = {
    "pointrcnn": {"point_width": 16, "region_width": 16, "region_points": 64},
    "pvrcnn": {
        "voxel_widths": [16] * 5,
        "map_widths": [16, 16],
        "map_depth": 1,
        "keypoints": 96,
        "source_widths": [16] * 5,
        "keypoint_width": 16,
        "grid": 2,
        "grid_width": 16,
    },
}


def options_of(name, backbone):
    options = {"backbone": backbone, "extent": EXTENT, "regions": 8, "proposals": 12, "head_width": 16}
    if name == "pointrcnn" and backbone == "pointnet2":
        options |= {"sizes": [128, 64, 32, 16]}  # by quarters, the last batch norm would see two points
    elif name == "pointrcnn":
        options |= {"widths": [16, 32], "depths": [1, 1], "neighbours": [8, 8]}
    return options | _SMALL[name]


def small(name, backbone="fptransformer", **options):
    torch.manual_seed(0)
    return create_model(name, **options_of(name, backbone) | options)


def road(objects=(0, 1, 2, 3), seed=0):
    """Positions, reflectances, boxes and classes: 160 points of ground, and 40 inside each object."""
    generator, objects = torch.Generator().manual_seed(seed), list(objects)
    ground = torch.rand(160, 3, generator=generator) * torch.tensor([13.0, 12, 0]) + torch.tensor(
        [0.5, -6, -2]
    )
    boxes = BOXES[objects, None]
    local = 0.9 * (torch.rand(len(objects), 40, 3, generator=generator) - 0.5) * boxes[..., 3:6]
    pos = torch.cat([ground, from_box_frame(local, boxes).flatten(0, 1)])
    return pos, torch.rand(len(pos), 1, generator=generator), BOXES[objects], CLASSES[objects]


def packed(*frames):
    """The arguments of a detector, and the true boxes."""
    pos, features, boxes, classes = zip(*frames, strict=True)
    clouds = PackedClouds.pack(pos, features)
    return (clouds.pos, clouds.features, clouds.batch), TrueBoxes.pack(boxes, classes)
