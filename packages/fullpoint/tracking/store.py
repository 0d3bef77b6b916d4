"""Writing to MLflow's store, be it a local database or a server."""

import json
import os
import socket
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fullpoint_core.errors import InputError
from fullpoint_datasets.formats.output import scratch_beside

_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",  # read when MLflow is imported
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow would hold training up for minutes, where the outbox simply tries later.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
}
RUN_NAME = "mlflow.runName"  # the tag that the UI shows as the name
_INVALID = "INVALID_PARAMETER_VALUE"
_NO_SUCH_RUN = _INVALID, "RESOURCE_DOES_NOT_EXIST"  # for one that is in the bin, and one that is gone

# The UI's table shows no metric unless it is told to. This is its format for a saved view.
_HEADLINES = ("miou", "macc", "oa", "normal_error", "instance_miou", "map25", "map50", "car_moderate_r40")
_COLUMNS = [
    *(f"metrics.`{name}`" for name in (*_HEADLINES, "parameters", "points_per_second")),
    *(f"params.`{name}`" for name in ("network", "test", "data")),
]
EXPERIMENT_TAGS = {
    "mlflow.experimentKind": "custom_model_development",
    "mlflow.sharedViewState.scores": json.dumps({"selectedColumns": _COLUMNS}),
}


@dataclass(frozen=True, kw_only=True)
class Entry:
    """An addition to a run, with all that it takes to make the run. Adding one twice changes nothing."""

    experiment: str
    name: str
    key: str
    tags: dict[str, str]
    params: dict[str, str]  # without any, the entry only tags a run that exists
    time: int  # milliseconds since 1970
    metrics: list[tuple[str, float, int]] = field(default_factory=list)  # name, value and step
    status: str | None = None


def _code_of(error: Exception) -> str | None:
    return getattr(error, "error_code", None)


def _network_fault(error: BaseException | None) -> str | None:
    """MLflow's own words are mostly the address."""
    while error and not isinstance(error, ConnectionError | TimeoutError | socket.gaierror):
        error = error.__context__
    return str(error) if error else None


class StoreError(InputError):
    def __init__(self, cause: Exception) -> None:
        self.reason = _network_fault(cause) or str(cause).strip().partition("\n")[0][:200]
        self.refused = _code_of(cause) == _INVALID  # no retry will help
        super().__init__(
            f"MLflow cannot open its store or write to it ({self.reason}). Check MLFLOW_TRACKING_URI, "
            "or without it, that mlflow.db can be written in this folder and that the disk has room."
        )


class Store:
    def __init__(self) -> None:
        for name, value in _ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        self._uri = os.getenv("MLFLOW_TRACKING_URI") or f"sqlite:///{Path('mlflow.db').absolute()}"
        self._run_ids: dict[tuple[str, str], str] = {}

    @property
    def is_server(self) -> bool:
        return not self._uri.startswith(("sqlite:", "file:")) and "://" in self._uri

    def add(self, entry: Entry) -> None:
        try:
            self._write(entry)
        except Exception as error:  # each kind of store fails in its own way
            if _code_of(error) in _NO_SUCH_RUN:
                self._run_ids.clear()
                with suppress(Exception):  # someone deleted the run, and the rest of it goes to a new one
                    return self._write(entry)
            raise StoreError(error) from error

    def _write(self, entry: Entry) -> None:
        from mlflow.entities import Metric

        if (run := self._run_of(entry)) is None:
            return
        metrics = [Metric(name, value, entry.time, step) for name, value, step in entry.metrics]
        self._client.log_batch(run, metrics=metrics)  # one transaction: each costs milliseconds
        if entry.status == "RUNNING":
            self._client.update_run(run, status=entry.status)
        elif entry.status:
            self._client.set_terminated(run, entry.status, entry.time)

    @cached_property
    def _client(self) -> Any:
        from mlflow import MlflowClient

        database = Path(self._uri.removeprefix("sqlite:///"))
        if self._uri.startswith("sqlite:///") and "?" not in self._uri and not database.exists():
            # Making the tables takes seconds. Another job, or a kill, must not meet half of them.
            with scratch_beside(database) as scratch:
                if not database.exists():
                    made = scratch / f"{time.time_ns()}.db"  # MLflow remembers every address that it has seen
                    MlflowClient(f"sqlite:///{made}")
                    made.replace(database)
        return MlflowClient(self._uri)

    def _run_of(self, entry: Entry) -> str | None:
        from mlflow.entities import Param, RunTag

        if (entry.name, entry.key) not in self._run_ids:
            identity = f"{quote(entry.name, safe=' ()')}-{entry.key}"  # it goes into a query
            tags = {RUN_NAME: entry.name, **entry.tags, "identity": identity}
            run = self._earlier(entry.experiment, identity)
            if run is None and not entry.params:
                return None
            run = run or self._client.create_run(self._experiment(entry.experiment), entry.time, tags)
            params = [] if run.data.params else [Param(*pair) for pair in entry.params.items()]
            new_tags = [RunTag(*pair) for pair in tags.items() if pair[0] not in run.data.tags]
            self._client.log_batch(run.info.run_id, params=params, tags=new_tags)
            self._run_ids[entry.name, entry.key] = run.info.run_id
        return self._run_ids[entry.name, entry.key]

    def _earlier(self, experiment: str, identity: str) -> Any:
        """MLflow cannot move a run, so one of `scannet detection` may also stand in `scannet`."""
        places = map(self._existing, {experiment, experiment.partition(" ")[0]})
        if not (ids := [place for place in places if place is not None]):
            return None
        return next(iter(self._client.search_runs(ids, f"tags.identity = '{identity}'", max_results=1)), None)

    def _experiment(self, name: str) -> str:
        from mlflow import MlflowException

        if self._existing(name) is None:
            with suppress(MlflowException):  # another job was quicker
                return self._client.create_experiment(name, tags=EXPERIMENT_TAGS)
        # A second failure shows its cause.
        return self._existing(name) or self._client.create_experiment(name, tags=EXPERIMENT_TAGS)

    def _existing(self, name: str) -> str | None:
        experiment = self._client.get_experiment_by_name(name)
        if experiment and experiment.lifecycle_stage == "deleted":  # MLflow keeps the name taken
            self._client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id if experiment else None
