"""Mixed precision. Under `torch.autocast` products use bfloat16; geometry and statistics stay float32."""

from typing import Literal

import torch
from torch import Tensor


def default_precision(device: torch.device | str) -> Literal["float32", "bfloat16"]:
    """bfloat16 where the hardware multiplies it natively."""
    match torch.device(device).type:
        case "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        case "cpu":
            from fullpoint_core.kernels.cpu.matmul import HAS_BFLOAT16

            native = HAS_BFLOAT16
        case _:
            native = False
    return "bfloat16" if native else "float32"


def full_precision(x: Tensor) -> torch.autocast:
    """A context that suspends autocast on the device of `x`."""
    return torch.autocast(x.device.type, enabled=False)


def mixed_precision(x: Tensor) -> bool:
    """Whether autocast is on for the device of `x`."""
    return torch.is_autocast_enabled(x.device.type)
