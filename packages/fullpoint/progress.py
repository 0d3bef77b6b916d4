"""How far a long job is, and the time left: a bar on a terminal, a few plain lines in a log."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

SECONDS_BETWEEN_LINES = 30


class ProgressReport:
    def __init__(self, bar: Progress, title: str, total: int, done: int) -> None:
        self._bar = bar
        self._id = bar.add_task(title, total=total, completed=done, note="")
        self._last_line = time.monotonic()

    def advance(self, note: str = "") -> None:
        self.reach(int(self._bar.tasks[0].completed) + 1, note)

    def reach(self, done: int, note: str = "") -> None:
        self._bar.update(self._id, completed=done, note=note)
        task = self._bar.tasks[0]
        due = task.finished or time.monotonic() - self._last_line > SECONDS_BETWEEN_LINES
        if self._bar.disable and due:
            self._last_line = time.monotonic()
            left = timedelta(seconds=math.ceil(task.time_remaining)) if task.time_remaining else None
            parts = [f"{task.description} {task.completed}/{task.total}", left and f"{left} left", note]
            print(", ".join(part for part in parts if part), flush=True)


@contextmanager
def progress_report(title: str, total: int, done: int = 0) -> Iterator[ProgressReport]:
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("left  {task.fields[note]}", markup=False),
        refresh_per_second=2,
        speed_estimate_period=120,
    )
    bar.disable = not bar.console.is_terminal
    with bar:
        yield ProgressReport(bar, title, total, done)
