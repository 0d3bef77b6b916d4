"""What the report asks of MLflow. A store that is absent or away gives nothing, and says why once."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from fullpoint.tracking.store import Store, StoreError

_LOCAL_UI = "http://127.0.0.1:5000"  # of `mlflow ui`


class FoundRun(NamedTuple):
    id: str
    address: str  # of its page


class Records(Store):
    """Runs are found by their key, as a `TrainingRecord` holds it."""

    def __init__(self) -> None:
        super().__init__()
        self.faults: list[str] = []
        self._runs: dict[str, FoundRun | None] = {}
        database = Path(self._uri.removeprefix("sqlite:///").partition("?")[0])
        if self._uri.startswith("sqlite:///") and not database.exists():  # reading must not make one
            self.faults.append(f"there is no {database.name}")

    def run(self, key: str) -> FoundRun | None:
        if key not in self._runs and not self.faults:
            with self._surviving():
                query = f"tags.identity LIKE '%-{quote(key)}'"
                found = self._client.search_runs(self._experiments, query, max_results=1)
                self._runs[key] = self._found(found[0].info) if found else None
        return self._runs.get(key)

    def curve(self, key: str, metric: str) -> dict[int, float]:
        if (run := self.run(key)) and not self.faults:
            with self._surviving():
                history = self._client.get_metric_history(run.id, metric)
                return dict(sorted((point.step, point.value) for point in history))
        return {}

    def attach(self, key: str, figure: Path) -> None:
        if (run := self.run(key)) and not self.faults:
            with self._surviving():
                self._client.log_artifact(run.id, str(figure), "figures")

    @cached_property
    def _experiments(self) -> list[str]:
        return [experiment.experiment_id for experiment in self._client.search_experiments()]

    def _found(self, info: Any) -> FoundRun:
        uri = urlsplit(self._uri)
        host = uri.netloc.rpartition("@")[2]  # a password stays out of the report
        ui = f"{uri.scheme}://{host}{uri.path.rstrip('/')}" if uri.scheme in ("http", "https") else _LOCAL_UI
        return FoundRun(info.run_id, f"{ui}/#/experiments/{info.experiment_id}/runs/{info.run_id}")

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each kind of store fails in its own way
            self.faults.append(self._without_address(StoreError(error).reason))

    def _without_address(self, text: str) -> str:
        return text.replace(urlsplit(self._uri).netloc, "the server") if self.is_server else text
