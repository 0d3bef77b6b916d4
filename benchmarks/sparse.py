"""The built-in engine against spconv and MinkowskiEngine: a forward and backward pass, kernel maps included.

All run the same networks and batch norm, each in a process of its own. The peers are handed their voxels and
the cells of every level ready made, and their weights in the order that they read; they make only their own
kernel maps. The built-in engine's time includes all of that. Time is the best of a few passes.
"""

import argparse
import math
import multiprocessing
import os
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

import fullpoint as fp
from benchmarks import yardstick
from benchmarks.timing import best_within
from fullpoint_core import paths
from fullpoint_core.networks.base import Network
from fullpoint_core.precision import default_precision
from fullpoint_sparse.layers import SparseLayer
from fullpoint_sparse.voxel_backbone import VoxelBackbone, VoxelLayout

PEERS = {"spconv": "spconv", "minkowski": "MinkowskiEngine"}
EXAMPLES = {  # within $FULLPOINT_REAL_DATA
    "frame": "kitti/training/velodyne/000134.bin",
    "scene": "scannet/scans/scene0000_00/scene0000_00_vh_clean_2.ply",
}
SECONDS_OF_REPEATS = 3


class Case(NamedTuple):
    kind: str  # frame or scene
    file: Path | None  # None for a generated room
    device: str

    def workload(self, engine: str) -> tuple[Network, Tensor, Tensor]:
        if self.file is None:
            network, rows = (
                fp.create_model("minkunet", voxel_size=0.04, engine=engine),
                yardstick.room(80_000),
            )
        elif self.kind == "scene":
            network, cloud = fp.create_model("minkunet", engine=engine), fp.read(self.file)
            rows = np.column_stack([cloud.xyz, cloud.rgb])
        else:
            network, cloud = VoxelBackbone(layout=VoxelLayout(engine=engine)), fp.read(self.file)
            rows = np.column_stack([cloud.xyz, cloud.xyz, cloud.fields["intensity"]])
        columns = torch.tensor(rows, dtype=torch.float32, device=self.device)
        return network.to(self.device), columns[:, :3].contiguous(), columns[:, 3:].contiguous()


def seconds(case: Case, engine: str, path: paths.Path = "auto", half: bool = False) -> float:
    warnings.filterwarnings("ignore", ".*CPU_ONLY")
    network, pos, features = case.workload(engine)
    paths.use_path(network, path)
    for layer in network.modules():
        if engine == "spconv" and isinstance(layer, SparseLayer):
            layer.weight.data = layer.weight.data.movedim(4, 0).contiguous().movedim(0, 4)

    def now() -> float:
        torch.get_device_module(case.device).synchronize()
        return time.perf_counter()

    def one_pass(rows: slice) -> float:
        pyramid = None if engine == "builtin" else network.layout.build(pos[rows], None)
        network.zero_grad()
        start = now()
        with torch.autocast(case.device, torch.bfloat16, enabled=half):
            out = network(pos[rows], features[rows], None, pyramid)
        out = out if case.kind == "scene" else out.bird_view
        out.backward(out.detach())  # the gradient of half its square
        return now() - start

    one_pass(slice(2000))  # loads the libraries
    return best_within(SECONDS_OF_REPEATS, lambda: one_pass(slice(None)), least=2, most=math.inf)


def isolated(*arguments: object) -> float:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(seconds, *arguments).result()


def compare(case: Case) -> None:
    network, pos, _ = case.workload("builtin")
    name, voxels = case.file.name if case.file else "a generated room", network.layout.build(pos, None).voxels
    machine = f"{torch.get_num_threads()} threads" if case.device == "cpu" else torch.cuda.get_device_name()
    print(f"{type(network).__name__} on {name}: {len(voxels.grid):,} voxels, {machine}")
    peers = []
    for engine, module in PEERS.items():
        if not find_spec(module):
            print(f"  {engine:<28}not installed")
            continue
        peers.append(isolated(case, engine))
        print(f"  {engine:<28}{peers[-1]:7.3f} s", flush=True)
    for path in ["kernels"] if case.device == "cpu" else ["portable", "kernels"]:
        for precision in dict.fromkeys(["float32", default_precision(case.device)]):
            ours = isolated(case, "builtin", path, precision == "bfloat16")
            ratio = f"{min(peers) / ours:7.1f}x the faster peer" if peers else ""
            print(f"  {f'builtin, {path}, {precision}':<28}{ours:7.3f} s{ratio}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frame", type=Path, metavar="FILE", help="a KITTI scan, for the voxel backbone")
    parser.add_argument("--scene", type=Path, metavar="FILE", help="a ScanNet mesh, for MinkUNet34C at 2 cm")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    options = vars(parser.parse_args())
    files = {kind: options[kind] for kind in EXAMPLES if options[kind]}
    if not files and (real := os.environ.get("FULLPOINT_REAL_DATA")):
        files = {kind: Path(real, name) for kind, name in EXAMPLES.items()}
    if missing := [file for file in files.values() if not file.is_file()]:
        parser.error(f"{missing[0]} is not a file. Name one with --frame or --scene.")
    if torch.backends.cpu.get_cpu_capability() == "AVX512":
        # MinkowskiEngine's OpenBLAS falls back to AVX2 on processors newer than itself.
        os.environ.setdefault("OPENBLAS_CORETYPE", "SkylakeX")
    for kind, file in (files or {"scene": None}).items():
        compare(Case(kind, file, options["device"]))


if __name__ == "__main__":
    main()
