"""The record in MLflow: one run per trained model, and one per pooled result."""

import subprocess
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from types import TracebackType
from typing import Any, Self

from fullpoint.settings import Experiment
from fullpoint.tracking.outbox import Outbox
from fullpoint.tracking.store import Entry, Store

Curves = Iterable[tuple[int, Mapping[str, float]]]  # each step with its values


class TrackedRun:
    """An MLflow run, open for the length of a `with` block.

    The same name and key open the same run again, so resuming and scoring add to the run that training began.
    """

    def __init__(self, *, dataset: str, name: str, key: str, data: str, settings: Mapping[str, Any]) -> None:
        store = Store()
        self._destination = Outbox(store) if store.is_server else store
        self._entry = Entry(
            experiment=dataset,
            name=name,
            key=key,
            tags={"data": data, "budget": settings["budget"], "commit": current_commit()},
            params={key: str(value) for key, value in {**settings, "data": data}.items()},
            time=0,
        )
        self._add(status="RUNNING")

    @classmethod
    def of_model(cls, experiment: Experiment, key: str, data: str) -> Self:
        return cls(
            dataset=experiment.dataset,
            name=f"{experiment.name} ({experiment.budget})",
            key=key,
            data=data,
            settings=experiment.flat_settings(),
        )

    def log(self, values: Mapping[str, float]) -> None:
        self.log_curves([(0, values)])

    def log_curves(self, curves: Curves) -> None:
        self._add(metrics=[(key, float(value), step) for step, row in curves for key, value in row.items()])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, _: TracebackType | None) -> None:
        try:
            self._add(
                status="FINISHED" if error is None else "FAILED" if isinstance(error, Exception) else "KILLED"
            )
        except Exception:
            if error is None:  # otherwise the first failure, such as a full disk, is the one to show
                raise

    def _add(self, **content: Any) -> None:
        self._destination.add(replace(self._entry, time=time.time_ns() // 10**6, **content))


def current_commit() -> str:
    command = ["git", "describe", "--always", "--abbrev=12", "--exclude=*", "--dirty"]
    try:
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
