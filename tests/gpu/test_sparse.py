"""Sparse convolution on a GPU: the built-in engine on both paths, and spconv where it is installed."""

import pytest
import torch

import fullpoint as fp
from fullpoint_core.paths import use_path
from fullpoint_sparse.engines import Convolution
from fullpoint_sparse.voxel_backbone import VoxelBackbone, VoxelLayout
from tests.gpu.machine import DEVICE, INTERPRETED, on_gpu
from tests.sparse.oracle import (
    WINDOWS,
    assert_matches_dense,
    assert_same_step,
    backbone_outputs,
    engine_case,
    random_map,
    step,
    surfaces,
)

VARIANTS = [("builtin", "kernels"), *on_gpu(("builtin", "portable"), engine_case("spconv", "auto"))]
needs_gpu = pytest.mark.skipif(INTERPRETED, reason="too slow for the interpreter")


@pytest.mark.parametrize(("engine", "path"), VARIANTS)
@pytest.mark.parametrize("transposed", [False, *on_gpu(True)])
@pytest.mark.parametrize("window", ["height-only"] if INTERPRETED else WINDOWS)
def test_values_and_gradients_match_conv3d(engine, path, transposed, window):
    kernel_map = random_map(window, share=0.9 if INTERPRETED else 0.5, device=DEVICE)
    convolve = Convolution(kernel_map, engine, path)
    for inputs, outputs in (19, 20), *on_gpu((3, 32), (128, 96)):
        assert_matches_dense(convolve, kernel_map, inputs, outputs, transposed)


@pytest.mark.parametrize(("engine", "path"), VARIANTS)
@pytest.mark.parametrize("share", [0, 0.05])
def test_autocast_and_an_empty_grid(engine, path, share):
    kernel_map = random_map("halving", share=share, device=DEVICE)
    with torch.autocast(DEVICE, torch.bfloat16):
        assert_matches_dense(Convolution(kernel_map, engine, path), kernel_map, 32, 16, False, tolerance=1e-2)


def minkunet(engine):
    return fp.create_model("minkunet", voxel_size=0.05, engine=engine), lambda out: [out]


def backbone(engine):
    layout = VoxelLayout(extent=(-4, -4, -2, 4, 4, 2), engine=engine)
    return VoxelBackbone(3, layout), backbone_outputs


@needs_gpu
@pytest.mark.parametrize(("engine", "path"), VARIANTS)
@pytest.mark.parametrize("make", [minkunet, backbone])
def test_whole_networks_match_the_cpu(engine, path, make):
    (reference, outputs), (network, _) = make("builtin"), make(engine)
    network.load_state_dict(reference.state_dict())
    use_path(network.to(DEVICE), path)
    pos, batch = surfaces(8000, 7)
    inputs = pos, torch.rand(len(pos), 3), batch
    found = step(network, *(x.to(DEVICE) for x in inputs), outputs=outputs)
    assert_same_step(found, step(reference, *inputs, outputs=outputs))


@needs_gpu
@pytest.mark.parametrize("path", ["kernels", "portable"])
def test_a_step_with_a_loaders_maps_never_waits_for_the_gpu(path):
    network = fp.create_model("minkunet", voxel_size=0.05, path=path).to(DEVICE)
    pos, batch = surfaces(3000, 4)
    inputs = [x.to(DEVICE) for x in (pos, pos, batch, network.layout.build(pos, batch))]
    try:
        for mode in "default", "error":  # the first step compiles
            torch.cuda.set_sync_debug_mode(mode)
            with torch.autocast(DEVICE, torch.bfloat16):
                loss = network(*inputs).float().square().mean()
            loss.backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(weight.grad.isfinite().all() for weight in network.parameters())
