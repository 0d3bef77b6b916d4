"""A team's MLflow server and DVC remote, both real and on this machine, and no network at all."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

from tests.slow.jobs import (
    EVALUATE,
    MODEL,
    TRAIN,
    Jobs,
    assert_identical,
    ended_afterwards,
    run_or_skip,
)

QUIET_SERVER = {"MLFLOW_MODEL_CATALOG_URI": "", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}


@contextmanager
def mlflow_server(folder, port):
    options = f"--host 127.0.0.1 --port {port} --workers 1 --backend-store-uri sqlite:///server.db"
    command, log = [sys.executable, "-m", "mlflow", "server", *options.split()], folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | QUIET_SERVER,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    with ended_afterwards(server):
        while "Uvicorn running" not in log.read_text() or "startup complete" not in log.read_text():
            assert server.poll() is None, log.read_text()
            time.sleep(0.2)
        yield server


def wait_until_stopped(job):
    assert os.WIFSTOPPED(os.waitpid(job.pid, os.WUNTRACED)[1])


def test_the_record_is_whole_after_the_server_was_dead_and_after_it_hung(jobs, unbroken, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    address = jobs.environment["MLFLOW_TRACKING_URI"] = f"http://127.0.0.1:{port}"

    def waiting():
        return len(list(jobs.folder.glob("mlflow-outbox/*.json")))

    with ExitStack() as job_ends, ExitStack() as server_ends:
        server_ends.enter_context(mlflow_server(tmp_path, port))
        job = job_ends.enter_context(
            jobs.started(*TRAIN, phase="training", calls=[10, 30], signal=signal.SIGSTOP)
        )
        wait_until_stopped(job)
        assert waiting() == 0
        server_ends.close()
        job.send_signal(signal.SIGCONT)
        wait_until_stopped(job)
        assert waiting() == 10  # one for each step
        server = server_ends.enter_context(mlflow_server(tmp_path, port))
        job.send_signal(signal.SIGCONT)
        assert job.wait() == 0 and waiting() == 0
        job_ends.close()
        assert jobs.output.count("warning: the tracking server") == 1
        assert jobs.only_run(address=address)[1] == unbroken.only_run()[1]
        assert_identical(jobs.weights(), unbroken.weights())

        os.killpg(server.pid, signal.SIGSTOP)
        jobs.environment["MLFLOW_HTTP_REQUEST_TIMEOUT"] = "1"
        assert "warning: the tracking server" in jobs.watch(*EVALUATE)
        del jobs.environment["MLFLOW_HTTP_REQUEST_TIMEOUT"]
        os.killpg(server.pid, signal.SIGCONT)
        assert "Sent 3 entries" in jobs.watch("python", "-m", "fullpoint", "sync")
        assert jobs.only_run(address=address)[0].data.metrics["miou"] == unbroken.scores()["miou"]
    assert not (jobs.folder / "mlflow.db").exists()


def test_a_colleague_pulls_the_model_and_trains_nothing(unbroken, tmp_path):
    ours, theirs = unbroken, Jobs(tmp_path / "theirs")
    for jobs in ours, theirs:
        jobs.run("dvc", "remote", "add", "--default", "team", tmp_path / "remote")
    ours.run("dvc", "push", "--with-deps", "evaluate@small")
    shutil.copy(ours.folder / "dvc.lock", theirs.folder)
    theirs.run("dvc", "pull", "--with-deps", "evaluate@small")
    assert_identical(theirs.weights(), ours.weights())
    assert theirs.scores() == ours.scores()
    assert theirs.stages_run("evaluate@small") == [
        "snapshot",
        "generate@s3dis",
        "survey@s3dis",
        "prepare@s3dis",
    ]


def test_a_finished_model_comes_back_after_a_rerun(unbroken, tmp_path):
    jobs = Jobs(tmp_path)
    jobs.watch("dvc", "repro", "train@small")
    jobs.run("git", "add", ".dvc", "dvc.yaml", "dvc.lock", "params.yaml")
    jobs.run(
        "git",
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.com",
        "commit",
        "--no-gpg-sign",
        "-m",
        "Train",
    )
    (kept,) = jobs.folder.glob("out/checkpoints/*/model")
    jobs.change_recipe(steps=1)
    jobs.watch("dvc", "repro", "train@small")
    assert (jobs.folder / MODEL / "model.json").read_text() != (kept / "model.json").read_text()
    assert_identical(jobs.weights(kept), unbroken.weights())
    jobs.run("dvc", "get", ".", MODEL, "--rev", "HEAD", "--out", "earlier")
    assert_identical(jobs.weights("earlier"), unbroken.weights())

    jobs.change_recipe()
    assert "is cached - skipping run" in jobs.watch("dvc", "repro", "train@small")
    assert_identical(jobs.weights(), unbroken.weights())

    (jobs.folder / "dvc.lock").unlink()
    for lost in ".dvc/cache", "out/smoke":
        shutil.rmtree(jobs.folder / lost)
    assert "Found the finished model" in jobs.watch("dvc", "repro", "train@small")
    assert "training" not in jobs.seen("phase")
    assert_identical(jobs.weights(), unbroken.weights())


def test_with_no_network_the_main_job_runs_and_tries_no_address(tmp_path):
    """Python's own attempts are noted by the watcher, and those of any library counted by the kernel."""
    run_or_skip("unshare", "--net", "true")
    jobs = Jobs(tmp_path, small=False)

    def attempts_of(command):
        jobs.watch("unshare", "--net", "sh", "-ec", f"{command}; cat /proc/net/snmp /proc/net/snmp6 >counts")
        names, counts, *others = map(str.split, (tmp_path / "counts").read_text().splitlines())
        counted = dict(zip(names, counts, strict=True)) | {words[0]: words[1] for words in others}
        return jobs.seen("address"), int(counted["OutNoRoutes"]) + int(counted["Ip6OutNoRoutes"])

    calls_itself = (
        "own = socket.create_server(('', 0)); socket.socket().connect_ex(('127.0.0.1', own.getsockname()[1]))"
    )
    noted, counted = attempts_of(f'python -c "import socket; {calls_itself}"')
    assert noted == ["127.0.0.1"] and counted > 0
    assert attempts_of("dvc repro eval_s3dis_6fold") == ([], 0)
    assert jobs.scores("results/eval_s3dis_6fold.json")["points"] > 0
