"""File-to-labels time and memory of `fullpoint predict`, on LAZ files of generated rooms side by side."""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import laspy
import numpy as np

from benchmarks.timing import ForwardClock, peak_bytes
from fullpoint.threads import share_cores

ROOM_PITCH, ROOMS_IN_A_ROW = 12.0, 20
_CHILD = "import sys; from benchmarks.scans import measure; measure(*sys.argv[1:])"


def write_town(rooms: Sequence[Path], points: int, out: Path) -> None:
    """Copies of the rooms on a grid, written one at a time."""
    header = laspy.LasHeader(point_format=7)
    header.scales = np.full(3, 0.001)
    originals = [laspy.read(room) for room in rooms]
    with laspy.open(out, "w", header=header) as writer:
        for number, room in enumerate(itertools.cycle(originals)):
            count = min(len(room), points)
            place = ROOM_PITCH * np.array([*divmod(number, ROOMS_IN_A_ROW), 0])
            record = laspy.ScaleAwarePointRecord.zeros(count, header=header)
            record.x, record.y, record.z = (room.xyz - room.header.mins + place)[:count].T
            for channel in "red", "green", "blue":
                record[channel] = room[channel][:count]
            writer.write_points(record)
            if not (points := points - count):
                return


def measure(model_folder: str, scan: str, out: str) -> None:
    """The work of the command, in a process of its own, with a stopwatch on the network."""
    from fullpoint.models import load
    from fullpoint.scans.labelling import label_files

    model = load(model_folder, device="cpu")
    clock, start = ForwardClock(model.network), time.perf_counter()
    label_files(model, {Path(scan): Path(out)}, overwrite=True)
    print(json.dumps([time.perf_counter() - start, clock.seconds, clock.points, peak_bytes()]))


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, nargs="+", default=[2, 20], help="points in each file")
    parser.add_argument("--sizes", nargs="+", default=["small", "full"], help="of the network")
    options = parser.parse_args(arguments)
    share_cores()

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def python(*command: object) -> str:
            environment = os.environ | {"MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlflow.db"}
            return subprocess.check_output([sys.executable, *map(str, command)], env=environment, text=True)

        python("-m", "fullpoint", "generate", folder / "rooms", "--rooms", 7)
        rooms = folder / "rooms" / "train"
        for size in options.sizes:
            python("-m", "fullpoint", "train", rooms, "--out", folder / size, "--size", size, "--steps", 2)

        print("| Network | Points | File to labels | In the network | Passes | Start-up | Peak memory |")
        print("|---|---|---|---|---|---|---|")
        for millions in options.millions:
            points = round(millions * 1e6)
            write_town(sorted(rooms.glob("*.laz")), points, folder / "town.laz")
            for size in options.sizes:
                start = time.perf_counter()
                output = python("-c", _CHILD, folder / size, folder / "town.laz", folder / "labelled.laz")
                whole = time.perf_counter() - start
                seconds, in_network, seen, peak = json.loads(output.splitlines()[-1])
                print(
                    f"| {size} | {millions:g}M | {seconds:.1f} s | {in_network / seconds:.0%} "
                    f"| {seen / points:.2f} | {whole - seconds:.1f} s | {peak / 1e9:.2f} GB |",
                    flush=True,
                )


if __name__ == "__main__":
    main(sys.argv[1:])
