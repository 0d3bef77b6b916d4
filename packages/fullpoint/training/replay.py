"""Forward and backward as one CUDA graph. A batch of shapes is too small to hide thousands of launches."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from fullpoint.tasks.base import Batch

Measures = dict[str, Tensor]

_EAGER_STEPS = 2  # kernels compile and libraries make their handles, which a capture cannot do


class ReplayedStep:
    """Gives a batch's measures, and leaves its gradients in the network. Nothing may reset those."""

    def __init__(self, network: nn.Module, measure: Callable[[Batch], Measures]) -> None:
        self.network, self.measure = network, measure
        self.stream, self.graph, self.calls = torch.cuda.Stream(), torch.cuda.CUDAGraph(), 0

    def __call__(self, batch: Batch) -> Measures:
        self.calls += 1
        if self.calls <= _EAGER_STEPS:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                measures = self._step(batch)
            torch.cuda.current_stream().wait_stream(self.stream)
            return measures

        if self.calls == _EAGER_STEPS + 1:
            self.inputs = batch.tensors()
            # The loader's thread goes on pinning memory meanwhile.
            with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                self.measures = self._step(batch)
        for kept, new in zip(self.inputs, batch.tensors(), strict=True):
            assert kept.shape == new.shape
            kept.copy_(new)
        self.graph.replay()
        return {name: value.clone() for name, value in self.measures.items()}

    def _step(self, batch: Batch) -> Measures:
        self.network.zero_grad()
        # A cast of the weights that autocast kept from an earlier step would be replayed for ever.
        with torch.autocast(
            "cuda", torch.bfloat16, enabled=torch.is_autocast_enabled("cuda"), cache_enabled=False
        ):
            measures = self.measure(batch)
        with torch.autocast("cuda", enabled=False):
            measures["loss"].backward()
        return {name: value.detach() for name, value in measures.items()}
