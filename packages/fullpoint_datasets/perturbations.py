"""The seven test conditions of Table XIV, for rooms and shapes alike.

They act on the positions that a network is given. A room's crop is perturbed after it has been moved to its
corner, which would otherwise undo the shifts.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from fullpoint_core.errors import InputError
from fullpoint_datasets.augmentation import jitter

PERTURBATIONS: dict[str, Callable[[np.ndarray, Generator], np.ndarray]] = {
    "plain": lambda pos, rng: pos,
    "permuted": lambda pos, rng: pos,  # `perturb` reorders, since features and labels must follow
    "shifted_up": lambda pos, rng: pos + 0.2,  # along all three axes
    "shifted_down": lambda pos, rng: pos - 0.2,
    "shrunk": lambda pos, rng: pos * 0.8,
    "grown": lambda pos, rng: pos * 1.2,
    "jittered": jitter,  # the paper gives no size; this is the usual one
}


class Perturbed(NamedTuple):
    pos: np.ndarray  # (n, 3)
    rows: np.ndarray  # (n,) the input point that each one was


def perturb(name: str, pos: np.ndarray, rng: Generator) -> Perturbed:
    if name not in PERTURBATIONS:
        raise InputError(f"There is no perturbation {name!r}. Choose from {', '.join(PERTURBATIONS)}.")
    rows = rng.permutation(len(pos)) if name == "permuted" else np.arange(len(pos))
    return Perturbed(PERTURBATIONS[name](pos.take(rows, axis=0), rng), rows)
