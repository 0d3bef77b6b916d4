"""One convolution on each engine, against dense convolution."""

import sys
from types import ModuleType

import pytest
import torch

from fullpoint_core.errors import InputError
from fullpoint_core.kernels.cpu.matmul import HAS_BFLOAT16
from fullpoint_sparse.engines import Convolution, load_engine
from fullpoint_sparse.grid import Grid, Window
from fullpoint_sparse.kernel_map import KernelMap
from fullpoint_sparse.kernels import cpu
from tests.sparse.oracle import (
    PEERS,
    WINDOWS,
    assert_all_close,
    assert_matches_dense,
    operands,
    random_map,
    with_gradients,
)

ENGINES = ["builtin", *PEERS]


@pytest.fixture(autouse=True)
def every_thread_works(monkeypatch):
    monkeypatch.setattr(cpu, "_WORTH_A_THREAD", 1)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("window", WINDOWS)
def test_values_and_gradients_match_conv3d(engine, threads, transposed, window, use_threads):
    use_threads(threads)
    kernel_map = random_map(window)
    convolve = Convolution(kernel_map, engine)
    for inputs, outputs in (3, 20), (32, 16):  # the second reuses what the engine derived from the map
        assert_matches_dense(convolve, kernel_map, inputs, outputs, transposed)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("threads", [1, 2])
def test_many_tiles_match_conv3d(engine, threads, use_threads):
    use_threads(threads)
    kernel_map = random_map("submanifold", (15, 14, 13), share=0.5)
    assert len(kernel_map.source) > 2 * cpu.TILE_TARGETS
    assert_matches_dense(Convolution(kernel_map, engine), kernel_map, 48, 33, transposed=False)


@pytest.mark.parametrize("path", ["plain", "portable"])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("window", ["submanifold", "unpadded-z"])
def test_torch_paths_match_conv3d(path, transposed, window):
    kernel_map = random_map(window)
    assert_matches_dense(Convolution(kernel_map, path=path), kernel_map, 5, 7, transposed)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("window", ["submanifold", "strided"])
@pytest.mark.parametrize("cells", [0, 1])
def test_no_voxel_and_a_single_one(engine, window, cells):
    grid = Grid(torch.tensor([[0, 1, 0, 2]], dtype=torch.int32)[:cells], (4, 4, 4), 1)
    strided = KernelMap.strided(grid, WINDOWS["strided"])
    kernel_map = strided if window == "strided" else KernelMap.submanifold(grid)
    for transposed in False, True:
        assert_matches_dense(Convolution(kernel_map, engine), kernel_map, 4, 16, transposed)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_voxel_that_no_window_reaches_gets_zeros(engine):
    grid = Grid(torch.tensor([[0, 4, 4, 4]], dtype=torch.int32), (5, 5, 5), 1)
    convolve = Convolution(KernelMap.strided(grid, Window.cube(2, stride=2)), engine)
    assert convolve(torch.ones(1, 4), torch.ones(2, 2, 2, 4, 3)).shape == (0, 3)
    assert convolve(torch.ones(0, 4), torch.ones(2, 2, 2, 4, 3), True).tolist() == [[0, 0, 0]]


@pytest.mark.parametrize("half", [False, True])
def test_any_number_of_threads_gives_the_same_bits(half, use_threads):
    kernel_map = random_map("submanifold", (15, 14, 13), share=0.5)
    values, runs = operands(kernel_map, 48, 32), []
    for threads in 1, 2, 5:
        use_threads(threads)
        with torch.autocast("cpu", enabled=half):
            runs.append(with_gradients(Convolution(kernel_map), *values))
    for run in runs[1:]:
        assert all(map(torch.equal, run, runs[0]))


@pytest.mark.parametrize("path", ["kernels", "portable"])
def test_autocast_rounds_factors_and_returns_float32(path):
    kernel_map = random_map("submanifold")
    values, convolve = operands(kernel_map, 19, 48), Convolution(kernel_map, path=path)
    exact = with_gradients(convolve, *values)
    with torch.autocast("cpu"):
        rounded = with_gradients(convolve, *values)
    assert {value.dtype for value in rounded} == {torch.float32}
    assert_all_close(rounded, exact, 1e-2)
    assert torch.equal(rounded[0], exact[0]) == (path == "kernels" and not HAS_BFLOAT16)


@pytest.mark.parametrize("engine", ENGINES)
def test_operands_of_the_wrong_shape_are_refused(engine):
    kernel_map = random_map("strided")
    (x, weight, _), convolve = operands(kernel_map, 4, 16), Convolution(kernel_map, engine)
    for wrong in (x[1:], weight), (x[:, 1:], weight), (x, weight[1:]), (x, weight, True):
        with pytest.raises(InputError, match="This convolution takes"):
            convolve(*wrong)


@pytest.mark.parametrize(
    ("engine", "module", "cure"),
    [("spconv", "spconv.core", "pip install spconv-cu118"), ("minkowski", "MinkowskiEngine", "sparse.md")],
)
def test_a_missing_engine_says_how_to_install_it(engine, module, cure, monkeypatch):
    monkeypatch.delitem(sys.modules, f"fullpoint_sparse.engines.{engine}", raising=False)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=cure):
        load_engine(engine)


def test_the_cpu_wheel_of_spconv_is_refused(monkeypatch):
    wheel = ModuleType("spconv")
    vars(wheel).update(CPU_ONLY_BUILD=True, ConvAlgo=None, SparseConvTensor=None, SparseConvolutionBase=None)
    for name in "", ".core", ".cppconstants", ".pytorch", ".pytorch.conv":
        monkeypatch.setitem(sys.modules, f"spconv{name}", wheel)
    monkeypatch.delitem(sys.modules, "fullpoint_sparse.engines.spconv", raising=False)
    with pytest.raises(InputError, match="CPU wheel"):
        load_engine("spconv")


def test_an_unknown_engine_is_refused():
    with pytest.raises(InputError, match="Choose from builtin, spconv, minkowski"):
        Convolution(random_map("halving"), "torchsparse")
