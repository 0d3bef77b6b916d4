"""spconv, with its own kernel maps. It has no bfloat16, so it computes in the weights' type."""

import math
from typing import Any

import torch
from spconv.core import ConvAlgo
from spconv.cppconstants import CPU_ONLY_BUILD
from spconv.pytorch import SparseConvTensor
from spconv.pytorch.conv import SparseConvolutionBase
from torch import Tensor

from fullpoint_core.errors import InputError
from fullpoint_core.precision import full_precision
from fullpoint_sparse.grid import keys_of
from fullpoint_sparse.kernel_map import KernelMap

if CPU_ONLY_BUILD:
    raise InputError(
        "This is spconv's CPU wheel, which gives wrong results on more than one thread. Run `pip uninstall "
        "spconv cumm` and `pip install spconv-cu118`, which also runs on a CPU. Or use engine='builtin'."
    )


class Convolver:
    def __init__(self, kernel_map: KernelMap) -> None:
        self.map, grid = kernel_map, kernel_map.source
        if not grid.cells.is_cuda and grid.clouds * math.prod(grid.shape) >= 2**31:
            raise InputError(
                f"{grid.clouds} grids of {grid.shape} voxels overflow spconv's 32-bit keys on a CPU. "
                "Use engine='builtin', or fewer clouds in a batch."
            )
        self.source = SparseConvTensor(grid.cells[:, :0], grid.cells.contiguous(), grid.shape, grid.clouds)
        self.coarse: tuple[Any, Tensor] | None = None  # the last strided output, and the order that sorts it

    def __call__(self, x: Tensor, weight: Tensor, transposed: bool) -> Tensor:
        if self.map.coarse is None:  # transposing a submanifold convolution mirrors its window
            self.source = self._run(self.source, x, weight.flip(0, 1, 2) if transposed else weight, subm=True)
            return self.source.features
        if not transposed:
            out = self._run(self.source, x, weight)
            self.coarse = out, keys_of(out.indices, self.map.coarse.shape).argsort()
            return out.features.index_select(0, self.coarse[1])
        if self.coarse is None:  # spconv can only turn round a map that it has used
            self(weight.new_zeros(len(self.map.source), weight.shape[4]), weight.detach().mT, False)
        assert self.coarse is not None
        coarse, order = self.coarse
        return self._run(coarse, x.index_select(0, order.argsort()), weight, inverse=True).features

    def _run(self, cells: Any, x: Tensor, weight: Tensor, **kind: bool) -> Any:
        window = self.map.window
        layer = SparseConvolutionBase(  # what its modules run, without weights of their own
            3,
            *weight.shape[3:],
            *map(list, (window.size, window.stride, window.padding)),
            indice_key="map",
            algo=None if x.is_cuda else ConvAlgo.Native,
            **kind,
        )
        filters = weight.permute(4, 0, 1, 2, 3).contiguous()
        with full_precision(x):
            inputs = cells.replace_feature(x)
            return layer._conv_forward(torch.is_grad_enabled(), inputs, filters, bias=None)
