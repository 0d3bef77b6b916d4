"""The clouds that the benchmarks measure on."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from benchmarks import yardstick
from fullpoint_core.errors import InputError
from fullpoint_datasets import s3dis
from fullpoint_datasets.sampling import training_sample


@dataclass(frozen=True)
class Workload:
    name: str
    clouds: list[np.ndarray]  # (n, 6) float32 each: xyz and colour

    @property
    def points(self) -> int:
        return sum(map(len, self.clouds))

    def packed(self) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """pos, features and batch."""
        features = torch.from_numpy(np.concatenate(self.clouds))
        batch = torch.repeat_interleave(torch.tensor([len(cloud) for cloud in self.clouds]))
        return features[:, :3].contiguous(), features, batch


def real_room(description: str | None) -> Path | None:
    """The largest room of the folder that `--s3dis` names on the command line."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--s3dis", type=Path, metavar="FOLDER", help="measure on its largest room")
    if not (folder := parser.parse_args().s3dis):
        return None
    try:
        areas = [area for area in s3dis.AREAS if (folder / area).is_dir()]
        rooms = [room for _, room in s3dis.find_rooms(folder, areas or s3dis.AREAS)]
    except InputError as error:
        parser.error(str(error))
    return max(rooms, key=lambda room: sum(path.stat().st_size for path in room.glob("*/*")))


def shapes(count: int, rng: np.random.Generator) -> Workload:
    """Ellipsoids inside the unit sphere, of 1,024 points each."""
    directions = rng.normal(size=(count, 1024, 3))
    shells = (
        directions / np.linalg.norm(directions, axis=2, keepdims=True) * rng.uniform(0.2, 1, (count, 1, 3))
    )
    return Workload(
        f"{count} generated shapes", list(np.dstack([shells, rng.random(shells.shape)]).astype(np.float32))
    )


def workloads(room: Path | None) -> list[Workload]:
    rng = np.random.default_rng(0)
    chosen = [
        Workload("generated room", [yardstick.room(80_000)]),
        shapes(32, rng),
        Workload("generated crop", [yardstick.room(8192)]),
        Workload("generated hall", [yardstick.room(800_000)]),
    ]
    if room:
        crop = training_sample(
            s3dis.read_room(room)[0], rng, voxel_size=0.04, max_points=80_000, augmentations=()
        )
        chosen.insert(1, Workload(f"real {room.name}", [crop.features]))
    return chosen
