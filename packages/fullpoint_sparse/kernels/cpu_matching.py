"""`portable.match` as one merge of the two sorted lists, which reads memory in order and needs no table."""

import numpy as np
import torch
from torch import Tensor

from fullpoint_core.kernels.cpu.compiler import kernel


def match(keys: Tensor, wanted: Tensor, steps: int) -> list[Tensor]:
    found, counts = np.empty((steps, 2, len(wanted)), np.int32), np.zeros(steps, np.int64)
    _merge(found, counts, keys.contiguous().numpy(), wanted.contiguous().numpy())
    return [torch.from_numpy(found[step, :, :count]) for step, count in enumerate(counts)]


@kernel
def _merge(found: np.ndarray, counts: np.ndarray, keys: np.ndarray, wanted: np.ndarray) -> None:
    first = 0
    for target in range(len(wanted)):
        while first < len(keys) and keys[first] < wanted[target]:
            first += 1
        for source in range(first, len(keys)):
            step = keys[source] - wanted[target]
            if step >= len(counts):
                break
            found[step, 0, counts[step]], found[step, 1, counts[step]] = source, target
            counts[step] += 1
