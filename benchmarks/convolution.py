"""FPConv and PointNet++ against their plain paths: a training step, with all of its geometry.

Both sides get the same fast sampling and neighbour search. The plain side sums FPConv's global correlation
over all pairs of points, as its equation does. Each time is the best of a few steps after a first one.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks import yardstick
from benchmarks.timing import best_within, seconds
from benchmarks.workloads import Workload, shapes
from fullpoint_core.geometry import plain
from fullpoint_core.geometry.pyramid import Pyramid, PyramidLayout
from fullpoint_core.networks.pointnet import NETWORKS, create_model
from fullpoint_core.paths import Path
from fullpoint_core.precision import default_precision

SECONDS_OF_REPEATS = 2


def plain_pyramid(layout: PyramidLayout, pos: Tensor, batch: Tensor) -> Pyramid:
    pyramid = replace(layout, sigma=None).build(pos, batch)
    if layout.sigma is None:
        return pyramid
    levels = []
    for level in pyramid.levels:
        sums = [plain.correlation(cloud, layout.sigma) for cloud in level.pos.split(level.sizes.tolist())]
        levels.append(replace(level, correlation=torch.cat(sums)))
    return replace(pyramid, layout=layout, levels=tuple(levels))


def training_step(name: str, task: str, workload: Workload, path: Path, half: bool) -> Callable[[], None]:
    pos, features, batch = workload.packed()
    features = features if task == "segmentation" else pos
    network: nn.Module = create_model(name, task, features.shape[1], path=path)
    layout, optimiser = network.layout, torch.optim.SGD(network.parameters(), 0.01, 0.9, fused=True)
    assert isinstance(layout, PyramidLayout)
    labels = torch.randint(13, (len(pos) if task == "segmentation" else len(workload.clouds),))

    def step() -> None:
        pyramid = plain_pyramid(layout, pos, batch) if path == "plain" else layout.build(pos, batch)
        with torch.autocast("cpu", enabled=half):
            loss = F.cross_entropy(network(pos, features, batch, pyramid), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    return step


def measure(step: Callable[[], None]) -> float:
    step()
    return best_within(SECONDS_OF_REPEATS, lambda: seconds(step, 1), least=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--shapes", type=int, default=8, help="in a batch; plain FPConv takes 0.3 GB for each"
    )
    options = parser.parse_args()
    variants: dict[str, tuple[Path, bool]] = {
        path: (path, False) for path in ("plain", "portable", "kernels")
    }
    if default_precision("cpu") == "bfloat16":
        variants["kernels, bfloat16"] = "kernels", True
    crop = Workload("generated crop", [yardstick.room(8192)])
    batch = shapes(options.shapes, np.random.default_rng(0))
    for task, workload in ("classification", batch), ("segmentation", crop):
        for name in NETWORKS:
            print(f"{name}, {task}, {workload.name}, {workload.points:,} points")
            times = {}
            for label, variant in variants.items():
                times[label] = measure(training_step(name, task, workload, *variant))
                print(f"  {label:<18}{times[label]:7.3f} s{times['plain'] / times[label]:7.1f}x", flush=True)


if __name__ == "__main__":
    main()
