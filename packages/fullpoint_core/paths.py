"""The one place that decides which implementation runs. All of them compute the same function.

plain      the equations as written, with a tensor for every edge
portable   the exact shortcuts in ordinary torch operations, for any device and float type
kernels    fused Numba kernels on the CPU, Triton kernels on CUDA; portable elsewhere
auto       kernels on the CPU, portable on other devices
"""

import importlib
from types import ModuleType
from typing import Literal, get_args

import torch
from torch import Tensor, nn

from fullpoint_core.errors import InputError

Path = Literal["auto", "plain", "portable", "kernels"]

_PATHS = get_args(Path)
_KERNELS = {"cpu": "fullpoint_core.kernels.cpu", "cuda": "fullpoint_core.kernels.gpu"}
_TRUSTED = {"cpu"}  # "cuda" joins once the GPU suite has passed on a real GPU


def check_path(path: Path) -> None:
    if path not in _PATHS:
        raise InputError(f"Unknown path {path!r}. Choose from {', '.join(_PATHS)}.")


def kernels_for(x: Tensor, path: Path) -> ModuleType | None:
    """The package of kernels that handles the device and type of `x` on this path, if there is one."""
    check_path(path)
    device = x.device.type
    wanted = path == "kernels" or (path == "auto" and device in _TRUSTED)
    if wanted and device in _KERNELS and x.dtype == torch.float32:
        return importlib.import_module(_KERNELS[device])
    return None


class Switchable(nn.Module):
    """A module with more than one implementation."""

    path: Path = "auto"


def use_path(network: nn.Module, path: Path) -> None:
    """Switch every layer of a network to one path. Weights are the same on all of them."""
    check_path(path)
    for module in network.modules():
        if isinstance(module, Switchable):
            module.path = path
