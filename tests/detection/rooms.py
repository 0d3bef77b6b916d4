"""A small made-up room, and detectors that fit it."""

import numpy as np
import torch

from fullpoint_core.geometry.boxes import TrueBoxes
from fullpoint_datasets.cloud import Cloud
from fullpoint_detection.indoor.boxes import RoomTargets

SMALL = {"sizes": [128, 64, 32, 16], "candidates": 16, "width": 32}
SMALL_DECODER = {"layers": 2, "feedforward": 32}
SMALL_TRANSFORMER = {"depths": [1, 1, 1, 1, 1], "widths": [16, 16, 16, 16, 16]}

# Centre, size and label. The first is the floor.
THINGS = [((0, 0, 0), (6, 6, 0), 1), ((-2, 1, 0.5), (1, 2, 1), 2), ((2, 0, 1), (1, 1, 2), 4)]
THINGS += [((0, -2, 0.25), (2, 1, 0.5), 4)]


def options_of(name, backbone):
    options = {"backbone": backbone, **SMALL, **(SMALL_DECODER if name == "groupfree" else {})}
    return options if backbone == "pointnet2" else options | SMALL_TRANSFORMER


def room(things=THINGS, points=128, seed=0):
    """Each thing fills its box, and has points at two opposite corners."""
    rng, parts = np.random.default_rng(seed), []
    for centre, size, _ in things:
        inside = np.vstack([[[-0.5] * 3, [0.5] * 3], rng.uniform(-0.5, 0.5, (points - 2, 3))])
        parts.append(inside * size + centre)
    labels, instances = [label for *_, label in things], np.arange(len(things))
    fields = {name: np.repeat(labels, points) for name in ("label", "instance_label")}
    fields["instance"] = np.repeat(instances, points)
    return Cloud(np.concatenate(parts), fields=fields)


def packed(samples, in_channels):
    """pos, features and batch, then the targets."""
    pos = torch.from_numpy(np.concatenate([sample.pos for sample in samples]))
    batch = torch.repeat_interleave(torch.tensor([len(sample.pos) for sample in samples]))
    true = TrueBoxes.pack([sample.boxes for sample in samples], [sample.classes for sample in samples])
    targets = RoomTargets.pack(true, [s.middles for s in samples], [s.owners for s in samples])
    return (pos, pos[:, 2 : 2 + in_channels], batch), targets
