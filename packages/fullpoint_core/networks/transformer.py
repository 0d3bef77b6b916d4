"""FPTransformer and Point Transformer: one network, with other options."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import nn

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.pyramid import PyramidLayout
from fullpoint_core.layers.attention import VectorAttention
from fullpoint_core.layers.downsampling import ShapeAwareDownsampling, TransitionDown
from fullpoint_core.layers.position import FullPosition, LocalPosition, Position
from fullpoint_core.networks.options import check_counts, choose, with_options
from fullpoint_core.networks.unet import UNet
from fullpoint_core.paths import Path, check_path, use_path

POSITIONS: dict[str, Callable[[int], Position]] = {"full": FullPosition, "local": LocalPosition}
DOWNSAMPLINGS: dict[str, Callable[[int, int], nn.Module]] = {
    "sads": ShapeAwareDownsampling,
    "tds": TransitionDown,
}


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The options of `create_model`. Sequences have one entry for each level, finest first."""

    position: str
    downsampling: str
    depths: Sequence[int]  # encoder blocks
    widths: Sequence[int] = (32, 64, 128, 256, 512)
    neighbours: Sequence[int] = (8, 16, 16, 16, 16)
    sharing: int = 8  # C / Cm: how many channels share an attention weight
    recompute: bool = False  # train in less memory, and more time
    path: Path = "auto"

    def __post_init__(self) -> None:
        choose("position", self.position, POSITIONS)
        choose("downsampling", self.downsampling, DOWNSAMPLINGS)
        check_path(self.path)
        for name, least in ("depths", 0), ("widths", 1), ("neighbours", 1):
            check_counts(name, getattr(self, name), least)
        if not len(self.depths) == len(self.widths) == len(self.neighbours):
            raise InputError("depths, widths and neighbours must be equally long: one entry for each level.")
        if type(self.sharing) is not int or self.sharing < 1 or any(w % self.sharing for w in self.widths):
            raise InputError(f"sharing must divide every width, and {self.sharing!r} does not.")


NETWORKS = {
    "fptransformer": Architecture(position="full", downsampling="sads", depths=(1, 2, 2, 6, 2)),
    "point_transformer": Architecture(position="local", downsampling="tds", depths=(1, 2, 3, 5, 2)),
}
TASKS = {"segmentation": UNet}


def create_model(
    name: str, task: str = "segmentation", in_channels: int = 6, classes: int = 13, **options: Any
) -> UNet:
    """An untrained network, called as `network(pos, features, batch)`. `Architecture` lists the options.

    >>> sum(weight.numel() for weight in create_model("fptransformer").parameters())
    10871141
    """
    design = design_of(name, options)
    position = POSITIONS[design.position]
    network = choose("task", task, TASKS)(
        in_channels,
        classes,
        widths=design.widths,
        depths=design.depths,
        layout=PyramidLayout(tuple(design.neighbours)),
        attention=lambda width: VectorAttention(width, width // design.sharing, position(width)),
        downsampling=DOWNSAMPLINGS[design.downsampling],
        recompute=design.recompute,
    )
    use_path(network, design.path)
    return network


def design_of(name: str, options: Mapping[str, Any]) -> Architecture:
    """A named network with changed options, checked but not built."""
    return with_options(choose("network", name, NETWORKS), options)
