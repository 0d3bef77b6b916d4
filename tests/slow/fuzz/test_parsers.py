"""Damaged files give a result or our own error, in bounded time and memory. $SEED and $CASES give others."""

import faulthandler
import logging
import os
import random
import resource
import signal
import traceback
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from fullpoint_core.errors import InputError
from tests.slow.fuzz.mutations import mutated
from tests.slow.fuzz.targets import TARGETS

SEED, CASES = os.getenv("SEED", "0"), int(os.getenv("CASES", "500"))
MOST_SECONDS, MOST_MORE_BYTES = 5, 2**30  # of CPU time and of address space, for one file


class TooSlow(BaseException):
    """No reader's `except Exception` takes it for damage."""


@contextmanager
def capped():
    def stop(*_):
        raise TooSlow

    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (in_use + MOST_MORE_BYTES, limits[1]))
    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
    faulthandler.dump_traceback_later(60 * MOST_SECONDS, exit=True, file=2)  # compiled code takes no signals
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_AS, limits)


def outcome_of(read):
    try:
        with capped():
            read()
    except InputError as error:
        return (
            "refused only by the cap on memory" if isinstance(error.__context__, MemoryError) else "refused"
        )
    except (Exception, TooSlow) as error:
        ours = [
            frame for frame in traceback.extract_tb(error.__traceback__) if "/fullpoint" in frame.filename
        ]
        return f"{type(error).__name__} at {Path(ours[-1].filename).name}:{ours[-1].lineno}"
    return "read"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("target", TARGETS)
def test_a_damaged_file_is_read_or_refused(target, tmp_path, caplog):
    caplog.set_level(logging.ERROR)
    files, read = TARGETS[target](tmp_path)
    read()  # the valid files, which also compiles and imports all that the reader needs

    outcomes, faults = Counter(), {}
    for case in range(CASES):
        rng = random.Random(f"{SEED} {target} {case}")
        valid = (file := rng.choice(files)).read_bytes()
        file.write_bytes(mutated(valid, rng))
        outcomes[outcome := outcome_of(read)] += 1
        if outcome not in ("read", "refused", *faults):
            faults[outcome] = file.rename(tmp_path / f"{case}-{file.name}")
        file.write_bytes(valid)
    assert not faults, "\n".join(f"{fault}: {file}" for fault, file in faults.items())
    assert outcomes["refused"], outcomes
