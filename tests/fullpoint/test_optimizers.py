import pytest
import torch

from fullpoint.training.optimizers import create_optimizer, learning_rate_at, norm_momentum_at, set_rates
from fullpoint_core.errors import InputError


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
    optimizers = [
        create_optimizer(torch.nn.ParameterList([ours]), recipe),
        torch.optim.SGD([plain], 0.1, 0.9, weight_decay=0.01),
    ]
    for weight, optimizer in zip([ours, plain], optimizers, strict=True):
        for _ in range(3):
            weight.grad = weight.detach().cos()
            optimizer.step()
    torch.testing.assert_close(ours, plain)


def test_cosine_falls_to_the_final_rate_and_polynomial_by_its_power(experiment):
    cosine = experiment(learning_rate=0.1, final_rate=0.001, warmup=0).recipe
    assert [learning_rate_at(step, 10, cosine) for step in (0, 5, 10)] == pytest.approx([0.1, 0.0505, 0.001])
    polynomial = experiment(learning_rate=1, schedule="polynomial", warmup=0).recipe
    assert learning_rate_at(5, 10, polynomial) == pytest.approx(0.535887)


def test_one_cycle_trades_momentum_for_rate_and_named_weights_go_slower(experiment):
    network = torch.nn.ModuleDict({"stem": torch.nn.Linear(1, 1), "decoder": torch.nn.Linear(1, 1)})
    changes = {"learning_rate": 0.01, "momentum": 0.95, "schedule": "one_cycle", "warmup": 0.4}
    recipe = experiment(**changes, rate_factors={"decoder.": 0.1}).recipe
    optimizer = create_optimizer(network, recipe)
    for step, rate, momentum in [(0, 0.001, 0.95), (2, 0.0055, 0.9), (4, 0.01, 0.85), (7, 0.005, 0.9)]:
        set_rates(optimizer, step, 10, recipe)
        assert [group["lr"] for group in optimizer.param_groups] == pytest.approx([rate, rate / 10])
        assert optimizer.param_groups[0]["betas"] == pytest.approx((momentum, 0.999))
    with pytest.raises(InputError, match=r"starts with 'decodr'\. The parts are stem, decoder"):
        create_optimizer(network, experiment(rate_factors={"decodr": 0.1}).recipe)


def test_norm_momentum_halves_at_even_intervals_down_to_a_floor(experiment):
    recipe = experiment(norm_momentum=0.5, norm_halvings=12).recipe
    momenta = [norm_momentum_at(epoch, 260, recipe) for epoch in (0, 19, 20, 40, 259)]
    assert momenta == [0.5, 0.5, 0.25, 0.125, 0.001]
    assert norm_momentum_at(0, 260, experiment().recipe) is None
