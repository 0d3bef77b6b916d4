"""`portable.match` as one merge of sorted lists for each column. It reads memory in order, with no table."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from fullpoint_core.kernels.cpu.compiler import in_parallel, kernel, split


def match(keys: Tensor, corners: Tensor, columns: Sequence[int], height: int) -> list[Tensor]:
    lists, spans = (keys.contiguous().numpy(), corners.contiguous().numpy()), split(len(columns))
    found: list[list[Tensor]] = [[] for _ in spans]

    def match_some(part: int) -> None:
        pairs = np.empty((height, 2, len(corners)), np.int32)
        for column in columns[slice(*spans[part])]:
            counts = np.zeros(height, np.int64)
            _merge(pairs, counts, *lists, column)
            found[part] += [torch.from_numpy(pairs[z, :, :count].copy()) for z, count in enumerate(counts)]

    in_parallel(match_some, len(spans))
    return [pairs for part in found for pairs in part]


@kernel
def _merge(pairs: np.ndarray, counts: np.ndarray, keys: np.ndarray, corners: np.ndarray, column: int) -> None:
    first = 0
    for target in range(len(corners)):
        lowest = corners[target] + column
        while first < len(keys) and keys[first] < lowest:
            first += 1
        for source in range(first, len(keys)):
            z = keys[source] - lowest
            if z >= len(counts):
                break
            pairs[z, 0, counts[z]], pairs[z, 1, counts[z]] = source, target
            counts[z] += 1
