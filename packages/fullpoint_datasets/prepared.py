"""The prepared store: scenes as memory-mapped arrays under one manifest. docs/data.md has the format."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import Cloud

VERSION = 1
MANIFEST = "manifest.json"
_CURE = "Delete the folder and prepare the data again."

Kind = Literal["generated", "partial", "complete", "own"]


@dataclass(frozen=True)
class SceneInfo:
    name: str  # "Area_5/office_1"
    split: str  # "Area_5"
    points: int
    origin: tuple[float, ...]  # the minimum corner, from which the stored coordinates are measured
    has_colour: bool
    fields: tuple[str, ...]
    digest: str  # SHA-256 of the stored arrays


class Prepared:
    """What every prepared data set has: a folder of arrays under a manifest."""

    content = "scenes"  # the manifest's key for the list of records

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        path = self.folder / MANIFEST
        if not path.is_file():
            raise InputError(f"{self.folder} holds no prepared {self.content}. Run the prepare stage first.")
        try:
            manifest = json.loads(path.read_bytes())
            if (version := manifest["version"]) != VERSION:
                raise InputError(
                    f"{path} has format version {version}; this release reads {VERSION}. {_CURE}"
                )
            if manifest["fingerprint"] != _fingerprint_of(manifest):
                raise ValueError("it was changed")
            self.classes: tuple[str, ...] = tuple(manifest["classes"])
            self.kind: Kind = manifest["kind"]
            self.fingerprint: str = manifest["fingerprint"]
            self.notes: tuple[str, ...] = tuple(manifest["notes"])  # what was repaired or left out
            if self.content not in manifest:
                raise InputError(f"{path} lists no {self.content}. Choose a data set that suits the task.")
            self._read(manifest)
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, RecursionError):
            raise InputError(f"{path} is damaged. {_CURE}") from None

    def _read(self, manifest: dict[str, Any]) -> None:
        raise NotImplementedError

    def _map(self, name: str) -> np.ndarray:
        path = self.folder / f"{name}.npy"
        try:
            return np.asarray(np.load(path, mmap_mode="r"))
        except Exception:  # NumPy lets through whatever its parser of headers meets
            raise InputError(f"{path} is missing or damaged. {_CURE}") from None


class PreparedScenes(Prepared):
    """Rooms or scans. It holds the manifest only, so it is cheap to send to loader workers."""

    def _read(self, manifest: dict[str, Any]) -> None:
        self.scenes = [
            SceneInfo(**scene | {"origin": tuple(scene["origin"]), "fields": tuple(scene["fields"])})
            for scene in manifest["scenes"]
        ]

    def load(self, info: SceneInfo) -> Cloud:
        """The scene in its original coordinates. Its fields are read-only views of the files."""
        xyz = self._map(f"{info.name}/xyz").astype(np.float64)
        for axis, corner in enumerate(info.origin):  # faster than broadcasting over rows of three
            xyz[:, axis] += corner
        rgb = np.divide(self._map(f"{info.name}/rgb"), 255, dtype=np.float32) if info.has_colour else None
        fields = {name: self._map(f"{info.name}/field_{i}") for i, name in enumerate(info.fields)}
        return Cloud(xyz, rgb, fields)


def write_scene(folder: Path, name: str, split: str, cloud: Cloud, precision: float = 0.001) -> SceneInfo:
    """Store one scene under `folder / name`. Threads may write different scenes at once."""
    if len(cloud) == 0 or not np.isfinite(cloud.xyz).all():
        raise InputError(f"Scene {name} is empty or has coordinates that are not finite. Remove them.")
    origin = tuple(float(column.min()) for column in cloud.xyz.T)
    arrays = {"xyz": (cloud.xyz - origin).astype(np.float32, order="C")}
    if not np.spacing(extent := arrays["xyz"].max()) <= precision:
        raise InputError(
            f"Scene {name} spans {extent:g} units, too far to store it to within {precision:g}. "
            "Remove stray points, or split it."
        )
    if cloud.rgb is not None:
        arrays["rgb"] = np.rint(cloud.rgb * 255).astype(np.uint8, order="C")
    arrays |= {f"field_{i}": np.ascontiguousarray(values) for i, values in enumerate(cloud.fields.values())}

    (folder / name).mkdir(parents=True)
    digest = hashlib.sha256()
    for stem, array in arrays.items():
        np.save(folder / name / f"{stem}.npy", array, allow_pickle=False)
        digest.update(array.data)
    return SceneInfo(
        name, split, len(cloud), origin, cloud.rgb is not None, tuple(cloud.fields), digest.hexdigest()
    )


def write_manifest(
    folder: Path,
    scenes: Sequence[SceneInfo],
    *,
    classes: Sequence[str],
    kind: Kind,
    notes: Sequence[str] = (),
) -> None:
    """Complete a folder of written scenes."""
    seal(folder, {"kind": kind, "classes": list(classes), "scenes": list(map(asdict, scenes))}, notes)


def seal(folder: Path, content: dict[str, Any], notes: Sequence[str]) -> None:
    """Write the manifest."""
    content = {"version": VERSION, **content}
    manifest = {"fingerprint": _fingerprint_of(content), "notes": list(notes), **content}
    (folder / MANIFEST).write_bytes(json.dumps(manifest, indent=1).encode())


def _fingerprint_of(manifest: dict[str, Any]) -> str:
    """It covers what a network sees, so not the notes."""
    content = {key: value for key, value in manifest.items() if key not in ("fingerprint", "notes")}
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()
