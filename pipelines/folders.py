"""Whether the data folders that params.yaml names can be used."""

from pathlib import Path

from fullpoint_core.errors import InputError
from fullpoint_datasets import s3dis
from pipelines.stage import OUT, RESULTS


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
