"""Many scans in one command. A bad one is reported, and the rest go on."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fullpoint_core.errors import InputError, file_error_text
from fullpoint_datasets.formats.files import READABLE, find_scans
from fullpoint_datasets.prepared import Kind
from fullpoint_datasets.sources import GENERATED_MARK


def scans_at(path: Path) -> list[Path]:
    """The file itself, or the scans in and below a folder."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if not path.is_dir():
        return [path]
    if found := find_scans(path):
        return found
    raise InputError(f"{path} holds no scans. Give a folder with any of {', '.join(READABLE)}.")


def kind_of(paths: Iterable[Path]) -> Kind:
    """`fullpoint generate` leaves a mark beside its rooms."""
    return "generated" if any((path.parent / GENERATED_MARK).exists() for path in paths) else "own"


def for_each(paths: Collection[Path], work: Callable[[Path], None]) -> None:
    """Raises at the end if any scan failed."""
    failures = Failures(len(paths))
    for path in paths:
        with failures.noted():
            work(path)
    failures.raise_if_any()


class Failures:
    def __init__(self, scans: int) -> None:
        self._scans, self._failed = scans, 0

    @contextmanager
    def noted(self) -> Iterator[None]:
        """Around the work on one scan."""
        try:
            yield
        except (InputError, OSError) as error:
            if self._scans == 1:
                raise
            self._failed += 1
            reason = file_error_text(error) if isinstance(error, OSError) else error
            print(f"error: {reason}", file=sys.stderr, flush=True)

    def raise_if_any(self) -> None:
        if self._failed:
            raise InputError(f"{self._failed} of {self._scans} scans failed, for the reasons above.")
