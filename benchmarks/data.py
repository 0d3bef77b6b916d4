"""Speed of the data path on one core, as ratios: python -m benchmarks.data [--s3dis FOLDER]"""

import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.workloads import real_room
from fullpoint_datasets import s3dis
from fullpoint_datasets.augmentation import hue_saturation
from fullpoint_datasets.catalogue import DATA_SETS
from fullpoint_datasets.cloud import Cloud
from fullpoint_datasets.generated.rooms import scan_room, write_room
from fullpoint_datasets.prepared import PreparedScenes, write_manifest, write_scene
from fullpoint_datasets.sampling import fragments, training_sample
from fullpoint_datasets.shape_sampling import training_shape
from fullpoint_datasets.text_rows import parse_table, read_rows

VOXEL_SIZE = 0.04
FULL_DENSITY_SPACING = 0.0095  # over a million points a room, as in S3DIS
RECIPE = ("scale", "auto_contrast", "colour_shift", "colour_jitter", "hue_saturation")


def plain_voxels(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    cells = np.floor((xyz - xyz.min(axis=0)) / VOXEL_SIZE).astype(np.int64)
    keys = np.ravel_multi_index(tuple(cells.T), cells.max(axis=0) + 1)
    _, counts = np.unique(keys, return_counts=True)
    return np.argsort(keys), np.cumsum(counts) - counts, counts


def plain_sample(cloud: Cloud, rng: np.random.Generator, max_points: int) -> tuple[np.ndarray, np.ndarray]:
    """The protocol in its published order: augment the whole room, sort by voxel, sort by distance."""
    assert cloud.rgb is not None
    xyz, rgb = cloud.xyz * rng.uniform(0.9, 1.1), cloud.rgb
    if rng.random() < 0.2:
        low, high = rgb.min(axis=0), rgb.max(axis=0)
        rgb = rgb + rng.random() * ((rgb - low) / (high - low) - rgb)
    if rng.random() < 0.95:
        rgb = (rgb + rng.uniform(-0.05, 0.05, 3)).clip(0, 1)
    if rng.random() < 0.95:
        rgb = (rgb + rng.normal(0, 0.005, rgb.shape)).clip(0, 1)
    rgb = hue_saturation(rgb, rgb, rng)

    order, starts, counts = plain_voxels(xyz)
    kept = order[starts + rng.integers(counts)]
    if len(kept) > max_points:
        kept = kept[np.argsort(np.square(xyz[kept] - xyz[rng.choice(kept)]).sum(axis=1))[:max_points]]
    rng.shuffle(kept)
    features = np.hstack([xyz[kept] - xyz[kept].min(axis=0), rgb[kept]]).astype(np.float32)
    return features, cloud.fields["label"][kept]


def plain_fragments(xyz: np.ndarray, max_points: int) -> Iterator[np.ndarray]:
    """Every crop measures and sorts its whole pass."""
    order, starts, counts = plain_voxels(xyz)
    rng = np.random.default_rng(0)
    for number in range(counts.max()):
        points = order[starts + number % counts]
        if len(points) <= max_points:
            yield points
            continue
        part, potential, covered = xyz[points], rng.random(len(points)) * 1e-3, np.zeros(len(points), bool)
        while not covered.all():
            distances = np.square(part - part[potential.argmin()]).sum(axis=1)
            crop = np.argsort(distances)[:max_points]
            potential[crop] += np.square(1 - distances[crop] / distances[crop].max())
            covered[crop] = True
            yield points[crop]


def seconds(work: Callable[[], object], repeat: int = 3) -> float:
    return min(timeit.repeat(work, number=1, repeat=repeat))


def report(work: str, ours: str, baseline: str, theirs: str, ratio: float) -> None:
    print(f"{work:<26}{ours:>14}   {baseline:<12}{theirs:>14}{ratio:>8.1f}x")


def compare_reading(
    work: str, files: list[Path], rows: int, reader: Callable[[Path], object], separator: str
) -> None:
    def rate(read: Callable[[Path], object]) -> float:
        return rows / 1e6 / seconds(lambda: [read(path) for path in files])

    ours = rate(reader)
    peers: dict[str, Callable[[Path], object]] = {
        "np.loadtxt": partial(np.loadtxt, delimiter=separator),
        "pandas": lambda path: pd.read_csv(path, sep=separator, header=None).to_numpy(),
    }
    for name, read in peers.items():
        theirs = rate(read)
        report(work, f"{ours:.1f}M rows/s", name, f"{theirs:.1f}M rows/s", ours / theirs)


def compare_samples(store: PreparedScenes, max_points: int) -> None:
    def rate(sample: Callable[[Cloud, np.random.Generator], object], count: int) -> float:
        def draw() -> None:
            for seed in range(count):
                sample(store.load(store.scenes[0]), np.random.default_rng(seed))

        return count / seconds(draw, repeat=2)

    ours = rate(
        partial(training_sample, voxel_size=VOXEL_SIZE, max_points=max_points, augmentations=RECIPE), 10
    )
    theirs = rate(partial(plain_sample, max_points=max_points), 5)
    report(
        f"load and sample {max_points:,}", f"{ours:.1f} /s", "plain NumPy", f"{theirs:.1f} /s", ours / theirs
    )


def compare_fragments(xyz: np.ndarray, max_points: int) -> None:
    ours = seconds(
        lambda: sum(map(len, fragments(xyz, voxel_size=VOXEL_SIZE, max_points=max_points))), repeat=2
    )
    theirs = seconds(lambda: sum(map(len, plain_fragments(xyz, max_points))), repeat=1)
    report(
        f"fragments of {max_points:,}",
        f"{ours * 1e3:.0f} ms",
        "plain NumPy",
        f"{theirs * 1e3:.0f} ms",
        theirs / ours,
    )


def compare_shapes(scratch: Path, points: int = 2048) -> None:
    """On generated shapes in the layout of modelnet40_normal_resampled."""
    raw = scratch / "shapes"
    DATA_SETS["modelnet40_normals"].generate(raw, train=4, test=1, points=points)
    files = sorted(raw.glob("*/*.txt"))

    def read(path: Path) -> np.ndarray:
        return parse_table(path.read_bytes(), path, "x y z nx ny nz")

    compare_reading("read shapes", files, len(files) * points, read, ",")

    store, rng = DATA_SETS["modelnet40"].prepare(raw, scratch / "prepared_shapes"), np.random.default_rng(0)
    in_memory = [np.array(store.load(info).xyz) for info in store.scenes]
    sample = partial(training_shape, store, rng=rng, points=1024, augmentations=("stretch", "shift"))

    def plain(xyz: np.ndarray) -> np.ndarray:
        moved = xyz[:1024] * rng.uniform(2 / 3, 3 / 2, 3) + rng.uniform(-0.2, 0.2, 3)
        return moved[rng.permutation(1024)].astype(np.float32)

    ours = len(files) / seconds(lambda: list(map(sample, store.scenes)), repeat=10)
    theirs = len(files) / seconds(lambda: list(map(plain, in_memory)), repeat=10)
    report("sample a shape of 1,024", f"{ours:,.0f} /s", "plain NumPy", f"{theirs:,.0f} /s", ours / theirs)


def room_folder(real: Path | None, scratch: Path) -> Path:
    """The real room, or else a generated one at full density."""
    if real:
        return real
    room = scratch / "generated_conferenceRoom"
    write_room(room, scan_room("conferenceRoom", FULL_DENSITY_SPACING, np.random.default_rng(0)))
    return room


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        room = room_folder(real_room(__doc__), scratch)
        cloud, _ = s3dis.read_room(room)
        write_manifest(
            scratch, [write_scene(scratch, "room", "all", cloud)], classes=s3dis.CLASSES, kind="partial"
        )

        print(f"{room.name}: {len(cloud):,} points in {len(plain_voxels(cloud.xyz)[2]):,} voxels, one core")
        compare_reading("read a room", sorted(room.glob("Annotations/[!.]*.txt")), len(cloud), read_rows, " ")
        for max_points in (80_000, 8_192):
            compare_samples(PreparedScenes(scratch), max_points)
        for max_points in (80_000, 8_192):
            compare_fragments(cloud.xyz, max_points)
        compare_shapes(scratch)


if __name__ == "__main__":
    main()
