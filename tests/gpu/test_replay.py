"""A step that is replayed from a CUDA graph gives what running it gives."""

import copy

import pytest
import torch
from torch.nn import functional as F

from fullpoint.networks import create_model
from fullpoint_core.packed import PackedClouds
from tests.gpu.machine import DEVICE, batch_of


@pytest.mark.parametrize("half", [False, True], ids=["float32", "bfloat16"])
@pytest.mark.parametrize("name", ["fptransformer", "fpconv", "mlmspt"])
def test_replays_follow_new_batches_and_new_weights(name, half):
    pytest.importorskip("pydantic")
    from fullpoint.tasks.base import Batch
    from fullpoint.training.replay import ReplayedStep

    network = create_model(name, "classification", 3, 40).to(DEVICE).eval()
    twin = copy.deepcopy(network)

    def measure(network, batch):
        return {"loss": F.cross_entropy(batch.through(network).float(), batch.targets)}

    replayed = ReplayedStep(network, lambda batch: measure(network, batch))
    for _ in range(5):
        pos, clouds = torch.rand(4 * 1024, 3), batch_of([1024] * 4)
        batch = Batch(
            PackedClouds(pos, pos, clouds), network.layout.build(pos, clouds), torch.randint(40, (4,))
        )
        with torch.autocast(DEVICE, torch.bfloat16, enabled=half):
            loss, expected = replayed(batch.to(DEVICE))["loss"], measure(twin, batch.to(DEVICE))["loss"]
        twin.zero_grad()
        expected.backward()
        torch.testing.assert_close(loss, expected.detach(), rtol=2e-3, atol=0)
        seen, wanted = (torch.cat([w.grad.flatten() for w in net.parameters()]) for net in (network, twin))
        assert (seen - wanted).norm() < (0.05 if half else 1e-3) * wanted.norm()
        with torch.no_grad():
            for weight, other in zip(network.parameters(), twin.parameters(), strict=True):
                other.copy_(weight.mul_(1 + 0.1 * torch.randn_like(weight)))
