"""Clouds drawn as shaded discs, with boxes over them, in rows of panels that share a view."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from fullpoint_evaluation.report.charts import DPI, NARROW, WIDTH

_RING = np.arange(4)
_EDGES = np.concatenate(
    [np.c_[a + _RING, b + (_RING + turn) % 4] for a, b, turn in ((0, 0, 1), (4, 4, 1), (0, 4, 0))]
)
_PIXELS_PER_INCH = 2 * DPI  # shrinking the image smooths the discs
_MARGIN = 0.04
_MOST_KEYS_ACROSS = 10


class View:
    """An orthographic camera that frames the points. It finds once which of them each pixel shows.

    At azimuth 0 it looks along +y, and at 90 along −x. Angles are in degrees, and sizes in pixels.
    """

    def __init__(
        self, xyz: np.ndarray, size: tuple[int, int], azimuth: float, elevation: float, radius: float
    ) -> None:
        a, e = np.radians([azimuth, elevation])
        right = np.array([np.cos(a), np.sin(a), 0])
        towards = np.array([np.sin(a) * np.cos(e), -np.cos(a) * np.cos(e), np.sin(e)])
        self._axes = np.stack([right, np.cross(right, towards), towards], axis=1)  # right, down, nearer
        turned = xyz @ self._axes
        low, high = turned.min(axis=0), turned.max(axis=0)
        self._scale = (1 - 2 * _MARGIN) / max(*((high - low)[:2] / size), 1e-9)
        self._shift = np.r_[np.divide(size, 2), 0] - self._scale * (low + high) / 2

        pixels = self.projected(xyz)
        order = pixels[:, 2].argsort()
        ranks = np.zeros(size[::-1], np.int32)  # the nearest point has the highest, and 0 is none
        columns, rows = pixels[order, :2].astype(int).T
        np.maximum.at(ranks, (rows, columns), np.arange(1, len(xyz) + 1, dtype=np.int32))
        ranks = reduce(np.maximum, (np.roll(ranks, offset, (0, 1)) for offset in _disc(radius)))
        self.shown = np.r_[-1, order][ranks]
        self._light = _light(np.where(ranks > 0, pixels[self.shown, 2], np.nan), radius)

    def projected(self, xyz: np.ndarray) -> np.ndarray:
        return xyz @ self._axes * self._scale + self._shift

    def image(self, colours: np.ndarray) -> np.ndarray:
        """Bytes on white, from (N, 3) colours in 0..1."""
        lit = (255 * colours[self.shown] * self._light[..., None]).round().astype(np.uint8)
        return np.where(self.shown[..., None] < 0, 255, lit)


class Shot(NamedTuple):
    title: str
    view: View
    colours: np.ndarray  # (N, 3)
    corners: np.ndarray = np.empty((0, 8, 3))  # of boxes: the bottom face, then the top
    box_colours: Sequence[str] = ()


def panel_size(columns: int, aspect: float) -> tuple[int, int]:
    width = int(WIDTH * _PIXELS_PER_INCH / columns)
    return width, int(width / aspect)


def cloud_chart(rows: Sequence[Sequence[Shot]], key: Mapping[str, str]) -> Figure:
    """`key` gives the colour of each name in the legend."""
    height, width = rows[0][0].view.shown.shape
    columns, key_lines = max(map(len, rows)), -(-len(key) // _MOST_KEYS_ACROSS)
    inches = len(rows) * (height / _PIXELS_PER_INCH + 0.3) + 0.2 * key_lines + 0.4
    figure = Figure((max(NARROW, columns * width / _PIXELS_PER_INCH), inches), layout="constrained")
    for line, shots in enumerate(rows):
        for column, shot in enumerate(shots):
            axes = figure.add_subplot(len(rows), columns, line * columns + column + 1)
            axes.imshow(shot.view.image(shot.colours))
            edges = shot.view.projected(shot.corners)[:, _EDGES, :2].reshape(-1, 2, 2)
            colours = [colour for colour in shot.box_colours for _ in _EDGES]
            axes.add_collection(LineCollection(list(edges), colors=colours, linewidths=0.9), autolim=False)
            axes.set_title(shot.title, size=9)
            axes.set_axis_off()
    if key:
        patches = [Patch(color=colour) for colour in key.values()]
        across = -(-len(key) // key_lines)
        figure.legend(patches, key, loc="outside lower center", ncols=across, fontsize=8, handlelength=0.8)
    return figure


def _disc(radius: float) -> list[tuple[int, int]]:
    reach = range(-int(radius), int(radius) + 1)
    return [(y, x) for y in reach for x in reach if y * y + x * x <= radius**2]


def _light(depth: np.ndarray, radius: float) -> np.ndarray:
    """Eye-dome lighting: a pixel darkens by how far its neighbours stand in front of it."""
    step = int(radius) + 3
    around = [np.roll(depth, (y * step, x * step), (0, 1)) for y, x in _disc(1.5) if y or x]
    hidden = np.mean([np.nan_to_num((other - depth) / step).clip(0, 8) for other in around], axis=0)
    return 0.45 + 0.55 * np.exp(-0.5 * hidden)
