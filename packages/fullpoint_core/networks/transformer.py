"""FPTransformer and Point Transformer: one network, with other options."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from torch import nn

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.pyramid import PyramidLayout
from fullpoint_core.layers.attention import VectorAttention
from fullpoint_core.layers.downsampling import GeneralDownsampling, ShapeAwareDownsampling, TransitionDown
from fullpoint_core.layers.heads import CATEGORIES
from fullpoint_core.layers.position import FullPosition, GlobalPosition, LocalPosition, Position
from fullpoint_core.layers.sinusoids import SinusoidalPosition
from fullpoint_core.networks.base import Network, check_task
from fullpoint_core.networks.options import (
    check_choice,
    check_count,
    check_counts,
    check_flag,
    check_share,
    choose,
    with_options,
)
from fullpoint_core.networks.unet import Blueprint, UNet
from fullpoint_core.networks.unet_tasks import Classifier, NormalEstimator, PartSegmenter, Segmenter
from fullpoint_core.paths import Path, check_path, use_path

POSITIONS: dict[str, dict[str, Callable[[int], Position]]] = {  # Table VIII, by encoder and scope
    "mlp": {"full": FullPosition, "local": LocalPosition, "global": GlobalPosition},
    "sinusoidal": {scope: partial(SinusoidalPosition, scope=scope) for scope in ("full", "local", "global")},
}
DOWNSAMPLINGS: dict[str, Callable[[int, int], nn.Module]] = {  # Table X
    "sads": ShapeAwareDownsampling,
    "tds": TransitionDown,
    "gds": GeneralDownsampling,
}
NEIGHBOURS_FOR_NORMALS = 16


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The options of `create_model`. Sequences have one entry for each level, finest first."""

    position: str
    encoder: str = "mlp"  # of the position code
    downsampling: str
    depths: Sequence[int]  # encoder blocks
    widths: Sequence[int] = (32, 64, 128, 256, 512)
    neighbours: Sequence[int] = (8, 16, 16, 16, 16)
    sharing: int = 8  # C / Cm: how many channels share an attention weight
    middle_channels: Sequence[int] | None = None  # Cm itself, in place of `sharing` (Table IX)
    sizes: Sequence[int] | None = None  # points of a cloud at each level after the finest; else a quarter
    dropout: float = 0.4  # of the classifier
    categories: int = CATEGORIES  # of objects with parts
    recompute: bool = False  # train in less memory, and more time
    path: Path = "auto"

    def __post_init__(self) -> None:
        check_choice("position", self.position, choose("encoder", self.encoder, POSITIONS))
        check_choice("downsampling", self.downsampling, DOWNSAMPLINGS)
        check_share("dropout", self.dropout)
        check_count("categories", self.categories)
        check_flag("recompute", self.recompute)
        check_path(self.path)
        for name, least in ("depths", 0), ("widths", 1), ("neighbours", 1):
            check_counts(name, getattr(self, name), least)
        levels = len(self.widths)
        if not len(self.depths) == levels == len(self.neighbours):
            raise InputError("depths, widths and neighbours must be equally long: one entry for each level.")
        for name, length in ("middle_channels", levels), ("sizes", levels - 1):
            if (values := getattr(self, name)) is not None:
                check_counts(name, values)
                if len(values) != length:
                    raise InputError(
                        f"{name} must have {length} entries for {levels} levels, not {values!r}."
                    )
        if self.middle_channels:
            if any(width % middle for width, middle in zip(self.widths, self.middle_channels, strict=True)):
                raise InputError(
                    f"middle_channels must divide the widths, and {self.middle_channels!r} do not."
                )
        elif type(self.sharing) is not int or self.sharing < 1 or any(w % self.sharing for w in self.widths):
            raise InputError(f"sharing must divide every width, and {self.sharing!r} does not.")

    def attention(self, level: int) -> VectorAttention:
        width = self.widths[level]
        middle = self.middle_channels[level] if self.middle_channels else width // self.sharing
        return VectorAttention(width, middle, POSITIONS[self.encoder][self.position](width))

    def blueprint(self, decoded: int = 0) -> Blueprint:
        counts = tuple(self.sizes) if self.sizes else None
        return Blueprint(
            widths=self.widths,
            depths=self.depths,
            layout=PyramidLayout(tuple(self.neighbours), counts=counts, decoded=decoded),
            attention=self.attention,
            downsampling=DOWNSAMPLINGS[self.downsampling],
            recompute=self.recompute,
        )


NETWORKS = {
    "fptransformer": Architecture(position="full", downsampling="sads", depths=(1, 2, 2, 6, 2)),
    "point_transformer": Architecture(position="local", downsampling="tds", depths=(1, 2, 3, 5, 2)),
}


def create_model(
    name: str, task: str = "segmentation", in_channels: int = 6, classes: int = 13, **options: Any
) -> Network:
    """An untrained network. `Architecture` lists the options."""
    return create_from(choose("network", name, NETWORKS), task, in_channels, classes, options)


def create_from(
    design: Architecture, task: str, in_channels: int, classes: int, options: Mapping[str, Any]
) -> Network:
    """The design may be of a subclass, with another layer as its `attention`."""
    check_task(task, in_channels, classes)
    design = with_options(design, options)
    levels = len(design.widths)
    network: Network
    if task == "classification":
        network = Classifier(in_channels, classes, design.blueprint(decoded=levels - 1), design.dropout)
    elif task == "normals":
        if "neighbours" not in options:
            design = replace(design, neighbours=[NEIGHBOURS_FOR_NORMALS] * levels)
        network = NormalEstimator(in_channels, design.blueprint())
    elif task == "parts":
        network = PartSegmenter(in_channels, classes, design.blueprint(), design.categories)
    else:
        network = Segmenter(in_channels, classes, design.blueprint())
    use_path(network, design.path)
    return network


def create_backbone(name: str, in_channels: int, level: int = 0, **options: Any) -> UNet:
    """The U-Net without a head, which decodes back to `level` only."""
    design = design_of(name, options)
    if level not in range(len(design.widths)):
        raise InputError(f"The backbone has levels 0 to {len(design.widths) - 1}, and no level {level!r}.")
    network = UNet(in_channels, design.blueprint(decoded=level))
    use_path(network, design.path)
    return network


def design_of(name: str, options: Mapping[str, Any]) -> Architecture:
    """A named network with changed options, checked but not built."""
    return with_options(choose("network", name, NETWORKS), options)
