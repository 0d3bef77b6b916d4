"""Output folders that appear whole or not at all, and that never replace anyone else's files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fullpoint_core.errors import InputError
from fullpoint_datasets.archives import Member
from fullpoint_datasets.formats.output import scratch_beside

CONTENTS = ".fullpoint-contents"  # lists every file that was written here
_LITTER = {".ds_store", "icon\r", "icon", "thumbs.db", "desktop.ini", "__macosx"}


def is_litter(path: Path | Member) -> bool:
    """Whether a file manager left this behind, as with `.DS_Store` and `Icon`."""
    return path.name.startswith("._") or path.name.lower() in _LITTER


@contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `out` if the block succeeds."""
    _refuse_foreign_files(out)
    out = out.resolve()
    with scratch_beside(out) as scratch:
        new = scratch / "new"
        new.mkdir()
        yield new
        (new / CONTENTS).write_bytes("\n".join(_files_in(new)).encode())
        if out.exists():
            out.rename(scratch / "old")
        new.rename(out)


def _refuse_foreign_files(out: Path) -> None:
    if out.is_file():
        raise InputError(f"{out} is a file. Choose a new or empty folder to write to.")
    contents = out / CONTENTS
    ours = contents.read_text(encoding="utf-8").splitlines() if contents.is_file() else []
    if foreign := set(_files_in(out)) - {CONTENTS, *ours}:
        raise InputError(
            f"{out} holds files that fullpoint did not write, such as {min(foreign)}. "
            "Move them, or choose a new or empty folder to write to."
        )


def _files_in(folder: Path) -> list[str]:
    files = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in files if not is_litter(path))
