"""An even sample of a scan, taken while it streams past."""

from collections.abc import Sequence

import numpy as np

from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.formats.scan import Scan


def thinned(scan: Scan, field_names: Sequence[str], max_points: int) -> tuple[Cloud, int]:
    """At most `max_points` finite points with these fields, and how many finite points the scan has."""
    # One at random from each run of points: a fixed stride would draw the scanner's pattern as stripes.
    count = min(max_points, scan.points)
    edges = np.arange(count + 1) * scan.points // max(count, 1)
    chosen = np.random.default_rng(0).integers(edges[:-1], edges[1:])
    parts, start, finite_points = [], 0, 0
    for chunk in scan.chunks():
        finite = chunk.finite
        rows = chosen[slice(*np.searchsorted(chosen, [start, start + len(chunk)]))] - start
        rows = rows[finite[rows]]
        rgb = None if chunk.rgb is None else chunk.rgb[rows]
        parts.append(Cloud(chunk.xyz[rows], rgb, {name: chunk.fields[name][rows] for name in field_names}))
        start += len(chunk)
        finite_points += int(finite.sum())
    return Cloud.joined(parts), finite_points
