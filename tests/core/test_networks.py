import os
import subprocess
import sys

import pytest
import torch

from benchmarks import yardstick
from fullpoint_core.errors import InputError
from fullpoint_core.geometry.pyramid import build_pyramid
from fullpoint_core.networks.transformer import (
    DOWNSAMPLINGS,
    NETWORKS,
    POSITIONS,
    create_backbone,
    create_model,
)
from tests.core.parity import assert_matches_plain, observe, scramble

SMALL = {"depths": (1, 1, 1), "widths": (32, 64, 128), "neighbours": (8, 16, 16)}
TINY = {"depths": (1, 1), "widths": (16, 32), "neighbours": (4, 8)}


def clouds(*sizes):
    return torch.rand(sum(sizes), 3), torch.rand(sum(sizes), 6), torch.repeat_interleave(torch.tensor(sizes))


def count(network):
    return sum(weight.numel() for weight in network.parameters())


@pytest.mark.parametrize(
    ("name", "options", "parameters"),
    [
        ("fptransformer", {}, 10_871_141),  # Table I: 10.9M
        ("fptransformer", {"depths": (1, 3, 9, 3, 3), "classes": 20}, 12_207_812),  # Table III: 12.2M
        ("fptransformer", {"sharing": 4}, 11_098_053),  # Table IX, case 1: 11.1M
        ("fptransformer", {"middle_channels": [8, 16, 32, 64, 128]}, 11_098_053),  # the same
        ("fptransformer", {"middle_channels": [4, 8, 16, 32, 64]}, 10_871_141),  # case 2: 10.9M
        ("fptransformer", {"middle_channels": [2, 4, 8, 16, 32]}, 10_773_021),  # case 3: 10.7M
        ("fptransformer", {"middle_channels": [8, 8, 16, 16, 32]}, 10_778_277),  # case 4: 10.7M
        ("fptransformer", {"downsampling": "gds"}, 10_512_757),  # Table X: 10.5M
        # TDS adds a (3 + C, 2C) matrix and a batch norm at each of four levels. Table X: 10.7M
        (
            "fptransformer",
            {"downsampling": "tds"},
            10_512_757 + sum((5 + c) * 2 * c for c in (32, 64, 128, 256)),
        ),
        ("point_transformer", {}, 7_767_729),  # Table I: 7.8M
    ],
)
def test_parameter_counts(name, options, parameters):
    with torch.device("meta"):
        assert count(create_model(name, **options)) == parameters


def test_the_weights_keep_the_names_that_stored_models_use():
    names = create_model("fptransformer", **SMALL).state_dict()
    assert {name.partition(".")[0] for name in names} == {
        *("stem", "down", "encoder", "context", "up", "decoder", "head")
    }
    assert {"head.0.linear.bias", "head.1.weight", "decoder.0.attention.position.lift.norm.bias"} < set(names)


def as_yardstick(network):
    """The baseline, which shares no code with our layers, holding our network's weights."""
    twin = yardstick.Network()

    def copy(theirs, ours):
        for target, source in zip(theirs.state_dict().values(), ours.state_dict().values(), strict=True):
            target.copy_(source)

    def copy_position(theirs, ours):
        copy(theirs.lift, torch.nn.Sequential(ours.lift, ours.widen))
        copy(theirs.relate, torch.nn.Sequential(ours.relate, ours.decode))

    blocks = lambda encoder, decoder: [*(block for level in encoder for block in level), *decoder]  # noqa: E731
    for theirs, ours in zip(
        blocks(twin.encode, twin.decode), blocks(network.encoder, network.decoder), strict=True
    ):
        attention = ours.attention
        copy(theirs.enter, ours.enter)
        copy_position(theirs.position, attention.position)
        copy(theirs.score, torch.nn.Sequential(attention.norm, attention.squeeze, attention.score))
        copy(theirs.leave, torch.nn.Sequential(ours.norm, ours.leave))
        for i, part in enumerate((theirs.q, theirs.k, theirs.v)):
            part.load_state_dict(
                {name: value.chunk(3)[i] for name, value in attention.qkv.state_dict().items()}
            )
    for i in range(4):
        copy_position(twin.down[i].position, network.down[i].position)
        copy(twin.down[i].mix, network.down[i].mix)
        copy(twin.up[i], network.up[i].coarse)
        copy(twin.skip[i], network.up[i].skip)
    copy(torch.nn.Sequential(twin.summary, twin.fuse), network.context)
    copy(twin.stem, network.stem)
    copy(twin.head, network.head)
    return twin


def test_the_whole_network_computes_what_the_yardstick_does():
    (pos, features, _), network = clouds(5000), create_model("fptransformer")
    pyramid = build_pyramid(pos, None, network.layout)
    levels = [{"xyz": level.pos, "near": level.edges.near} for level in pyramid.levels]
    for level, link in zip(levels[1:], pyramid.links, strict=True):
        level |= {
            "centres": link.pool.centres,
            "pool": link.pool.near,
            "parents": link.parents,
            "shares": link.shares,
        }
    with torch.no_grad():  # in training mode, where batch norm lets every layer show in the output
        expected = as_yardstick(network)(features[pyramid.order], levels)[pyramid.places]
        torch.testing.assert_close(network(pos, features), expected, rtol=0, atol=2e-3)


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize(
    "options",
    [
        {"path": "portable", "dtype": torch.float64, "tolerance": 1e-8},
        {"path": "auto", "tolerance": 2e-2},  # float32 flips a few ReLUs; the layers' own tests are tight
    ],
    ids=["portable", "default"],
)
def test_every_path_matches_plain(name, options):
    pos, features, batch = clouds(3, 40, 400)
    network = scramble(create_model(name, **SMALL))
    assert_matches_plain(network, features, lambda network, x: network(pos, x, batch), **options)


@pytest.mark.parametrize(
    "options",
    [{"encoder": encoder, "position": scope} for encoder in POSITIONS for scope in POSITIONS[encoder]]
    + [{"downsampling": kind} for kind in DOWNSAMPLINGS],
    ids=lambda options: " ".join(options.values()),
)
def test_every_option_reaches_every_weight_and_matches_plain(options):
    pos, features, batch = clouds(3, 90)
    network = scramble(create_model("fptransformer", **TINY, **options))
    assert_matches_plain(network, features, lambda net, x: net(pos, x, batch), path="auto", tolerance=2e-2)
    for path in "auto", "portable":
        seen = observe(network, features, lambda net, x: net(pos, x, batch), path=path, half=True)
        assert all(value.isfinite().all() for value in seen.values())


def test_a_backbone_stops_at_its_level_and_has_no_idle_weight():
    pos, features, batch = clouds(300, 30)
    backbone = create_backbone("fptransformer", 6, level=1, sizes=[40, 8], **SMALL)
    seeds = backbone(pos, features, batch)
    assert seeds.shape == (40 + 30, backbone.out_channels) == (70, 64)
    seeds.square().sum().backward()
    assert all(weight.grad is not None for weight in backbone.parameters())


def test_a_backbone_is_the_segmenter_without_its_head():
    pos, features, batch = clouds(100, 30)
    whole, backbone = create_model("fptransformer", **TINY), create_backbone("fptransformer", 6, **TINY)
    assert not backbone.load_state_dict(whole.state_dict(), strict=False).missing_keys
    torch.testing.assert_close(whole.head(backbone(pos, features, batch)), whole(pos, features, batch))


def test_normals_use_16_neighbours_unless_told_otherwise():
    assert create_model("fptransformer", "normals").layout.neighbours == (16,) * 5
    assert create_model("fptransformer", "normals", **SMALL).layout.neighbours == SMALL["neighbours"]


@pytest.mark.parametrize("name", NETWORKS)
def test_in_evaluation_each_cloud_gives_what_it_gives_alone(name):
    (pos, features, batch), network = clouds(3, 40, 1, 700), scramble(create_model(name)).eval()
    with torch.no_grad():
        alone = [network(pos[batch == cloud], features[batch == cloud]) for cloud in range(4)]
        torch.testing.assert_close(network(pos, features, batch), torch.cat(alone))
        torch.testing.assert_close(
            network(pos, features, batch * 2 + 1), torch.cat(alone)
        )  # gaps in the index


@pytest.mark.parametrize("path", ["plain", "portable", "kernels"])
@pytest.mark.parametrize("points", [1, 50])
def test_a_tiny_cloud_trains_with_a_finite_gradient_for_every_weight(path, points):
    network = create_model("fptransformer", path=path)
    network(*clouds(points)).square().sum().backward()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())
    assert all(buffer.isfinite().all() for buffer in network.buffers())


def test_a_step_gives_the_same_bits_every_time_and_with_recomputation():
    pos, features, batch = clouds(3000, 2000)
    network = create_model("fptransformer", **SMALL)

    def step(recompute):
        network.recompute = recompute
        return observe(network, features, lambda network, x: network(pos, x, batch), path="auto")

    first = step(False)
    torch.testing.assert_close(step(False), first, rtol=0, atol=0)
    torch.testing.assert_close(step(True), first, rtol=0, atol=0)


@pytest.mark.parametrize("path", ["portable", "kernels"])
def test_mixed_precision_keeps_geometry_in_float32(path):
    """300 m from the origin bfloat16 counts in steps of 2 m, which would merge each of these clouds."""
    pos, features, _ = clouds(600)
    pos[300:] += 300
    network = create_model("fptransformer", depths=(1,), widths=(64,), neighbours=(8,), path=path)
    exact = network(pos, features)
    with torch.autocast("cpu"):
        rounded = network(pos, features)
    assert (rounded - exact).norm() < 0.05 * exact.norm()


def test_inference_mode_and_other_float_types_work():
    (pos, features, _), network = clouds(300), create_model("fptransformer", **SMALL).eval()
    with torch.inference_mode():
        exact = network(pos, features)
    for dtype, tolerance in (torch.float64, 1e-5), (torch.bfloat16, 0.02):
        torch.testing.assert_close(network.to(dtype)(pos, features).float(), exact, rtol=0, atol=tolerance)


def test_kernels_never_see_mismatched_shapes():
    (pos, features, _), network = clouds(300), create_model("fptransformer", **SMALL)
    other = build_pyramid(pos[:200], None, network.layout)
    with pytest.raises(InputError, match="other points"):
        network(pos, features, pyramid=other)
    with pytest.raises(InputError, match="features for 100 points, and neighbours for 200"):
        network.decoder[0](torch.rand(100, 32), other.levels[0])
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        network.decoder[0](torch.rand(200, 16), other.levels[0])


def test_a_non_finite_feature_is_not_hidden():
    pos, features, _ = clouds(300)
    features[7, 2] = torch.nan
    with torch.no_grad():
        assert create_model("fptransformer", **SMALL).eval()(pos, features)[7].isnan().all()


def test_the_portable_path_needs_nothing_from_the_cpu():
    (pos, features, batch), network = clouds(100, 50), create_model("fptransformer", **SMALL).to("meta")
    pyramid = build_pyramid(pos, batch, network.layout).to("meta")
    with pytest.MonkeyPatch.context() as patch:  # the meta device has no autocast
        patch.setattr(torch, "autocast", lambda *_, **__: torch.enable_grad())
        network(pos.to("meta"), features.to("meta"), pyramid=pyramid).sum().backward()
    assert all(weight.grad.is_meta for weight in network.parameters())


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs an x86 processor")
def test_the_kernels_are_right_with_avx2_alone():
    features = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi2"}
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        f"{__file__}::test_every_path_matches_plain",
        "-k",
        "default",
    ]
    done = subprocess.run(command, env=os.environ | features, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: create_model("fptransfomer"), "Unknown network 'fptransfomer'. Choose from fptransformer"),
        (lambda: create_model("fptransformer", task="x"), "Unknown task"),
        (lambda: create_model("fptransformer", depth=3), "Unknown option 'depth'.*depths"),
        (lambda: create_model("fptransformer", depths=(1, 2)), "equally long"),
        (lambda: create_model("fptransformer", widths=32), "list of whole numbers"),
        (lambda: create_model("fptransformer", sharing=5), "divide every width"),
        (lambda: create_model("fptransformer", middle_channels=[4, 8]), "5 entries"),
        (lambda: create_model("fptransformer", middle_channels=[5] * 5), "divide the widths"),
        (lambda: create_model("fptransformer", sizes=[64] * 5), "sizes must have 4 entries"),
        (lambda: create_model("fptransformer", encoder="sine"), "Unknown encoder 'sine'.*sinusoidal"),
        (lambda: create_model("fptransformer", position="relative"), "Unknown position.*global"),
        (lambda: create_model("fptransformer", dropout=1), "dropout must be"),
        (lambda: create_model("fptransformer", recompute="no"), "true or false"),
        (lambda: create_backbone("fptransformer", 3, level=5), "no level 5"),
        (lambda: create_model("fptransformer", path="fast"), "Unknown path"),
        (lambda: create_model("fptransformer", **SMALL)(torch.rand(9, 3), torch.rand(9, 3)), r"\(9, 6\)"),
        (lambda: create_model("fptransformer", **SMALL)(torch.rand(0, 3), torch.rand(0, 6)), "empty"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
