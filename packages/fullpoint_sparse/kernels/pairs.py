"""What the passes read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

from torch import Tensor

from fullpoint_core.packed import Movable


@dataclass(frozen=True)
class Pairs(Movable):
    """The rows that each offset of a window joins. Within an offset, both lists strictly ascend."""

    sources: Tensor  # (P,) int32
    targets: Tensor  # (P,) int32
    starts: tuple[int, ...]  # offset k has the pairs from starts[k] to starts[k + 1]
    bounds: Tensor  # the same numbers for kernels; reading them back from a GPU would make the host wait

    def swapped(self) -> Self:
        return replace(self, sources=self.targets, targets=self.sources)

    def by_offset(self) -> Iterator[tuple[int, Tensor, Tensor]]:
        """Each offset that joins anything, with its sources and targets."""
        for offset, (start, stop) in enumerate(pairwise(self.starts)):
            if start < stop:
                yield offset, self.sources[start:stop], self.targets[start:stop]
