"""MLMSPT, and the transformers' other tasks and options, on the GPU."""

import copy

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

import fullpoint as fp
from fullpoint_core.layers.self_attention import SelfAttention
from fullpoint_core.networks.base import TASKS
from tests.core.parity import assert_matches_plain, observe, scramble
from tests.gpu.machine import DEVICE, batch_of

FUSED = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION]
SHALLOW = {"depths": (1, 1), "widths": (32, 64), "neighbours": (8, 16)}
each_precision = pytest.mark.parametrize("half", [False, True], ids=["float32", "bfloat16"])
each_network = pytest.mark.parametrize(
    ("name", "options"),
    [
        ("mlmspt", {}),
        ("fptransformer", SHALLOW | {"path": "kernels"}),
        ("point_transformer", SHALLOW | {"path": "portable"}),
    ],
    ids=["mlmspt", "kernels", "portable"],
)


def network_for(name, task, options):
    return fp.create_model(name, task, in_channels=3, classes=8, dropout=0, **options)


def categories(task, clouds):
    return {"category": torch.arange(clouds, device=DEVICE)} if task == "parts" else {}


def assert_network_matches_plain(network, task):
    sizes = [300, 300, 3, 129, 64, 500]
    pos, batch, extra = torch.rand(sum(sizes), 3), batch_of(sizes), categories(task, len(sizes))

    def call(network, x):
        return network(pos.to(x.device), x, batch, **extra)

    expected = observe(scramble(network), pos, call, path="plain", dtype=torch.float64)
    actual = observe(network, pos, call, path=network.path, device=DEVICE)
    gradients = [key for key in expected if "gradient" in key]
    for keys, tolerance in (["output", "inference"], 1e-3), (gradients, 0.05):
        seen, wanted = (torch.cat([values[key].flatten() for key in keys]) for values in (actual, expected))
        assert (seen - wanted).norm() < tolerance * wanted.norm()


@each_precision
@pytest.mark.parametrize(
    ("channels", "heads", "narrow"), [(64, 1, 16), (320, 4, None), (960, 4, None), (30, 3, 3)]
)
def test_self_attention_is_fused_and_matches_plain(half, channels, heads, narrow):
    sizes = 256, 256, 1, 77
    layer, x = SelfAttention(channels, heads, narrow), torch.randn(sum(sizes), channels)
    options = {"path": "auto", "device": DEVICE, "half": half, "tolerance": 0.03 if half else 1e-3}
    with sdpa_kernel(FUSED):  # torch raises if only its own plain attention takes these shapes
        assert_matches_plain(layer, x, lambda layer, x: layer(x, sizes), **options)


@each_precision
def test_mlmspt_holds_no_matrix_of_all_pairs(half):
    """The whole step takes less than the last layer's four matrices alone would, in bfloat16."""
    pos, network = torch.rand(32_768, 3, device=DEVICE), network_for("mlmspt", "normals", {}).to(DEVICE)
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    with torch.autocast(DEVICE, torch.bfloat16, enabled=half):
        out = network(pos, pos)
    out[:, 0].sum().backward()
    assert torch.cuda.max_memory_allocated() - before < 4 * 2 * len(pos) ** 2


@each_network
@pytest.mark.parametrize("task", TASKS)
def test_a_task_matches_plain(name, options, task):
    assert_network_matches_plain(network_for(name, task, options), task)


@pytest.mark.parametrize(
    "options",
    [
        {"position": "global"},
        *({"encoder": "sinusoidal", "position": scope} for scope in ("local", "global", "full")),
        {"downsampling": "gds"},
        {"middle_channels": (2, 16)},
    ],
    ids=str,
)
def test_an_option_matches_plain(options):
    network = network_for("fptransformer", "segmentation", SHALLOW | options | {"path": "kernels"})
    assert_network_matches_plain(network, "segmentation")


@each_network
@each_precision
@pytest.mark.parametrize("task", ["classification", "normals", "parts"])
def test_a_step_can_be_captured_and_replayed(name, options, half, task):
    """Capture fails if the step waits for the GPU or copies from the host."""
    network = network_for(name, task, options).to(DEVICE)
    pos, extra = torch.rand(8 * 256, 3, device=DEVICE), categories(task, 8)
    pyramid, features = network.layout.build(pos, batch_of([256] * 8)), pos.clone()

    def step(network):
        network.zero_grad()
        with torch.autocast(DEVICE, torch.bfloat16, enabled=half, cache_enabled=False):
            out = network(pos, features, pyramid=pyramid.to(DEVICE), **extra)
        out[:, 0].float().square().mean().backward()
        return out.detach().float()

    twin, graph = copy.deepcopy(network), torch.cuda.CUDAGraph()
    step(twin)  # compiles
    with torch.cuda.graph(graph):
        out = step(network)
    features.uniform_()
    graph.replay()
    expected = step(twin)
    assert (out - expected).norm() < (0.1 if half else 1e-3) * expected.norm()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())
