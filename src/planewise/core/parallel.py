"""Working on several frames at once, in threads. The heavy steps all release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_MOST_WORKERS = 8  # more would wait for the GIL, each with a frame in memory


def cores() -> int:
    """That this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_workers() -> int:
    return min(cores(), _MOST_WORKERS)


def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    """`map` on threads. It reads only a little ahead, so memory does not grow with `items`."""
    running: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > workers + 1:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def share_out(work: Callable[[int], object], shares: int) -> None:
    """Call `work` with each number under `shares`, at once if there are idle threads."""
    waiting = [_helpers(os.getpid()).submit(work, share) for share in range(1, shares)]
    work(0)
    for share, future in enumerate(waiting, start=1):
        if future.cancel():
            work(share)
        else:
            future.result()


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """Kept, since starting a thread takes as long as a small share. A fork needs its own."""
    return ThreadPoolExecutor(_MOST_WORKERS)
