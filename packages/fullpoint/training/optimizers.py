"""A recipe's optimiser, and its rates at each step."""

import math

import torch
from torch import nn

from fullpoint.settings import Recipe
from fullpoint_core.errors import InputError

_CYCLE_START = 0.1  # of the learning rate
_CYCLE_DIP = 0.1  # in momentum, while the rate is at its peak
_POLYNOMIAL_POWER = 0.9
_LEAST_NORM_MOMENTUM = 0.001


def create_optimizer(network: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    """Always a fused one: only those can skip a step without asking the host (see `guard`)."""
    groups, rate, decay = _groups(network, recipe.rate_factors), recipe.learning_rate, recipe.weight_decay
    if recipe.optimizer != "sgd":
        kind = torch.optim.AdamW if recipe.optimizer == "adamw" else torch.optim.Adam
        return kind(groups, rate, (recipe.momentum, recipe.beta2), weight_decay=decay, fused=True)
    optimizer = torch.optim.SGD(groups, rate, recipe.momentum, recipe.dampening, decay, fused=True)
    # Left to itself, SGD starts from uninitialised momentum when its first step is skipped.
    for parameter in network.parameters():
        optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
    return optimizer


def _groups(network: nn.Module, factors: dict[str, float]) -> list[dict]:
    by_prefix: dict[str, list[nn.Parameter]] = {}
    for name, parameter in network.named_parameters():
        prefix = max((prefix for prefix in factors if name.startswith(prefix)), key=len, default="")
        by_prefix.setdefault(prefix, []).append(parameter)
    if unused := factors.keys() - by_prefix:
        parts = ", ".join(name for name, _ in network.named_children())
        raise InputError(f"rate_factors: no weight starts with {min(unused)!r}. The parts are {parts}.")
    return [{"params": weights, "factor": factors.get(prefix, 1.0)} for prefix, weights in by_prefix.items()]


def set_rates(optimizer: torch.optim.Optimizer, step: int, steps: int, recipe: Recipe) -> None:
    """A function of the step alone, so a resumed run has no scheduler to restore."""
    momentum = recipe.momentum
    if recipe.schedule == "one_cycle":
        momentum -= min(_CYCLE_DIP, momentum) * _height(step, steps, recipe)
    for group in optimizer.param_groups:
        group["lr"] = group["factor"] * learning_rate_at(step, steps, recipe)
        group.update({"betas": (momentum, recipe.beta2)} if "betas" in group else {"momentum": momentum})


def learning_rate_at(step: int, steps: int, recipe: Recipe) -> float:
    peak, floor = recipe.learning_rate, recipe.final_rate
    if step < int(recipe.warmup * steps):
        floor = _CYCLE_START * peak if recipe.schedule == "one_cycle" else 0
    return floor + (peak - floor) * _height(step, steps, recipe)


def _height(step: int, steps: int, recipe: Recipe) -> float:
    """From 0 to 1, which is the peak."""
    warmup_steps = int(recipe.warmup * steps)
    if step < warmup_steps:
        if recipe.schedule == "one_cycle":
            return (1 - math.cos(math.pi * step / warmup_steps)) / 2
        return (step + 1) / warmup_steps
    if recipe.schedule == "steps":
        return 0.1 ** sum(step >= round(drop * steps) for drop in recipe.drops)
    progress = (step - warmup_steps) / (steps - warmup_steps)
    if recipe.schedule == "polynomial":
        return (1 - progress) ** _POLYNOMIAL_POWER
    return (1 + math.cos(math.pi * progress)) / 2


def norm_momentum_at(step: int, steps: int, recipe: Recipe) -> float | None:
    """None leaves each batch norm the momentum that its network gave it."""
    if recipe.norm_momentum is None:
        return None
    halvings = step * (recipe.norm_halvings + 1) // steps
    return max(recipe.norm_momentum / 2**halvings, _LEAST_NORM_MOMENTUM)
