"""Output files that appear whole or not at all, and never in the place of their input."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fullpoint_core.errors import InputError


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """A temporary name to write to. It becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    stem = f".{path.name[:100]}"
    for abandoned in path.parent.glob(f"{glob.escape(stem)}.*.partial"):  # by a process that was killed
        if abandoned.stem.removeprefix(f"{stem}.").isdecimal():
            abandoned.unlink(missing_ok=True)
    temporary = path.with_name(f"{stem}.{os.getpid()}.partial")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())  # or a power cut could keep the new name without its content
        temporary.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # a full disk names no file
        raise
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def writing(out: Path, source: Path | None = None) -> Iterator[BinaryIO]:
    """The same as an open file, for a place that the user chose."""
    try:
        if source and out.exists() and out.samefile(source):
            raise InputError(f"Writing {out} would overwrite the input {source}. Choose another name.")
        if out.is_dir():
            raise InputError(f"{out} is a folder. Give the name of a file to write.")
        with replacing_file(out) as temporary, temporary.open("wb+") as file:
            yield file
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Choose another place.") from None
