"""The one training loop. Its learning rate follows the clock, or a count of steps."""

import logging
import os
import warnings
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import lightning
import numpy as np
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from planewise.core.errors import PlanewiseError
from planewise.core.files import AnyPath, absolute, write_atomically
from planewise.nn.devices import check_device
from planewise.nn.network import Batch, Network
from planewise.nn.zoo import build_network, changed_network, new_network
from planewise.runtime.models import SHIPPED, open_checkpoint
from planewise.training.data.replay import Replay
from planewise.training.data.sampling import BatchSource
from planewise.training.export import is_quantised, to_checkpoint
from planewise.training.optimizer import learning_rate_factor, make_optimizer
from planewise.training.progress import Progress
from planewise.training.recipes import find_recipe
from planewise.training.run import RunSettings, fresh_settings, network_changes, resumed_settings
from planewise.training.state import STATE_FILE, StateIO
from planewise.training.validation import HeldOut

_SAVE_SECONDS = 300
_LARGEST_GRADIENT = 10.0
_CALIBRATION_BATCHES = 3  # on which the range of each layer of an 8-bit graph is measured


def train(
    recipe: str,
    output: AnyPath,
    *,
    data: AnyPath | None = None,
    frame_list: AnyPath | None = None,
    start: AnyPath | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    learning_rate: float | None = None,
    seed: int | None = None,
    changes: dict[str, Any] | None = None,
    resume: bool = False,
    device: str = "cpu",
    workers: int = 0,
) -> Path:
    """Train `recipe` into the folder `output`, and return the path of its checkpoint.

    `minutes` or `steps` is the length of the whole run, counting what came before a resume.
    `changes` replace settings of the recipe. `frame_list` names the frames of `data` to learn from.
    """
    folder = Path(output)
    for name, value in (("--minutes", minutes), ("--steps", steps), ("--rate", learning_rate)):
        if value is not None and not 0 < value < np.inf:
            raise PlanewiseError(f"{name} is {value}; give a positive number")
    if minutes and steps:
        raise PlanewiseError("--minutes and --steps exclude each other; give one of them")
    if frame_list is not None and data is None and not resume:
        raise PlanewiseError("--list names frames of a dataset; give that with --data")
    check_device(device)
    given = {
        "recipe": recipe,
        "data": absolute(data),
        "frame_list": absolute(frame_list),
        "start": start if start in SHIPPED else absolute(start),
        "minutes": minutes,
        "steps": steps,
        "learning_rate": learning_rate,
        "seed": seed,
        "changes": changes,
    }
    settings = resumed_settings(folder, given) if resume else fresh_settings(folder, given)
    state = folder / STATE_FILE

    torch.manual_seed(settings.seed)
    network, settings = _starting_network(settings, resumed=state.exists())
    batches = iter(_Stream(settings, network, step=0, on_cpu=False))
    examples = [next(batches)]  # bad data stops the run here, before its folder exists
    if is_quantised(network):
        examples += islice(batches, _CALIBRATION_BATCHES - 1)
    del batches  # with the frames that it holds
    task = _Task(network, settings, folder, workers, examples)

    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        trainer = _trainer(device, task)
        trainer.fit(task, ckpt_path=state if state.exists() else None)
    return folder / "model.safetensors"


def _trainer(device: str, task: "_Task") -> lightning.Trainer:
    """One process, or one of those that `torchrun` started."""
    bfloat16 = task.recipe.bfloat16
    here = int(os.environ.get("LOCAL_WORLD_SIZE", 1))  # processes on this machine
    everywhere = int(os.environ.get("WORLD_SIZE", 1))
    environment = TorchElasticEnvironment() if everywhere > 1 else LightningEnvironment()
    timed_saves = ModelCheckpoint(
        task.folder,
        Path(STATE_FILE).stem,
        train_time_interval=timedelta(seconds=_SAVE_SECONDS),
        enable_version_counter=False,  # each save replaces the one before
        save_top_k=-1,  # and nothing is deleted, wherever the run was stored before
    )
    return lightning.Trainer(
        accelerator=device,
        devices=here,
        num_nodes=everywhere // here,
        # A detector's batch may leave some of its heads without a gradient.
        strategy="ddp_find_unused_parameters_true" if everywhere > 1 else "auto",
        plugins=[environment, StateIO()],
        callbacks=[task.progress, timed_saves],
        precision="bf16-mixed" if bfloat16 and device == "cuda" else "32-true",
        benchmark=bfloat16,
        accumulate_grad_batches=task.settings.sampling.passes,
        max_epochs=-1,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        default_root_dir=task.folder,
    )


def _starting_network(settings: RunSettings, resumed: bool) -> tuple[Network, RunSettings]:
    plan = find_recipe(settings.recipe)
    pretrained = settings.sampling.pretrained
    own = plan.network | network_changes(settings.changes)
    if resumed:
        network = build_network(plan.model, settings.network)
    elif settings.start is None:
        network = new_network(plan.model, plan.new_network | own, pretrained)
    else:
        initial = open_checkpoint(settings.start)
        if initial.recipe != plan.model:
            raise PlanewiseError(
                f"{settings.start}: is a {initial.recipe} model; start {settings.recipe} from a "
                f"{plan.model} one"
            )
        network = changed_network(initial, own, pretrained)
        settings = replace(settings, history=initial.history)
    network.to(memory_format=torch.channels_last)
    return network, replace(settings, network=network.settings)


class _Stream(IterableDataset[Batch]):
    def __init__(self, settings: RunSettings, network: Network, step: int, on_cpu: bool) -> None:
        self.settings = settings
        self.network = network
        self.step = step
        self.on_cpu = on_cpu

    def __iter__(self) -> Iterator[Batch]:
        settings = self.settings
        worker = get_worker_info()
        if worker:
            cv2.setNumThreads(0)  # OpenCV's thread pool does not survive a fork
        # Each process, each worker, each resume and each later stage draws samples of its own.
        key = [settings.seed, len(settings.history), self.step, worker.id if worker else 0]
        key.append(int(os.environ.get("RANK", 0)))
        data = None if settings.data is None else Path(settings.data)
        rng = np.random.default_rng(key)
        source = BatchSource(
            data, settings.sampling, self.network, rng, self.on_cpu, frame_list=settings.frame_list
        )
        return find_recipe(settings.recipe).batches(source)


class _Task(lightning.LightningModule):
    def __init__(
        self,
        network: Network,
        settings: RunSettings,
        folder: Path,
        workers: int,
        examples: list[Batch],
    ) -> None:
        super().__init__()
        self.network = network
        self.settings = settings
        self.folder = folder
        self.workers = workers
        self.recipe = find_recipe(settings.recipe)
        self.examples = list(map(self.recipe.vary, examples)) if is_quantised(network) else []
        self.replay = Replay(settings.sampling.replay, self.recipe.vary)
        self.progress = Progress(settings)
        self.held_out = HeldOut(settings)
        self.passes: list[Tensor] = []  # the losses of each pass of this step

    @property
    def done(self) -> float:
        return self.progress.done(self.global_step)

    def on_fit_start(self) -> None:
        self.trainer.strategy.barrier()  # every process has found the folder free
        if self.trainer.is_global_zero:
            self.settings.save(self.folder)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        kind = self.recipe.optimizer
        if kind == "adam" and self.settings.sampling.decoupled_decay:
            kind = "adamw"
        decay = self.recipe.weight_decay
        return make_optimizer(kind, self.network, self.settings.learning_rate, decay)

    def train_dataloader(self) -> DataLoader[Batch]:
        on_cpu = self.device.type == "cpu"
        stream = _Stream(self.settings, self.network, self.global_step, on_cpu)
        return DataLoader(
            stream,
            batch_size=None,
            num_workers=self.workers,
            pin_memory=not on_cpu,
            in_order=on_cpu,
        )

    def on_train_start(self) -> None:
        self.losses = self.network.losses
        if self.recipe.compiled and self.device.type == "cuda":
            # As CUDA graphs: starting a small network's steps one by one leaves a GPU idle.
            self.losses = torch.compile(self.losses, mode="reduce-overhead", dynamic=False)
        torch.set_flush_denormal(True)  # tiny weights and gradients otherwise slow a CPU down

    def on_train_end(self) -> None:
        torch.set_flush_denormal(False)

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> int | None:
        if self.done >= 1:
            self.trainer.should_stop = True
            return -1  # Lightning's signal to skip the batch
        factor = learning_rate_factor(self.recipe.schedule, self.global_step, self.done)
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.settings.learning_rate * factor
        return None

    def training_step(self, batch: Batch) -> Tensor:
        losses = self.losses(self.replay(batch))
        stacked = torch.stack(list(losses.values()))
        self.loss_names = list(losses)
        self.passes.append(stacked.detach())
        return stacked.sum()

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        size = torch.nn.utils.clip_grad_norm_(self.parameters(), _LARGEST_GRADIENT, foreach=True)
        # Read only now: reading makes the CPU wait for a GPU.
        losses = torch.stack(self.passes).mean(dim=0).tolist()
        self.passes.clear()
        by_name = dict(zip(self.loss_names, losses, strict=True))
        self.progress.add_losses(by_name)
        for name, loss in by_name.items():
            self._require_finite(loss, f"the {name} loss")
        self._require_finite(size.item(), "the gradient")

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        if self.done >= 1:
            self.trainer.save_checkpoint(self.folder / STATE_FILE, weights_only=False)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Whenever Lightning saves the training state, the model and its curves go with it."""
        if self.trainer.is_global_zero:
            self._save_model()
            losses = self.held_out.losses(self.network)
            self.progress.add_held_out(self.held_out.name, losses)
            self.progress.save_curves(self.folder)

    def _require_finite(self, value: float, what: str) -> None:
        if not np.isfinite(value):
            raise PlanewiseError(
                f"{self.folder}: {what} is {value} at step {self.global_step}, so the run stops "
                "with its last save kept; train with a lower --rate"
            )

    def _save_model(self) -> None:
        settings = self.settings
        stage = {
            "recipe": settings.recipe,
            "data": "rendered" if settings.data is None else Path(settings.data).name,
            "minutes": round(self.progress.seconds / 60, 1),
            "steps": self.global_step,
            "rate": settings.learning_rate,
            "changes": settings.changes or {},
        }
        history = [*settings.history, stage]
        checkpoint = to_checkpoint(self.network, self.recipe.model, history, self.examples)
        checkpoint.save(self.folder / "model.safetensors")
        if checkpoint.graph and not self.network.frozen_backbone:
            write_atomically(self.folder / "model.onnx", checkpoint.graph)
