"""The device and precision that `auto` stands for, how memory is kept, and what to say when it runs out."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from fullpoint.settings import Precision
from fullpoint_core.errors import InputError
from fullpoint_core.precision import default_precision

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # glibc's numbers for the settings of mallopt


def choose_device(name: str = "auto") -> torch.device:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    present = ["cpu"]
    if accelerator is not None:
        indices = range(torch.accelerator.device_count())
        present += [accelerator.type, *(f"{accelerator.type}:{index}" for index in indices)]
    if name == "auto":
        # Apple's GPU has to be asked for: the CPU has kernels and it has none.
        return torch.device("cuda" if "cuda" in present else "cpu")
    if name not in present:
        raise InputError(f"This machine has no device {name!r}. Set device to auto, {', '.join(present)}.")
    return torch.device(name)


def choose_precision(name: Precision, device: torch.device) -> Precision:
    return default_precision(device) if name == "auto" else name


@contextmanager
def keeping_freed_memory(wanted: bool = True) -> Iterator[None]:
    """glibc returns each large tensor to the system, so every step would fault its pages in again.

    This suits steps of one shape, whose tensors fit the holes that the last step left.
    """
    if not wanted or platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_MAX, 0)
    libc.mallopt(_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:  # the settings cannot be read; these are what glibc settles on by itself
        libc.mallopt(_MMAP_MAX, 65536)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_TRIM_THRESHOLD, 64 << 20)
        libc.malloc_trim(ctypes.c_size_t(0))


@contextmanager
def naming_the_cure_for_memory(cure: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # On the CPU, torch has no error class for it. A loader worker's error arrives as its text.
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error):
            raise InputError(f"Out of memory. {cure}.") from error
        raise
