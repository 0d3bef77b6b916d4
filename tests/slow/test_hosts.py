"""One run on two hosts: network namespaces that share the project's folder, joined by a virtual cable."""

import os
import subprocess
from pathlib import Path

import pytest
import torch

import fullpoint as fp
from tests.slow.jobs import EVALUATE, MODEL, REPRO, TRAIN, Jobs, run_or_skip

# The launcher of docs/scaling.md, with `ip netns exec` in the place of ssh.
LAUNCHER = """
export GLOO_SOCKET_IFNAME=cable
torchrun="torchrun --nnodes 2 --nproc-per-node 1 --master-addr 10.99.0.1"
ip netns exec {1} $torchrun --node-rank 1 "$@" &
ip netns exec {0} $torchrun --node-rank 0 "$@" && wait $!
"""


def ip(words):
    return subprocess.run(["ip", *words.split()], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def hosts():
    first, second = names = [f"fullpoint-{os.getpid()}-{number}" for number in (1, 2)]
    run_or_skip("ip", "netns", "add", first)
    try:
        ip(f"netns add {second}")
        ip(f"-n {first} link add cable type veth peer name cable netns {second}")
        for number, name in enumerate(names, start=1):
            ip(f"-n {name} address add 10.99.0.{number}/24 dev cable")
            ip(f"-n {name} link set cable up")
            ip(f"-n {name} link set lo up")
        yield names
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name])


def test_two_hosts_train_and_score_as_one_process_does(hosts, tmp_path):
    jobs, steps = Jobs(tmp_path), 4
    Path(tmp_path, "both.sh").write_text(LAUNCHER.format(*hosts))
    jobs.change_recipe(optimizer="sgd", steps=steps)
    jobs.set(launcher="sh both.sh")
    assert jobs.watch(*REPRO).count(f"(2 × cpu, float32) {steps}/{steps}") == 1
    assert jobs.seen("phase").count("scoring") == 2
    run, losses = jobs.only_run()
    weights, scores = jobs.weights(), jobs.scores()
    sent = int(ip(f"netns exec {hosts[1]} cat /sys/class/net/cable/statistics/tx_bytes"))
    assert len(losses) == steps and sent > steps * 4 * run.data.metrics["parameters"]

    jobs.set(launcher="")
    jobs.watch(*EVALUATE)
    assert jobs.scores() == scores
    (tmp_path / "out/checkpoints").rename(tmp_path / "out/shared")
    assert "(cpu, float32)" in jobs.watch(*TRAIN)
    for name, alone in fp.load(tmp_path / MODEL, device="cpu").network.named_parameters():
        torch.testing.assert_close(weights[name], alone.detach(), rtol=0, atol=1e-4)
