"""MinkowskiEngine, with its own kernel maps. It has no bfloat16, so it computes in the weights' type."""

from typing import Any

import MinkowskiEngine as ME
import torch
from MinkowskiEngineBackend._C import ConvolutionMode, is_cuda_available
from torch import Tensor

from fullpoint_core.errors import InputError
from fullpoint_sparse.kernel_map import KernelMap


class Convolver:
    """The engine has no padding, so each target is given as the source cell on which its window is placed."""

    def __init__(self, kernel_map: KernelMap) -> None:
        cells, size = kernel_map.source.cells, kernel_map.window.size
        if cells.is_cuda and not is_cuda_available():
            raise InputError("This MinkowskiEngine was built without CUDA. Use the CPU, or engine='builtin'.")
        self.manager = ME.CoordinateManager(
            D=3,
            num_threads=torch.get_num_threads(),  # or it resizes the thread pool that it shares with torch
            coordinate_map_type=ME.CoordinateMapType.CUDA if cells.is_cuda else ME.CoordinateMapType.CPU,
        )
        self.window = ME.KernelGenerator(kernel_size=size[::-1], dimension=3)
        self.source = self.target = self._insert(cells, "source")
        if kernel_map.coarse is not None:  # it places an odd window by its middle, an even one by its corner
            middle = cells.new_tensor([0, *(side // 2 if side % 2 else 0 for side in size)])
            self.target = self._insert(kernel_map.corners() + middle, "target")

    def __call__(self, x: Tensor, weight: Tensor, transposed: bool) -> Tensor:
        function = ME.MinkowskiConvolutionTransposeFunction if transposed else ME.MinkowskiConvolutionFunction
        ends = (self.target, self.source) if transposed else (self.source, self.target)
        weight = weight.flatten(0, 2).contiguous()
        return function.apply(x, weight, self.window, ConvolutionMode.DEFAULT, *ends, self.manager)

    def _insert(self, cells: Tensor, name: str) -> Any:
        # Its offsets count fastest along the first axis, and ours along the last.
        return self.manager.insert_and_map(cells[:, [0, 3, 2, 1]].contiguous(), string_id=name)[0]
