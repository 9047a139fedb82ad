"""Running a checkpoint's graph on ONNX Runtime, on the CPU."""

import os
from functools import lru_cache
from threading import Lock
from typing import Any

import numpy as np

from planewise.core.parallel import cores

_MOST_THREADS = 4  # the networks are too small to keep more busy
# Each size of image needs a session of its own. Fewer are kept of those that copy a backbone.
_SESSIONS = 8
_LARGE_SESSIONS = 2


class OnnxNetwork:
    """`weights` are those that the graph names but does not hold."""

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
        wrap = onnxruntime.OrtValue.ortvalue_from_numpy
        self._weights = {name: wrap(value) for name, value in (weights or {}).items()}
        self._session = lru_cache(maxsize=_LARGE_SESSIONS if weights else _SESSIONS)(
            self._open_session
        )
        self._opening = Lock()

    def __call__(self, **images: np.ndarray) -> list[np.ndarray]:
        """One image's inputs by name, to its outputs."""
        with self._opening:
            session = self._session(*next(iter(images.values())).shape[self._sides])
        batches = session.run(None, {name: image[None] for name, image in images.items()})
        return [batch[0] for batch in batches]

    def _open_session(self, height: int, width: int) -> Any:
        options = self._runtime.SessionOptions()
        options.intra_op_num_threads = self._threads
        options.log_severity_level = 3  # errors only
        # Its threads stop when a run ends, and leave the cores to the geometry.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # With its sizes fixed, the whole graph stays in the CPU's fast layout.
        for name, size in (("batch", 1), ("height", height), ("width", width)):
            options.add_free_dimension_override_by_name(name, size)
        if self._weights:
            options.add_external_initializers(list(self._weights), list(self._weights.values()))
        return self._runtime.InferenceSession(self._graph, options, ["CPUExecutionProvider"])
