import errno
import resource
import signal
import threading
from pathlib import Path

import pytest
import torch

from fullpoint.training.checkpoints import Checkpoint, CheckpointStore
from fullpoint_core.errors import InputError


def checkpoint(step, key="run", size=1000):
    weights = {"weight": torch.full((size,), float(step))}
    return Checkpoint(
        key=key, step=step, position=step, points=0, seconds=0, network=weights, guard={}, optimizer={}
    )


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store = CheckpointStore(tmp_path, "run")
    store.save(checkpoint(1))
    return store


class TouchesAFile:
    def __reduce__(self):
        return Path.touch, (Path("touched"),)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-1000])


def overwrite_a_weight(path):
    content = path.read_bytes()
    middle = content.index(torch.load(path)["network"]["weight"].numpy().tobytes()) + 100
    path.write_bytes(content[:middle] + b"\7" + content[middle + 1 :])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (cut_short, "damaged"),
        (overwrite_a_weight, "damaged"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: torch.save(TouchesAFile(), path), "damaged"),
        (lambda path: torch.save(torch.load(path) | {"key": "another"}, path), "other settings"),
        (lambda path: torch.save({"format": "fullpoint-checkpoint", "version": 2}, path), "Upgrade"),
    ],
)
def test_a_bad_checkpoint_is_refused_and_kept(store, spoil, message):
    spoil(store.path)
    with pytest.raises(InputError, match=message):
        store.load()
    assert store.path.exists()
    assert not Path("touched").exists()


@pytest.mark.parametrize("spoil", [cut_short, overwrite_a_weight])
def test_the_checkpoint_before_a_damaged_one_takes_its_place(store, spoil, capsys):
    store.save(checkpoint(2))
    spoil(store.path)
    assert store.load().step == 1
    assert "checkpoint.pt is damaged" in capsys.readouterr().out
    store.save(checkpoint(3))
    cut_short(store.path)
    assert store.load().step == 1


def test_a_disk_that_takes_no_more_is_named_and_the_last_checkpoint_still_loads(store):
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(OSError) as failure:
            store.save(checkpoint(2, size=100_000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert (failure.value.errno, failure.value.filename) == (errno.EFBIG, str(store.path))
    assert store.load().step == 1
    assert [path.name for path in store.folder.iterdir()] == ["checkpoint.pt"]


def test_a_second_job_for_the_same_run_waits_for_the_first(store):
    steps = []

    def second_job():
        with store.claimed():
            steps.append(store.load().step)

    with store.claimed():
        (second := threading.Thread(target=second_job)).start()
        second.join(0.3)
        store.save(checkpoint(2))
    second.join()
    assert steps == [2]
