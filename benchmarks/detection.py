"""A training step and one scene for each detector, untrained and at its published size, on generated data.

A step goes from a prepared scene to new weights, and a scene from its sampled points to boxes. "Around" is
the share spent around the network: on drawing the step's sample, neighbour search, target assignment, the
loss and the choice of boxes. Each figure is the best of a few runs after a first one.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import torch

from fullpoint.hardware import choose_device
from fullpoint.settings import Experiment, Recipe
from fullpoint.tasks import class_of
from fullpoint.training.optimizers import create_optimizer
from fullpoint_core.geometry.index import index_for
from fullpoint_core.packed import PackedClouds
from fullpoint_datasets.catalogue import DATA_SETS

REPEATS = 3


class Case(NamedTuple):
    network: str
    backbone: str
    dataset: str
    points: int
    augmentations: tuple[str, ...]
    around: Sequence[str] = ()  # functions of its own that count as around the network, as `mock.patch` names


STAND_INS: dict[str, dict[str, Any]] = {
    "scannet": {"train": 1, "val": 1, "spacing": 0.04},
    "kitti": {"train_frames": 8, "val_frames": 1},
}
CASES = [
    Case(network, backbone, "scannet", points, ("flip", "turn_slightly"))
    for network, points in (("votenet", 40_000), ("groupfree", 50_000))
    for backbone in ("pointnet2", "fptransformer")
]
_AROUND_REGIONS = (
    "fullpoint_core.geometry.pyramid.build_pyramid",
    "fullpoint_detection.driving.detector.TwoStageDetector.choose_regions",
    "fullpoint_detection.driving.region_network.RegionNetwork.pool",
    "fullpoint_sparse.grid_pooling.ball_query",
)
CASES += [
    Case(network, backbone, "kitti", points, (pasting, "flip_sideways", "turn"), _AROUND_REGIONS)
    for network, points, pasting in (
        ("pointrcnn", 16_384, "top_up_objects"),
        ("pvrcnn", 200_000, "add_objects"),
    )
    for backbone in ("pointnet2", "fptransformer")
]


class Stopwatch:
    """Adds up the time spent in the functions that it watches. Calls within such a call count once."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.seconds, self.running = device, 0.0, False

    def now(self) -> float:
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    def watching(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def watched(*arguments: Any, **options: Any) -> Any:
            if self.running:
                return function(*arguments, **options)
            start, self.running = self.now(), True
            result = function(*arguments, **options)
            self.seconds, self.running = self.seconds + self.now() - start, False
            return result

        return watched

    def report(self, work: Callable[[], None]) -> str:
        runs = []
        for _ in range(1 + REPEATS):
            start, self.seconds = self.now(), 0.0
            work()
            runs.append((self.now() - start, self.seconds))
        total, around = min(runs[1:])
        return f"{1000 * total:8.0f} ms{around / total:8.0%}"


@contextmanager
def watched(watch: Stopwatch, case: Case, task: Any, network: Any) -> Iterator[None]:
    index_type, _ = index_for(torch.zeros(1, 3, device=watch.device), "auto")
    methods = [(task, "draw"), (task, "collate"), (type(network.layout), "build")]
    methods += [(network, "loss"), (network, "detect")]
    methods += [(index_type, name) for name in ("__init__", "nearest", "ball", "farthest")]
    with ExitStack() as stack:
        for owner, name in methods:
            stack.enter_context(mock.patch.object(owner, name, watch.watching(getattr(owner, name))))
        for name in case.around:
            stack.enter_context(mock.patch(name, watch.watching(resolve_name(name))))
        yield


def measure(case: Case, data: Any, device: torch.device) -> str:
    recipe = Recipe(
        optimizer="adamw", learning_rate=1e-4, crop_points=case.points, augmentations=case.augmentations
    )
    experiment = Experiment(
        name="benchmark",
        budget="paper",
        dataset=case.dataset,
        test="val",
        task="detection",
        network=case.network,
        options={"backbone": case.backbone},
        recipe=recipe,
    )
    torch.manual_seed(0)
    task = class_of("training", experiment)(experiment, data)
    network = task.new_network().to(device)
    optimizer, watch = create_optimizer(network, recipe), Stopwatch(device)

    def draw() -> Any:
        return task.draw(task.scenes[0], np.random.default_rng(0), case.points)

    def step() -> None:
        optimizer.zero_grad()
        task.measure(network.train(), task.collate([draw()], network.layout).to(device))["loss"].backward()
        optimizer.step()

    sample = draw()
    cloud = PackedClouds.pack([sample.pos], [sample.features])

    @torch.no_grad()
    def scene() -> None:
        network.detect(network.eval()(cloud.pos.to(device), cloud.features.to(device)))

    with watched(watch, case, task, network):
        return f"{len(sample.pos):8,}{watch.report(step)}{watch.report(scene)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", metavar="NETWORK", help="all by default")
    parser.add_argument("--device", default="cpu", type=choose_device)
    options = parser.parse_args()
    if unknown := set(options.networks) - {case.network for case in CASES}:
        parser.error(f"there is no detector {unknown.pop()!r}.")
    print(f"{'':26}{'points':>8}{'step':>11}{'around':>8}{'scene':>11}{'around':>8}")
    with tempfile.TemporaryDirectory() as folder:
        for key, sizes in STAND_INS.items():
            cases = [c for c in CASES if c.dataset == key and c.network in (options.networks or [c.network])]
            if cases:
                DATA_SETS[key].generate(Path(folder, key), **sizes, seed=0)
                DATA_SETS[key].prepare(Path(folder, key), prepared := Path(folder, f"{key}_prepared"))
            for case in cases:
                line = measure(case, DATA_SETS[key].open(prepared), options.device)
                print(f"{case.network:11}{case.backbone:15}{line}", flush=True)


if __name__ == "__main__":
    main()
