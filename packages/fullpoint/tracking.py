"""The record in MLflow: one run per trained model, and one per pooled result."""

import json
import os
import subprocess
import time
from collections.abc import Iterable, Mapping
from types import TracebackType
from typing import Any, Self
from urllib.parse import quote

from fullpoint.settings import Experiment
from fullpoint_core.errors import InputError

Curves = Iterable[tuple[int, Mapping[str, float]]]  # each step with its values

# The UI's table shows no metric unless it is told to. This is its format for a saved view.
_COLUMNS = [
    *(f"metrics.`{name}`" for name in ("miou", "macc", "oa", "parameters", "points_per_second")),
    *(f"params.`{name}`" for name in ("network", "data")),
]
EXPERIMENT_TAGS = {
    "mlflow.experimentKind": "custom_model_development",
    "mlflow.sharedViewState.scores": json.dumps({"selectedColumns": _COLUMNS}),
}


class TrackedRun:
    """An MLflow run, open for the length of a `with` block.

    The same name and key open the same run again, so resuming and scoring add to the run that training began.
    """

    def __init__(self, *, dataset: str, name: str, key: str, data: str, settings: Mapping[str, Any]) -> None:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")  # read when MLflow is imported
        os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
        from mlflow import MlflowClient
        from mlflow.entities import Param

        try:
            self._client = MlflowClient()
            experiment_id = self._open_experiment(dataset)
        except Exception as error:  # each kind of store fails in its own way
            reason = str(error).strip().partition("\n")[0][:200]
            raise InputError(
                f"MLflow cannot open its store ({reason}). Check MLFLOW_TRACKING_URI, or without it, "
                "that mlflow.db can be written in this folder."
            ) from error
        identity = f"{quote(name, safe=' ()')}-{key}"  # it goes into a query
        earlier = self._client.search_runs([experiment_id], f"tags.identity = '{identity}'", max_results=1)
        if earlier:
            self._id = earlier[0].info.run_id
            self._client.update_run(self._id, status="RUNNING")
        else:
            commit = current_commit()
            tags = {"identity": identity, "data": data, "budget": settings["budget"], "commit": commit}
            self._id = self._client.create_run(experiment_id, tags=tags, run_name=name).info.run_id
        if not earlier or not earlier[0].data.params:
            params = [Param(key, str(value)) for key, value in {**settings, "data": data}.items()]
            self._client.log_batch(self._id, params=params)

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
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        metrics = [Metric(key, value, now, step) for step, values in curves for key, value in values.items()]
        self._client.log_batch(self._id, metrics=metrics)  # one transaction: each costs milliseconds

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, _: TracebackType | None) -> None:
        status = "FINISHED" if error is None else "FAILED" if isinstance(error, Exception) else "KILLED"
        self._client.set_terminated(self._id, status)

    def _open_experiment(self, name: str) -> str:
        experiment = self._client.get_experiment_by_name(name)
        if experiment is None:
            return self._client.create_experiment(name, tags=EXPERIMENT_TAGS)
        if experiment.lifecycle_stage == "deleted":  # MLflow keeps the name taken
            self._client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id


def current_commit() -> str:
    command = ["git", "describe", "--always", "--abbrev=12", "--exclude=*", "--dirty"]
    try:
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
