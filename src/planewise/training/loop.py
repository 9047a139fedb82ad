"""The one training loop. Its length and its learning rate follow the clock, not a step count."""

import logging
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import cv2
import lightning
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from planewise.core.errors import PlanewiseError
from planewise.io.checkpoints import Checkpoint
from planewise.io.files import AnyPath, reading, write_atomically
from planewise.runtime.models import SHIPPED, find_checkpoint
from planewise.training.export import to_checkpoint, to_network
from planewise.training.optimizer import Muon
from planewise.training.recipes import find_recipe
from planewise.training.run import RunSettings, save_curves
from planewise.training.samples import Sample

log = logging.getLogger(__name__)

_WARM_UP_STEPS = 100
_DECAY_SHARE = 0.7  # of the run, at its end
_REPORT_SECONDS = 60
_SAVE_SECONDS = 300


def train(
    recipe: str,
    output: AnyPath,
    *,
    data: AnyPath | None = None,
    start: AnyPath | None = None,
    minutes: float | None = None,
    rate: float | None = None,
    seed: int | None = None,
    resume: bool = False,
    device: str = "cpu",
    workers: int = 0,
) -> Path:
    """Train `recipe` into the folder `output`, and return the path of its checkpoint.

    `minutes` is the length of the whole run, counting what came before a resume.
    """
    folder, plan = Path(output), find_recipe(recipe)
    for name, value in (("--minutes", minutes), ("--rate", rate)):
        if value is not None and not 0 < value < np.inf:
            raise PlanewiseError(f"{name} is {value}; give a positive number")
    if device != "cpu" and not (device == "cuda" and torch.cuda.is_available()):
        raise PlanewiseError(f"{device}: PyTorch finds no such device; use cpu")
    given = {
        "recipe": recipe,
        "data": None if data is None else str(Path(data).resolve()),
        "start": start if start is None or start in SHIPPED else str(Path(start).resolve()),
        "minutes": minutes,
        "rate": rate,
        "seed": seed,
    }
    settings = _resumed(folder, given) if resume else _fresh(folder, given)
    state = folder / "last.ckpt"
    if state.exists():
        with reading(state, "training state", UnpicklingError, RuntimeError):
            torch.load(state, "cpu", weights_only=True)

    torch.manual_seed(settings.seed)
    if settings.start is None or state.exists():
        network = plan.network(**settings.network)
    else:
        initial = Checkpoint.load(find_checkpoint(settings.start))
        network, settings = to_network(initial), replace(settings, history=initial.history)
    settings = replace(settings, network=network.settings)
    task = _Task(network.to(memory_format=torch.channels_last), settings, folder, workers)
    next(iter(_Stream(settings, 0)))  # bad data stops the run before its folder exists
    settings.save(folder)

    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        trainer = lightning.Trainer(
            accelerator=device, devices=1, max_epochs=-1, barebones=True, default_root_dir=folder
        )
        trainer.fit(task, ckpt_path=state if state.exists() else None, weights_only=True)
    return folder / "model.safetensors"


def _fresh(folder: Path, given: dict[str, Any]) -> RunSettings:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise PlanewiseError(f"{folder}: already exists; choose another folder, or pass --resume")
    plan = find_recipe(given["recipe"])
    # A trained model needs a gentler rate, or a small data set wipes out what it knows.
    rate = plan.rate if given["start"] is None else plan.rate / 10
    defaults = {"minutes": plan.minutes, "rate": rate, "seed": 0}
    chosen = {name: defaults.get(name) if value is None else value for name, value in given.items()}
    return RunSettings(network={}, history=[], **chosen)  # type: ignore[arg-type]


def _resumed(folder: Path, given: dict[str, Any]) -> RunSettings:
    if not (folder / "run.json").is_file():
        raise PlanewiseError(f"{folder}: holds no training run to resume; leave out --resume")
    settings = RunSettings.load(folder)
    for name, value in given.items():
        if name != "minutes" and value not in (None, getattr(settings, name)):
            raise PlanewiseError(
                f"{folder}: began with {name} {getattr(settings, name)}, not {value}; "
                "resume it as it was, or start a new run --from it"
            )
    return replace(settings, minutes=given["minutes"] or settings.minutes)


class _Stream(IterableDataset[Sample]):
    def __init__(self, settings: RunSettings, step: int) -> None:
        self.settings, self.step = settings, step

    def __iter__(self) -> Iterator[Sample]:
        settings, worker = self.settings, get_worker_info()
        if worker:
            cv2.setNumThreads(0)  # OpenCV's thread pool does not survive a fork
        # Each worker, each resume and each later stage draws samples of its own.
        key = [settings.seed, len(settings.history), self.step, worker.id if worker else 0]
        data = None if settings.data is None else Path(settings.data)
        return find_recipe(settings.recipe).samples(data, np.random.default_rng(key))


class _Task(lightning.LightningModule):
    def __init__(self, network: Any, settings: RunSettings, folder: Path, workers: int) -> None:
        super().__init__()
        self.network, self.settings, self.folder, self.workers = network, settings, folder, workers
        self.recipe = find_recipe(settings.recipe)
        self.seconds = 0.0
        self.curves: list[dict[str, float]] = []
        self.unreported: list[dict[str, float]] = []

    def configure_optimizers(self) -> Muon:
        return Muon(self.network, self.settings.rate, self.recipe.weight_decay)

    def train_dataloader(self) -> DataLoader[Sample]:
        stream = _Stream(self.settings, self.global_step)
        return DataLoader(stream, self.recipe.batch_size, num_workers=self.workers)

    def on_train_start(self) -> None:
        self.began = time.monotonic() - self.seconds
        self.reported = self.saved = self.seconds
        torch.set_flush_denormal(True)  # tiny weights and gradients otherwise slow a CPU down

    def on_train_end(self) -> None:
        torch.set_flush_denormal(False)

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> int | None:
        left = 1 - self.seconds / (60 * self.settings.minutes)
        if left <= 0:
            self.trainer.should_stop = True
            return -1
        factor = min((self.global_step + 1) / _WARM_UP_STEPS, left / _DECAY_SHARE, 1)
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.settings.rate * factor
        return None

    def training_step(self, batch: dict[str, Tensor]) -> Tensor:
        losses = self.network.losses(batch)
        total = torch.stack(list(losses.values())).sum()
        if not total.isfinite():
            raise PlanewiseError(
                f"{self.folder}: the loss is not finite; train with a lower --rate"
            )
        self.unreported.append({name: loss.item() for name, loss in losses.items()})
        return total

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        self.seconds = time.monotonic() - self.began
        finished = self.seconds >= 60 * self.settings.minutes
        saving = finished or self.seconds - self.saved >= _SAVE_SECONDS
        if saving or self.seconds - self.reported >= min(
            _REPORT_SECONDS, 3 * self.settings.minutes
        ):
            self._report()
        if saving:
            self._save()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["planewise"] = {"seconds": self.seconds, "curves": self.curves}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.seconds, self.curves = (checkpoint["planewise"][key] for key in ("seconds", "curves"))

    def _report(self) -> None:
        recent, minutes = self.unreported, self.seconds / 60
        means = {name: float(np.mean([step[name] for step in recent])) for name in recent[0]}
        self.curves.append({"step": self.global_step, "minutes": minutes, **means})
        self.unreported, self.reported = [], self.seconds
        losses = "  ".join(f"{name} {mean:.4f}" for name, mean in means.items())
        log.info(f"{minutes:.1f}/{self.settings.minutes:g} min  step {self.global_step}  {losses}")

    def _save(self) -> None:
        settings, self.saved = self.settings, self.seconds
        stage = {
            "data": "rendered" if settings.data is None else Path(settings.data).name,
            "minutes": round(self.seconds / 60, 1),
            "steps": self.global_step,
            "rate": settings.rate,
        }
        checkpoint = to_checkpoint(self.network, settings.recipe, [*settings.history, stage])
        checkpoint.save(self.folder / "model.safetensors")
        write_atomically(self.folder / "model.onnx", checkpoint.graph)
        save_curves(self.folder, self.curves)
        self.trainer.save_checkpoint(self.folder / "last.ckpt", weights_only=False)
