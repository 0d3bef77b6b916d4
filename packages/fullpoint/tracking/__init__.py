"""The record in MLflow: one run per trained model, and one per pooled result."""

import subprocess
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from types import TracebackType
from typing import Any, Self

from fullpoint.settings import Experiment, TrainingRecord
from fullpoint.tracking.outbox import Outbox
from fullpoint.tracking.store import RUN_NAME, Entry, Store
from fullpoint_datasets.catalogue import DATA_SETS

Curves = Iterable[tuple[int, Mapping[str, float]]]  # each step with its values


class TrackedRun:
    """An MLflow run, open for the length of a `with` block.

    The same name and key open the same run again, so resuming and scoring add to the run that training began.
    """

    def __init__(
        self,
        *,
        dataset: str,
        name: str,
        key: str,
        data: str,
        settings: Mapping[str, Any],
        tags: Mapping[str, str] | None = None,
    ) -> None:
        self._destination = _destination()
        own = {"data": data, "budget": settings["budget"], "commit": current_commit()}
        if seed := settings.get("seed"):
            own[RUN_NAME] = f"{name}, seed {seed}"
        self._entry = Entry(
            experiment=dataset,
            name=name,
            key=key,
            tags={**own, **(tags or {})},
            params={key: str(value) for key, value in {**settings, "data": data}.items()},
            time=0,
        )
        self._add(status="RUNNING")

    @classmethod
    def of_model(cls, experiment: Experiment, key: str, data: str) -> Self:
        return cls(
            dataset=experiment_name(experiment),
            name=run_name(experiment),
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


def experiment_name(experiment: Experiment) -> str:
    """One for each data set and task. The data set's usual task goes without saying."""
    data_set = DATA_SETS.get(experiment.dataset)
    is_usual = data_set is None or experiment.task == data_set.tasks[0]
    return experiment.dataset if is_usual else f"{experiment.dataset} {experiment.task}"


def run_name(experiment: Experiment) -> str:
    return f"{experiment.name} ({experiment.budget})"


def tag_runs(tag: str, values: Iterable[tuple[TrainingRecord, str]]) -> None:
    """Give the run of each model its value of the tag. Models that have no run here are passed over."""
    destination = _destination()
    for model, value in values:
        place, name = experiment_name(model.experiment), run_name(model.experiment)
        destination.add(
            Entry(experiment=place, name=name, key=model.key, tags={tag: value}, params={}, time=0)
        )


def _destination() -> Outbox | Store:
    store = Store()
    return Outbox(store) if store.is_server else store


def current_commit() -> str:
    command = ["git", "describe", "--always", "--abbrev=12", "--exclude=*", "--dirty"]
    try:
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
