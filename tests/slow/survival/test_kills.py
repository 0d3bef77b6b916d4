"""SIGKILL for a job's whole process group, again and again, at random moments. $SEED gives other moments."""

import os
import random
import re
import signal
import statistics

import pytest

from tests.slow.jobs import MODEL, REPRO, STEPS, Jobs, assert_identical

SEED = int(os.getenv("SEED", "0"))
OWN_SCANS = "python", "-m", "fullpoint", "train", "rooms/train", "--crop-points", "512", "--device", "cpu"

# How many calls of a phase go by before the kill. The first to track a run mostly imports MLflow.
CALLS_BEFORE = {"training": (2, 5), "checkpointing": (0, 2), "tracking": (1, 3), "caching": (1, 1)}


def kill_in_turn(jobs, command, phases, unbroken_events):
    """Each kill comes at a random part of the time that its phase took in the unbroken job."""
    rng, resumed_from = random.Random(f"{SEED} {command}"), [0]
    for phase in phases:
        usual = statistics.median(
            event["seconds"] for event in unbroken_events if event.get("phase") == phase
        )
        call, delay = rng.randint(*CALLS_BEFORE.get(phase, (0, 0))), rng.random() * usual
        orders = {"phase": phase, "calls": [call], "delay": delay, "signal": signal.SIGKILL, "group": True}
        output = jobs.watch(*command, fails=True, **orders)
        assert jobs.seen("struck")[:1] == [phase] and "Traceback" not in output, output
        moment = "at its end" if jobs.seen("late")[0] else f"after {delay:.3f} s"
        print(f"Killed in call {call} of {phase}, {moment}")

        resumed_from += map(int, re.findall(r"Found step (\d+)", output))
    assert resumed_from == sorted(resumed_from) and resumed_from[-1] > 0
    return jobs.watch(*command)


def test_the_pipeline_ends_as_if_unbroken(unbroken, tmp_path):
    jobs = Jobs(tmp_path)
    phases = [
        *["generating"] * 3,
        *["preparing"] * 3,
        "making the database",
        *["training", "checkpointing", "tracking"] * 2,
        *["training", "checkpointing"] * 2,
        *("saving the model", "handing over", "caching"),
        *["scoring"] * 2,
    ]
    kill_in_turn(jobs, REPRO, phases, unbroken.events)

    assert_identical(jobs.weights(), unbroken.weights())
    assert jobs.scores() == unbroken.scores()
    run, losses = jobs.only_run()
    assert sorted(set(losses)) == unbroken.only_run()[1]  # a kill while checkpointing draws some steps twice
    assert len(set(losses)) == STEPS and run.data.metrics["miou"] == jobs.scores()["miou"]
    assert jobs.litter() == [] and not list(jobs.folder.glob("out/checkpoints/*/*.pt"))
    assert len(list((jobs.folder / MODEL).iterdir())) == 2


@pytest.fixture(scope="module")
def own_scans(tmp_path_factory):
    jobs = Jobs(tmp_path_factory.mktemp("own_scans"))
    jobs.watch("python", "-m", "fullpoint", "generate", "rooms", "--rooms", "3", "--spacing", "0.15")
    jobs.watch(*OWN_SCANS, "--out", "model", "--steps", "16")
    return jobs


@pytest.fixture
def jobs(own_scans, tmp_path):
    jobs = Jobs(tmp_path)
    (tmp_path / "rooms").symlink_to(own_scans.folder / "rooms")
    return jobs


def test_a_training_by_steps_ends_as_if_unbroken(own_scans, jobs):
    phases = ["preparing", "preparing", "training", "checkpointing", "training", "handing over", "scoring"]
    kill_in_turn(jobs, (*OWN_SCANS, "--out", "model", "--steps", "16"), phases, own_scans.events)

    assert_identical(jobs.weights("model"), own_scans.weights("model"))
    assert jobs.scores("model/validation.json") == own_scans.scores("model/validation.json")
    assert sorted(set(jobs.only_run("scans")[1])) == own_scans.only_run("scans")[1]
    assert len(list((jobs.folder / "model").iterdir())) == 3 and jobs.litter() == []


def test_a_training_by_minutes_finishes_in_the_same_run(own_scans, jobs):
    phases = ["training", "checkpointing", "scoring"]
    output = kill_in_turn(jobs, (*OWN_SCANS, "--out", "model", "--minutes", "1"), phases, own_scans.events)

    assert "Found the finished model" in output
    run, losses = jobs.only_run("scans")
    steps = int(re.search(r"in ([\d,]+) steps", output)[1].replace(",", ""))
    assert {step for step, _ in losses} == set(range(1, steps + 1))
    assert run.data.metrics["miou"] == jobs.scores("model/validation.json")["miou"]
