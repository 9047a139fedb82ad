"""Running a checkpoint's graph on ONNX Runtime."""

import os
from functools import lru_cache
from typing import Any

import numpy as np

from planewise.core.errors import PlanewiseError

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_MOST_THREADS = 4  # the networks are too small to keep more busy


class OnnxNetwork:
    """`weights` are those that the graph names but does not hold."""

    def __init__(
        self,
        graph: bytes,
        device: str,
        threads: int | None,
        weights: dict[str, np.ndarray] | None = None,
    ) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime  # here, so that rendering and training run without it

        onnxruntime.disable_telemetry_events()
        if device not in _PROVIDERS:
            raise PlanewiseError(f"{device}: no such device; use cpu or cuda")
        self._runtime, self._graph, self._provider = onnxruntime, graph, _PROVIDERS[device]
        self._require_provider(onnxruntime.get_available_providers())
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self._threads = threads or min(cores or 1, _MOST_THREADS)
        wrap = onnxruntime.OrtValue.ortvalue_from_numpy
        self._weights = {name: wrap(value) for name, value in (weights or {}).items()}
        self._session = lru_cache(maxsize=2 if weights else 4)(self._open_session)

    def __call__(self, **images: np.ndarray) -> np.ndarray:
        """Inputs (C, H, W) by name, to the output maps (K, H, W)."""
        session = self._session(*next(iter(images.values())).shape[1:])
        return session.run(None, {name: image[None] for name, image in images.items()})[0][0]

    def _open_session(self, height: int, width: int) -> Any:
        options = self._runtime.SessionOptions()
        options.intra_op_num_threads = self._threads
        options.log_severity_level = 3
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # With its sizes fixed, the whole graph stays in the CPU's fast blocked layout.
        for name, size in (("batch", 1), ("height", height), ("width", width)):
            options.add_free_dimension_override_by_name(name, size)
        if self._weights:
            options.add_external_initializers(list(self._weights), list(self._weights.values()))
        session = self._runtime.InferenceSession(self._graph, options, [self._provider])
        self._require_provider(session.get_providers())
        return session

    def _require_provider(self, providers: list[str]) -> None:
        if self._provider not in providers:
            raise PlanewiseError(
                "cuda: ONNX Runtime finds no GPU; install onnxruntime-gpu in place of "
                "onnxruntime, or use the cpu device"
            )
