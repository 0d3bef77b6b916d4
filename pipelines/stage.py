"""What the stages share: where dvc.yaml expects their files, and how they start and fail."""

import argparse
import inspect
import sys
from collections.abc import Callable
from pathlib import Path

from fullpoint_core.errors import InputError

GENERATED_S3DIS = Path("data/generated/s3dis")
OUT = Path("out")
RESULTS = Path("results")
CHECKPOINTS = OUT / "checkpoints"  # no stage's output, so DVC never deletes it


def prepared_folder(dataset: str) -> Path:
    return OUT / dataset / "prepared"


def model_folder(budget: str, run: str) -> Path:
    return OUT / budget / run / "model"


def result_file(budget: str, run: str) -> Path:
    return OUT / budget / run / "result.json"


def run_stage(main: Callable[..., None]) -> None:
    """Call `main` with the command line's arguments, and show bad input without a traceback."""
    parser = argparse.ArgumentParser(description=sys.modules[main.__module__].__doc__)
    for name, parameter in inspect.signature(main).parameters.items():
        parser.add_argument(name, nargs="*" if parameter.annotation == list[str] else None)
    try:
        main(**vars(parser.parse_args()))
    except InputError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("Interrupted. The same command carries on from here.")
