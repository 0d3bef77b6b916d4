import pytest
import torch

from fullpoint.training.optimizers import create_optimizer, learning_rate_at


def test_the_rate_drops_tenfold_at_each_fraction(experiment):
    recipe = experiment(learning_rate=1, schedule="steps", drops=(0.6, 0.8), warmup=0).recipe
    rates = [learning_rate_at(step, 100, recipe) for step in (0, 59, 60, 79, 80, 99)]
    assert rates == pytest.approx([1, 1, 0.1, 0.1, 0.01, 0.01])


def test_warmup_then_cosine(experiment):
    recipe = experiment(learning_rate=1, schedule="cosine", warmup=0.2).recipe
    rates = [learning_rate_at(step, 10, recipe) for step in (0, 1, 2, 6, 9)]
    assert rates == pytest.approx([0.5, 1, 1, 0.5, 0.038], abs=1e-3)


def test_sgd_with_its_momentum_made_beforehand_is_plain_sgd(experiment):
    ours, plain = (torch.nn.Parameter(torch.linspace(-1, 1, 40)) for _ in range(2))
    recipe = experiment(optimizer="sgd", learning_rate=0.1, weight_decay=0.01).recipe
    optimizers = [create_optimizer([ours], recipe), torch.optim.SGD([plain], 0.1, 0.9, weight_decay=0.01)]
    for weight, optimizer in zip([ours, plain], optimizers, strict=True):
        for _ in range(3):
            weight.grad = weight.detach().cos()
            optimizer.step()
    torch.testing.assert_close(ours, plain)
