"""Where the suite is running."""

import os

import torch

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
DEVICE = "cpu" if INTERPRETED else "cuda"


def on_gpu(*cases):
    """Cases that would take the interpreter too long."""
    return () if INTERPRETED else cases


def batch_of(sizes):
    return torch.repeat_interleave(torch.tensor(sizes))
