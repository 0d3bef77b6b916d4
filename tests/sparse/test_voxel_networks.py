"""MinkUNet and the voxel backbone."""

import pickle
import re
from pathlib import Path

import pytest
import torch
from torch.nn import functional as F

import fullpoint as fp
from fullpoint_core.errors import InputError
from fullpoint_sparse.voxel_backbone import WINDOWS, VoxelBackbone, VoxelLayout
from tests.sparse.oracle import assert_all_close, backbone_outputs, step, surfaces

SMALL = {"voxel_size": 0.1, "stem_width": 16, "widths": [16, 32, 32, 16], "depths": [1, 2, 1, 1]}
NEAR = {"extent": (-1.6, -1.2, -2, 1.6, 1.2, 2), "voxel_size": (0.1, 0.1, 0.1)}


def small_unet(**options):
    return fp.create_model("minkunet", classes=5, **SMALL | options)


def test_minkunet34c_has_the_published_parameters():

    network = fp.create_model("minkunet", in_channels=3, classes=20)
    assert sum(weight.numel() for weight in network.parameters()) == 37_856_052


def test_fused_minkunet_matches_the_plain_one_in_float64():
    (pos, batch), features = surfaces(600, 3), torch.rand(1200, 3)
    fused, plain = small_unet(), small_unet(path="plain")
    plain.load_state_dict(fused.state_dict())
    pyramid = pickle.loads(pickle.dumps(fused.layout)).build(pos, batch).to("cpu")
    expected = step(plain.double(), pos, features, batch)
    assert_all_close(step(fused, pos, features, batch, pyramid), expected, 1e-4)


def test_a_prediction_depends_on_neither_the_batch_nor_the_order_nor_the_sign_of_coordinates():
    network, features = small_unet(voxel_size=0.125).eval(), torch.rand(600, 3)
    pos, batch = surfaces(300, 3)
    pos[300:] -= 7.3
    together, order = network(pos, features, batch)[:300], torch.randperm(300)
    assert together.std(0).min() > 1e-3
    torch.testing.assert_close(network(pos[order], features[order]), together[order])
    torch.testing.assert_close(network(pos[:300].double() + 4_000_000, features[:300]), together)


@pytest.mark.parametrize("points", [0, 1])
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("path", ["kernels", "portable", "plain"])
def test_no_point_and_one_give_finite_results_and_every_gradient(points, training, path):
    network = small_unet(path=path).train(training)
    out, gradients = step(network, -torch.ones(points, 3), torch.ones(points, 3))
    assert out.shape == (points, 5)
    assert all(value.isfinite().all() for value in (out, gradients, *network.buffers()))


@pytest.mark.parametrize("far", [[1e9, 0, 0], [1e6, 1e6, 1e6]])
def test_a_grid_too_large_for_the_keys_is_refused(far):
    with pytest.raises(InputError, match="too large for 64-bit keys"):
        small_unet()(torch.tensor([[0, 0, 0], far]), torch.ones(2, 3))


@pytest.mark.parametrize(
    "options",
    [
        {"voxel_size": 0},
        {"widths": [16, 16]},
        {"depths": [1, 0, 1, 1]},
        {"engine": "fast"},
        {"task": "parts"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        small_unet(**options)


def test_the_backbone_has_the_published_grids():
    assert VoxelLayout().shapes == [
        (1408, 1600, 41),
        (704, 800, 21),
        (352, 400, 11),
        (176, 200, 5),
        (176, 200, 2),
    ]
    assert VoxelBackbone().map_channels == 256


def test_the_backbone_equals_dense_layers_masked_to_the_occupied_cells():
    layout, (pos, batch) = VoxelLayout(**NEAR, points_per_voxel=99), surfaces(150, 3)
    network = VoxelBackbone(3, layout, widths=(4, 4, 6, 6, 5)).double().eval()
    out, pyramid = network(pos, pos, batch), layout.build(pos, batch)

    def dense(layer, x, mask, *geometry):
        y = F.conv3d(x, layer.weight.permute(4, 3, 0, 1, 2), None, *geometry)
        return (y / (1 + 1e-3) ** 0.5).relu() * mask  # batch norm as it starts

    inside = pos[:, 1].abs() < 1.2
    cells = (batch[inside], *((pos[inside] - torch.tensor(NEAR["extent"][:3])) / 0.1).long().T)
    sums = torch.zeros(2, 32, 24, 41, 4).index_put(cells, F.pad(pos[inside], (0, 1), value=1), True)
    sums, counts = sums.double().movedim(4, 1).split(3, dim=1)
    x, mask = sums / counts.clamp(min=1), counts > 0
    for stage, window in enumerate(WINDOWS):
        for layer in network.stages[stage]:
            x = dense(layer, x, mask, 1, 1)
        assert_all_close([out.stages[stage]], [x.movedim(1, 4)[mask[:, 0]]], 1e-6)
        cells, (centres, clouds) = mask[:, 0].nonzero(), pyramid.centres(stage)
        assert torch.equal(clouds, cells[:, 0])
        torch.testing.assert_close(
            centres, torch.tensor([-1.6, -1.2, -2]) + (cells[:, 1:] + 0.5) * 0.1 * 2**stage
        )
        mask = F.max_pool3d(mask.double(), window.size, window.stride, window.padding) > 0
        x = dense(network.down[stage], x, mask, window.stride, window.padding)
    assert_all_close([out.bird_view], [x.permute(0, 4, 1, 3, 2).flatten(1, 2)], 1e-6)
    assert out.bird_view.any()


def test_scans_that_are_empty_or_out_of_bounds_give_a_map_of_zeros():
    layout, pos = VoxelLayout(**NEAR), torch.tensor([[1.6, 0, 0], [0, 0, 2.05], [-1e12, 0, 0]])
    network, pyramid = VoxelBackbone(3, layout), layout.build(pos, None, clouds=2)
    *stages, bird_view, gradients = step(network, pos, pos, None, pyramid, outputs=backbone_outputs)
    assert [len(stage) for stage in stages] == [0] * 4
    assert bird_view.shape == (2, 256, 3, 4) and not bird_view.any() and not gradients.any()


def test_training_keeps_fewer_voxels():
    layout, (pos, batch) = VoxelLayout(**NEAR, most_voxels=30, most_training_voxels=7), surfaces(200, 2)
    counts = [layout.build(pos, batch, training=on).centres(0)[1].bincount().tolist() for on in (False, True)]
    assert counts == [[30, 30], [7, 7]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"extent": [0, 0, 0, 1, 1]}, "6 numbers"),
        ({"extent": [0, 0, 0, -8, 8, 4]}, "least x"),
        ({"extent": [0, 0, 0, 8.02, 8, 4]}, "whole"),
        ({"extent": [0, 0, 0, 8, 8, 2.3]}, "24 voxels high"),
        ({"voxel_size": [0.1, 0, 0.1]}, "above 0"),
        ({"voxel_size": [1e-6] * 3}, "too large"),
    ],
)
def test_bad_layouts_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        VoxelLayout(**options)


def test_the_page_runs_and_gives_the_shapes_that_it_states():
    page, names = (Path(__file__).parents[2] / "docs/sparse.md").read_text(), {}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    shapes = {name: names[name].shape for name in ("logits", "same", "coarse", "back")}
    assert shapes == {"logits": (1000, 20), "same": (3, 16), "coarse": (2, 32), "back": (3, 16)}
