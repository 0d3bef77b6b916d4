"""Zip and tar archives, read in place. Nothing is unpacked under its own name, and links are not followed."""

import errno
import io
import lzma
import shutil
import tarfile
import tempfile
import threading
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from fullpoint_core.errors import InputError

MOST_FILE_BYTES = 2 * 2**30  # the largest official file has under 1 GiB
MOST_ARCHIVE_BYTES = 64 * 2**30  # unpacked; the largest official archive has 29 GB

_DEEPEST = 32
_MOST_HEADER_BYTES = 2**20
_TAR_SUFFIXES = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError)
_UNSUPPORTED = (NotImplementedError, RuntimeError)  # zipfile's, for other compressions and for passwords

Parts = tuple[str, ...]


class _File(NamedTuple):
    archive: Path
    size: int
    read: Callable[[], bytes]


@dataclass(eq=False)
class _Tree:
    archives: tuple[Path, ...]
    files: dict[Parts, _File] = field(default_factory=dict)
    folders: dict[Parts, set[str]] = field(default_factory=lambda: defaultdict(set, {(): set()}))


@dataclass(frozen=True)
class Member:
    """A file or folder in an archive, with the reading methods of `Path`. Threads may read at once."""

    tree: _Tree = field(repr=False)
    parts: Parts = ()

    @property
    def name(self) -> str:
        return self.parts[-1] if self.parts else self.archive.name

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> "Member":
        return Member(self.tree, self.parts[:-1])

    @property
    def archive(self) -> Path:
        return self.tree.files[self.parts].archive if self.is_file() else self.tree.archives[0]

    def __truediv__(self, name: str) -> "Member":
        return Member(self.tree, (*self.parts, *name.split("/")))

    def __str__(self) -> str:
        return "/".join((str(self.archive), *self.parts))

    def is_file(self) -> bool:
        return self.parts in self.tree.files

    def is_dir(self) -> bool:
        return self.parts in self.tree.folders

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def iterdir(self) -> Iterator["Member"]:
        return (self / name for name in self.tree.folders.get(self.parts, ()))

    def read_bytes(self) -> bytes:
        if not self.is_file():
            raise InputError(f"{self} is missing. Download the archive again.")
        file = self.tree.files[self.parts]
        if file.size > MOST_FILE_BYTES:
            raise InputError(
                f"{self} unpacks to {file.size:,} bytes; the limit is {MOST_FILE_BYTES:,}. "
                "Unpack the archive yourself, and give the folder."
            )
        with _naming_damage(self):
            return file.read()

    def open(self, mode: str = "rb") -> IO[bytes]:
        """A nameless temporary copy, for libraries that need a real file."""
        data, file = self.read_bytes(), tempfile.TemporaryFile()  # noqa: SIM115 (the caller closes it)
        file.write(data)
        file.seek(0)
        return file


def is_archive(path: Path) -> bool:
    return path.is_file() and path.name.lower().endswith((".zip", *_TAR_SUFFIXES))


@contextmanager
def mounted(*archives: Path) -> Iterator[Member]:
    """The folder that unpacking all of these in one place would give, without their links."""
    tree = _Tree(archives)
    with ExitStack() as stack:
        for archive in archives:
            listing = _zip_files if archive.suffix.lower() == ".zip" else _tar_files
            with _naming_damage(archive):
                _add(tree, listing(archive, stack))
        yield Member(tree)


def _add(tree: _Tree, files: Iterator[tuple[str, _File]]) -> None:
    total = 0
    for name, file in files:
        parts = tuple(part for part in name.replace("\\", "/").split("/") if part not in ("", "."))
        if ".." in parts or not 0 < len(parts) <= _DEEPEST:
            raise InputError(
                f"{file.archive} has a file outside its own folder, or over {_DEEPEST} levels deep: "
                f"{name[:200]!r}. Use another copy."
            )
        total += file.size
        _check_total(file.archive, total)
        tree.files[parts] = file
        for depth, part in enumerate(parts):
            tree.folders[parts[:depth]].add(part)


def _zip_files(path: Path, stack: ExitStack) -> Iterator[tuple[str, _File]]:
    archive = stack.enter_context(zipfile.ZipFile(path))

    def read(info: zipfile.ZipInfo) -> bytes:
        with archive.open(info) as file:
            return file.read(info.file_size + 1)  # without a size, zipfile inflates past the stated one

    size = path.stat().st_size
    for info in archive.infolist():
        if info.compress_size > size:  # zipfile would set that much memory aside
            raise zipfile.BadZipFile(f"a file claims {info.compress_size:,} of its {size:,} bytes")
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise NotImplementedError("its compression is not deflate")  # zipfile can bound no other
        if not info.filename.endswith("/"):
            yield info.filename, _File(path, info.file_size, partial(read, info))


class _TarHeader(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        """tarfile reads a long name or an extended header whole, at whatever size it claims."""
        if self.size < 0 or (self.size > _MOST_HEADER_BYTES and not self.isfile()):
            raise ValueError(f"a header claims {self.size:,} bytes")
        return super()._proc_member(archive)  # type: ignore[misc]


def _tar_files(path: Path, stack: ExitStack) -> Iterator[tuple[str, _File]]:
    try:
        archive = stack.enter_context(tarfile.open(path, tarinfo=_TarHeader))  # noqa: SIM115 (the stack closes it)
    except MemoryError:  # tarfile tries any bytes as LZMA, whose header can claim a dictionary of 4 GiB
        raise ValueError("its header claims more memory than there is") from None
    stream: IO[bytes] = archive.fileobj  # type: ignore[assignment]
    lock = threading.Lock()

    def read(info: tarfile.TarInfo) -> bytes:
        nonlocal stream
        with lock:
            if stream is archive.fileobj and not isinstance(stream, io.BufferedReader):
                # A compressed stream starts over at each step back, so inflate it once, to a nameless file.
                inflated = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                stream.seek(0)
                shutil.copyfileobj(stream, inflated)
                stream = inflated
            stream.seek(info.offset_data)
            return stream.read(info.size)

    for info in archive:
        _check_total(path, info.offset_data + info.size)
        if info.isfile() and not info.issparse():
            yield info.name, _File(path, info.size, partial(read, info))
    # tarfile takes a cut between two files for the end. Reading on also verifies a compressed stream's sum.
    stream.seek(archive.offset)
    if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise EOFError("it has no end mark")
    while stream.read(2**20):
        _check_total(path, stream.tell())


def _check_total(archive: Path, size: int) -> None:
    if size > MOST_ARCHIVE_BYTES:
        raise InputError(
            f"{archive} unpacks to more than {MOST_ARCHIVE_BYTES // 2**30} GiB. "
            "Unpack it yourself, and give the folder."
        )


@contextmanager
def _naming_damage(where: Path | Member) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _UNSUPPORTED as error:
        raise InputError(f"{where} cannot be read in place ({error}). Unpack the archive yourself.") from None
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):  # the disk's fault
            raise InputError(f"{where} cannot be read: {error.strerror}.") from None
        cause = str(error).partition("\n")[0].rstrip(":")
        raise InputError(f"{where} is truncated or damaged ({cause}). Download it again.") from None
