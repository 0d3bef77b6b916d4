"""MLMSPT against its equations in loops, and its promise to hold no N × N matrix."""

import math

import pytest
import torch
from torch.profiler import profile

from fullpoint_core.errors import InputError
from fullpoint_core.geometry import plain
from fullpoint_core.layers.self_attention import SelfAttention
from fullpoint_core.networks.mlmspt import create_model
from fullpoint_core.paths import use_path
from tests.core.parity import assert_matches_plain, observe, scramble

SMALL = {"in_channels": 3, "width": 8, "heads": 2, "head_widths": (32, 16, 16), "dropout": 0}
ABLATIONS = {  # Table 3
    "baseline": {"ppt": False, "mlt": False, "mst": False},
    "ppt": {"mlt": False, "mst": False},
    "ppt mlt": {"mst": False},
    "ppt mst": {"mlt": False},
    "whole": {},
}

EMBEDDING = 3 * 64 + 64 * 64 + 2 * 2 * 64
PPT, MLT, MST = 3 * 4 * 64 * (16 + 16 + 64), 3 * 3 * 320**2, 3 * 960**2
CLASSIFIER = 2048 * 512 + 512 * 256 + 257 * 40 + 2 * (1024 + 512 + 256)
PYRAMID = 3 * EMBEDDING + PPT + 960 * 1024 + CLASSIFIER


@pytest.mark.parametrize(
    ("options", "parameters"),
    [
        (ABLATIONS["baseline"], EMBEDDING + 64 * 1024 + CLASSIFIER),
        (ABLATIONS["ppt"], PYRAMID),
        (ABLATIONS["ppt mlt"], PYRAMID + MLT),
        (ABLATIONS["ppt mst"], PYRAMID + MST),
        (ABLATIONS["whole"], 5_950_312),
        ({"task": "parts", "classes": 50}, 6_510_962),
    ],
)
def test_parameter_counts(options, parameters):
    with torch.device("meta"):
        network = create_model(
            "mlmspt", **{"task": "classification", "in_channels": 3, "classes": 40} | options
        )
    assert sum(weight.numel() for weight in network.parameters()) == parameters


def attend_by_loops(layer, x, narrow):
    """Eq. 1 to 4 and 6 to 10, for one cloud."""
    wide, out = x.shape[1] // layer.heads, x.clone()
    for head, weight in enumerate(layer.qkv.weight.chunk(layer.heads)):
        q, k, v = (x @ part.T for part in weight.split([narrow, narrow, wide]))
        for i in range(len(x)):
            powers = [(q[i] @ key / math.sqrt(wide)).exp() for key in k]
            mean = sum(power * value for power, value in zip(powers, v, strict=True)) / sum(powers)
            out[i, head * wide : (head + 1) * wide] += mean
    return out


@pytest.mark.parametrize(("heads", "narrow"), [(1, 2), (3, 4)])
def test_attention_follows_its_equations(heads, narrow):
    layer, x, sizes = SelfAttention(12, heads, narrow).double(), torch.randn(11, 12).double(), (4, 4, 3)
    use_path(layer, "plain")
    expected = torch.cat([attend_by_loops(layer, cloud, narrow) for cloud in x.split(sizes)])
    torch.testing.assert_close(layer(x, sizes), expected)


@torch.no_grad()
def test_the_network_follows_its_equations():
    pos = torch.rand(13, 3)
    network = scramble(create_model("mlmspt", "classification", path="plain", **SMALL)).double().eval()
    spread = []
    for branch, count in zip(network.branches, (13, 6, 3), strict=True):
        points = pos[plain.farthest(pos, count)].double()
        levels = [branch.embed(branch.stem(points))]
        for layer in branch.ppt:
            levels.append(attend_by_loops(layer, levels[-1], 2))
        x = attend_by_loops(branch.mlt, torch.cat(levels, 1), 20)
        distances, near = torch.cdist(pos.double(), points).topk(3, largest=False)
        closeness = 1 / (distances + 1e-8)
        spread.append((x[near] * closeness[..., None]).sum(1) / closeness.sum(1, keepdim=True))
    x = network.widen(attend_by_loops(network.mst, torch.cat(spread, 1), 60))
    expected = network.head(torch.cat([x.amax(0), x.mean(0)])[None])
    torch.testing.assert_close(network(pos, pos), expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"path": "portable", "dtype": torch.float64, "tolerance": 1e-9},
        {"path": "kernels", "tolerance": 1e-5},
        {"path": "kernels", "half": True, "tolerance": 0.02},
    ],
    ids=["portable", "kernels", "bfloat16"],
)
@pytest.mark.parametrize(
    ("channels", "heads", "narrow", "sizes"),
    [(64, 1, 16, (1, 300, 17, 17)), (160, 2, None, (128, 129)), (30, 3, None, (5, 63)), (16, 1, 40, (50,))],
)
def test_attention_matches_plain(options, channels, heads, narrow, sizes):
    layer, x = SelfAttention(channels, heads, narrow), 2 * torch.randn(sum(sizes), channels)
    assert_matches_plain(layer, x, lambda layer, x: layer(x, sizes), **options)


def test_large_scores_do_not_overflow():
    layer, x = SelfAttention(32, 2), 30 * torch.randn(40, 32)
    assert_matches_plain(layer, x, lambda layer, x: layer(x, (40,)), path="kernels", tolerance=1e-3)


def test_a_non_finite_feature_is_not_hidden_and_stays_in_its_cloud():
    x = torch.randn(50, 16)
    x[7, 2] = torch.nan
    out = SelfAttention(16, 1)(x, (30, 20))
    assert out[:30].isnan().all() and out[30:].isfinite().all()


def test_the_kernel_never_sees_the_sizes_of_other_clouds():
    with pytest.raises(InputError, match="features for 50 points, and the clouds have 60"):
        SelfAttention(16, 1)(torch.randn(50, 16), (30, 30))


def test_threads_change_no_bit_of_attention(use_threads):
    subject = SelfAttention(32, 2), torch.randn(250, 32), lambda layer, x: layer(x, (150, 1, 99))
    seen = []
    for threads in 1, 4:
        use_threads(threads)
        seen.append(observe(*subject, path="kernels"))
    assert all(torch.equal(seen[0][name], seen[1][name]) for name in ("output", "gradient of the input"))


@pytest.mark.parametrize("options", [*ABLATIONS.values(), {"layer_norm": True}], ids=[*ABLATIONS, "norm"])
def test_every_switch_reaches_every_weight_and_matches_plain(options):
    pos, batch = torch.rand(90, 3), torch.repeat_interleave(torch.tensor([20, 30, 40]))
    network = scramble(create_model("mlmspt", "classification", **SMALL, **options))
    assert_matches_plain(network, pos, lambda net, x: net(pos, x, batch), path="auto", tolerance=2e-2)


@pytest.mark.parametrize(
    ("path", "half"), [("plain", False), ("portable", False), ("portable", True), ("auto", False)]
)
def test_only_the_plain_path_holds_a_matrix_of_all_pairs(path, half, monkeypatch, use_threads):
    """The largest allocation of a training step and of inference, against 2 bytes for each pair."""
    use_threads(1)  # torch's fused attention has a block of scratch for each thread
    monkeypatch.setattr("fullpoint_core.kernels.cpu.arrays._HUGE", math.inf)  # torch then sees every array
    pos, network = torch.rand(1500, 3), create_model("mlmspt", "normals", path=path, **SMALL)
    with profile(profile_memory=True) as seen, torch.autocast("cpu", enabled=half):
        network(pos, pos)[:, 0].sum().backward()
        with torch.no_grad():
            network.eval()(pos, pos)
    largest = max(event.nbytes() for event in seen.profiler.kineto_results.events())
    assert (largest >= 2 * len(pos) ** 2) == (path == "plain")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "detection"}, "Unknown task 'detection'"),
        ({"widths": [64]}, "Unknown option 'widths'.*width"),
        ({"classes": 0}, "classes must be a whole number"),
        ({"ppt": "no"}, "ppt must be true or false"),
        ({"width": 0}, "width must be a whole number"),
        ({"heads": 3}, "heads must divide the 320 channels"),
        ({"head_widths": [64]}, "two entries or more"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        create_model("mlmspt", **options)
