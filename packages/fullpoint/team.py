"""The processes that share one job, as torchrun or SLURM's srun started them."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import distributed

from fullpoint_core.errors import InputError

T = TypeVar("T")

_LOST_PEER = re.compile(r"gloo|NCCL")  # they report it as a plain RuntimeError


@dataclass(frozen=True)
class Team:
    """A lone process is a team of one. Every member must make the same calls, in the same order."""

    rank: int = 0
    size: int = 1
    joined: bool = False

    @property
    def leads(self) -> bool:
        """Only the leader writes files and logs."""
        return self.rank == 0

    def agreed(self, value: T) -> T:
        """The leader's value."""
        box = [value]
        if self.joined:
            distributed.broadcast_object_list(box, device=torch.device("cpu"))
        return box[0]

    def gathered(self, value: T) -> list[T]:
        """Everyone's value, by rank."""
        values: list[Any] = [value] * self.size
        if self.joined:
            distributed.all_gather_object(values, value)
        return values

    def all(self, flag: torch.Tensor) -> torch.Tensor:
        """Whether it is true for everyone. The host does not wait for the answer."""
        if not self.joined:
            return flag
        votes = flag.int()
        distributed.all_reduce(votes, distributed.ReduceOp.MIN)
        return votes.bool()


def current_team() -> Team:
    if distributed.is_available() and distributed.is_initialized():
        return Team(distributed.get_rank(), distributed.get_world_size(), joined=True)
    return Team()


def was_launched() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ or int(os.getenv("SLURM_STEP_NUM_TASKS", "1")) > 1


@contextmanager
def teamwork(device: str) -> Iterator[Team]:
    """Join the other processes, if there are any. Each takes its own GPU."""
    if not was_launched():
        yield Team()
        return
    from lightning.fabric.plugins.environments import SLURMEnvironment, TorchElasticEnvironment

    cluster = TorchElasticEnvironment() if TorchElasticEnvironment.detect() else SLURMEnvironment()
    if ":" in device:
        raise InputError(f"Several processes cannot share {device}. Set device to auto or cuda.")
    on_gpu = device != "cpu" and torch.cuda.is_available()
    if on_gpu:  # SLURM may show each task its own GPU alone
        torch.cuda.set_device(cluster.local_rank() % torch.cuda.device_count())
    os.environ.update(MASTER_ADDR=cluster.main_address, MASTER_PORT=str(cluster.main_port))
    distributed.init_process_group(
        "cpu:gloo,cuda:nccl" if on_gpu else "gloo",
        rank=cluster.global_rank(),
        world_size=cluster.world_size(),
    )
    team = current_team()
    try:
        with Path(os.devnull).open("w") as silence, redirect_stdout(sys.stdout if team.leads else silence):
            yield team
        team.gathered(None)  # nobody leaves before the leader has written
    except RuntimeError as error:
        if not _LOST_PEER.search(str(error)):
            raise
        raise InputError(
            f"Process {team.rank} lost another of the job's {team.size}; see its output for the cause. "
            "The same command carries on from the last checkpoint."
        ) from error
    distributed.destroy_process_group()
