"""List the raw files with their sizes and times, so that a change behind a linked folder reaches DVC."""

from pathlib import Path

from fullpoint_datasets.catalogue import DATA_SETS
from fullpoint_datasets.formats.output import replacing_file
from pipelines.folders import check_source
from pipelines.stage import OUT, planned_params, run_stage


def describe(path: Path) -> str:
    status = path.stat()
    return f"{str(path.resolve())!a} as {str(path)!a} {status.st_size} {status.st_mtime_ns}\n"


def main(key: str) -> None:
    source = planned_params().data[key]
    check_source(key, source)
    with replacing_file(OUT / key / "files.txt") as temporary:
        temporary.write_text("".join(map(describe, DATA_SETS[key].files(source))))


if __name__ == "__main__":
    run_stage(main)
