"""Sparse convolution, and the three engines that compute it. Weights and results are the same on all."""

import importlib
from collections.abc import Callable, Iterable
from typing import Literal, get_args

from torch import Tensor

from fullpoint_core.errors import InputError
from fullpoint_core.networks.options import check_choice
from fullpoint_core.paths import Path
from fullpoint_sparse.engines import builtin
from fullpoint_sparse.kernel_map import KernelMap

Engine = Literal["builtin", "spconv", "minkowski"]

_OPTIONAL = {  # each one's module, and how to get what it imports
    "spconv": ("fullpoint_sparse.engines.spconv", "Run `pip install spconv-cu118`, the extra [spconv]"),
    "minkowski": ("fullpoint_sparse.engines.minkowski", "Build MinkowskiEngine as docs/sparse.md describes"),
}


def check_engine(engine: Engine) -> None:
    check_choice("engine", engine, get_args(Engine))


def load_engine(engine: Engine) -> Callable[[KernelMap], Callable[[Tensor, Tensor, bool], Tensor]]:
    """Import an engine, or say how to install it."""
    check_engine(engine)
    if engine == "builtin":
        return builtin.Convolver
    module, cure = _OPTIONAL[engine]
    try:
        return importlib.import_module(module).Convolver
    except ImportError as error:
        raise InputError(
            f"The engine {engine!r} cannot be imported ({error}). {cure}. "
            "Or use engine='builtin', which takes the same weights."
        ) from error


def prepared(maps: Iterable[KernelMap], engine: Engine) -> tuple[KernelMap, ...]:
    """The maps with all that the engine lets a loader work out ahead of time."""
    return tuple(each.with_pairs() if engine == "builtin" else each for each in maps)


class Convolution:
    """One kernel map in the hands of an engine, which may keep what it derives from it."""

    def __init__(self, kernel_map: KernelMap, engine: Engine = "builtin", path: Path = "auto") -> None:
        own = engine == "builtin" or not len(kernel_map.target)  # the others fail on an empty grid
        self.map = kernel_map
        self.run = builtin.Convolver(kernel_map, path) if own else load_engine(engine)(kernel_map)

    def __call__(self, x: Tensor, weight: Tensor, transposed: bool = False) -> Tensor:
        """(sources, C) and a (*window, C, C') weight → (targets, C'). Transposed: targets → sources.

        Rows follow the cells of the map's grids. The values are those of `conv3d` or `conv_transpose3d`.
        """
        rows, size = len(self.map.target if transposed else self.map.source), self.map.window.size
        if x.ndim != 2 or len(x) != rows or weight.shape[:-1] != (*size, x.shape[1]):
            raise InputError(
                f"This convolution takes ({rows}, C) features and a weight of shape {size} + (C, C'), "
                f"not {tuple(x.shape)} and {tuple(weight.shape)}."
            )
        return self.run(x.to(weight.dtype), weight, transposed)
