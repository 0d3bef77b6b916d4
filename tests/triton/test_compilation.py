"""Every kernel compiles for an A100 and an H100, from the arguments that the layers really pass.

A stand-in for Triton's driver names the target, and launches stop once they have a binary.
FULLPOINT_ALL_WIDTHS=1 adds the widths that are not compiled by default, and takes some minutes.
"""

import os
import re
from types import SimpleNamespace

import pytest
import torch

from fullpoint_core import paths
from fullpoint_core.geometry.edges import Edges
from fullpoint_core.layers.downsampling import TransitionDown
from fullpoint_core.layers.position import LocalPosition
from tests.core.parity import observe
from tests.core.test_pointnet_layers import convolution
from tests.gpu.test_layers import attention, case, pooling

triton = pytest.importorskip("triton", reason="Triton has wheels for Linux only")

SHARED_MEMORY = {80: 163 * 1024, 90: 227 * 1024}  # the most that one block may have
LAYERS = [case(attention, channels=512, middle=64, k=16), case(pooling)]
if os.environ.get("FULLPOINT_ALL_WIDTHS") == "1":
    LAYERS += [
        case(attention),
        *(case(attention, channels=c, middle=c // 8, k=16) for c in (64, 128, 256)),
        *(case(attention, channels=512, middle=64, k=k) for k in (28, 128)),
        case(attention, channels=48, middle=1, k=1, position=LocalPosition),
        *(case(pooling, channels=c) for c in (64, 128, 256)),
        case(pooling, kind=TransitionDown),
    ]


@pytest.fixture(params=SHARED_MEMORY, ids="sm_{}".format)
def binaries(request, monkeypatch):
    """What each launch would have run. Outputs are left as they were allocated."""
    target = triton.backends.compiler.GPUTarget("cuda", request.param, 32)
    driver = SimpleNamespace(
        get_current_target=lambda: target,
        get_current_device=lambda: target,  # only the key of Triton's caches
        get_current_stream=lambda device: None,
    )
    launched, run = [], triton.JITFunction.run

    def compile_only(kernel, *arguments, warmup, **options):
        launched.append(run(kernel, *arguments, warmup=True, **options))

    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    monkeypatch.setattr(triton.JITFunction, "run", compile_only)
    monkeypatch.setitem(paths._KERNELS, "cpu", paths._KERNELS["cuda"])
    return launched


@pytest.mark.parametrize("half", [False, True], ids=["float32", "bfloat16"])
@pytest.mark.parametrize(("make", "options"), LAYERS)
def test_layers_compile_once_and_fit(binaries, make, options, half):
    observe(*make(**options, sizes=(37,)), path="kernels", half=half)
    first = set(binaries)
    assert "_encode_backward" in {binary.name for binary in first}
    for binary in first:
        assert binary.metadata.shared <= SHARED_MEMORY[binary.metadata.target.arch], binary.name
        for product in re.findall(r"tt\.dot .*xf32> \* .*", binary.asm["ttir"]):
            assert "tf32x3" in product, binary.name
    assert any("bf16" in binary.asm["ptx"] for binary in first) == half

    for points in 4, 64:  # left to itself, Triton compiles again for a count of 1 or a multiple of 16
        observe(*make(**options, sizes=(points,)), path="kernels", half=half)
    assert set(binaries) == first


def test_geometry_compiles_without_fused_multiply_adds(binaries):
    from fullpoint_core.kernels.gpu import Index

    for points in 1, 37, 64:
        index = Index(torch.rand(points, 3), [points])
        index.farthest([1])
        for k in 3, 8, 16, 28:
            index.nearest(index, k, ordered=False)
    assert sorted(binary.name for binary in set(binaries)) == ["sample", *["search"] * 4]
    for binary in binaries:
        # ptxas too may fuse a product and a sum, unless it is told not to.
        assert not binary.metadata.enable_fp_fusion
        assert not re.search(r"\b(fma|mad)\.\S*f32|\.ftz", binary.asm["ptx"])


def test_fpconv_and_balls_compile_once(binaries):
    from fullpoint_core.kernels.gpu import Index, blending

    for points in 4, 37, 64:
        observe(*convolution((64, 64), sizes=(points,), k=5), path="kernels")
        index = Index(torch.rand(points, 3), [points])
        index.ball(index, 0.3, points // 4, ordered=False)
        index.correlation(1)
    names = ["_blend", "_blend_backward", "_gate", "_gate_backward", "correlate", "search"]
    assert sorted(binary.name for binary in set(binaries)) == names
    assert not any(binary.metadata.enable_fp_fusion for binary in binaries if binary.name == "search")

    bank, gates, edges = (
        torch.zeros(64, 8, 128, dtype=torch.bfloat16),
        torch.zeros(8, 64),
        Edges(index.order[:, None], index.order, 64),
    )
    blending.backward(*blending.forward(bank, gates, edges), bank, gates, edges)
    assert all("bf16" in binary.asm["ttir"] for binary in binaries[-2:])
