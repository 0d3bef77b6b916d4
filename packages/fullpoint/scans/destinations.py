"""Where `predict` writes, and what it may replace there."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from fullpoint.scans.batch import for_each, scans_at
from fullpoint.scans.outputs import is_output
from fullpoint_core.errors import InputError
from fullpoint_datasets.formats.files import READABLE, WRITABLE, open_scan

T = TypeVar("T")

_LIKE_A_FORMAT = re.compile(r"\.[a-z]{2,4}", re.IGNORECASE)  # a mistyped .lsa, but not a folder run.v2


class Output(NamedTuple):
    """A kind of file that `predict` writes."""

    suffixes: tuple[str, ...]  # in a folder, a scan keeps its own if it is among these
    usual_suffix: str
    is_earlier: Callable[[Path], bool]  # whether a file is one, and so may be replaced


def readable_by(
    read: Callable[[Path], T], test: Callable[[T], bool] = lambda content: True
) -> Callable[[Path], bool]:
    """A test for earlier outputs. A file that cannot be read may be someone's only copy."""

    def is_readable(path: Path) -> bool:
        try:
            return test(read(path))
        except InputError:
            return False

    return is_readable


# For formats that are only read, PLY keeps every field, and points that are not finite.
COPIES = Output(WRITABLE, ".ply", readable_by(open_scan, is_output))


def destinations(sources: Sequence[Path], out: Path, kind: Output) -> dict[Path, Path]:
    """Where each scan's output goes. A folder's layout is kept."""
    to_file = names_a_file(out)
    targets = {}
    for source in sources:
        for path in scans_at(source):
            among_outputs = source.is_dir() and _lies_below(out, source) and _lies_below(path, out)
            if among_outputs and kind.is_earlier(path):
                continue
            target = out / (path.relative_to(source) if source.is_dir() else path.name)
            suffix = target.suffix if target.suffix.lower() in kind.suffixes else kind.usual_suffix
            targets[path] = out if to_file else target.with_suffix(suffix)
    if not targets:
        raise InputError(f"Every scan is an earlier output in {out}. Choose another --out.")
    if to_file and len(targets) > 1:
        raise InputError(f"There are {len(targets)} scans, and {out} is one file. Give --out a folder.")
    if to_file and out.suffix.lower() not in kind.suffixes:
        raise InputError(
            f"{out} is in no format that can be written. Use one of {', '.join(kind.suffixes)}, "
            "or make the folder first."
        )
    _refuse_clashes(targets)
    return targets


def names_a_file(out: Path) -> bool:
    named_as_file = out.suffix.lower() in READABLE or _LIKE_A_FORMAT.fullmatch(out.suffix)
    return not out.is_dir() and bool(named_as_file or out.exists())


def write_each(
    targets: Mapping[Path, Path], kind: Output, overwrite: bool, write: Callable[[Path, Path], None]
) -> None:
    """Call `write(scan, target)` for each. One that fails is reported, and the rest go on."""

    def write_one(path: Path) -> None:
        _check_replaceable(targets[path], kind, overwrite)
        targets[path].parent.mkdir(parents=True, exist_ok=True)
        write(path, targets[path])

    for_each(targets, write_one)


def _check_replaceable(target: Path, kind: Output, overwrite: bool) -> None:
    if not target.exists():
        return
    if target.stat().st_size and not kind.is_earlier(target):
        raise InputError(f"{target} may be an original, so it is never replaced. Choose another --out.")
    if not overwrite:
        raise InputError(f"{target} exists already. Use --overwrite to replace it.")


def _lies_below(path: Path, folder: Path) -> bool:
    return folder.resolve() in path.resolve().parents


def _refuse_clashes(targets: Mapping[Path, Path]) -> None:
    inputs = {_identity(path) for path in targets}
    sources: dict[Path, Path] = {}
    for path, target in targets.items():
        if target.exists() and _identity(target) in inputs:
            raise InputError(f"{target} is an input, and inputs are never replaced. Choose another --out.")
        if (other := sources.setdefault(target, path)) != path:
            raise InputError(f"{other} and {path} would both become {target}. Label them one at a time.")


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name of a file: links, and other letter cases."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else None
