"""One reading of a scan of any size, to learn its extent, its spacing and what its fields hold."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fullpoint_core.geometry.api import knn
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.ground import COLUMN_VOXELS, upright_columns
from fullpoint_datasets.spill import spill_in

FEWEST_TO_JUDGE = 64  # fewer points have no spacing to speak of

_PROBES = 512
_NEIGHBOURS = 16  # enough to see across scan lines and past doubled points
_SAMPLE_POINTS = 20_000
_XYZ = np.dtype((np.float64, 3))


@dataclass(frozen=True, eq=False)
class Survey:
    points: int  # with finite coordinates, like everything below
    low: np.ndarray  # (3,)
    high: np.ndarray
    spacing: float | None  # between neighbours, were the points laid out in a grid on their surfaces
    tallness: float  # of the taller things: walls, trees, houses
    sample: Cloud  # points drawn evenly from the whole scan


def survey(chunks: Iterable[Cloud], points: int, scratch: Path | None = None) -> Survey:
    """`points` is the length of all the chunks together.

    A point's neighbours may lie in any chunk, so the coordinates wait in a temporary file under `scratch`.
    """
    rng = np.random.default_rng(0)
    low, high, finite = np.full(3, np.inf), np.full(3, -np.inf), 0
    samples, probes, places = [], [], []
    with spill_in(scratch) as spill:
        for chunk in chunks:
            share = len(chunk) / max(points, 1)
            chunk = chunk.where(chunk.finite)
            if not len(chunk):
                continue
            finite += len(chunk)
            low = np.minimum(low, [column.min() for column in chunk.xyz.T])
            high = np.maximum(high, [column.max() for column in chunk.xyz.T])
            drawn = min(len(chunk), math.ceil(len(chunk) * _SAMPLE_POINTS / points))
            samples.append(chunk.take(rng.choice(len(chunk), drawn, replace=False)))
            probes.append(chunk.xyz[rng.integers(len(chunk), size=math.ceil(share * _PROBES))])
            places.append((spill.put(chunk.xyz), len(chunk)))
        if not finite:
            return Survey(0, np.zeros(3), np.zeros(3), None, 0.0, Cloud(np.empty((0, 3))))

        def again() -> Iterator[np.ndarray]:
            return (spill.get(*place, _XYZ) for place in places)

        spacing = _spacing(again(), np.concatenate(probes)) if finite >= FEWEST_TO_JUDGE else None
        tallness = _tallness((xyz - low for xyz in again()), spacing) if spacing else 0.0
    return Survey(finite, low, high, spacing, tallness, Cloud.joined(samples))


def _spacing(chunks: Iterable[np.ndarray], probes: np.ndarray) -> float | None:
    distances = np.empty((len(probes), 0))
    for xyz in chunks:
        near = knn(xyz, min(_NEIGHBOURS + 1, len(xyz)), queries=probes).numpy()
        found = np.linalg.norm(xyz[near] - probes[:, None], axis=2)
        distances = np.sort(np.hstack([distances, found]), axis=1)[:, : _NEIGHBOURS + 1]
    radii = distances[:, -1]
    radii = radii[radii > 0]  # scanners pile up their failed shots at one spot
    return float(np.median(radii)) * math.sqrt(math.pi / _NEIGHBOURS) if len(radii) else None


def _tallness(chunks: Iterable[np.ndarray], spacing: float) -> float:
    """Measured in narrow columns, so that a hillside does not count as tall."""
    width = COLUMN_VOXELS * spacing
    bottoms = tops = np.empty((0, 3))  # of the columns so far
    for chunk in chunks:
        xyz = np.vstack([bottoms, tops, chunk])
        columns, places = upright_columns(xyz, width)
        z = xyz[:, 2][columns.members]
        bottoms, tops = (
            np.column_stack([(places + 0.5) * width, extreme.reduceat(z, columns.starts)])
            for extreme in (np.minimum, np.maximum)
        )
    return float(np.quantile(tops[:, 2] - bottoms[:, 2], 0.9))
