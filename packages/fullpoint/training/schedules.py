"""How far through its run a training is: by its steps, or by the clock."""

import time
from dataclasses import dataclass
from typing import Protocol

from fullpoint_core.errors import InputError


class Schedule(Protocol):
    length: int

    def position_after(self, step: int) -> int:
        """From 0 to `length`, which ends the run. It decides the learning rate."""


@dataclass
class BySteps:
    length: int

    def position_after(self, step: int) -> int:
        return step


@dataclass(frozen=True)
class Allowance:
    """What else a command's minutes have to cover."""

    started: float  # by `time.monotonic`
    seconds_afterwards: float = 0.0


class ByTime:
    """Ends on time, whatever the machine's speed. A resumed run gets the rest of its time to train."""

    length = 1000

    def __init__(self, minutes: float, allowance: Allowance, first_position: int) -> None:
        seconds = 60 * minutes
        self._first_position = first_position
        self._end = allowance.started + seconds - allowance.seconds_afterwards
        self._start: float | None = None
        if first_position == 0 and (shortfall := time.monotonic() - self._end) > 0:
            raise InputError(
                f"{minutes:g} minutes leave no time to train: preparing and validating take "
                f"{(seconds + shortfall) / 60:.2f}. Give more minutes."
            )

    def position_after(self, step: int) -> int:
        now = time.monotonic()
        if self._start is None:  # not before the first step, which may have had kernels to compile
            self._start = now
            self._end -= (self._end - now) * self._first_position / self.length
        if now >= self._end:
            return self.length
        share = (now - self._start) / (self._end - self._start)
        return self._first_position + int(share * (self.length - self._first_position))
