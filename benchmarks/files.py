"""Speed of reading and writing scans, as ratios to the plain library call: python -m benchmarks.files"""

import argparse
import sys
import tempfile
import timeit
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import laspy
import numpy as np

from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.formats import files

TEXT_SHARE = 4  # text files get a quarter of the points, to keep the run short


def terrain(points: int) -> Cloud:
    rng = np.random.default_rng(0)
    north, east = np.divmod(np.arange(points), 1000)
    xyz = np.column_stack([east / 4, north / 4, np.sin(east / 50)]) + rng.normal(0, 0.03, (points, 3))
    rgb = rng.integers(256, size=(points, 3)) / 255
    labels = {"classification": (east // 100).astype(np.uint8)}
    return Cloud(np.round(xyz + np.array([600_000, 4_485_000, 30]), 3), rgb, labels)


def plain_las(path: Path) -> object:
    data = laspy.read(path)
    return data.xyz, [np.array(data[name]) for name in list(data.point_format.dimension_names)[3:]]


def plain_copy(source: Path, out: Path, prediction: np.ndarray) -> None:
    data = laspy.read(source)
    data.add_extra_dim(laspy.ExtraBytesParams("prediction", prediction.dtype))
    data.prediction = prediction
    data.write(out)


def plain_binary(path: Path) -> object:
    """Columns from records, with no checks, as if the header were known."""
    layout = np.dtype([("xyz", "<f8", 3), ("rgb", "u1", 3), ("classification", "u1")])
    with path.open("rb") as file:
        next(line for line in file if line == b"end_header\n")
        records = np.fromfile(file, layout)
    return records["xyz"].copy(), records["rgb"] / np.float32(255), records["classification"].copy()


def compare(
    job: str, points: int, ours: Callable[[], object], name: str, plain: Callable[[], object]
) -> None:
    seconds, plain_seconds = (min(timeit.repeat(call, number=1, repeat=3)) for call in (ours, plain))
    rate, ratio = points / seconds / 1e6, plain_seconds / seconds
    print(f"{job:<24}{rate:6.1f} M points/s {ratio:6.2f}× the speed of {name}")


def compare_binary(cloud: Cloud, folder: Path) -> None:
    prediction = np.ones(len(cloud), np.int16)
    for kind in ("LAS", "LAZ"):
        path, out = folder / f"scan.{kind.lower()}", folder / f"out.{kind.lower()}"
        files.write(cloud, path)
        compare(f"read {kind}", len(cloud), partial(files.read, path), "laspy", partial(plain_las, path))
        copy = partial(files.write_with_fields, files.open_scan(path), out, {"prediction": prediction})
        compare(
            f"copy {kind} with a field", len(cloud), copy, "laspy", partial(plain_copy, path, out, prediction)
        )
    files.write(cloud, path := folder / "scan.ply")
    compare(
        "read binary PLY", len(cloud), partial(files.read, path), "np.fromfile", partial(plain_binary, path)
    )


def compare_text(cloud: Cloud, folder: Path) -> None:
    files.write(cloud, folder / "scan.csv")
    text = (folder / "scan.csv").read_text()
    (folder / "scan.xyz").write_text(text.replace(",", " "))
    (folder / "aligned.xyz").write_text(text.replace(",", "   "))
    for job, name, delimiter in (
        ("CSV", "scan.csv", ","),
        ("XYZ", "scan.xyz", None),
        ("aligned XYZ", "aligned.xyz", None),
    ):
        plain = partial(np.loadtxt, folder / name, delimiter=delimiter, skiprows=1)
        compare(f"read {job}", len(cloud), partial(files.read, folder / name), "np.loadtxt", plain)


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=1_000_000)
    points = parser.parse_args(arguments).points
    with tempfile.TemporaryDirectory() as folder:
        compare_binary(terrain(points), Path(folder))
        compare_text(terrain(points // TEXT_SHARE), Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
