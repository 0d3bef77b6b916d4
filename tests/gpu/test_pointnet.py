"""PointNet++ and FPConv as whole networks on the GPU."""

import pytest
import torch
from torch.nn import functional as F

from fullpoint_core.networks.pointnet import NETWORKS, create_model
from tests.core.test_pointnet import assert_close_as_a_whole, every_network, whole
from tests.gpu.machine import DEVICE, batch_of

pytestmark = pytest.mark.parametrize("path", ["kernels", "portable"])


@every_network
def test_matches_the_plain_network(name, task, path):
    assert_close_as_a_whole(whole(name, task), path=path, device=DEVICE)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_classifier_learns_in_a_cuda_graph(name, path):
    labels = torch.arange(8, device=DEVICE) % 2
    batch = batch_of([1024] * 8).to(DEVICE)
    pos = torch.rand(len(batch), 3, device=DEVICE) - 0.5
    pos[torch.arange(len(pos)), labels[batch]] = 0  # two kinds of plane
    network = create_model(name, "classification", 3, 2, path=path).to(DEVICE)
    pyramid, optimiser = (
        network.layout.build(pos, batch),
        torch.optim.SGD(network.parameters(), 0.01, fused=True),
    )

    def step():
        optimiser.zero_grad()
        with torch.autocast(DEVICE, torch.bfloat16, cache_enabled=False):
            loss = F.cross_entropy(network(pos, pos, batch, pyramid), labels)
        loss.backward()
        optimiser.step()
        return loss.detach()

    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        first = step()  # compiles
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(graph, stream=side):
        last = step()
    for _ in range(40):
        graph.replay()
    assert last < first / 3
