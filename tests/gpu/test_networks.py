"""Whole networks on the GPU."""

import pytest
import torch
from torch.nn import functional as F

from fullpoint.training.guard import FiniteGuard
from fullpoint_core.geometry.pyramid import build_pyramid
from fullpoint_core.networks.transformer import create_model
from tests.core.parity import observe, scramble
from tests.gpu.machine import DEVICE, batch_of

pytestmark = pytest.mark.parametrize("path", ["kernels", "portable"])
each_network = pytest.mark.parametrize("name", ["fptransformer", "point_transformer"])
each_precision = pytest.mark.parametrize("half", [False, True], ids=["float32", "bfloat16"])


def floors_and_walls(sizes):
    """Positions, features that say nothing, the cloud index, and which of two planes each point lies in."""
    pos, walls = torch.rand(sum(sizes), 3) * 2, torch.randint(2, (sum(sizes),))
    pos[torch.arange(len(pos)), 2 - 2 * walls] = 0
    return [x.to(DEVICE) for x in (pos, torch.ones(len(pos), 6), batch_of(sizes), walls)]


def trainer(network, sizes, half):
    """A function that takes one step on a fixed batch, whose pyramid is built here, and returns the loss."""
    pos, features, batch, labels = floors_and_walls(sizes)
    pyramid = build_pyramid(pos, batch, network.layout, network.path)
    optimiser = torch.optim.AdamW(network.parameters(), 0.003, fused=True)
    guard = FiniteGuard().to(DEVICE)
    guard.watch(network)

    def step():
        with torch.autocast(DEVICE, torch.bfloat16, enabled=half):
            # A fresh copy, as from a loader, has none of the values that a pyramid caches.
            loss = F.cross_entropy(network(pos, features, pyramid=pyramid.to(DEVICE)), labels)
        optimiser.zero_grad()
        loss.backward()
        guard.check(optimiser, loss)
        optimiser.step()
        return loss.detach()

    return step


@each_network
@pytest.mark.parametrize("training", [True, False])
def test_matches_the_plain_network(name, path, training):
    pos, batch = torch.rand(6043, 3), batch_of([3, 4000, 40, 2000])
    subject = (
        scramble(create_model(name)),
        torch.rand(len(pos), 6),
        lambda net, x: net(pos.to(x.device), x, batch),
    )
    expected = observe(*subject, path="plain", dtype=torch.float64, training=training)
    actual = observe(*subject, path=path, device=DEVICE, training=training)
    gradients = [key for key in expected if "gradient" in key]
    for keys, tolerance in (["output", "inference"], 1e-3), (gradients, 0.05):
        seen, wanted = (torch.cat([values[key].flatten() for key in keys]) for values in (actual, expected))
        assert (seen - wanted).norm() < tolerance * wanted.norm()


@each_precision
@pytest.mark.parametrize("sizes", [[1], [2, 1], [3, 40]], ids=str)
def test_tiny_batches_train(path, half, sizes):
    network = create_model("fptransformer", path=path).to(DEVICE)
    assert trainer(network, sizes, half)().isfinite()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())
    assert all(value.isfinite().all() for value in network.state_dict().values())


def test_a_cloud_is_scored_alike_alone_and_in_a_batch(path):
    network = scramble(create_model("fptransformer", path=path)).to(DEVICE).eval()
    pos, features, batch, _ = floors_and_walls([3, 40, 2000])
    with torch.no_grad():
        alone = torch.cat([network(pos[batch == cloud], features[batch == cloud]) for cloud in range(3)])
        torch.testing.assert_close(network(pos, features, batch), alone, rtol=1e-3, atol=1e-3)


@each_network
@each_precision
def test_a_step_never_waits_for_the_gpu(name, path, half):
    step = trainer(create_model(name, path=path).to(DEVICE), [3000, 500], half)
    step()  # compiles, and makes the optimiser's state
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@each_precision
def test_a_short_training_learns_shape_from_positions(path, half):
    step = trainer(create_model("fptransformer", classes=2, path=path).to(DEVICE), [1500, 1000], half)
    losses = [step() for _ in range(40)]
    assert losses[-1] < losses[0] / 3
