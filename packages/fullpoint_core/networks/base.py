"""What all networks share: a layout, and the checks of a call."""

from typing import Any, Protocol

from torch import Tensor

from fullpoint_core.errors import InputError
from fullpoint_core.networks.options import check_choice, check_count
from fullpoint_core.paths import Path, Switchable

TASKS = ("segmentation", "classification", "normals", "parts")


def check_task(task: str, in_channels: int, classes: int) -> None:
    check_choice("task", task, TASKS)
    check_count("in_channels", in_channels)
    if task != "normals":
        check_count("classes", classes)


class Layout(Protocol):
    """How to work out all that a network needs from positions alone. It is picklable, for loader workers."""

    def build(self, pos: Tensor, batch: Tensor | None, path: Path = "auto") -> Any:
        """A `Movable` on the device of `pos`, which holds this `layout` and its number of `points`."""


class Network(Switchable):
    """Called as `network(pos, features, batch=None, pyramid=None)` on packed clouds.

    The shapes are (N, 3), (N, in_channels) and (N,) for the sorted cloud index. A loader may make the
    pyramid ahead of time, with `network.layout.build(pos, batch)`. No gradient reaches `pos`.
    """

    def __init__(self, in_channels: int, layout: Layout) -> None:
        super().__init__()
        self.in_channels, self.layout = in_channels, layout

    def pyramid_for(self, pos: Tensor, features: Tensor, batch: Tensor | None, pyramid: Any) -> Any:
        """Check a call's arguments, and build its pyramid if the caller has not."""
        if not all(isinstance(x, Tensor) for x in (pos, features, pos if batch is None else batch)):
            raise InputError("A network takes tensors. Convert arrays with torch.from_numpy.")
        expected = len(pos), self.in_channels
        if features.shape != expected:
            raise InputError(f"features must have the shape {expected}, not {tuple(features.shape)}.")
        if pyramid is None:
            return self.layout.build(pos, batch, self.path)
        if pyramid.layout != self.layout or pyramid.points != len(pos):
            raise InputError("The pyramid was built for other points, or another network's layout.")
        return pyramid
