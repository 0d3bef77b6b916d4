"""Neighbour search against pykdtree, balls against SciPy and sampling against fpsample, trees included."""

import fpsample
import numpy as np
import torch
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree

import fullpoint as fp
from benchmarks.timing import seconds
from benchmarks.workloads import Workload, real_room, workloads
from fullpoint_core.geometry.api import ball_query

RADIUS = 0.1  # of the first balls that PointNet++ takes from a room


def compare(workload: Workload) -> None:
    pos, _, batch = workload.packed()
    clouds = [np.ascontiguousarray(cloud[:, :3]) for cloud in workload.clouds]

    def bucket_sampling(height: int) -> float:
        return seconds(
            lambda: [fpsample.bucket_fps_kdline_sampling(xyz, len(xyz) // 4, height) for xyz in clouds]
        )

    size = len(clouds[0])
    search = (
        seconds(lambda: fp.knn(pos, 16, batch)),
        seconds(lambda: [KDTree(xyz).query(xyz, 16) for xyz in clouds]),
    )
    balls = (
        seconds(lambda: ball_query(pos, RADIUS, 32, batch, pos[::4], batch[::4])),
        seconds(
            lambda: [
                cKDTree(xyz).query_ball_point(xyz[::4], RADIUS, workers=torch.get_num_threads())
                for xyz in clouds
            ]
        ),
    )
    heights = [size.bit_length() - leaf_bits for leaf_bits in (7, 8, 9)]  # the peer gets its best of these
    sampling = seconds(lambda: fp.farthest_points(pos, size // 4, batch)), min(map(bucket_sampling, heights))
    print(f"{workload.name}, {workload.points:,} points")
    for work, peer, (ours, theirs) in (
        ("16 neighbours", "pykdtree", search),
        ("a quarter's balls", "SciPy", balls),
        ("a quarter sampled", "fpsample", sampling),
    ):
        print(
            f"  {work:<20}{ours * 1e3:8.1f} ms   {peer:<8}{theirs * 1e3:8.1f} ms{theirs / ours:7.1f}x",
            flush=True,
        )


if __name__ == "__main__":
    for workload in workloads(real_room(__doc__)):
        compare(workload)
