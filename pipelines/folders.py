"""Whether the folders and archives that params.yaml names can be used."""

from pathlib import Path

from fullpoint_core.errors import InputError
from fullpoint_datasets.catalogue import DATA_SETS
from pipelines.stage import OUT, RESULTS


def check_source(key: str, source: Path) -> None:
    if source.parts[:1] == ("~",):
        raise InputError(
            f"params.yaml: DVC does not expand the ~ in data.{key}. Write {source.expanduser()}."
        )
    for owned in (OUT, RESULTS):
        if source.resolve().is_relative_to(owned.resolve()):
            raise InputError(f"params.yaml: data.{key} lies in {owned}/, where DVC deletes files. Move it.")
    try:
        DATA_SETS[key].check(source)
    except InputError as error:
        raise InputError(f"params.yaml: data.{key}: {error}") from None
