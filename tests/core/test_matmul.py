import gc
import weakref

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fullpoint_core.kernels import cpu
from fullpoint_core.kernels.cpu.compiler import in_parallel
from fullpoint_core.kernels.cpu.matmul import HAS_BFLOAT16

SIZES = st.integers(1, 70)


@given(st.integers(1, 300), SIZES, SIZES, st.booleans(), st.booleans())
def test_products_of_small_whole_numbers_are_exact(rows, inputs, outputs, half, transposed):
    """They fit bfloat16 and their sums fit float32, so any misplaced element shows."""
    x, bias, grad = (
        torch.randint(-8, 9, shape).float() for shape in [(rows, inputs), (outputs,), (rows, outputs)]
    )
    weight = torch.randint(-8, 9, (outputs, inputs)).float()
    weight = weight.T.contiguous().T if transposed else weight
    leaves = [tensor.requires_grad_() for tensor in (x, weight, bias)]
    with torch.autocast("cpu", enabled=half):
        actual = cpu.linear(*leaves)
    expected = x @ weight.T + bias
    assert torch.equal(actual, expected)
    grads = (torch.autograd.grad(out, leaves, grad) for out in (actual, expected))
    torch.testing.assert_close(*grads, rtol=0, atol=0)


@pytest.mark.skipif(not HAS_BFLOAT16, reason="this processor has no bfloat16")
def test_half_precision_rounds_the_operands_and_nothing_else():
    x, weight = torch.randn(50, 96), torch.randn(64, 96)
    with torch.autocast("cpu"):
        actual = cpu.linear(x, weight, None)
    torch.testing.assert_close(actual, x.bfloat16().float() @ weight.bfloat16().float().T, rtol=0, atol=1e-4)


def test_every_part_runs_once_and_its_error_reaches_the_caller():
    visits = np.zeros(5)

    def task(part):
        visits[part] += 1
        if part == 3:
            raise MemoryError("in a thread")

    with pytest.raises(MemoryError, match="in a thread"):
        in_parallel(task, 5)
    assert visits.tolist() == [1] * 5


def test_a_parallel_call_frees_its_arrays_without_the_garbage_collector():
    gc.disable()
    try:
        array = np.zeros(2)
        alive = weakref.ref(array)
        in_parallel(array.__getitem__, 2)
        del array
        assert alive() is None
    finally:
        gc.enable()
