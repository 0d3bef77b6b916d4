"""Sharing a stage among the processes that `launcher` in params.yaml starts."""

import os
import shlex
import sys
from contextlib import AbstractContextManager

from fullpoint.params import Params
from fullpoint.team import Team, teamwork, was_launched
from fullpoint_core.errors import InputError

_STARTED = "FULLPOINT_LAUNCHED"  # a launcher may start a single process, which looks like none


def as_team(params: Params) -> AbstractContextManager[Team]:
    """With a launcher, this process becomes it, and each one that it starts arrives here again."""
    if params.launcher and not was_launched() and _STARTED not in os.environ:
        stage = sys.modules["__main__"].__spec__
        assert stage, "stages run as python -m"
        try:
            command = [*shlex.split(params.launcher), "-m", stage.name, *sys.argv[1:]]
            os.execvpe(command[0], command, os.environ | {_STARTED: "1"})
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise InputError(
                f"params.yaml: cannot run the launcher {params.launcher!r}: {reason}. Correct or empty it."
            ) from None
    return teamwork(params.device)
