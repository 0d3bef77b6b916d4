"""Arrays as the kernels want them: aligned, contiguous, and a whole number of vectors wide."""

import functools
import math
import threading
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fullpoint_core.kernels.cpu.simd import LANES

_HUGE = 1 << 20  # floats

T = TypeVar("T")


def whole_vectors(width: int) -> int:
    return -(-width // LANES) * LANES


def empty(*shape: int) -> np.ndarray:
    """Uninitialised float32, starting on a cache line."""
    size = math.prod(shape)
    if size < _HUGE:
        return torch.empty(shape, dtype=torch.float32, device="cpu").numpy()
    flat = np.empty(
        size + LANES, np.float32
    )  # NumPy asks for huge pages, which are far cheaper to touch first
    return flat[-flat.ctypes.data % 64 // 4 :][:size].reshape(shape)


def zeros(*shape: int) -> np.ndarray:
    return torch.from_numpy(empty(*shape)).zero_().numpy()


def scratch(make: Callable[..., T], threads: int, *sizes: int) -> list[T]:
    """One `make(*sizes)` for each thread, reused by later calls. Its contents last for one pass."""
    return _scratch(threading.get_ident(), make, threads, *sizes)


@functools.lru_cache(maxsize=64)
def _scratch(caller: int, make: Callable[..., T], threads: int, *sizes: int) -> list[T]:
    return [make(*sizes) for _ in range(threads)]


def padded(x: Tensor, rows: bool = False, columns: bool = True) -> np.ndarray:
    """`x` with zeros up to whole vectors along the chosen axes. Shares memory if it can."""
    extra = -x.shape[-1] % LANES * columns, -len(x) % LANES * rows
    x = x.detach()
    return (F.pad(x, (0, extra[0], 0, extra[1])[: 2 * x.ndim]) if any(extra) else x).contiguous().numpy()


def trimmed(x: Tensor, width: int) -> Tensor:
    """The inverse of `padded`. Never a view, which callers could not change in place."""
    return x if x.shape[1] == width else x[:, :width].clone()


def added_up(shares: np.ndarray) -> Tensor:
    """The sum of the threads' shares, along the first axis."""
    first, *others = torch.from_numpy(shares).unbind()
    return sum(others, first)
