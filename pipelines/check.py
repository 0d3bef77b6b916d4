"""Check params.yaml and the data folders. `./run` does this before it starts DVC."""

from pathlib import Path

from fullpoint.params import read_params
from fullpoint_core.errors import InputError
from fullpoint_datasets import s3dis
from pipelines.stage import GENERATED_S3DIS, OUT, RESULTS, run_stage


def check_s3dis(folder: Path) -> None:
    if folder.parts[:1] == ("~",):
        raise InputError(
            f"params.yaml: DVC does not expand the ~ in data.s3dis. Write {folder.expanduser()}."
        )
    for owned in (OUT, RESULTS):
        if folder.resolve().is_relative_to(owned.resolve()):
            raise InputError(f"params.yaml: data.s3dis lies in {owned}/, where DVC deletes files. Move it.")
    try:
        s3dis.check(folder)
    except InputError as error:
        raise InputError(f"params.yaml: data.s3dis: {error}") from None


def main() -> None:
    folder = read_params().data.s3dis
    if folder.resolve() != GENERATED_S3DIS.resolve():  # that one is a stage's job
        check_s3dis(folder)


if __name__ == "__main__":
    run_stage(main)
