"""Output files that appear whole or not at all, and never in the place of their input."""

import errno
import glob
import os
import shutil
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
        with _failing_as(path):
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())  # or a power cut could keep the new name without its content
            temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Wait until no other job is writing `path`."""
    from filelock import FileLock

    lock = path.with_name(f".{path.name[:100]}.lock")
    with FileLock(lock):
        try:
            yield
        finally:
            lock.unlink(missing_ok=True)


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """An empty folder in which to make `path`, for one job at a time. What a killed job left there goes."""
    scratch = path.with_name(f".{path.name[:100]}.partial")
    with sole_writer(path), _failing_as(path):
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _failing_as(path: Path) -> Iterator[None]:
    """A full disk names no file, and NumPy does not even pass on its error number."""
    try:
        yield
    except OSError as error:
        if error.errno is None and ("requested and" in str(error) or "free space" in str(error)):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path)) from error
        if error.errno is not None:
            error.filename = error.filename or str(path)
        raise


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
