"""Running a checkpoint's graph on ONNX Runtime, on the CPU."""

import os
from functools import lru_cache
from threading import Lock
from typing import Any
from weakref import WeakSet

import numpy as np

from planewise.core.parallel import cores

_MOST_THREADS = 4  # the networks are too small to keep more busy
_SESSIONS = 8  # for the latest sizes of image

# Freeing a session waits for its threads, which a fork does not have. So a fork keeps them all.
_open: WeakSet[Any] = WeakSet()
_inherited: list[Any] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _inherited.extend(_open))


class OnnxNetwork:
    """`weights` are those that the graph names but does not hold.

    With its sizes fixed, a small graph stays in the CPU's fast layout, so each size of image gets a
    session of its own. A session copies the `weights`, so with those one session takes all sizes.
    """

    def __init__(
        self,
        graph: bytes,
        threads: int | None,
        weights: dict[str, np.ndarray] | None = None,
        channels_last: bool = False,
    ) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime  # here, so that rendering runs without it

        onnxruntime.disable_telemetry_events()
        self._runtime = onnxruntime
        self._graph = graph
        self._sides = slice(0, 2) if channels_last else slice(1, 3)
        self._threads = threads or min(cores(), _MOST_THREADS)
        self._shared = self._open_session({}, weights) if weights else None
        self._session_for = lru_cache(maxsize=_SESSIONS)(
            lambda height, width: self._open_session({"height": height, "width": width}, {})
        )
        self._opening = Lock()

    def __call__(self, **images: np.ndarray) -> list[np.ndarray]:
        """One image's inputs by name, to its outputs."""
        sides = next(iter(images.values())).shape[self._sides]
        with self._opening:
            session = self._shared or self._session_for(*sides)
        batches = session.run(None, {name: image[None] for name, image in images.items()})
        return [batch[0] for batch in batches]

    def _open_session(self, sides: dict[str, int], weights: dict[str, np.ndarray]) -> Any:
        options = self._runtime.SessionOptions()
        options.intra_op_num_threads = self._threads
        options.log_severity_level = 3  # errors only
        # Its threads stop when a run ends, and leave the cores to the geometry.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        for name, size in ({"batch": 1} | sides).items():
            options.add_free_dimension_override_by_name(name, size)
        values = list(map(self._runtime.OrtValue.ortvalue_from_numpy, weights.values()))
        if values:
            options.add_external_initializers(list(weights), values)
        session = self._runtime.InferenceSession(self._graph, options, ["CPUExecutionProvider"])
        _open.add(session)
        return session
