"""A training step of each transformer classifier against its plain path, sampling and search included.

Both paths get the same weights, batch and optimiser, and keep freed memory as training does. They take turns,
and a figure is the best of three steps or more, after a whole one that is not timed.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional as F

import fullpoint as fp
from benchmarks.workloads import Workload, shapes
from fullpoint.hardware import keeping_freed_memory
from fullpoint_core.paths import Path
from fullpoint_core.precision import default_precision

NAMES = "fptransformer", "point_transformer", "mlmspt"
CLASSES = 40
SECONDS_OF_REPEATS = 4
MLMSPT_SHARE = 4  # on the CPU it gets a quarter of the clouds, to keep the run short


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


def measure(steps: list[Callable[[Workload], float]], workload: Workload) -> np.ndarray:
    """The seconds of each step."""
    rounds: list[list[float]] = []
    while len(rounds) < 4 or (np.sum(rounds[1:]) < SECONDS_OF_REPEATS and len(rounds) <= 20):
        rounds.append([step(workload) for step in steps])
    return np.min(rounds[1:], axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--clouds", type=int, default=32)
    options = parser.parse_args()
    on_cpu = options.device == "cpu"
    print(f"A training step on generated shapes of 1,024 points, on {options.device}")
    for name in NAMES:
        clouds = max(2, options.clouds // MLMSPT_SHARE) if name == "mlmspt" and on_cpu else options.clouds
        workload = shapes(clouds, np.random.default_rng(0))
        for precision in dict.fromkeys(["float32", default_precision(options.device)]):
            half = precision == "bfloat16"
            steps = [trainer(name, path, half, options.device) for path in ("plain", "kernels")]
            with keeping_freed_memory(on_cpu):
                plain, fast = measure(steps, workload)
            times = f"plain{plain:7.3f} s   ours{fast:7.3f} s{plain / fast:6.1f}x faster"
            print(f"  {name:<19}{clouds:3} clouds  {precision:<10}{times}", flush=True)


if __name__ == "__main__":
    main()
