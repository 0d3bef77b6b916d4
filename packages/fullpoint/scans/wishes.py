"""The options of `fullpoint train`. None leaves the choice to the data."""

import math
from dataclasses import dataclass
from pathlib import Path

from fullpoint.settings import FEWEST_POINTS
from fullpoint.units import check_units
from fullpoint_core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Wishes:
    folder: Path
    out: Path
    val: Path | None = None
    labels: str | None = None
    minutes: float | None = None
    steps: int | None = None
    names: str | None = None
    ignore: str | None = None
    inputs: str | None = None
    voxel_size: float | None = None
    crop_points: int | None = None
    network: str | None = None
    size: str | None = None
    start_from: Path | None = None
    learning_rate: float | None = None
    seed: int = 0
    units: str | None = None
    device: str = "auto"

    def __post_init__(self) -> None:
        check_units(self.units)
        for name in "minutes", "steps", "voxel_size", "learning_rate":
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"--{name.replace('_', '-')} is {value}. Give a positive number.")
        if self.crop_points is not None and self.crop_points < FEWEST_POINTS:
            raise InputError(f"--crop-points is {self.crop_points}. Give at least {FEWEST_POINTS}.")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"--seed is {self.seed}. Give 0 to {2**32 - 1}.")
        if self.minutes and self.steps:
            raise InputError("--minutes and --steps both set the length of training. Give one of them.")
        if self.start_from and (self.network or self.size):
            raise InputError("--start-from brings its own network. Leave out --network and --size.")


def items_of(text: str | None) -> list[str]:
    """A list on the command line: `a, b,c`."""
    return [item.strip() for item in (text or "").split(",") if item.strip()]
