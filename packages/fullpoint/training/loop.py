"""The training loop. Lightning moves batches, sets the precision and accumulates gradients.

The whole run is one pass over numbered batches, so resuming is starting that pass further on.
"""

import logging
import math
import signal
import time
import warnings
from collections import defaultdict
from functools import partial
from typing import Any

import lightning
import numpy as np
import torch
from lightning.fabric.plugins.environments import LightningEnvironment
from torch import Tensor
from torch.utils.data import DataLoader

from fullpoint.progress import ProgressReport
from fullpoint.tasks.base import Batch, Task
from fullpoint.team import current_team
from fullpoint.tracking import TrackedRun
from fullpoint.training.batches import Share
from fullpoint.training.checkpoints import Checkpoint, CheckpointStore
from fullpoint.training.guard import FiniteGuard
from fullpoint.training.optimizers import create_optimizer, learning_rate_at, norm_momentum_at, set_rates
from fullpoint.training.replay import ReplayedStep
from fullpoint.training.schedules import Schedule
from fullpoint_core.errors import InputError
from fullpoint_core.paths import kernels_for

SECONDS_BETWEEN_CHECKPOINTS = 45.0  # with the step in hand and the writing, a kill loses under a minute
MOST_SKIPS_IN_A_ROW = 20
SETTLING_MOMENTUM = 0.03  # statistics that are about to be frozen should be the mean of many batches
_NORMS = torch.nn.BatchNorm1d, torch.nn.BatchNorm2d


class _Joined(LightningEnvironment):
    """Tells Lightning of a team that exists already. To it, each process is a machine with one device."""

    creates_processes_externally = True

    def node_rank(self) -> int:
        return current_team().rank

    def local_rank(self) -> int:
        return 0


class TrainingLoop(lightning.LightningModule):
    def __init__(
        self,
        *,
        network: Any,
        task: Task,
        share: Share,
        schedule: Schedule,
        store: CheckpointStore,
        resumed: Checkpoint | None,
        run: TrackedRun | None,  # only the leader has one
        progress: ProgressReport,
    ) -> None:
        super().__init__()
        self.network, self.task, self.recipe, self.schedule = network, task, task.recipe, schedule
        self.store, self.run, self.progress = store, run, progress
        self.share, self.team, self.guard = share, current_team(), FiniteGuard()
        self.batches_per_step = len(share.batches)
        self.step, self.position, self.points, self.earlier_seconds = 0, 0, 0, 0.0
        self.optimizer_state = None
        if resumed:
            self.step, self.points, self.earlier_seconds = resumed.step, resumed.points, resumed.seconds
            self.points *= self.team.leads  # each process counts its own
            self.position, self.optimizer_state = resumed.position, resumed.optimizer
            self.guard.load_state_dict(resumed.guard)

        # Reading a measure makes the host wait for the device, so they are read some steps at a time.
        self.steps_between_readings = min(50, max(1, schedule.length // 50))
        self.unread: dict[str, list[Tensor]] = defaultdict(list)
        self.unlogged: list[tuple[int, dict[str, float]]] = []
        self.note = ""
        self.replayed: ReplayedStep | None = None

    @property
    def finished(self) -> bool:
        return self.position >= self.schedule.length

    def fit(self, loader: DataLoader, device: torch.device) -> Checkpoint:
        logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
        with warnings.catch_warnings():
            # Advice on loader workers and idle GPUs, which are chosen on purpose.
            warnings.filterwarnings("ignore", module="lightning")
            trainer = lightning.Trainer(
                accelerator=device.type,
                devices=[_index_of(device)] if device.type == "cuda" else 1,
                num_nodes=self.team.size,
                strategy="ddp" if self.team.joined else "auto",
                use_distributed_sampler=False,
                precision="bf16-mixed" if self.task.experiment.precision == "bfloat16" else "32-true",
                accumulate_grad_batches=self.batches_per_step,
                max_epochs=1,
                barebones=True,
                plugins=[_Joined() if self.team.joined else LightningEnvironment()],
            )
            try:
                trainer.fit(self, loader)
            except SystemExit:  # Lightning's answer to Ctrl-C, and to SIGTERM, for which it reports success
                raise KeyboardInterrupt from None
        return self.saved

    def configure_optimizers(self) -> torch.optim.Optimizer:
        self.optimizer = create_optimizer(self.network, self.recipe)
        if self.optimizer_state:
            self.optimizer.load_state_dict(self.optimizer_state)
        return self.optimizer

    def on_train_start(self) -> None:
        if self.team.joined:  # Lightning's handler broadcasts, in the midst of whatever is being exchanged
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        self.guard.watch(self.network)
        self.norms = [module for module in self.network.modules() if isinstance(module, _NORMS)]
        alone = self.batches_per_step == 1 and not self.team.joined
        steady = not (self.recipe.frozen_norms or self.recipe.norm_halvings)
        fast = self.device.type == "cuda" and kernels_for(next(self.network.parameters()), self.network.path)
        if fast and self.task.static_steps and alone and steady:
            self.replayed = ReplayedStep(self.network, partial(self.task.measure, self.network))
        self.started = self.last_saved = time.monotonic()

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        # Dropout and sampling then depend on the batch's first crop alone, so a resumed run repeats them.
        number = self.step * self.share.total + self.share.batches[batch_idx % self.batches_per_step].start
        seed = int(np.random.SeedSequence([self.task.experiment.seed, number]).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

        if momentum := norm_momentum_at(self.position, self.schedule.length, self.recipe):
            for norm in self.norms:
                norm.momentum = momentum
        if frozen := self.recipe.frozen_norms:
            towards_freezing = self.position / ((1 - frozen) * self.schedule.length)
            for norm in self.norms:
                norm.train(towards_freezing < 1)
                if towards_freezing > 0.5:
                    norm.momentum = SETTLING_MOMENTUM

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, dataloader_idx: int) -> Batch:
        return batch.to(device, non_blocking=True)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        measures = self.replayed(batch) if self.replayed else self.task.measure(self.network, batch)
        for name, value in measures.items():
            self.unread[name].append(value.detach())
        self.points += len(batch.clouds.pos)
        return measures["loss"] * self.share.weights[batch_idx % self.batches_per_step]

    def backward(self, loss: Tensor, *arguments: Any, **options: Any) -> None:
        if not self.replayed:
            loss.backward()

    def optimizer_zero_grad(self, epoch: int, batch_idx: int, optimizer: torch.optim.Optimizer) -> None:
        if not self.replayed:
            optimizer.zero_grad()

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        set_rates(optimizer, self.position, self.schedule.length, self.recipe)
        self.rate = learning_rate_at(self.position, self.schedule.length, self.recipe)
        loss = torch.stack(self.unread["loss"][-self.batches_per_step :]).sum()
        norm = self.guard.check(optimizer, loss)
        if self.recipe.gradient_clip:
            torch.nn.utils.clip_grads_with_norm_(self.network.parameters(), self.recipe.gradient_clip, norm)

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        if (batch_idx + 1) % self.batches_per_step:
            return
        self.step += 1
        overdue = time.monotonic() - self.last_saved >= SECONDS_BETWEEN_CHECKPOINTS
        self.position, overdue = self.team.agreed((self.schedule.position_after(self.step), overdue))
        checkpoint_due = self.finished or overdue
        if checkpoint_due or self.step % self.steps_between_readings == 0:
            self.read_measures()
        if checkpoint_due:
            self.save_progress()
        self.progress.reach(self.position, self.note)
        self.trainer.should_stop = self.finished

    def read_measures(self) -> None:
        read = self.team.gathered({name: torch.stack(values).cpu() for name, values in self.unread.items()})
        means = {name: finite_mean(torch.cat([one[name] for one in read])) for name in self.unread}
        self.unread.clear()
        self.note = ", ".join(f"{name} {value:.3g}" for name, value in means.items())
        curves = {f"train/{name}": value for name, value in means.items() if math.isfinite(value)}
        curves["train/learning_rate"] = self.rate
        self.unlogged.append((self.step, curves))

        streak = int(self.guard.longest_streak)
        if streak >= MOST_SKIPS_IN_A_ROW or (self.finished and streak == self.step):
            self.log_curves()
            raise InputError(
                f"Training diverged: by step {self.step}, {streak} steps in a row were not finite. "
                "Lower learning_rate, add a warmup or set precision to float32."
            )

    def save_progress(self) -> None:
        # Curves are logged only as far as the checkpoint, so the steps that a kill loses are not drawn twice.
        self.log_curves()
        self.last_saved = time.monotonic()
        self.saved = Checkpoint(
            key=self.store.key,
            step=self.step,
            position=self.position,
            points=sum(self.team.gathered(self.points)),
            seconds=self.earlier_seconds + self.last_saved - self.started,
            network=self.network.state_dict(),
            guard=self.guard.state_dict(),
            optimizer=self.optimizer.state_dict(),
        )
        if self.team.leads and not self.finished:  # the model takes the place of the last one
            self.store.save(self.saved)

    def log_curves(self) -> None:
        if self.run:
            self.run.log_curves(self.unlogged)
        self.unlogged.clear()


def _index_of(device: torch.device) -> int:
    return torch.cuda.current_device() if device.index is None else device.index


def finite_mean(values: Tensor) -> float:
    return values[values.isfinite()].mean().item()
