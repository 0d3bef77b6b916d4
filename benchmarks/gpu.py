"""Speed and memory on a CUDA GPU, against the yardstick: `python -m benchmarks.gpu`."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor, nn

from benchmarks import yardstick
from fullpoint_core.geometry import plain
from fullpoint_core.geometry.pyramid import PARENTS, Pyramid, PyramidLayout, build_pyramid
from fullpoint_core.networks.transformer import create_model

DEVICE = "cuda"
LAYOUT = PyramidLayout(yardstick.NEIGHBOURS)
CLASSES = 13
CROPS_PER_DEVICE = 4
FOLD_POINTS = 204 * 30 * 100 * 80_000  # rooms outside Area 5 × visits × epochs × the most points in a crop


class Cost(NamedTuple):
    seconds: float
    memory: int  # the peak, in bytes above what was held before


def measure(work: Callable[[], object], repeat: int, warm_up: int = 2) -> Cost:
    """The median time. The first runs compile kernels and make the optimiser's state."""
    for _ in range(warm_up):
        work()
    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()
    held, times = torch.cuda.memory_allocated(), []
    for _ in range(repeat):
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return Cost(statistics.median(times), torch.cuda.max_memory_allocated() - held)


def as_levels(pyramid: Pyramid) -> list[yardstick.Level]:
    """The same neighbours, in the same cache-friendly order, as the yardstick takes them."""
    levels = [{"xyz": level.pos, "near": level.edges.near} for level in pyramid.levels]
    for level, link in zip(levels[1:], pyramid.links, strict=True):
        level.update(centres=link.pool.centres, pool=link.pool.near, parents=link.parents, shares=link.shares)
    return levels


def network_costs(name: str, half: bool, cloud: Tensor, pyramid: Pyramid, repeat: int) -> tuple[Cost, Cost]:
    """Of inference and of a training step. `name` is "yardstick" or a path."""
    network: nn.Module
    if name == "yardstick":
        network, levels = yardstick.Network().to(DEVICE), as_levels(pyramid)
        forward = partial(network, cloud[pyramid.order], levels)
    else:
        network = create_model("fptransformer", path=name).to(DEVICE)
        forward = partial(network, cloud[:, :3], cloud, pyramid=pyramid)
    forward = torch.autocast(DEVICE, torch.bfloat16, enabled=half)(forward)
    labels = torch.randint(CLASSES, (len(cloud),), device=DEVICE)
    optimiser = torch.optim.AdamW(network.parameters())

    def step() -> None:
        nn.functional.cross_entropy(forward().float(), labels).backward()
        optimiser.step()
        optimiser.zero_grad()

    training = measure(step, repeat)
    network.eval()
    with torch.no_grad():
        return measure(forward, repeat), training


def compare_networks(cloud: Tensor, repeat: int) -> dict[str, float]:
    """Prints a table, and returns the seconds of each of our training steps."""
    pyramid = build_pyramid(cloud[:, :3], None, LAYOUT).to(DEVICE)
    cloud, baseline, steps = cloud.to(DEVICE), None, {}
    print("\nNetwork against network. Ratios are to the float32 yardstick; the targets are 4× and 0.25.")
    print(f"{'':20}{'inference':>19}{'its memory':>19}{'training step':>19}{'its memory':>19}")
    for name, half in product(("yardstick", "portable", "kernels"), (False, True)):
        costs = network_costs(name, half, cloud, pyramid, repeat)
        baseline = baseline or costs
        label = f"{name}, {'bfloat16' if half else 'float32'}"
        cells = (
            f"{ours.seconds * 1e3:9.1f} ms {base.seconds / ours.seconds:5.1f}×"
            f"{ours.memory / 2**20:9.0f} MiB {ours.memory / base.memory:5.2f}"
            for ours, base in zip(costs, baseline, strict=True)
        )
        print(f"{label:20}{''.join(cells)}", flush=True)
        if name != "yardstick":
            steps[label] = costs[1].seconds
    return steps


def brute_force(pos: Tensor) -> None:
    """A pyramid's sampling and searches in plain torch, with every distance computed."""

    def search(points: Tensor, queries: Tensor, k: int) -> None:
        for part in queries.split(1024):
            plain.squared_distances(part, points).topk(min(k, len(points)), largest=False)

    search(pos, pos, LAYOUT.neighbours[0])
    fine, picks = pos, pos[plain.farthest(pos, len(pos) // LAYOUT.ratio)]
    for k in LAYOUT.neighbours[1:]:
        coarse = picks[: len(fine) // LAYOUT.ratio]
        search(coarse, coarse, k)
        search(fine, coarse, k)
        search(coarse, fine, PARENTS)
        fine = coarse


def compare_pyramids(pos: Tensor, repeat: int) -> None:
    on_gpu = pos.to(DEVICE)
    brute = measure(partial(brute_force, on_gpu), repeat=1, warm_up=0).seconds
    print(f"\nThe pyramid of that cloud\n{'brute force, GPU':20}{brute * 1e3:9.1f} ms")
    for label, points in ("kernels, GPU", on_gpu), ("kernels, CPU", pos):
        seconds = measure(partial(build_pyramid, points, None, LAYOUT, "kernels"), repeat).seconds
        print(f"{label:20}{seconds * 1e3:9.1f} ms {brute / seconds:5.1f}×")


def project_fold(steps: dict[str, float], points: int, repeat: int) -> None:
    """As if every crop were full, the loader kept up, and a batch cost the same as one cloud of its size."""
    size = points // CROPS_PER_DEVICE
    pos = torch.cat([torch.from_numpy(yardstick.room(size, seed)[:, :3]) for seed in range(CROPS_PER_DEVICE)])
    batch = torch.arange(len(pos)) // size
    on_gpu = measure(partial(build_pyramid, pos.to(DEVICE), batch, LAYOUT, "kernels"), repeat).seconds
    torch.set_num_threads(1)
    in_worker = measure(partial(build_pyramid, pos, batch, LAYOUT), repeat).seconds
    print(
        f"\nThe pyramid of {CROPS_PER_DEVICE} crops of {size:,} points: {on_gpu * 1e3:.0f} ms on the GPU, "
        f"{in_worker * 1e3:.0f} ms in one loader worker\n"
        "One fold of the paper's recipe, projected from the training step; the goal is 2 hours."
    )
    for label, seconds in steps.items():
        hours = FOLD_POINTS / points * seconds / 3600
        print(f"{label:20}{hours:9.1f} h, with {in_worker / seconds:.1f} workers busy building pyramids")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=320_000)
    parser.add_argument("--repeat", type=int, default=5)
    options = parser.parse_args()
    if options.points < 1024 or options.repeat < 1:
        parser.error("--points must be at least 1024, and --repeat at least 1.")
    if not torch.cuda.is_available():
        sys.exit("The GPU benchmark needs a CUDA GPU, and torch sees none.")

    cloud = torch.from_numpy(yardstick.room(options.points))
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, one cloud of {len(cloud):,} points")
    steps = compare_networks(cloud, options.repeat)
    compare_pyramids(cloud[:, :3].contiguous(), options.repeat)
    project_fold(steps, len(cloud), options.repeat)


if __name__ == "__main__":
    main()
