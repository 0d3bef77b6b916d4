import mmap
import platform
from pathlib import Path

import pytest
import torch

from fullpoint.hardware import keeping_freed_memory

BYTES = 64 << 20


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators are left alone")
def test_freed_memory_is_kept_and_then_given_back():
    with keeping_freed_memory():
        block = torch.ones(BYTES, dtype=torch.uint8)
        held = resident_bytes()
        del block
        assert resident_bytes() > held - BYTES / 2
    assert resident_bytes() < held - BYTES / 2
