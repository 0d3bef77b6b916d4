"""Output files that appear whole or not at all, and never in the place of their input."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fullpoint_core.errors import InputError


@contextmanager
def writing(out: Path, source: Path | None = None) -> Iterator[BinaryIO]:
    """A temporary file that becomes `out` if the block succeeds."""
    temporary = out.with_name(f".{out.name[:100]}.{os.getpid()}.partial")
    try:
        if source and out.exists() and out.samefile(source):
            raise InputError(f"Writing {out} would overwrite the input {source}. Choose another name.")
        if out.is_dir():
            raise InputError(f"{out} is a folder. Give the name of a file to write.")
        out.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary.open("wb+") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())  # or a power cut could keep the new name without its content
            temporary.replace(out)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Choose another place.") from None
