"""What all readers of benchmarks share. A source is a folder or an archive, and is never written to.

Readers import NumPy only where they use it, so that `check` answers at once.
"""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from json import loads
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from fullpoint_core.errors import InputError
from fullpoint_datasets.archives import Member, is_archive, mounted
from fullpoint_datasets.folders import is_litter, replacing

GENERATED_MARK = "GENERATED.txt"  # lies at the top of a generated stand-in

RawPath = Path | Member
Found = TypeVar("Found")

log = logging.getLogger(__name__)


@contextmanager
def opened(source: Path | str, is_root: Callable[[RawPath], object], wanted: str) -> Iterator[RawPath]:
    """The folder that passes `is_root`: the source itself, or the highest one in an archive.

    `wanted` describes it, as in "the folder that holds Area_1 to Area_6".
    """
    source = Path(source)
    advice = f"Give {wanted}, or its zip or tar archive; see docs/data.md."
    if not source.exists():
        raise InputError(f"{source} does not exist. {advice}")
    if source.is_dir():
        if not is_root(source):
            nearby = _nearby_root(source, is_root)
            cure = f"Did you mean {nearby}?" if nearby else "Give that, or its archive; see docs/data.md."
            raise InputError(f"{source} is not {wanted}. {cure}")
        yield source
    elif is_archive(source):
        with mounted(source) as top:
            level: list[RawPath] = [top]
            while level and not any(map(is_root, level)):
                level = [inner for folder in level for inner in entries(folder) if inner.is_dir()]
            if not level:
                raise InputError(
                    f"{source} does not contain {wanted}. Give another archive; see docs/data.md."
                )
            yield next(filter(is_root, level))
    else:
        raise InputError(f"{source} is a file, and no archive. {advice}")


def _nearby_root(folder: Path, is_root: Callable[[RawPath], object]) -> RawPath | None:
    """For a path that is one level too high or too low."""
    for nearby in (*entries(folder), folder.resolve().parent):
        with suppress(InputError, OSError):  # other people's folders may be closed
            if nearby.is_dir() and is_root(nearby):
                return nearby
    return None


def entries(folder: RawPath) -> list[RawPath]:
    """What a folder holds, sorted, without hidden files and litter."""
    try:
        visible = [path for path in folder.iterdir() if not path.name.startswith(".") and not is_litter(path)]
    except OSError as error:
        raise InputError(f"{folder} cannot be listed: {error.strerror}. Check its permissions.") from None
    return sorted(visible, key=lambda path: (path.name.lower(), path.name))


def by_name(folder: RawPath | None) -> dict[str, RawPath]:
    """A folder's entries under their names in lower case, or nothing if it is no folder."""
    return {path.name.lower(): path for path in entries(folder)} if folder and folder.is_dir() else {}


def child(folder: RawPath | None, name: str) -> RawPath | None:
    """The entry of that name, in any letter case."""
    return by_name(folder).get(name.lower())


def required(folder: RawPath, name: str, cure: str) -> RawPath:
    if path := child(folder, name):
        return path
    raise InputError(f"{folder / name} is missing. {cure}")


def read(path: RawPath) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Restore it from the archive.") from None


def read_text(path: RawPath) -> str:
    try:
        return read(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_lines(path: RawPath) -> list[str]:
    """The lines that are not blank, stripped."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def read_json(path: RawPath) -> Any:
    text = read_text(path)
    try:
        return loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Restore it from the archive.") from None


def on_disk(root: RawPath, paths: Iterable[RawPath]) -> list[Path]:
    """The files to watch for a change to the data: these and any mark, or the archives that hold them."""
    paths = [*paths, *([root / GENERATED_MARK] if is_generated(root) else [])]
    return list(dict.fromkeys(path.archive if isinstance(path, Member) else path for path in paths))


def is_generated(root: RawPath) -> bool:
    return (root / GENERATED_MARK).exists()


def judge(root: RawPath, *, complete: bool) -> Literal["generated", "partial", "complete"]:
    return "generated" if is_generated(root) else "complete" if complete else "partial"


def match_lists(
    lists: Sequence[tuple[str, RawPath, Sequence[str]]], found: Mapping[str, Found], notes: list[str]
) -> list[tuple[str, str, Found]]:
    """The name, split and files of all that is listed and found, given each list's split, file and names.

    The keys of `found` are in lower case. A name in two splits stays in the later one, which is held out.
    """
    split_of: dict[str, str] = {}
    for split, path, names in lists:
        if absent := [name for name in names if name.lower() not in found]:
            notes.append(f"{path.name}: {_some(absent)} of its {len(names):,} names had no files")
        if shared := [name for name in names if split_of.get(name.lower(), split) != split]:
            notes.append(f"{path.name}: {_some(shared)} of its names were also in another split, and left it")
        split_of |= {name.lower(): split for name in names if name.lower() in found}
    for split, path, _ in lists:
        if split not in split_of.values():
            raise InputError(
                f"{path} lists nothing that is there for the {split} split alone. "
                "Restore the list, or the files that it names."
            )
    if unlisted := [name for name in found if name not in split_of]:
        notes.append(f"in no split's list, and so left out: {_some(unlisted)}")
    return [(name, split_of[name], found[name]) for name in sorted(split_of)]


def _some(names: Sequence[str]) -> str:
    return f"{len(names):,} (such as {names[0]!r})"


class Workshop(NamedTuple):
    folder: Path  # becomes `out` on success
    pool: ThreadPoolExecutor  # the parsers and zlib release the interpreter's lock


@contextmanager
def preparing(source: Path | str, out: Path | str, notes: Sequence[str]) -> Iterator[Workshop]:
    """Where and with what to write a prepared store. At the end it logs what `notes` then holds."""
    out = Path(out)
    if out.resolve().is_relative_to(Path(source).resolve()):
        raise InputError(f"{out} lies inside the raw data, which is never written to. Choose another folder.")
    with replacing(out) as staging:
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 16))
        try:
            yield Workshop(staging, pool)
        finally:
            pool.shutdown(cancel_futures=True)
    for note in notes:
        log.warning(note)
