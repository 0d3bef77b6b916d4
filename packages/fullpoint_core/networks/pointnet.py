"""PointNet++, and the same network with FPConv in place of its local MLPs (Full Point Encoding, §III-E)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from fullpoint_core.errors import InputError
from fullpoint_core.geometry.index import check_length
from fullpoint_core.geometry.pyramid import Pyramid
from fullpoint_core.layers.abstraction import GlobalAbstraction, mlp
from fullpoint_core.layers.convolution import ConvolutionStage
from fullpoint_core.layers.heads import CATEGORIES, Head, unit_length
from fullpoint_core.networks.base import Network, check_task
from fullpoint_core.networks.hierarchy import Branch, Convolution, Hierarchy
from fullpoint_core.networks.options import check_count, check_counts, check_share, choose, with_options
from fullpoint_core.paths import Path, check_path, use_path

Widths = Sequence[int]

NEIGHBOURS = 16  # of an FPConv that stays on its level


class Plan(NamedTuple):
    """A task's network. The first four have an entry for each level below the input."""

    sizes: Sequence[int] | None  # None keeps a quarter of the points each time
    radii: Sequence[float | None]  # None groups the nearest neighbours
    neighbours: Sequence[int]
    widths: Sequence[Widths]
    summary: Widths  # the global set abstraction, if there is one
    propagation: Sequence[Widths]  # coarse first
    head: Widths
    sigma: float


_CLASSIFIER = Plan(
    sizes=(512, 128),
    radii=(0.2, 0.4),
    neighbours=(32, 64),
    widths=((64, 64, 128), (128, 128, 256)),
    summary=(256, 512, 1024),
    propagation=(),
    head=(512, 256),
    sigma=1.2,
)
_PARTS = _CLASSIFIER._replace(neighbours=(64, 64), propagation=((256, 128), (128, 128, 128)), head=(128,))
TASKS = {
    "segmentation": Plan(
        sizes=None,
        radii=(0.1, 0.2, 0.4, 0.8),
        neighbours=(32, 32, 32, 32),
        widths=((32, 32, 64), (64, 64, 128), (128, 128, 256), (256, 256, 512)),
        summary=(),
        propagation=((256, 256), (256, 256), (256, 128), (128, 128, 128)),
        head=(128,),
        sigma=0.2,
    ),
    "classification": _CLASSIFIER,
    "normals": _PARTS._replace(radii=(None, None), neighbours=(16, 16)),
    "parts": _PARTS,
}


@dataclass(frozen=True, kw_only=True)
class Design:
    """The options of `create_model`. Lists have an entry for each level below the input: four for
    segmentation, and two for shapes. What is left out comes from the task's plan."""

    sizes: Sequence[int] | None = None  # of each level's points; a smaller cloud keeps all that it has
    radii: Sequence[float] | None = None
    neighbours: Sequence[int] | None = None  # that a centre pools
    width_factor: float = 1.0  # multiplies every width, which is then rounded up to a multiple of 16
    dropout: float = 0.5
    categories: int = CATEGORIES  # every part network takes this, but PointNet++ does not read categories
    path: Path = "auto"

    def __post_init__(self) -> None:
        for name in "sizes", "neighbours":
            if getattr(self, name) is not None:
                check_counts(name, getattr(self, name))
        if not isinstance(self.radii, Sequence | None):
            raise InputError(f"radii must be a list of positive numbers, not {self.radii!r}.")
        for radius in self.radii or ():
            check_length(radius, "Each of radii")
        check_length(self.width_factor, "width_factor")
        check_count("categories", self.categories)
        check_share("dropout", self.dropout)
        check_path(self.path)

    def plan(self, task: str) -> Plan:
        plan = choose("task", task, TASKS)
        lists = {name: getattr(self, name) for name in ("sizes", "radii", "neighbours")}
        given = {name: values for name, values in lists.items() if values is not None}
        for name, values in given.items():
            if len(values) != len(plan.widths):
                raise InputError(
                    f"For {task}, {name} must have {len(plan.widths)} entries, not {len(values)}."
                )
        return plan._replace(
            widths=[self._scaled(widths) for widths in plan.widths],
            summary=self._scaled(plan.summary),
            propagation=[self._scaled(widths) for widths in plan.propagation],
            head=self._scaled(plan.head),
            **given,
        )

    def _scaled(self, widths: Widths) -> Widths:
        return [16 * math.ceil(width * self.width_factor / 16) for width in widths]


@dataclass(frozen=True, kw_only=True)
class ConvolutionDesign(Design):
    sigma: float | None = None  # the reach of the global correlation (Table XIII)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sigma is not None:
            check_length(self.sigma, "sigma")


NETWORKS = {"pointnet2": Design(), "fpconv": ConvolutionDesign()}


class PointNet2(Network):
    """Gives (clouds, outputs) for classification, and (N, outputs) for the other tasks."""

    def __init__(self, task: str, in_channels: int, outputs: int, design: Design) -> None:
        plan = design.plan(task)
        levels = [[Branch(*level)] for level in zip(plan.radii, plan.neighbours, plan.widths, strict=True)]
        convolution = None
        if isinstance(design, ConvolutionDesign):
            convolution = Convolution(ConvolutionStage, NEIGHBOURS, design.sigma or plan.sigma)
        hierarchy = Hierarchy(
            in_channels, levels, plan.propagation, counts=plan.sizes, convolution=convolution
        )
        super().__init__(in_channels, hierarchy.layout)
        self.task, self.hierarchy, deepest = task, hierarchy, plan.widths[-1][-1]
        self.summary = GlobalAbstraction(deepest, plan.summary) if plan.summary else None
        if plan.summary and plan.propagation:  # the first step up, from a level of one point
            self.context = mlp(plan.summary[-1] + deepest, [deepest, deepest])
        self.head = Head((plan.propagation or [plan.summary])[-1][-1], plan.head, outputs, design.dropout)

    def forward(
        self,
        pos: Tensor,
        features: Tensor,
        batch: Tensor | None = None,
        pyramid: Pyramid | None = None,
        category: Tensor | None = None,
    ) -> Tensor:
        """The part network takes a `category` as the others do, but PointNet++ does not read it."""
        pyramid = self.pyramid_for(pos, features, batch, pyramid)
        skips = self.hierarchy.encode(features.index_select(0, pyramid.order), pyramid)
        if self.summary:
            deepest = pyramid.levels[-1]
            summary = self.summary(skips[-1], deepest)
            if self.task == "classification":
                return self.head(summary)
            skips[-1] = self.context(torch.cat([summary.index_select(0, deepest.batch), skips[-1]], 1))
        out = self.head(self.hierarchy.decode(skips, pyramid)).index_select(0, pyramid.places)
        return unit_length(out) if self.task == "normals" else out


def create_model(
    name: str, task: str = "segmentation", in_channels: int = 6, classes: int = 13, **options: Any
) -> PointNet2:
    """An untrained network. `Design` and `ConvolutionDesign` list the options. Normals ignore `classes`."""
    check_task(task, in_channels, classes)
    design = design_of(name, options)
    network = PointNet2(task, in_channels, 3 if task == "normals" else classes, design)
    use_path(network, design.path)
    return network


def design_of(name: str, options: Mapping[str, Any]) -> Design:
    """A named network with changed options, checked but not built."""
    return with_options(choose("network", name, NETWORKS), options)
