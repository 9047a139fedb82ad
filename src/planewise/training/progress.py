"""How far a run has come, and its losses so far.

Lightning's `CSVLogger` does not suit a run that resumes: it deletes the earlier rows, and appends
to its file in place. So the rows are kept in the training state, and written whole at each save.
"""

import csv
import io
import logging
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from matplotlib.figure import Figure

from planewise.core.files import write_atomically
from planewise.training.run import RunSettings

log = logging.getLogger(__name__)

# A row of mean losses is added after this long or this share of the run, and at each save.
_ROW_SECONDS = 60
_ROW_SHARE = 0.05


class Progress(Callback):
    """The run's clock and loss curves. Both go on from where a resumed run had stopped."""

    def __init__(self, settings: RunSettings) -> None:
        self._settings = settings
        self.seconds = 0.0
        self._rows: list[dict[str, float]] = []  # each has `step`, `minutes` and every loss
        self._held_out: list[dict[str, float]] = []  # the same, with one row for each save
        self._recent: list[dict[str, float]] = []  # the losses of each step since the last row
        self._stepped = False

    def done(self, step: int) -> float:
        """The share of the run that is over."""
        if self._settings.minutes:
            return self.seconds / (60 * self._settings.minutes)
        return step / (self._settings.steps or 1)

    def add_losses(self, losses: dict[str, float]) -> None:
        """Those of a whole step."""
        self._recent.append(losses)
        self._stepped = True

    def add_held_out(self, frames: str, losses: dict[str, float]) -> None:
        """The `losses` on held-out `frames`, at the step of the latest row."""
        latest = self._rows[-1]
        saved_twice = any(row["step"] == latest["step"] for row in self._held_out)
        if losses and not saved_twice:
            self._held_out.append({"step": latest["step"], "minutes": latest["minutes"], **losses})
            log.info(f"held-out {frames}  {_listed(losses)}")

    def on_train_start(self, trainer: Trainer, task: LightningModule) -> None:
        self._began = time.monotonic() - self.seconds
        self._begin_row(trainer.global_step)

    def on_train_batch_end(self, trainer: Trainer, task: LightningModule, *_: Any) -> None:
        if not self._stepped:  # the clock stands between the passes of one step
            return
        self._stepped = False
        # All processes follow one clock, so that they take the same steps at one learning rate.
        own = torch.tensor(time.monotonic() - self._began, dtype=torch.float64, device=task.device)
        self.seconds = float(trainer.strategy.reduce(own))
        if self.seconds >= self._due_seconds or self.done(trainer.global_step) >= self._due_share:
            self._end_row(trainer)

    def on_save_checkpoint(
        self, trainer: Trainer, task: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        if self._recent:
            self._end_row(trainer)
        checkpoint["planewise"] = {
            "seconds": self.seconds,
            "curves": self._rows,
            "held_out": self._held_out,  # the list itself, which this save still adds to
        }

    def on_load_checkpoint(
        self, trainer: Trainer, task: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        self.seconds = checkpoint["planewise"]["seconds"]
        self._rows = checkpoint["planewise"]["curves"]
        self._held_out = checkpoint["planewise"].get("held_out", [])

    def save_curves(self, folder: Path) -> None:
        write_atomically(folder / "losses.csv", _table(self._rows))
        write_atomically(folder / "losses.png", _plot(self._rows, self._held_out))
        if self._held_out:
            write_atomically(folder / "held_out.csv", _table(self._held_out))

    def _begin_row(self, step: int) -> None:
        self._recent = []
        self._due_seconds = self.seconds + _ROW_SECONDS
        self._due_share = self.done(step) + _ROW_SHARE

    def _end_row(self, trainer: Trainer) -> None:
        step = trainer.global_step
        minutes = self.seconds / 60
        recent = self._recent
        means = {name: float(np.mean([each[name] for each in recent])) for name in recent[0]}
        self._rows.append({"step": step, "minutes": minutes, **means})
        if trainer.is_global_zero:
            losses = _listed(means)
            log.info(f"{min(self.done(step), 1):.0%}  {minutes:.1f} min  step {step}  {losses}")
        self._begin_row(step)


def _listed(losses: dict[str, float]) -> str:
    return "  ".join(f"{name} {loss:.4f}" for name, loss in losses.items())


def _table(rows: list[dict[str, float]]) -> bytes:
    table = io.StringIO()
    writer = csv.DictWriter(table, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return table.getvalue().encode()


def _plot(rows: list[dict[str, float]], held_out: list[dict[str, float]]) -> bytes:
    figure = Figure(figsize=(7, 4), layout="tight")
    axes = figure.subplots()
    for table, style, prefix in ((rows, ".-", ""), (held_out, "x--", "held-out ")):
        axes.set_prop_cycle(None)  # a loss has one colour in both
        minutes = [row["minutes"] for row in table]
        for name in table[0] if table else ():
            if name not in ("step", "minutes"):
                axes.plot(minutes, [row[name] for row in table], style, label=prefix + name)
    axes.set(xlabel="minutes", ylabel="loss", yscale="log")
    axes.legend()
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
