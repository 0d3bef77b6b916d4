import copy

import pytest
import torch

from fullpoint.training.guard import FiniteGuard
from fullpoint.training.optimizers import create_optimizer


def train_on(batches, network, recipe, spoil=None):
    network = copy.deepcopy(network)
    optimizer, guard = create_optimizer(network, recipe), FiniteGuard()
    guard.watch(network)
    for batch, spoiled in batches:
        optimizer.zero_grad()
        loss = network(batch).square().mean()
        loss.backward()
        if spoiled:
            spoil(network)
        guard.check(optimizer, loss)
        optimizer.step()
    return network, optimizer, guard


@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda network: network[0].weight.grad[0].fill_(torch.nan),
        lambda network: network[0].weight.grad[0].fill_(1e30),
        lambda network: network[1].running_var[0].fill_(torch.inf),
    ],
    ids=["gradient", "square of the gradient", "statistics"],
)
def test_non_finite_steps_leave_no_trace(experiment, optimizer, spoil):
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4), torch.nn.Linear(4, 2))
    recipe = experiment(optimizer=optimizer, weight_decay=0.05).recipe
    batches = list(zip(torch.randn(6, 16, 3), [True, False, True, True, False, False], strict=True))

    guarded, guarded_optimizer, guard = train_on(batches, network, recipe, spoil)
    clean, clean_optimizer, _ = train_on([batch for batch in batches if not batch[1]], network, recipe)

    exactly = {"rtol": 0, "atol": 0}
    torch.testing.assert_close(guarded.state_dict(), clean.state_dict(), **exactly)
    torch.testing.assert_close(
        guarded_optimizer.state_dict()["state"], clean_optimizer.state_dict()["state"], **exactly
    )
    assert not torch.equal(guarded[0].weight, network[0].weight)
    assert (guard.skipped, guard.streak, guard.longest_streak) == (3, 0, 2)
