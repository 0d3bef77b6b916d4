"""Write the stand-in for one of the data keys in params.yaml, in the official layout."""

import inspect
from importlib import import_module

from fullpoint.params import FILE, Params
from fullpoint.validation import suggestion, validated
from fullpoint_core.errors import InputError
from fullpoint_datasets.catalogue import DATA_SETS
from pipelines.stage import GENERATED, planned_params, run_stage


def checked_sizes(params: Params, key: str) -> dict[str, float]:
    """The generator's signature says which sizes it takes."""
    given, where = params.stand_in(key), f"generated.{key}.{params.budget}"
    arguments = inspect.signature(import_module(DATA_SETS[key].generator).generate).parameters
    sizes = {name: argument for name, argument in arguments.items() if argument.annotation in (int, float)}
    if unknown := min(given.keys() - sizes, default=None):
        raise InputError(f"{FILE}: unknown key {where}.{unknown}. {suggestion(unknown, sizes)}")
    for name, argument in sizes.items():
        if argument.default is argument.empty and name not in given:
            raise InputError(f"{FILE}: {where}.{name} is missing. Add it.")
    return {name: validated(sizes[name].annotation, given[name], FILE, f"{where}.{name}") for name in given}


def main(key: str) -> None:
    DATA_SETS[key].generate(GENERATED / key, **checked_sizes(planned_params(), key))


if __name__ == "__main__":
    run_stage(main)
