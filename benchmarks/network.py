"""FPTransformer against the yardstick: inference and a training step, neighbour search included.

Each figure comes from a new process. Time is the best of a few steps after a first one. Memory is the growth
of the process's peak once the network is built and its libraries are loaded, optimiser state included.
"""

import multiprocessing.forkserver
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

import fullpoint as fp
from benchmarks import yardstick
from benchmarks.timing import best_within, peak_bytes
from benchmarks.workloads import Workload, real_room, workloads
from fullpoint_core.precision import default_precision

YARDSTICK_TRAINS_UP_TO = 160_000  # points; it takes 85 kB for each
SECONDS_OF_REPEATS = 8


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


def forward_pass(network: nn.Module, workload: Workload) -> Callable[[], Tensor]:
    pos, features, batch = workload.packed()
    if not isinstance(network, yardstick.Network):
        return lambda: network(pos, features, batch)
    # The yardstick has no batches. It gets the clouds side by side, which spares it a loop over them.
    xyz = (pos + 3 * torch.stack([batch % 6, batch // 6, 0 * batch], 1)).numpy()
    return lambda: network(features, yardstick.pyramid(xyz))


def measure(variant: str, workload: Workload, training: bool) -> Cost:
    ours = variant != "yardstick"
    network = (
        fp.create_model("fptransformer", recompute=variant == "recompute") if ours else yardstick.Network()
    )
    optimiser = torch.optim.AdamW(network.parameters(), fused=ours or None)  # as the training loop does
    with torch.no_grad():
        forward_pass(
            network.eval(), Workload("warm-up", [np.random.default_rng(0).random((4096, 6), np.float32)])
        )()
    network.train(training)
    forward, labels = forward_pass(network, workload), torch.randint(13, (workload.points,))

    def step() -> float:
        start = time.perf_counter()
        with torch.set_grad_enabled(training), torch.autocast("cpu", enabled=variant == "bfloat16"):
            logits = forward()
        if training:
            optimiser.zero_grad()
            nn.functional.cross_entropy(logits, labels).backward()
            optimiser.step()
        return time.perf_counter() - start

    before = peak_bytes()
    step()
    return Cost(best_within(SECONDS_OF_REPEATS, step), (peak_bytes() - before) / 2**20)


def isolated(variant: str, workload: Workload, training: bool) -> Cost:
    # A fork server's children do not inherit this process's peak.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(measure, variant, workload, training).result()


def compare(workload: Workload, training: bool, variants: list[str]) -> None:
    print(f"{workload.name}, {workload.points:,} points, {'training step' if training else 'inference'}")
    fits = not training or workload.points <= YARDSTICK_TRAINS_UP_TO
    baseline = isolated("yardstick", workload, training) if fits else None
    for variant in ["yardstick"] * fits + variants:
        cost = baseline if baseline and variant == "yardstick" else isolated(variant, workload, training)
        line = f"  {variant:<10}{cost.seconds:7.2f} s{cost.seconds / workload.points * 1e6:7.1f} µs a point"
        line += f"{cost.mebibytes:7.0f} MiB"
        if baseline and cost is not baseline:
            line += (
                f"{baseline.seconds / cost.seconds:7.1f}x faster in {cost.mebibytes / baseline.mebibytes:.0%}"
            )
        print(line, flush=True)


def main() -> None:
    multiprocessing.set_forkserver_preload([])
    multiprocessing.forkserver.ensure_running()
    first, *others = workloads(real_room(__doc__))
    isolated("float32", Workload("compile the kernels", [first.clouds[0][:4096]]), True)
    half = ["bfloat16"] if default_precision("cpu") == "bfloat16" else []
    compare(first, False, ["float32", *half])
    compare(first, True, ["float32", *half, "recompute"])
    for workload in others:
        for training in False, True:
            compare(workload, training, ["float32"])


if __name__ == "__main__":
    main()
