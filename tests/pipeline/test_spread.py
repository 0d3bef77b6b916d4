"""Runs side by side, with DVC replaced by a script that notes how it was called."""

import sys
from pathlib import Path

from pipelines import spread

NOTING = """\
import os, sys, time
print(*sys.argv[1:], os.environ["FULLPOINT_DEVICE"], os.environ["CUDA_VISIBLE_DEVICES"])
os.mkdir(f"gpu{os.environ['CUDA_VISIBLE_DEVICES']}")  # fails while another run has this one
time.sleep(0.05)
os.rmdir(f"gpu{os.environ['CUDA_VISIBLE_DEVICES']}")
sys.exit("train@b" in sys.argv)
"""


def test_each_device_has_one_run_at_a_time_and_a_failure_stops_no_other(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    monkeypatch.setattr(spread, "REPRO", (sys.executable, "-c", NOTING))
    spread.run_side_by_side(
        {run: [f"train@{run}", f"evaluate@{run}"] for run in "abcde"}, ["cuda:0", "cuda:1"]
    )

    calls = {run: Path(f"out/logs/{run}.txt").read_text().split() for run in "abcde"}
    assert all(call[:-1] == ["-s", f"train@{run}", f"evaluate@{run}", "cuda"] for run, call in calls.items())
    assert {call[-1] for call in calls.values()} == {"4", "6"}
    (failure,) = (line for line in capsys.readouterr().out.splitlines() if "FAILED" in line)
    assert failure.startswith("2/5 b, on cuda:")
