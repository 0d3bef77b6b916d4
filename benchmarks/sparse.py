"""The built-in engine against spconv and MinkowskiEngine: a forward and backward pass, kernel maps included.

All run the same networks and fused batch norm, each in a process of its own. The peers are handed their
voxels and the cells of every level ready made, and their weights in the order that they read; they make only
their own kernel maps. The built-in engine's time includes all of that. Time is the best of a few passes.
"""

import argparse
import multiprocessing
import os
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

import fullpoint as fp
from fullpoint_core.networks.base import Network
from fullpoint_core.precision import default_precision
from fullpoint_sparse.layers import SparseLayer
from fullpoint_sparse.voxel_backbone import VoxelBackbone, VoxelLayout

PEERS = {"spconv": "spconv", "minkowski": "MinkowskiEngine"}
EXAMPLES = {
    "frame": "kitti/training/velodyne/000134.bin",
    "scene": "scannet/scans/scene0000_00/scene0000_00_vh_clean_2.ply",
}
SECONDS_OF_REPEATS = 3


def workload(kind: str, file: Path, engine: str) -> tuple[Network, Tensor, Tensor]:
    cloud = fp.read(file)
    pos = torch.from_numpy(cloud.xyz).float()
    if kind == "scene":
        return fp.create_model("minkunet", engine=engine), pos, torch.tensor(cloud.rgb).float()
    features = torch.from_numpy(np.column_stack([cloud.xyz, cloud.fields["intensity"]])).float()
    return VoxelBackbone(layout=VoxelLayout(engine=engine)), pos, features


def seconds(kind: str, file: Path, engine: str, half: bool) -> float:
    warnings.filterwarnings("ignore", ".*CPU_ONLY")
    network, pos, features = workload(kind, file, engine)
    for layer in network.modules():
        if engine == "spconv" and isinstance(layer, SparseLayer):
            layer.weight.data = layer.weight.data.movedim(4, 0).contiguous().movedim(0, 4)

    def one_pass(rows: slice) -> float:
        pyramid = None if engine == "builtin" else network.layout.build(pos[rows], None)
        network.zero_grad()
        start = time.perf_counter()
        with torch.autocast("cpu", enabled=half):
            out = network(pos[rows], features[rows], None, pyramid)
        out = out if kind == "scene" else out.bird_view
        out.backward(out.detach())  # the gradient of half its square
        return time.perf_counter() - start

    one_pass(slice(2000))  # loads the libraries
    times = [one_pass(slice(None)) for _ in range(2)]
    while sum(times) < SECONDS_OF_REPEATS:
        times.append(one_pass(slice(None)))
    return min(times)


def isolated(kind: str, file: Path, engine: str, half: bool = False) -> float:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(seconds, kind, file, engine, half).result()


def compare(kind: str, file: Path) -> None:
    network, pos, _ = workload(kind, file, "builtin")
    voxels = len(network.layout.build(pos, None).voxels.grid)
    print(f"{type(network).__name__} on {file.name}: {voxels:,} voxels, {torch.get_num_threads()} threads")
    peers = []
    for engine, module in PEERS.items():
        if find_spec(module):
            peers.append(isolated(kind, file, engine))
        print(
            f"  {engine:<20}" + (f"{peers[-1]:7.3f} s" if find_spec(module) else "not installed"), flush=True
        )
    for precision in dict.fromkeys(["float32", default_precision("cpu")]):
        ours = isolated(kind, file, "builtin", half=precision == "bfloat16")
        ratio = f"{min(peers) / ours:7.1f}x the faster peer" if peers else ""
        print(f"  {'builtin, ' + precision:<20}{ours:7.3f} s{ratio}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frame", type=Path, metavar="FILE", help="a KITTI scan, for the voxel backbone")
    parser.add_argument("--scene", type=Path, metavar="FILE", help="a ScanNet mesh, for MinkUNet34C at 2 cm")
    files = {kind: file for kind, file in vars(parser.parse_args()).items() if file}
    if not files and (real := os.environ.get("FULLPOINT_REAL_DATA")):
        files = {kind: Path(real, name) for kind, name in EXAMPLES.items()}
    if not files or not all(file.is_file() for file in files.values()):
        parser.error("give a file to --frame or --scene, or set FULLPOINT_REAL_DATA.")
    if torch.backends.cpu.get_cpu_capability() == "AVX512":
        # MinkowskiEngine's OpenBLAS falls back to AVX2, at half the speed, on processors newer than itself.
        os.environ.setdefault("OPENBLAS_CORETYPE", "SkylakeX")
    for kind, file in files.items():
        compare(kind, file)


if __name__ == "__main__":
    main()
