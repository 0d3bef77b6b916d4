"""What every network for shapes does alike, task by task."""

import pickle

import pytest
import torch

import fullpoint as fp
from fullpoint.networks import FAMILIES, design_of
from fullpoint_core.errors import InputError
from fullpoint_core.layers.heads import CategoryCode, Head, cloud_max, cloud_mean, unit_length
from fullpoint_core.networks.base import TASKS
from tests.core.parity import assert_matches_plain, scramble

SMALL = {
    "fptransformer": {"depths": (1, 1), "widths": (16, 32), "neighbours": (4, 8)},
    "mlmspt": {"width": 8, "heads": 2, "head_widths": (32, 16, 16)},
}
SIZES = 3, 45, 45, 1, 70
each_network = pytest.mark.parametrize("name", SMALL)
each_task = pytest.mark.parametrize("task", TASKS)


def network_for(name, task, **options):
    return scramble(fp.create_model(name, task, in_channels=3, classes=5, **SMALL[name], **options))


def shapes(task):
    """pos, batch, and the keywords that the task's call takes."""
    pos, batch = torch.rand(sum(SIZES), 3), torch.repeat_interleave(torch.tensor(SIZES))
    return pos, batch, {"category": torch.tensor([15, 0, 3, 3, 7])} if task == "parts" else {}


@each_network
@each_task
def test_a_ragged_batch_gives_what_its_clouds_give_alone(name, task):
    (pos, batch, extra), network = shapes(task), network_for(name, task).eval()
    pyramid = pickle.loads(pickle.dumps(network.layout)).build(pos, batch)
    with torch.no_grad():
        together = network(pos, pos, pyramid=pyramid, **extra)
        alone = [
            network(cloud, cloud, **{key: value[[i]] for key, value in extra.items()})
            for i, cloud in enumerate(pos.split(SIZES))
        ]
    assert together.shape == {"classification": (5, 5), "normals": (len(pos), 3)}.get(task, (len(pos), 5))
    torch.testing.assert_close(together, torch.cat(alone))
    if task == "normals":
        torch.testing.assert_close(together.norm(dim=1), torch.ones(len(pos)))


@each_network
@each_task
def test_outputs_follow_the_callers_order(name, task):
    pos, network = torch.rand(60, 3), network_for(name, task).eval()
    extra = {"category": torch.tensor([2])} if task == "parts" else {}
    order = torch.cat([torch.tensor([0]), 1 + torch.randperm(59)])  # sampling starts at the first point
    with torch.no_grad():
        first, shuffled = (network(x, x, **extra) for x in (pos, pos[order]))
    torch.testing.assert_close(shuffled, first if task == "classification" else first[order])


@each_network
@each_task
@pytest.mark.parametrize(
    "options",
    [{"path": "portable", "dtype": torch.float64, "tolerance": 1e-8}, {"path": "auto", "tolerance": 2e-2}],
    ids=["portable", "default"],
)
def test_every_weight_gets_the_plain_paths_gradient(name, task, options):
    (pos, batch, extra), network = shapes(task), network_for(name, task, dropout=0)
    assert_matches_plain(network, pos, lambda network, x: network(pos, x, batch, **extra), **options)


@each_network
@each_task
@pytest.mark.parametrize("path", ["plain", "portable", "auto"])
def test_a_step_in_bfloat16_is_finite(name, task, path):
    (pos, batch, extra), network = shapes(task), network_for(name, task, path=path)
    with torch.autocast("cpu"):
        out = network(pos, pos, batch, **extra)
    out[:, 0].sum().backward()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())


@each_network
@each_task
def test_given_its_pyramid_a_step_reads_no_value(name, task, monkeypatch):
    """The meta device has no values, so anything that would make a GPU wait fails on it."""
    (pos, batch, extra), network = shapes(task), network_for(name, task).to("meta")
    pyramid = network.layout.build(pos, batch).to("meta")
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: torch.enable_grad())  # nor has it autocast
    pos, extra = pos.to("meta"), {key: value.to("meta") for key, value in extra.items()}
    network(pos, pos, pyramid=pyramid, **extra).sum().backward()
    assert all(weight.grad.is_meta for weight in network.parameters())


@each_network
def test_the_category_changes_its_own_clouds_parts_only(name):
    (pos, batch, _), network = shapes("parts"), network_for(name, "parts").eval()
    with torch.no_grad():
        first, second = (network(pos, pos, batch, category=torch.tensor([0, c, 0, 0, 0])) for c in (0, 1))
    assert torch.equal((first != second).any(1), batch == 1)


@pytest.mark.parametrize(
    ("category", "message"),
    [
        (None, "Parts need category="),
        (torch.tensor([1]), "each of 2 clouds"),
        (torch.tensor([1.0, 2.0]), "an integer"),
        (torch.tensor([1, 16]), "from 0 to 15"),
        (torch.tensor([-1, 0]), "from 0 to 15"),
    ],
)
def test_a_bad_category_is_named(category, message):
    with pytest.raises(InputError, match=message):
        CategoryCode(4)(category, 2)


def test_pooling_and_unit_length_by_hand():
    x = torch.tensor([[-1.0, 2], [-3, 6], [3, -4]])
    clouds = torch.tensor([0, 0, 1]), torch.tensor([2, 1])
    assert cloud_max(x, *clouds).tolist() == [[-1, 6], [3, -4]]
    assert cloud_mean(x, *clouds).tolist() == [[-2, 4], [3, -4]]
    torch.testing.assert_close(unit_length(x.bfloat16())[2], torch.tensor([0.6, -0.8]))
    many = torch.ones(2048, 1, dtype=torch.bfloat16)
    assert cloud_mean(many, torch.zeros(2048, dtype=torch.int64), torch.tensor([2048])).item() == 1


def test_dropout_follows_every_hidden_layer():
    assert [layer.p for layer in Head(8, [8, 4], 2, 0.4) if isinstance(layer, torch.nn.Dropout)] == [0.4, 0.4]


def test_an_unknown_network_is_answered_with_the_known_ones():
    with pytest.raises(InputError, match=f"Unknown network 'dgcnn'. Choose from {', '.join(FAMILIES)}"):
        design_of("dgcnn", {})
