"""List the raw files with their sizes and times, so that a change behind a linked folder reaches DVC."""

from collections.abc import Iterator
from pathlib import Path

from fullpoint.params import read_params
from fullpoint_datasets.folders import is_litter
from fullpoint_datasets.formats.output import replacing_file
from fullpoint_datasets.s3dis import find_rooms
from pipelines.folders import check_s3dis
from pipelines.stage import OUT, run_stage


def describe_files(folder: Path, entered: frozenset[Path] = frozenset()) -> Iterator[str]:
    real = folder.resolve()
    if real in entered:  # a link back up the tree
        return
    for path in sorted(folder.iterdir()):
        if path.is_dir():
            yield from describe_files(path, entered | {real})
        elif path.is_file() and not is_litter(path):
            status = path.stat()
            yield f"{str(path.resolve())!a} as {str(path)!a} {status.st_size} {status.st_mtime_ns}\n"


def main() -> None:
    folder = read_params().data.s3dis
    check_s3dis(folder)
    with replacing_file(OUT / "s3dis" / "files.txt") as temporary:
        areas = sorted({room.parent for _, room in find_rooms(folder)})  # other folders may be closed
        temporary.write_text("".join(line for area in areas for line in describe_files(area)))


if __name__ == "__main__":
    run_stage(main)
