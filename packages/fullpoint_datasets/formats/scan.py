"""A scan file that has been opened, and the checks that every format shares."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import Cloud

CHUNK_POINTS = 500_000
MOST_POINTS = 2_000_000_000
MOST_POINTS_IN_MEMORY = 200_000_000
MOST_BYTES_IN_MEMORY = 4_000_000_000


@dataclass(frozen=True)
class Scan:
    path: Path
    points: int
    field_names: tuple[str, ...]  # the keys of each chunk's `fields`
    chunks: Callable[[], Iterator[Cloud]]  # in file order, afresh at each call; do not alter them
    metres_per_unit: tuple[float, float] | None = None  # horizontal and vertical, if the file states them
    crs: str | None = None  # the name of the coordinate system
    geographic: bool = False  # whether x and y are longitude and latitude, which no one factor makes metres
    las_records: Callable[[], Iterator[Any]] | None = None  # the chunks as a LAS or LAZ file stores them


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a library raises on a bad file into a message that names the file."""
    try:
        yield
    except InputError:
        raise
    except BaseException as error:
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":  # from Rust
            raise
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        reason = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise InputError(
            f"{path} is damaged, or is not a {path.suffix[1:].upper()} file ({reason}). "
            "Copy or export it again."
        ) from error


def check_promise(path: Path, promised: int, held: int, things: str = "points") -> None:
    if not 0 <= promised <= held:
        raise InputError(
            f"{path} promises {promised:,} {things} but holds at most {max(held, 0):,}. "
            "It is cut short or damaged: copy or export it again."
        )


def check_fits_in_memory(path: Path, points: int) -> None:
    if points > MOST_POINTS_IN_MEMORY:
        raise InputError(
            f"{path} has {points:,} points, and at most {MOST_POINTS_IN_MEMORY:,} are read into memory. "
            "Split it, or use LAS or LAZ, which the commands read in chunks."
        )
