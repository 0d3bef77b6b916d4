"""Each target writes valid files into a folder, and gives them with the call that reads them."""

import io
import json
import shutil
import struct
import tarfile
import zipfile
from functools import partial

import lzf
import numpy as np
import yaml

import fullpoint as fp
from fullpoint.params import read_params
from fullpoint_datasets import kitti, s3dis, scannet, shapenetpart, sources
from fullpoint_datasets.archives import mounted
from fullpoint_datasets.catalogue import DATA_SETS
from fullpoint_datasets.kitti.text import read_results
from fullpoint_datasets.meshes import surface_points
from fullpoint_datasets.text_rows import parse_table
from tests.fullpoint.test_specimens import READERS, ROOT, SPECIMENS

ROWS = [f"{n % 3}.25 -{n}.5 0.{n}7 {40 * n} 128 255" for n in range(6)]
BINARY = np.array([row.split() for row in ROWS], "<f4")
PLY = "ply\nformat {} 1.0\nelement camera 0\nproperty float f\nelement vertex 6\n"
PLY += "".join(f"property float {name}\n" for name in ("x", "y", "z", "red", "green", "blue"))
PLY += "element face 0\nproperty list uchar int vertex_indices\nend_header\n"
PCD = "VERSION 0.7\nFIELDS x y z _ rgb\nSIZE 4 4 4 4 4\nTYPE F F F F F\nCOUNT 1 1 1 2 1\n"
PCD += "WIDTH 6\nHEIGHT 1\nPOINTS 6\nDATA {}\n"
PACKED = lzf.compress(BINARY.T.tobytes(), 999)
LINES = "".join(f"{row}\n" for row in ROWS)
PTX = "3\n2\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n"
SCANS = {
    "ascii.ply": PLY.format("ascii") + LINES,
    "binary.ply": PLY.format("binary_little_endian").encode() + BINARY.tobytes(),
    "ascii.pcd": PCD.format("ascii") + LINES,
    "binary.pcd": PCD.format("binary").encode() + BINARY.tobytes(),
    "packed.pcd": PCD.format("binary_compressed").encode() + struct.pack("<II", len(PACKED), 144) + PACKED,
    "scan.ptx": (PTX + LINES.replace(" 128", " 9 128")) * 2,
    "scan.pts": f"6\n{LINES}",
    "scan.xyz": "# a title\n" + LINES.replace(" ", "  "),
    "scan.csv": "x;y;z;red;green;blue;name\r\n" + LINES.replace(" ", ";").replace("\n", ';"a"\r\n'),
    "scan.bin": abs(BINARY[:, :4]).tobytes(),
}
OFF = "OFF\n4 2 0\n0 0 0\n1 0 0\n0 1.5 0\n0 0 1\n3 0 1 2\n3 1 2 3\n"
FOUND = "Car -1 -1 0.1 100 150 300 250 1.5 1.6 3.9 -2 1.7 12 0.3 0.9\n" * 3


def one_file(name, content, read):
    def target(folder):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return [folder / name], partial(read, folder / name)

    return target


def files_in(folder):
    return sorted(path for path in folder.rglob("[!.]*") if path.is_file())


def load_all(data):
    for scene in data.scenes:
        data.load(scene)


def data_set(key, prepare, keep=lambda path: True, **sizes):
    def target(folder):
        DATA_SETS[key].generate(raw := folder / "raw", **sizes)
        for path in files_in(raw):
            if not keep(path.relative_to(raw).as_posix()):
                path.unlink()
        return files_in(raw), lambda: load_all(prepare(raw, folder / "prepared"))

    return target


def specimen(name):
    def read(path):
        if hasattr(opened := READERS[name](path), "scenes"):
            load_all(opened)

    def target(folder):
        path = shutil.copytree(SPECIMENS, folder / "specimens") / name
        files = files_in(path) if path.is_dir() else [path]
        return [*files, *(file for file in files * 3 if file.suffix == ".json")], partial(read, path)

    return target


def archive(suffix):
    def read(path):
        with mounted(path) as top:
            waiting = [top]
            for member in waiting:
                waiting += sources.entries(member) if member.is_dir() else []
                member.is_dir() or sources.read(member)

    content, names = io.BytesIO(), ("top/one.txt", "top/inner/two.txt")
    if suffix == "zip":
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as packed:
            for name in names:
                packed.writestr(zipfile.ZipInfo(name), LINES, zipfile.ZIP_DEFLATED)
    else:
        with tarfile.open(fileobj=content, mode="w") as packed:
            for entry in map(tarfile.TarInfo, names):
                entry.size = len(LINES)
                packed.addfile(entry, io.BytesIO(LINES.encode()))
    return one_file(f"data.{suffix}", content.getvalue(), read)


def few_params():
    """The project's own, with few runs so that it is read quickly."""
    params = yaml.safe_load((ROOT / "params.yaml").read_text())
    runs = {name: params["runs"][name] for name in ("s3dis_area5", "s3dis_minkunet", "s3dis_tds")}
    recipes = {run["recipe"]: params["recipes"][run["recipe"]] for run in runs.values()}
    budgets = {"smoke": {name: params["budgets"]["smoke"][name] for name in recipes}}
    data = {key: {"s3dis": params[key]["s3dis"]} for key in ("data", "generated")}
    return params | data | {"budget": "smoke", "runs": runs, "recipes": recipes, "budgets": budgets}


TARGETS = {
    **{name: one_file(name, content, fp.read) for name, content in SCANS.items()},
    "rows": one_file("rows.txt", LINES, lambda path: parse_table(path.read_bytes(), path, "x y z a b c")),
    "off": one_file("mesh.off", OFF, lambda path: surface_points(path, 10, np.random.default_rng(0))),
    "kitti results": one_file("000000.txt", FOUND, read_results),
    "kitti": data_set("kitti", kitti.prepare, train_frames=1, val_frames=1, beams=8),
    "scannet": data_set("scannet", scannet.prepare, train=1, val=1, spacing=0.3),
    "s3dis": data_set(
        "s3dis",
        partial(s3dis.prepare, areas=["Area_1"]),
        lambda name: name.startswith("Area_1/office_1/Annotations/b"),
        rooms_per_area=1,
        spacing=0.3,
    ),
    "shapenetpart": data_set(
        "shapenetpart",
        shapenetpart.prepare,
        lambda name: name.startswith((shapenetpart.SYNSETS[0], shapenetpart.LIST_FOLDER)),
        train=1,
        test=1,
        points=32,
    ),
    "zip": archive("zip"),
    "tar": archive("tar"),
    "params": one_file("params.yaml", yaml.safe_dump(few_params()), read_params),
    "params as JSON": one_file("params.yaml", json.dumps(few_params()), read_params),
    **{name: specimen(name) for name in READERS},
}
