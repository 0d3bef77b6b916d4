"""`launcher` in params.yaml, and the loss of one of a job's processes."""

import re
import signal

from tests.slow.jobs import EVALUATE, REPRO, STEPS, TRAIN, assert_identical

# What `srun --ntasks 2` tells its tasks. Like srun, it leaves one alone when the other ends.
SRUN = """
export SLURM_JOB_ID=$$ SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_NTASKS=2
export SLURM_STEP_NODELIST='127.0.0.[1-2]'
SLURM_PROCID=1 SLURM_LOCALID=1 "$@" &
SLURM_PROCID=0 SLURM_LOCALID=0 "$@"
first=$?
wait $! && exit $first
"""


def test_torchrun_loses_a_worker_and_the_same_command_finishes(jobs):
    jobs.set(launcher="torchrun --standalone --nproc-per-node 2")
    output = jobs.watch(*REPRO, fails=True, phase="training", calls=[5], signal=signal.SIGKILL, rank="1")
    assert re.search(r"rank +: 1 .*\n +exitcode +: -9", output), output

    output = jobs.watch(*REPRO)
    assert output.count("Found step 5") == output.count(f"(2 × cpu, float32) {STEPS}/{STEPS}") == 1
    assert jobs.seen("phase").count("scoring") == 2
    assert [step for step, _ in jobs.only_run()[1]] == list(range(1, STEPS + 1))

    shared = jobs.scores()
    jobs.set(launcher="")
    assert jobs.stages_run("evaluate@small") == ["snapshot", "survey@s3dis"]
    jobs.watch(*EVALUATE)
    assert jobs.scores() == shared


def test_sruns_tasks_take_over_from_one_process_and_outlast_a_loss_and_a_time_limit(jobs):
    jobs.watch(*TRAIN, fails=True, phase="training", calls=[4], signal=signal.SIGKILL)  # two calls a step
    (jobs.folder / "srun").write_text(SRUN)
    jobs.set(launcher="sh srun python")
    output = jobs.watch(*TRAIN, fails=True, phase="training", calls=[3], signal=signal.SIGKILL, rank="1")
    assert "Found step 2" in output
    assert "error: Process 0 lost another of the job's 2" in output and "Traceback" not in output

    output = jobs.watch(*TRAIN, fails=True, phase="training", calls=[4], signal=signal.SIGTERM, rank="0")
    assert "Found step 5" in output and "Interrupted." in output and "Traceback" not in output

    assert "Found step 9" in jobs.watch(*TRAIN)
    assert [step for step, _ in jobs.only_run()[1]] == list(range(1, STEPS + 1))


def test_a_launcher_that_does_not_exist_is_named(jobs):
    jobs.set(launcher="torchran --standalone")
    assert "cannot run the launcher 'torchran --standalone': No such file" in jobs.watch(*TRAIN, fails=True)


def test_a_killed_loader_worker_is_named_and_costs_no_weight(jobs, unbroken):
    output = jobs.watch(*TRAIN, fails=True, workers=2, phase="drawing", calls=[10], signal=signal.SIGKILL)
    assert "error: DataLoader worker" in output and "Traceback" not in output, output
    assert "Found step" in jobs.watch(*TRAIN, workers=1)
    assert_identical(jobs.weights(), unbroken.weights())
