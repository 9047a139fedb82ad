"""The one training loop. Its learning rate follows the clock, or a count of steps."""

import logging
import os
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import cv2
import lightning
import numpy as np
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from planewise.core.errors import PlanewiseError
from planewise.core.files import AnyPath, reading, write_atomically
from planewise.nn.devices import check_device
from planewise.nn.network import Batch, Network
from planewise.nn.zoo import build_network, load_network
from planewise.runtime.models import SHIPPED, open_checkpoint
from planewise.training.data.replay import Replay
from planewise.training.data.sampling import BatchSource
from planewise.training.export import to_checkpoint
from planewise.training.optimizer import make_optimizer, rate_factor
from planewise.training.recipes import find_recipe
from planewise.training.run import RunSettings, fresh_settings, resumed_settings, save_curves

log = logging.getLogger(__name__)

_REPORT_SECONDS = 60
_SAVE_SECONDS = 300
_LARGEST_GRADIENT = 10.0
_EXAMPLES = 3  # batches, on which a graph is quantised


def train(
    recipe: str,
    output: AnyPath,
    *,
    data: AnyPath | None = None,
    start: AnyPath | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    rate: float | None = None,
    seed: int | None = None,
    changes: dict[str, Any] | None = None,
    resume: bool = False,
    device: str = "cpu",
    workers: int = 0,
) -> Path:
    """Train `recipe` into the folder `output`, and return the path of its checkpoint.

    `minutes` or `steps` is the length of the whole run, counting what came before a resume.
    `changes` replace settings of the recipe.
    """
    folder = Path(output)
    for name, value in (("--minutes", minutes), ("--steps", steps), ("--rate", rate)):
        if value is not None and not 0 < value < np.inf:
            raise PlanewiseError(f"{name} is {value}; give a positive number")
    if minutes and steps:
        raise PlanewiseError("--minutes and --steps exclude each other; give one of them")
    check_device(device)
    given = {
        "recipe": recipe,
        "data": None if data is None else str(Path(data).resolve()),
        "start": start if start is None or start in SHIPPED else str(Path(start).resolve()),
        "minutes": minutes,
        "steps": steps,
        "rate": rate,
        "seed": seed,
        "changes": changes,
    }
    settings = (resumed_settings if resume else fresh_settings)(folder, given)
    state = folder / "last.ckpt"
    if state.exists():
        with reading(state, "training state", UnpicklingError, RuntimeError):
            torch.load(state, "cpu", weights_only=True)

    torch.manual_seed(settings.seed)
    network, settings = _starting_network(settings, resumed=state.exists())
    # Bad data stops the run here, before its folder exists.
    examples = list(islice(_Stream(settings, network, 0, False), _EXAMPLES))
    task = _Task(network, settings, folder, workers, examples)

    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        trainer = _trainer(device, task.recipe.bfloat16, folder)
        trainer.fit(task, ckpt_path=state if state.exists() else None, weights_only=True)
    return folder / "model.safetensors"


def _trainer(device: str, bfloat16: bool, folder: Path) -> lightning.Trainer:
    """One process, or one of those that `torchrun` started."""
    here, everywhere = (int(os.environ.get(name, 1)) for name in ("LOCAL_WORLD_SIZE", "WORLD_SIZE"))
    return lightning.Trainer(
        accelerator=device,
        devices=here,
        num_nodes=everywhere // here,
        # A detector's batch may leave some of its heads without a gradient.
        strategy="ddp_find_unused_parameters_true" if everywhere > 1 else "auto",
        plugins=TorchElasticEnvironment() if everywhere > 1 else LightningEnvironment(),
        precision="bf16-mixed" if bfloat16 and device == "cuda" else "32-true",
        benchmark=bfloat16,
        max_epochs=-1,
        barebones=True,
        default_root_dir=folder,
    )


def _starting_network(settings: RunSettings, resumed: bool) -> tuple[Network, RunSettings]:
    plan = find_recipe(settings.recipe)
    if settings.start is None or resumed:
        network = build_network(plan.model, settings.network | settings.network_changes)
        if settings.sampling.pretrained and not resumed:
            network.load_pretrained()
    else:
        initial = open_checkpoint(settings.start)
        if initial.recipe != plan.model:
            raise PlanewiseError(
                f"{settings.start}: is a {initial.recipe} model; start {settings.recipe} from a "
                f"{plan.model} one"
            )
        network = load_network(initial, plan.network | settings.network_changes)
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
        source = BatchSource(data, settings.sampling, self.network, rng, pre_encode=self.on_cpu)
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
        self.examples = examples
        self.replay = Replay(settings.sampling.replay, self.recipe.vary)
        self.seconds = 0.0
        self.curves: list[dict[str, float]] = []
        self.unreported: list[dict[str, float]] = []

    @property
    def done(self) -> float:
        """The share of the run that is over."""
        if self.settings.minutes:
            return self.seconds / (60 * self.settings.minutes)
        return self.global_step / (self.settings.steps or 1)

    def setup(self, stage: str) -> None:
        self.trainer.strategy.barrier()  # every process has found the folder free
        if self.trainer.is_global_zero:
            self.settings.save(self.folder)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        kind = self.recipe.optimizer
        decay = self.recipe.weight_decay
        return make_optimizer(kind, self.network, self.settings.rate, decay)

    def train_dataloader(self) -> DataLoader[Batch]:
        on_cpu = self.device.type == "cpu"
        network = self.network
        stream = _Stream(self.settings, network, self.global_step, on_cpu)
        return DataLoader(
            stream,
            batch_size=None,
            num_workers=self.workers,
            pin_memory=not on_cpu,
            in_order=on_cpu,
        )

    def on_train_start(self) -> None:
        self.began = time.monotonic() - self.seconds
        self.reported = self.saved = self.seconds
        self.reported_share = self.done
        torch.set_flush_denormal(True)  # tiny weights and gradients otherwise slow a CPU down

    def on_train_end(self) -> None:
        torch.set_flush_denormal(False)

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> int | None:
        if self.done >= 1:
            self.trainer.should_stop = True
            return -1
        factor = rate_factor(self.recipe.schedule, self.global_step, self.done)
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.settings.rate * factor
        return None

    def training_step(self, batch: Batch) -> Tensor:
        losses = self.network.losses(self.replay(batch))
        stacked = torch.stack(list(losses.values()))
        self.latest = list(losses), stacked.detach()
        return stacked.sum()

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        size = torch.nn.utils.clip_grad_norm_(self.parameters(), _LARGEST_GRADIENT, foreach=True)
        names, losses = self.latest  # read only now: reading makes the CPU wait for a GPU
        self.unreported.append(dict(zip(names, losses.tolist(), strict=True)))
        for name, loss in self.unreported[-1].items():
            self._require_finite(loss, f"the {name} loss")
        self._require_finite(size.item(), "the gradient")

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        # All processes follow one clock, so that they take the same steps at the same rate.
        mean = self.trainer.strategy.reduce(
            torch.tensor(time.monotonic() - self.began, dtype=torch.float64, device=self.device)
        )
        self.seconds = float(mean)
        saving = self.done >= 1 or self.seconds - self.saved >= _SAVE_SECONDS
        overdue = self.seconds - self.reported >= _REPORT_SECONDS
        if saving or overdue or self.done - self.reported_share >= 0.05:
            self._report()
        if saving:
            self._save()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["planewise"] = {"seconds": self.seconds, "curves": self.curves}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.seconds, self.curves = (checkpoint["planewise"][key] for key in ("seconds", "curves"))

    def _require_finite(self, value: float, what: str) -> None:
        if not np.isfinite(value):
            raise PlanewiseError(
                f"{self.folder}: {what} is {value} at step {self.global_step}, so the run stops "
                "with its last save kept; train with a lower --rate"
            )

    def _report(self) -> None:
        recent = self.unreported
        minutes = self.seconds / 60
        means = {name: float(np.mean([step[name] for step in recent])) for name in recent[0]}
        self.curves.append({"step": self.global_step, "minutes": minutes, **means})
        self.unreported = []
        self.reported = self.seconds
        self.reported_share = self.done
        losses = "  ".join(f"{name} {mean:.4f}" for name, mean in means.items())
        if self.trainer.is_global_zero:
            log.info(
                f"{min(self.done, 1):.0%}  {minutes:.1f} min  step {self.global_step}  {losses}"
            )

    def _save(self) -> None:
        self.saved = self.seconds
        if self.trainer.is_global_zero:
            self._save_model()
        self.trainer.save_checkpoint(self.folder / "last.ckpt", weights_only=False)

    def _save_model(self) -> None:
        settings = self.settings
        stage = {
            "recipe": settings.recipe,
            "data": "rendered" if settings.data is None else Path(settings.data).name,
            "minutes": round(self.seconds / 60, 1),
            "steps": self.global_step,
            "rate": settings.rate,
            "changes": settings.changes or {},
        }
        history = [*settings.history, stage]
        checkpoint = to_checkpoint(self.network, self.recipe.model, history, self.examples)
        checkpoint.save(self.folder / "model.safetensors")
        if checkpoint.graph and not self.network.frozen_backbone:
            write_atomically(self.folder / "model.onnx", checkpoint.graph)
        save_curves(self.folder, self.curves)
