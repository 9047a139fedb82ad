"""A run's `last.ckpt`, from which it resumes."""

import io
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from lightning.pytorch.plugins import TorchCheckpointIO

from planewise.core.files import AnyPath, reading, write_atomically

STATE_FILE = "last.ckpt"


class StateIO(TorchCheckpointIO):
    """How Lightning writes and reads the file.

    Its own writer goes through the system's temporary folder, which is not atomic where the run
    is on another disk. The reader admits only tensors and plain values, so no file can run code.
    """

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: AnyPath, *_: Any, **__: Any
    ) -> None:
        content = io.BytesIO()
        torch.save(checkpoint, content)
        write_atomically(Path(path), content.getvalue())

    def load_checkpoint(self, path: AnyPath, *_: Any, **__: Any) -> dict[str, Any]:
        with reading(Path(path), "training state", UnpicklingError, RuntimeError):
            return torch.load(path, "cpu", weights_only=True)
