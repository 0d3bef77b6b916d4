"""Curves and confusion matrices, and the look that all figures share."""

import io
from collections.abc import Callable, Mapping, Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fullpoint_evaluation.scores import Scores

Curve = Mapping[int, float]

DPI = 160
WIDTH, NARROW = 11.0, 7.5  # inches
INK, GREY, AMBER, CREAM = "#1c2430", "#667085", "#8a4b00", "#fff3d6"
PALETTE = (
    *("#2f6fd0", "#f08a24", "#2fa36b", "#dc4a48", "#9467d8", "#22b8c4", "#ec86bd", "#a06b3c", "#b4cc3c"),
    *("#f2cf45", "#3c3f9e", "#16706a", "#a82f7c", "#9cc8f5", "#7c8032", "#ffb89a", "#97dcb0", "#c9b6f2"),
    *("#7a2a2a", "#8894a6"),
)
_STYLE = {
    "font.size": 9,
    "text.parse_math": False,  # a class may have dollars in its name
    "text.color": INK,
    "axes.titlesize": 10,
    "axes.labelcolor": GREY,
    "axes.edgecolor": "#c5cad3",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#eceef2",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "legend.frameon": False,
    "figure.constrained_layout.h_pad": 0.08,
}
_MOST_LOSS_POINTS = 150
_MOST_CLASSES_NUMBERED = 20


def colour_of(number: int) -> str:
    return PALETTE[number % len(PALETTE)]


def as_png(draw: Callable[[], Figure], caveats: Sequence[str]) -> bytes:
    """The caveats are part of the picture, which travels without its page."""
    with mpl.rc_context(_STYLE):  # type: ignore[arg-type]
        figure, file = draw(), io.BytesIO()
        if caveats:
            stamp = {"facecolor": CREAM, "edgecolor": "none", "boxstyle": "round,pad=0.4"}
            figure.suptitle(". ".join(caveats), x=0.008, ha="left", size=8, color=AMBER, bbox=stamp)
        figure.savefig(file, format="png", dpi=DPI)
    return file.getvalue()


def density_chart(curves: Mapping[str, Curve]) -> Figure:
    figure = Figure((NARROW, 3.6), layout="constrained")
    axes = figure.subplots()
    _lines(axes, curves, marker="o")
    counts = sorted({count for curve in curves.values() for count in curve})
    axes.set_xscale("log", base=2)
    axes.minorticks_off()
    axes.set_xticks(counts, [f"{count:,}" for count in counts])
    axes.set(xlabel="points at test time", ylabel="overall accuracy, %", ylim=(0, 100))
    axes.invert_xaxis()
    return figure


def loss_chart(panels: Mapping[str, Mapping[str, Curve]]) -> Figure:
    figure = Figure((NARROW if len(panels) == 1 else WIDTH, 2.9), layout="constrained")
    for axes, (name, curves) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        is_sparse = max(map(len, curves.values())) < 20
        _lines(axes, {label: averaged(curve) for label, curve in curves.items()}, marker="o" * is_sparse)
        axes.set(title=name, xlabel="step", ylabel="training loss", xlim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure


def averaged(curve: Curve) -> Curve:
    """A long curve as the means of its stretches, each at its last step."""
    stretches = np.array_split(sorted(curve), min(len(curve), _MOST_LOSS_POINTS))
    return {int(steps[-1]): float(np.mean([curve[step] for step in steps])) for steps in stretches}


def confusion_chart(panels: Mapping[str, Scores]) -> Figure:
    figure = Figure((NARROW if len(panels) == 1 else WIDTH, 5.9), layout="constrained")
    for axes, (name, scores) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        counts, places = np.array(scores.confusion), range(len(scores.classes))
        shares = 100 * counts / counts.sum(axis=1, keepdims=True).clip(1)
        is_small = len(places) <= _MOST_CLASSES_NUMBERED
        image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
        if not is_small:  # no room for numbers
            figure.colorbar(image, shrink=0.3, aspect=12, pad=0.02)
        axes.set_xticks(places, scores.classes, rotation=90)
        axes.set_yticks(places, scores.classes)
        axes.tick_params(length=0, labelsize=8 if is_small else 6, labelcolor=INK)
        axes.set(title=name, xlabel="predicted", ylabel="true", frame_on=False)
        for row, column in np.argwhere((shares >= 1) & is_small):
            share = shares[row, column]
            colour = "white" if share > 55 else INK
            axes.text(column, row, f"{share:.0f}", ha="center", va="center", size=7, color=colour)
    return figure


def _lines(axes: Axes, curves: Mapping[str, Curve], marker: str) -> None:
    for number, curve in enumerate(curves.values()):
        axes.plot(list(curve), list(curve.values()), color=colour_of(number), marker=marker, ms=4, lw=1.5)
    axes.grid()
    axes.legend(axes.lines, curves, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8, handlelength=1.2)
