"""What the stages share: where dvc.yaml expects their files, and how they start and fail."""

import argparse
import inspect
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from fullpoint.params import FILE, Params, read_params
from fullpoint.settings import Experiment
from fullpoint_core.errors import InputError, file_error_text

GENERATED = Path("data/generated")
OUT = Path("out")
SNAPSHOT = OUT / "snapshot"
RESULTS = Path("results")
CHECKPOINTS = OUT / "checkpoints"  # no stage's output, so DVC never deletes it
DEVICE_VARIABLE = "FULLPOINT_DEVICE"  # replaces `device`, for runs side by side


def planned_params() -> Params:
    """Under DVC, the snapshot's copy: DVC would not record an edit in the middle of a long call."""
    params = read_params(SNAPSHOT / FILE if "DVC_STAGE" in os.environ else Path(FILE))
    return replace(params, device=os.environ.get(DEVICE_VARIABLE, params.device))


def prepared_folder(dataset: str) -> Path:
    return OUT / dataset / "prepared"


def model_folder(budget: str, run: str) -> Path:
    return OUT / budget / run / "model"


def models_of(params: Params, run: str) -> list[tuple[Experiment, Path]]:
    """The first seed's model is the stage's folder, and the others lie inside it."""
    first, *others = params.repeats(run)
    folder = model_folder(params.budget, run)
    return [(first, folder), *((other, folder / f"seed_{other.seed}") for other in others)]


def result_file(budget: str, run: str, probe: str | None = None) -> Path:
    return OUT / budget / run / f"{probe or 'result'}.json"


def run_stage(main: Callable[..., None]) -> None:
    """Call `main` with the command line's arguments, and show bad input without a traceback."""
    parser = argparse.ArgumentParser(
        description=sys.modules[main.__module__].__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name, parameter in inspect.signature(main).parameters.items():
        if parameter.kind == parameter.KEYWORD_ONLY:
            parser.add_argument(f"--{name}", nargs="+", required=True)
        else:
            optional = "?" if parameter.default is None else None
            parser.add_argument(name, nargs="*" if parameter.annotation == list[str] else optional)
    try:
        main(**vars(parser.parse_args()))
    except InputError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {file_error_text(error)}")
    except KeyboardInterrupt:
        sys.exit("Interrupted. The same command carries on from here.")
