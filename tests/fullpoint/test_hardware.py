import platform
import subprocess
import sys

import pytest

BYTES = 64 << 20

# In a process of its own: after a failed allocation, as other tests make, glibc moves to another arena.
RESIDENT_BYTES = f"""
import mmap, pathlib, torch
from fullpoint.hardware import keeping_freed_memory

def show():
    print(int(pathlib.Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE)

with keeping_freed_memory():
    block = torch.ones({BYTES}, dtype=torch.uint8)
    show()
    del block
    show()
show()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators are left alone")
def test_freed_memory_is_kept_and_then_given_back():
    held, freed, afterwards = map(
        int, subprocess.check_output([sys.executable, "-c", RESIDENT_BYTES]).split()
    )
    assert freed > held - BYTES / 2 > afterwards
