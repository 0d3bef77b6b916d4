"""One pass over a scan of any size, to learn its extent, its spacing and what its fields hold."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fullpoint_core.geometry.api import knn
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.ground import COLUMN_VOXELS, columns_of

FEWEST_TO_JUDGE = 64  # fewer points have no spacing to speak of

_PROBES = 512
_NEIGHBOURS = 16  # enough to see across scan lines and past doubled points
_SAMPLE_POINTS = 20_000


@dataclass(frozen=True, eq=False)
class Survey:
    points: int  # with finite coordinates, like everything below
    low: np.ndarray  # (3,)
    high: np.ndarray
    spacing: float | None  # between neighbours, were the points laid out in a grid on their surfaces
    tallness: float  # of the taller things: walls, trees, houses
    sample: Cloud  # points drawn evenly from the whole scan


def survey(chunks: Iterable[Cloud], points: int) -> Survey:
    """`points` is the length of all the chunks together."""
    rng = np.random.default_rng(0)
    low, high, finite = np.full(3, np.inf), np.full(3, -np.inf), 0
    samples: list[Cloud] = []
    probes: _Probes | None = None
    for chunk in chunks:
        chunk = chunk.where(chunk.finite)
        if not len(chunk):
            continue
        finite += len(chunk)
        low = np.minimum(low, [column.min() for column in chunk.xyz.T])
        high = np.maximum(high, [column.max() for column in chunk.xyz.T])
        share = min(len(chunk), math.ceil(len(chunk) * _SAMPLE_POINTS / points))
        samples.append(chunk.take(rng.choice(len(chunk), share, replace=False)))
        probes = probes or _Probes(chunk.xyz, rng)
        probes.meet(chunk.xyz)

    if probes is None:
        return Survey(0, np.zeros(3), np.zeros(3), None, 0.0, Cloud(np.empty((0, 3))))
    spacing = probes.spacing() if finite >= FEWEST_TO_JUDGE else None
    tallness = _tallness(probes.source - low, spacing) if spacing else 0.0
    return Survey(finite, low, high, spacing, tallness, Cloud.joined(samples))


class _Probes:
    """Points of the first chunk, and how near their neighbours in every chunk are, in any file order."""

    def __init__(self, xyz: np.ndarray, rng: np.random.Generator) -> None:
        self.source = xyz
        self.xyz = xyz[rng.integers(len(xyz), size=_PROBES)]
        self.distances = np.empty((_PROBES, 0))

    def meet(self, xyz: np.ndarray) -> None:
        near = knn(xyz, min(_NEIGHBOURS + 1, len(xyz)), queries=self.xyz).numpy()
        distances = np.linalg.norm(xyz[near] - self.xyz[:, None], axis=2)
        self.distances = np.sort(np.hstack([self.distances, distances]), axis=1)[:, : _NEIGHBOURS + 1]

    def spacing(self) -> float | None:
        radii = self.distances[:, -1]
        radii = radii[radii > 0]  # scanners pile up their failed shots at one spot
        return float(np.median(radii)) * math.sqrt(math.pi / _NEIGHBOURS) if len(radii) else None


def _tallness(xyz: np.ndarray, spacing: float) -> float:
    """Measured in narrow columns, so that a hillside does not count as tall."""
    columns, _ = columns_of(xyz, COLUMN_VOXELS * spacing)
    z = xyz[:, 2][columns.members]
    spans = np.maximum.reduceat(z, columns.starts) - np.minimum.reduceat(z, columns.starts)
    return float(np.quantile(spans, 0.9))
