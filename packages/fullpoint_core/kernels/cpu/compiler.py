"""How CPU kernels are compiled and spread over threads."""

import ctypes
import hashlib
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import torch
from llvmlite import ir
from numba.extending import intrinsic

# Numba's cache notices edits to a function's own file only, and kernels call across files.
_SOURCES = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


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

    A pool of our own would fight those threads, which spin after each torch operation.
    """
    if parts == 1:
        task(0)
        return
    threads = torch.get_num_threads()
    if getattr(_caller, "threads", None) != threads:
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        torch.set_num_threads(threads)  # Numba resizes the shared pool when it starts
        _caller.threads = threads
    # ctypes swallows exceptions. A part that leaves no outcome was hit by Ctrl-C on its way in.
    outcomes: list[object] = [KeyboardInterrupt()] * parts
    job = task, outcomes
    with _pool:  # without OpenMP, Numba has a pool that two callers at once would crash
        _spread(_RUN_PART, id(job), parts)
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome


@ctypes.CFUNCTYPE(None, ctypes.py_object, ctypes.c_int64)
def _run_part(job: tuple[Callable[[int], object], list[object]], part: int) -> None:
    task, outcomes = job
    try:
        outcomes[part] = task(part)
    except BaseException as error:
        outcomes[part] = error


_RUN_PART = ctypes.cast(_run_part, ctypes.c_void_p).value
_caller, _pool = threading.local(), threading.Lock()


def _leave_the_pool() -> None:
    """OpenMP does not survive a fork, so a child works on one thread, as a loader worker does."""
    if _spread.signatures:
        torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_the_pool)


@intrinsic
def _call(typing: Any, address: Any, job: Any, part: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 2)
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), values[1:])
        return context.get_dummy_value()

    return numba.none(numba.int64, numba.int64, numba.int64), emit


@numba.njit(cache=True, nogil=True, parallel=True)
def _spread(address: int, job: int, parts: int) -> None:
    for part in numba.prange(parts):
        _call(address, job, part)
