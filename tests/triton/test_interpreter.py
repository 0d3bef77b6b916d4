"""The GPU suite's parity checks, on the CPU in Triton's interpreter."""

import os
import subprocess
import sys

import pytest

pytest.importorskip("triton", reason="Triton has wheels for Linux only")


@pytest.mark.parametrize(
    "checks", ["tests/gpu/test_geometry.py", "tests/gpu/test_layers.py", "tests/gpu/test_convolution.py"]
)
def test_kernels_match_the_plain_definitions(checks, pytestconfig):
    # Triton reads the variable when it is imported, so the interpreter needs a process of its own.
    run = run_without_gpu(["pytest", checks], pytestconfig.rootpath, TRITON_INTERPRET="1")
    assert run.returncode == 0, run.stdout


@pytest.mark.parametrize("command", ["pytest tests/gpu", "benchmarks.gpu"])
def test_what_needs_a_gpu_fails_without_one(command, pytestconfig):
    run = run_without_gpu(command.split(), pytestconfig.rootpath, TRITON_INTERPRET="0")
    assert run.returncode == 1
    assert "needs a CUDA GPU" in run.stdout


def run_without_gpu(module, folder, **variables):
    return subprocess.run(
        [sys.executable, "-m", *module],
        cwd=folder,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
