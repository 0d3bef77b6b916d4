"""The GPU suite. `tests/triton` runs part of it on the CPU, in Triton's interpreter, at smaller sizes."""

import pytest
import torch

from fullpoint_core import paths
from tests.gpu.machine import INTERPRETED


def pytest_report_header():
    if INTERPRETED:
        return "Triton's interpreter on the CPU: this run says nothing about a GPU"
    return f"{torch.cuda.get_device_name()}, torch {torch.__version__}" if torch.cuda.is_available() else []


@pytest.fixture(autouse=True)
def machine(monkeypatch):
    if INTERPRETED:
        monkeypatch.setitem(paths._KERNELS, "cpu", paths._KERNELS["cuda"])
        # The interpreter has no bfloat16. With few programs, each meets several tiles even in a small input.
        monkeypatch.setattr("fullpoint_core.kernels.gpu.launch.HALF", torch.float16)
        monkeypatch.setattr("fullpoint_core.kernels.gpu.launch.PROGRAMS", 2)
    elif not torch.cuda.is_available():
        pytest.exit("The GPU suite needs a CUDA GPU, and torch sees none.", returncode=1)
    torch.manual_seed(0)
