"""The Triton kernels of sparse convolution, without a GPU: in the interpreter, and through the compiler."""

import pytest
import torch

from fullpoint_sparse.engines import Convolution
from tests.sparse.oracle import operands, random_map, with_gradients
from tests.triton.test_compilation import SHARED_MEMORY, binaries  # noqa: F401
from tests.triton.test_interpreter import run_without_gpu


def test_kernels_match_dense_convolution(pytestconfig):
    run = run_without_gpu(["pytest", "tests/gpu/test_sparse.py"], pytestconfig.rootpath, TRITON_INTERPRET="1")
    assert run.returncode == 0, run.stdout


@pytest.mark.parametrize("binaries", [90], indirect=True)
@pytest.mark.parametrize(("inputs", "outputs", "half"), [(3, 32, False), (128, 128, True)])
def test_kernels_compile_once_and_fit(binaries, inputs, outputs, half):  # noqa: F811
    torch.manual_seed(0)
    counts = []
    for share in 0.1, 0.2, 0.3:
        kernel_map = random_map("strided", share=share)
        with torch.autocast("cpu", enabled=half):
            with_gradients(Convolution(kernel_map, path="kernels"), *operands(kernel_map, inputs, outputs))
        counts.append(len(set(binaries)))
    assert counts == [2 if inputs == outputs else 3] * 3
    for binary in set(binaries):
        assert binary.metadata.shared <= SHARED_MEMORY[90]
        assert ("bf16" in binary.asm["ptx"]) == half
