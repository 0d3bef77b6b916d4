"""What a network is told about each point. Training and prediction both build their crops here."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

POSITION, COLOUR = "position", "colour"
HEIGHT = "height"  # also the field that holds each point's height above the local ground
SWITCHES = (POSITION, HEIGHT, COLOUR)  # of `Inputs`. Any other input is a field

_NEAR_GROUND = 0.16  # in network units: the band in which the second height channel changes
_MOST_DEVIATIONS = 4.0  # a few glints must not swamp an intensity channel


@dataclass(frozen=True)
class ScaledField:
    """A number for each point, such as intensity, with its spread in the training data."""

    name: str
    mean: float
    deviation: float

    def scaled(self, values: np.ndarray) -> np.ndarray:
        standard = (values.astype(np.float32) - self.mean) / self.deviation
        return np.nan_to_num(standard).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """The channels, in this order. The defaults are the benchmarks'."""

    position: bool = True  # x, y, z within the crop
    height: bool = False  # above the local ground, which a small crop may not reach; two channels
    colour: bool = True
    fields: tuple[ScaledField, ...] = ()
    unit: float = 1.0  # metres in one of the network's units, so that a town is as large to it as a room

    def __post_init__(self) -> None:
        if not all(scale > 0 for scale in (self.unit, *(field.deviation for field in self.fields))):
            raise ValueError("unit and every deviation should be positive")

    @property
    def names(self) -> tuple[str, ...]:
        return (*(name for name in SWITCHES if getattr(self, name)), *(field.name for field in self.fields))

    @property
    def channels(self) -> int:
        return 3 * self.position + 2 * self.height + 3 * self.colour + len(self.fields)

    def of_crop(
        self, xyz: np.ndarray, rgb: np.ndarray | None, fields: Mapping[str, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The (n, 3) positions and (n, channels) features of one crop, as float32."""
        pos = positions_of(xyz) / self.unit
        columns = []
        if self.height:
            height = fields[HEIGHT] / self.unit
            pos[:, 2] += np.mean(height - pos[:, 2])  # the ground at zero, not the crop's lowest point
            columns += [height, np.tanh(height / _NEAR_GROUND)]
        if self.position:
            columns.insert(0, pos)
        if self.colour:
            assert rgb is not None
            columns.append(rgb)
        columns += [field.scaled(fields[field.name]) for field in self.fields]
        return pos, np.column_stack(columns).astype(np.float32, order="C", copy=False)

    def moved(self, features: np.ndarray, pos: np.ndarray) -> np.ndarray:
        """The features of the same points at other positions."""
        return np.column_stack([pos, features[:, 3:]]) if self.position else features


def positions_of(xyz: np.ndarray) -> np.ndarray:
    """(n, 3) float32 with the minimum corner at 0. Shifting first keeps map coordinates precise."""
    return np.stack([column - column.min() for column in xyz.T], axis=1, dtype=np.float32)
