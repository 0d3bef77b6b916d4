"""A recipe's optimiser and its learning rate at each step."""

import math
from collections.abc import Iterable

import torch

from fullpoint.settings import Recipe


def create_optimizer(parameters: Iterable[torch.nn.Parameter], recipe: Recipe) -> torch.optim.Optimizer:
    """Always a fused one: only those can skip a step without asking the host (see `guard`)."""
    rate, decay = recipe.learning_rate, recipe.weight_decay
    if recipe.optimizer == "adamw":
        return torch.optim.AdamW(parameters, rate, (recipe.momentum, 0.999), weight_decay=decay, fused=True)
    optimizer = torch.optim.SGD(parameters, rate, recipe.momentum, weight_decay=decay, fused=True)
    # Left to itself, SGD starts from uninitialised momentum when its first step is skipped.
    for parameter in optimizer.param_groups[0]["params"]:
        optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
    return optimizer


def learning_rate_at(step: int, steps: int, recipe: Recipe) -> float:
    """A function of the step alone, so a resumed run has no scheduler to restore."""
    warmup_steps = int(recipe.warmup * steps)
    if step < warmup_steps:
        return recipe.learning_rate * (step + 1) / warmup_steps
    if recipe.schedule == "steps":
        return recipe.learning_rate * 0.1 ** sum(step >= round(drop * steps) for drop in recipe.drops)
    progress = (step - warmup_steps) / (steps - warmup_steps)
    return recipe.learning_rate * (1 + math.cos(math.pi * progress)) / 2
