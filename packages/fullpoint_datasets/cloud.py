"""One scan in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fullpoint_core.errors import InputError

IGNORE = -1  # the label of a point that is neither trained on nor scored


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points in their own coordinate system. Labels, where there are any, are `fields["label"]`."""

    xyz: np.ndarray  # (N, 3) float64, so that georeferenced coordinates keep their millimetres
    rgb: np.ndarray | None = None  # (N, 3) float32 in 0..1
    fields: dict[str, np.ndarray] = field(default_factory=dict)  # each (N, ...)
    metres_per_unit: tuple[float, float] | None = None  # horizontal and vertical, if its file states them

    def __post_init__(self) -> None:
        object.__setattr__(self, "xyz", np.ascontiguousarray(self.xyz, np.float64))
        if self.xyz.ndim != 2 or self.xyz.shape[1] != 3:
            raise InputError(f"xyz has shape {self.xyz.shape}. Give one row of x, y, z for each point.")
        if self.rgb is not None:
            rgb = np.asarray(self.rgb)
            if rgb.shape != self.xyz.shape:
                raise InputError(f"rgb has shape {rgb.shape}. Give it the shape of xyz, {self.xyz.shape}.")
            if rgb.size and not 0 <= rgb.min() <= rgb.max() <= 1:
                raise InputError(f"rgb runs from {rgb.min():g} to {rgb.max():g}. Scale it to 0..1.")
            object.__setattr__(self, "rgb", np.ascontiguousarray(rgb, np.float32))
        for name, values in self.fields.items():
            if len(values) != len(self):
                raise InputError(
                    f"Field {name!r} has {len(values)} values. Give it {len(self)}, one a point."
                )

    def __len__(self) -> int:
        return len(self.xyz)

    @property
    def finite(self) -> np.ndarray:
        """(N,) whether a point has all three coordinates."""
        x, y, z = np.isfinite(self.xyz).T
        return x & y & z

    def where(self, kept: np.ndarray) -> "Cloud":
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def take(self, indices: np.ndarray) -> "Cloud":
        return Cloud(
            self.xyz.take(indices, axis=0),
            None if self.rgb is None else self.rgb.take(indices, axis=0),
            {name: values.take(indices, axis=0) for name, values in self.fields.items()},
            self.metres_per_unit,
        )

    @staticmethod
    def joined(clouds: Sequence["Cloud"]) -> "Cloud":
        """Clouds with the same fields, one after the other."""
        colours = [cloud.rgb for cloud in clouds if cloud.rgb is not None]
        return Cloud(
            np.concatenate([cloud.xyz for cloud in clouds]),
            np.concatenate(colours) if colours else None,
            {name: np.concatenate([cloud.fields[name] for cloud in clouds]) for name in clouds[0].fields},
        )
