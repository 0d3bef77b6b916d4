"""Less memory for more time: run a module again in the backward pass instead of keeping its activations."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint


def recomputed(module: nn.Module, *inputs: Any) -> Tensor:
    return checkpoint(
        module, *inputs, use_reentrant=False, context_fn=lambda: (nullcontext(), _statistics_kept(module))
    )


@contextmanager
def _statistics_kept(module: nn.Module) -> Iterator[None]:
    """The second run updates copies, so that batch norm counts each batch once."""
    originals = [(part, dict(part.named_buffers(recurse=False))) for part in module.modules()]
    for part, buffers in originals:
        for name, buffer in buffers.items():
            setattr(part, name, buffer.clone())
    try:
        yield
    finally:
        for part, buffers in originals:
            for name, buffer in buffers.items():
                setattr(part, name, buffer)
