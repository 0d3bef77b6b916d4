"""How the benchmarks take time and memory. It imports no torch, so that a caller can set up OpenMP first."""

import math
import resource
import sys
import time
import timeit
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import nn


def seconds(work: Callable[[], object], repeat: int = 5) -> float:
    """The best of that many runs."""
    return min(timeit.repeat(work, number=1, repeat=repeat))


def best_within(budget: float, timed: Callable[[], float], *, least: int = 1, most: float = 5) -> float:
    """The least that `timed` returns, in as many runs as start within `budget` seconds."""
    times = [timed() for _ in range(least)]
    while sum(times) < budget and len(times) < most:
        times.append(timed())
    return min(times)


def peak_bytes() -> int:
    """The most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class ForwardClock:
    """Adds up the time that a network on the CPU spends in its forward passes, and the points in them."""

    def __init__(self, network: "nn.Module") -> None:
        self.seconds, self.points, self._entered = 0.0, 0, math.nan
        network.register_forward_pre_hook(self._enter)
        network.register_forward_hook(self._leave)

    def _enter(self, *_: object) -> None:
        self._entered = time.perf_counter()

    def _leave(self, network: object, inputs: tuple, outputs: object) -> None:
        self.seconds += time.perf_counter() - self._entered
        self.points += len(inputs[0])
