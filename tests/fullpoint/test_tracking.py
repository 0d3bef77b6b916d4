import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from fullpoint.tracking import TrackedRun, outbox
from fullpoint.tracking.store import Store, StoreError

TOGETHER = """
import multiprocessing, sys
import mlflow.store.tracking.sqlalchemy_store
from fullpoint.tracking import TrackedRun

def job(number):
    start.wait()
    with TrackedRun(dataset="rooms", name=f"fold{number}", key="", data="", settings={"budget": 1}) as run:
        run.log({"miou": number})

forks = multiprocessing.get_context("fork")
start, jobs = forks.Barrier(4), [forks.Process(target=job, args=[number]) for number in range(4)]
for one in jobs:
    one.start()
sys.exit(any([one.join() or one.exitcode for one in jobs]))
"""


def tracked(name="fold"):
    return TrackedRun(dataset="rooms", name=name, key="key", data="own", settings={"budget": "smoke"})


def runs_of(client):
    return client.search_runs([client.get_experiment_by_name("rooms").experiment_id])


def losses_of(client, run):
    return sorted((point.step, point.value) for point in client.get_metric_history(run.info.run_id, "loss"))


def waiting():
    return sorted(outbox.FOLDER.glob("*.json"))


@pytest.fixture
def server(mlflow_client, monkeypatch):
    """The test's database, as a server that is away whenever the fixture's list holds something."""
    away, write = [], Store._write

    def write_unless_away(store, entry):
        if away:
            away.append("tried")
            raise ConnectionError("refused")
        write(store, entry)

    monkeypatch.setattr(Store, "is_server", True)
    monkeypatch.setattr(Store, "_write", write_unless_away)
    return away


def test_jobs_that_start_together_on_a_missing_database_share_one(tmp_path):
    from mlflow import MlflowClient

    (tmp_path / ".mlflow.db.partial").mkdir()
    (tmp_path / ".mlflow.db.partial/half.db").write_text("by a job that was killed")
    subprocess.run([sys.executable, "-c", TOGETHER], cwd=tmp_path, check=True)
    assert [path.name for path in tmp_path.iterdir()] == ["mlflow.db"]
    runs = runs_of(MlflowClient(f"sqlite:///{tmp_path}/mlflow.db"))
    found = sorted((run.info.run_name, run.data.metrics["miou"], run.info.status) for run in runs)
    assert found == [(f"fold{number}", number, "FINISHED") for number in range(4)]


def test_a_server_that_comes_back_gets_the_whole_record(server, mlflow_client, capsys):
    with tracked() as run:
        run.log_curves([(1, {"loss": 9})])
        server.append("away")
        for step in 2, 3, 4:
            run.log_curves([(step, {"loss": 10 - step})])
        assert (len(waiting()), server.count("tried")) == (3, 1)  # training waits for one try, not for each
        server.clear()
    (found,) = runs_of(mlflow_client)
    assert losses_of(mlflow_client, found) == [(1, 9), (2, 8), (3, 7), (4, 6)]
    assert (found.info.status, waiting()) == ("FINISHED", [])
    assert capsys.readouterr().err.count("warning") == 1


def test_sync_sends_a_run_that_never_met_its_server(mlflow_client, fullpoint, monkeypatch):
    assert "No tracking server is named" in fullpoint("sync", fails=True)
    with socket.socket() as deaf, monkeypatch.context() as patch:
        deaf.bind(("127.0.0.1", 0))
        patch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with tracked() as run:
            run.log_curves([(1, {"loss": 9}), (2, {"loss": 8})])
        assert "Connection refused). Check MLFLOW_TRACKING_URI" in fullpoint("sync", fails=True)

    entries = {path: path.read_bytes() for path in waiting()}
    monkeypatch.setattr(Store, "is_server", True)
    for _ in range(2):  # as if the first had been killed before it deleted what it sent
        for path, content in entries.items():
            path.write_bytes(content)
        assert "Sent 3 entries" in fullpoint("sync")
    (found,) = runs_of(mlflow_client)
    assert losses_of(mlflow_client, found) == [(1, 9), (2, 8)]
    assert (found.info.status, found.data.params["budget"]) == ("FINISHED", "smoke")
    assert found.info.end_time == json.loads([*entries.values()][-1])["time"]


def test_an_entry_that_can_never_be_sent_holds_up_no_other(server, mlflow_client, fullpoint):
    server.append("away")
    with tracked() as run:
        run.log({"a name that MLflow refuses?": 1})
        run.log({"cut short": 1})
        run.log({"miou": 50})
    server.clear()
    waiting()[2].write_text('{"format": "fullpoint-out')
    output = fullpoint("sync")
    assert output.count("was set aside") == len(list(outbox.FOLDER.glob("*.refused"))) == 2
    (found,) = runs_of(mlflow_client)
    assert (found.data.metrics, found.info.status) == ({"miou": 50}, "FINISHED")


def test_deleting_a_run_in_the_ui_does_not_stop_its_job(mlflow_client):
    with tracked() as run:
        mlflow_client.delete_run(runs_of(mlflow_client)[0].info.run_id)
        run.log({"miou": 50})
    (found,) = runs_of(mlflow_client)
    assert (found.data.metrics, found.info.status) == ({"miou": 50}, "FINISHED")


def test_a_damaged_database_is_named_and_kept(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mlflow.db").write_text("no database " * 100)
    with pytest.raises(StoreError, match=r"mlflow\.db can be written"):
        tracked()
    assert Path("mlflow.db").read_text() == "no database " * 100
