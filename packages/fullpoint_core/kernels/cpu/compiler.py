"""How CPU kernels are compiled and spread over threads."""

import ctypes
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import torch

# Numba's cache notices edits to a function's own file only, and kernels call across files.
_SOURCES = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_int64)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a serial function that releases the GIL. It cannot allocate, so it counts no references."""
    function.__qualname__ += "_" + _SOURCES.hexdigest()[:8]
    return numba.njit(function, cache=True, nogil=True, error_model="numpy", _nrt=False)


def split(count: int, least: int = 1) -> list[tuple[int, int]]:
    """Even ranges over `count` items: one for each of torch's threads that would get `least` items."""
    parts = max(1, min(torch.get_num_threads(), count // least))
    return [(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


def in_parallel(task: Callable[[int], object], parts: int) -> None:
    """Call `task(0)` … `task(parts - 1)` on the OpenMP threads that torch keeps warm.

    A pool of our own would fight those threads, which spin after each torch operation. A loader worker has
    one thread, so it never gets as far as OpenMP, which does not survive a fork.
    """
    if parts == 1:
        task(0)
        return
    errors: list[BaseException] = []

    def guarded(part: int) -> None:
        try:
            task(part)
        except BaseException as error:  # ctypes would swallow it
            errors.append(error)

    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    if torch.get_num_threads() != threads:  # Numba resizes the shared pool when it starts
        torch.set_num_threads(threads)
    _spread(_Callback(guarded), parts)
    if errors:
        raise errors[0]


@numba.njit(cache=True, nogil=True, parallel=True)
def _spread(callback: Any, parts: int) -> None:
    for part in numba.prange(parts):
        callback(numba.int64(part))
