"""A training step of each transformer classifier against its plain path, sampling and search included.

Both paths get the same weights, batch and optimiser. A figure is the best of a few steps, after a small one.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional as F

import fullpoint as fp
from benchmarks.workloads import Workload, shapes
from fullpoint_core.paths import Path
from fullpoint_core.precision import default_precision

NAMES = "fptransformer", "point_transformer", "mlmspt"
CLASSES = 40
SECONDS_OF_REPEATS = 3


def trainer(name: str, path: Path, half: bool, device: str) -> Callable[[Workload], float]:
    """A function that takes one step, and returns its seconds."""
    torch.manual_seed(0)
    network = fp.create_model(name, "classification", 3, CLASSES, path=path).to(device)
    optimiser = torch.optim.Adam(network.parameters(), fused=True)

    def step(workload: Workload) -> float:
        pos, _, batch = (x.to(device) for x in workload.packed())
        labels = torch.randint(CLASSES, (len(workload.clouds),), device=device)
        start = time.perf_counter()
        pyramid = network.layout.build(pos, batch, "kernels")  # the plain path gets the fast search too
        with torch.autocast(device, torch.bfloat16, enabled=half):
            loss = F.cross_entropy(network(pos, pos, batch, pyramid), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        loss.item()  # waits for the device
        return time.perf_counter() - start

    return step


def measure(step: Callable[[Workload], float], workload: Workload) -> float:
    step(Workload("compile the kernels", workload.clouds[:2]))
    times = [step(workload)]
    while sum(times) < SECONDS_OF_REPEATS and len(times) < 20:
        times.append(step(workload))
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--clouds", type=int, default=32)
    options = parser.parse_args()
    workload = shapes(options.clouds, np.random.default_rng(0))
    print(f"{workload.name}, {workload.points:,} points, training step on {options.device}")
    for name in NAMES:
        for precision in dict.fromkeys(["float32", default_precision(options.device)]):
            plain, fast = (
                measure(trainer(name, path, precision == "bfloat16", options.device), workload)
                for path in ("plain", "kernels")
            )
            times = f"plain{plain:7.3f} s   ours{fast:7.3f} s{plain / fast:6.1f}x faster"
            print(f"  {name:<19}{precision:<10}{times}", flush=True)


if __name__ == "__main__":
    main()
