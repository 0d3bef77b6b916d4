"""What the engines are held to: dense convolution, and the built-in engine on whole networks."""

import os
from functools import partial
from importlib.util import find_spec

import pytest
import torch
from torch.nn import functional as F

from fullpoint_sparse.grid import Grid, Window
from fullpoint_sparse.kernel_map import KernelMap
from tests.sparse.with_engines import ENGINES

WINDOWS = {
    "submanifold": Window.cube(3),
    "submanifold-5": Window.cube(5),
    "halving": Window.cube(2, stride=2),
    "strided": Window.cube(3, stride=2),
    "unpadded-z": Window((3, 3, 3), (2, 2, 2), (1, 1, 0)),
    "height-only": Window((1, 1, 3), (1, 1, 2), (0, 0, 0)),
}


def engine_case(engine, *others):
    """Skipped where it is not installed, unless this run is meant for it."""
    module, required = ENGINES[engine][0], engine in os.environ.get("FULLPOINT_REQUIRED_ENGINES", "")
    missing = pytest.mark.skipif(not (required or find_spec(module)), reason=f"{module} is not installed")
    return pytest.param(engine, *others, marks=missing)


PEERS = [engine_case(engine) for engine in ENGINES]


def random_map(name, shape=(9, 8, 10), clouds=2, share=0.2, device="cpu"):
    grid = Grid((torch.rand(clouds, *shape) < share).nonzero().int().to(device), shape, clouds)
    window = WINDOWS[name]
    return KernelMap(grid, window) if name.startswith("submanifold") else KernelMap.strided(grid, window)


def dense_convolution(kernel_map, x, weight, transposed):
    """`conv3d`, or its adjoint `conv_transpose3d`, on the whole grid, read back at the occupied cells."""
    window = kernel_map.window
    source, target = (kernel_map.source, kernel_map.target)[:: -1 if transposed else 1]
    dense = x.new_zeros(source.clouds, *source.shape, x.shape[1]).index_put(tuple(source.cells.T), x)
    dense, geometry = dense.movedim(4, 1), (None, window.stride, window.padding)
    if transposed:
        axes = zip(target.shape, window.size, window.stride, window.padding, strict=True)
        unreached = [(side + 2 * padding - size) % stride for side, size, stride, padding in axes]
        out = F.conv_transpose3d(dense, weight.permute(3, 4, 0, 1, 2), *geometry, unreached)
    else:
        out = F.conv3d(dense, weight.permute(4, 3, 0, 1, 2), *geometry)
    assert out.shape[2:] == target.shape
    return out.movedim(1, 4)[tuple(target.cells.T)]


def operands(kernel_map, inputs, outputs, transposed=False):
    """Features, weights and the gradient of the output, on the CPU."""
    rows = [len(kernel_map.source), len(kernel_map.target)][:: -1 if transposed else 1]
    weight = torch.randn(*kernel_map.window.size, inputs, outputs)
    return torch.randn(rows[0], inputs), weight, torch.randn(rows[1], outputs)


def with_gradients(convolve, x, weight, grad, transposed=False):
    x, weight = x.detach().requires_grad_(), weight.detach().requires_grad_()
    out = convolve(x, weight, transposed)
    return [out.detach(), *torch.autograd.grad(out, (x, weight), grad)]


def assert_matches_dense(convolve, kernel_map, inputs, outputs, transposed, tolerance=1e-5):
    values, device = operands(kernel_map, inputs, outputs, transposed), kernel_map.source.cells.device
    oracle = partial(dense_convolution, kernel_map.to("cpu"))
    expected = with_gradients(oracle, *(value.double() for value in values), transposed)
    found = with_gradients(convolve, *(value.to(device) for value in values), transposed)
    assert_all_close(found, expected, tolerance)


def assert_all_close(found, expected, tolerance):
    """Each tensor's error is small beside its length."""
    for i, (a, b) in enumerate(zip(found, expected, strict=True)):
        assert a.shape == b.shape
        error, length = (a.cpu().double() - b.cpu().double()).norm(), b.cpu().double().norm()
        assert error <= tolerance * length, (
            f"tensor {i} is off by {error:.3g}, and its length is {length:.3g}"
        )


def step(network, *inputs, outputs=lambda out: [out], **extras):
    """A network's outputs, then all its parameters' gradients under a fixed random loss, as one tensor."""
    torch.manual_seed(0)  # for dropout
    found, generator = outputs(network(*inputs, **extras)), torch.Generator().manual_seed(0)
    loss = sum((out * torch.randn(out.shape, generator=generator).to(out)).sum() for out in found)
    gradients = torch.autograd.grad(loss, list(network.parameters()))
    return [*(out.detach() for out in found), torch.cat([gradient.flatten() for gradient in gradients])]


def assert_same_step(found, expected):
    assert_all_close(found[:-1], expected[:-1], 1e-4)
    assert_all_close(found[-1:], expected[-1:], 3e-2)  # rounding tips a few ReLUs over, and gradients jump


def backbone_outputs(out):
    return [*out.stages, out.bird_view]


def surfaces(points, extent, clouds=2):
    """Packed clouds that each lie on a wavy sheet about the origin: positions and the cloud index."""
    xy = (torch.rand(clouds * points, 2) - 0.5) * extent
    z = 0.1 * extent * torch.sin(xy * (6 / extent)).sum(1)
    return torch.column_stack([xy, z]), torch.arange(clouds).repeat_interleave(points)
