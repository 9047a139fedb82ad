"""Running a job on Ray Data. Every machine must see the files under the same paths."""

import logging
import os
import socket
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import numpy as np

from planewise.batch.jobs import Job, Outcome
from planewise.core.errors import OptionError, PlanewiseError, needs_extra, one_line
from planewise.core.files import remove_partial_files
from planewise.core.parallel import cores

log = logging.getLogger("planewise")
_SHARE = (4, 256)  # items that a worker takes at a time, and that are redone if it dies
_SHARES_PER_WORKER = 8  # enough for the workers to finish at about the same time
_MOST_TRIES = 3  # of one frame, by workers that then die
_SCALING_SECONDS = 600  # for a cluster to add its first machine
_FAILURES = {"failed": PlanewiseError, "needs an option": OptionError}  # by a row's kind


def run_on_ray(
    job: Job, items: Sequence[int], address: str, workers: int | None
) -> Iterator[Outcome]:
    """`address` is a cluster's, or "local" for an instance that lasts as long as the job."""
    try:
        with _connected(address, workers) as ray:
            rows = _share_out(ray, job, items, address, workers)
            try:
                yield from _outcomes(rows)
            except ray.exceptions.RayActorError as error:
                raise PlanewiseError(
                    f"--ray {address}: workers keep dying, or cannot start; check their memory, "
                    "and that each machine has this version of planewise"
                ) from error
    finally:
        remove_partial_files(job.output)  # of workers that died


def _share_out(ray: Any, job: Job, items: Sequence[int], address: str, workers: int | None) -> Any:
    """A Ray dataset of the rows that the workers will report."""
    on_gpu = job.device == "cuda"
    resource = "GPU" if on_gpu else "CPU"
    needs = {"num_cpus": 1, "num_gpus": int(on_gpu)}
    available = int(ray.cluster_resources().get(resource, 0))
    if not available and (address == "local" or not _scales_up(ray, address, resource, needs)):
        raise PlanewiseError(f"--ray {address}: has no {resource}; add one, or change --device")
    if available:
        workers = min(workers or available, available, len(items))
        pool = ray.data.ActorPoolStrategy(size=workers)
    else:  # it had scaled to zero, so its size says nothing of how far it can grow
        workers = min(workers or len(items) // _SHARE[1] + 1, len(items))
        pool = ray.data.ActorPoolStrategy(min_size=1, max_size=workers)
    share = int(np.clip(len(items) // (_SHARES_PER_WORKER * workers), *_SHARE))
    shares = [{"items": np.array(items[i : i + share])} for i in range(0, len(items), share)]
    unopened = replace(job)  # type: ignore[type-var]  # a copy, without the files that it caches
    tries = ray.remote(_Tries).options(num_cpus=0, max_restarts=-1, max_task_retries=-1).remote()
    return ray.data.from_items(shares, override_num_blocks=len(shares)).flat_map(
        _Worker, fn_constructor_args=(unopened, Path.cwd(), tries), compute=pool, **needs
    )


def _scales_up(ray: Any, address: str, resource: str, needs: dict[str, int]) -> bool:
    """A task that cannot be placed is what makes an autoscaler add a machine."""
    log.warning(f"--ray {address}: has no {resource} yet; waiting for the cluster to add one")
    placed, _ = ray.wait([ray.remote(**needs)(lambda: None).remote()], timeout=_SCALING_SECONDS)
    return bool(placed)


def _outcomes(rows: Any) -> Iterator[Outcome]:
    said = set[str]()
    for row in rows.iter_rows():
        kind = row["kind"]
        text = row["text"]
        if kind == "fatal":
            raise PlanewiseError(text)
        if kind == "warning" and text not in said:
            said.add(text)
            log.warning(text)
        elif kind in _FAILURES:
            yield Outcome(row["item"], _FAILURES[kind](text))
        elif kind == "written":
            yield Outcome(row["item"], tuple(text.split("\0")))


@contextmanager
def _connected(address: str, workers: int | None) -> Iterator[Any]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    options: dict[str, Any] = {}
    if address == "local":  # whoever reaches an instance can run code on it
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        options = {"num_cpus": workers or cores(), "include_dashboard": False}
        options |= {"_node_ip_address": "127.0.0.1", "object_store_memory": 2**27}
    with needs_extra("ray", "--ray"):
        import ray.data
    try:
        if address not in ("local", "auto"):  # Ray itself would keep trying for many minutes
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
        with _muted():
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
    except (OSError, ValueError, OverflowError) as error:
        raise PlanewiseError(
            f"--ray {address}: no cluster answers; give its head's HOST:PORT, or local"
        ) from error
    try:
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        ray.data.DataContext.get_current().enable_progress_bars = False
        yield ray
    finally:
        ray.shutdown()


@contextmanager
def _muted() -> Iterator[None]:
    """Ray's compiled core announces its settings straight on the standard error."""
    console = os.dup(2)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(console, 2)
        os.close(console)


class _Tries:
    """Counts how often a piece of work was begun. It outlives the workers that die of it."""

    def __init__(self) -> None:
        self._counts = Counter[tuple[str, int]]()

    def begin(self, kind: str, item: int) -> int:
        self._counts[kind, item] += 1
        return self._counts[kind, item]

    def finish(self, kind: str, item: int) -> None:
        self._counts[kind, item] = 0


class _Worker:
    def __init__(self, job: Job, folder: Path, tries: Any) -> None:
        with suppress(OSError):  # then a relative path is reported as absent
            os.chdir(folder)
        self._job = job
        self._tries = tries
        self._warnings = BufferingHandler(capacity=10**6)
        log.addHandler(self._warnings)

    def __call__(self, share: dict[str, Any]) -> Iterator[dict[str, Any]]:
        try:
            for item, result in self._run(list(map(int, share["items"]))):
                if isinstance(result, tuple):
                    yield {"kind": "written", "item": item, "text": "\0".join(result)}
                else:
                    kind = "needs an option" if isinstance(result, OptionError) else "failed"
                    yield {"kind": kind, "item": item, "text": one_line(result)}
        except (PlanewiseError, OSError) as error:
            yield {"kind": "fatal", "item": -1, "text": one_line(error)}
        for record in self._warnings.buffer:
            yield {"kind": "warning", "item": -1, "text": record.getMessage()}
        self._warnings.flush()

    def _run(self, items: list[int]) -> Iterator[Outcome]:
        """A share that a worker died of is redone frame by frame, to find the one at fault."""
        import ray

        if ray.get(self._tries.begin.remote("share", items[0])) == 1:
            threads = cores() if self._job.device == "cuda" else 1  # to fill a GPU's batches
            yield from self._job.run(items, threads)
            return
        for item in items:
            if ray.get(self._tries.begin.remote("frame", item)) < _MOST_TRIES:
                yield from self._job.run([item], 1)
                ray.get(self._tries.finish.remote("frame", item))
            else:
                cause = f"{_MOST_TRIES} workers died on it; check the frame, and their memory"
                yield Outcome(item, PlanewiseError(f"{self._job.name_of(item)}: {cause}"))
