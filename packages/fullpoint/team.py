"""The processes that share one job, as torchrun or SLURM's srun started them."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import distributed

from fullpoint_core.errors import InputError

T = TypeVar("T")

_TORCHRUN = "TORCHELASTIC_RUN_ID"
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
    return _TORCHRUN in os.environ or int(os.getenv("SLURM_STEP_NUM_TASKS", "1")) > 1


def places_from_srun(given: Mapping[str, str]) -> dict[str, str]:
    """The variables that torchrun would have set. Lightning's reading of them refuses `--ntasks`."""
    hosts = re.sub(r"\[(\d+)[^]]*]", r"\1", given["SLURM_STEP_NODELIST"])  # gpu[07-09],cpu1 is gpu07,cpu1
    own_port = 15_000 + (100 * int(given["SLURM_JOB_ID"]) + int(given["SLURM_STEP_ID"])) % 15_000
    return {
        "RANK": given["SLURM_PROCID"],
        "LOCAL_RANK": given["SLURM_LOCALID"],
        "WORLD_SIZE": given["SLURM_STEP_NUM_TASKS"],
        "MASTER_ADDR": given.get("MASTER_ADDR", hosts.partition(",")[0]),
        "MASTER_PORT": given.get("MASTER_PORT", str(own_port)),
    }


@contextmanager
def teamwork(device: str) -> Iterator[Team]:
    """Join the other processes, if there are any. Each takes its own GPU."""
    if not was_launched():
        yield Team()
        return
    if ":" in device:
        raise InputError(f"Several processes cannot share {device}. Set device to auto or cuda.")
    if _TORCHRUN not in os.environ:
        os.environ.update(places_from_srun(os.environ))
    rank, size = os.environ["RANK"], os.environ["WORLD_SIZE"]  # Lightning deletes the latter
    on_gpu = device != "cpu" and torch.cuda.is_available()
    if on_gpu:  # SLURM may show each task its own GPU alone
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    try:
        distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo")
        team = current_team()
        with Path(os.devnull).open("w") as silence, redirect_stdout(sys.stdout if team.leads else silence):
            yield team
        team.gathered(None)  # nobody leaves before the leader has written
    except RuntimeError as error:
        if not (isinstance(error, distributed.DistError) or _LOST_PEER.search(str(error))):
            raise
        reason = str(error).strip().partition("\n")[0][:200]
        raise InputError(
            f"Process {rank} lost another of the job's {size} ({reason}). "
            "See the others' output for the cause. The same command carries on from the last checkpoint."
        ) from error
    distributed.destroy_process_group()
