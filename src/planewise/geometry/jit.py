"""The one way in which hot loops are compiled."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., object])

# Reordering lets loops vectorise; NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL.

    The cache lies beside the source or, if that is read-only, in the user's cache folder.
    """
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    sources = _sources(function)
    with suppress(RuntimeError):  # nowhere can be written, so each process compiles anew
        compiled._cache = _Cache(function, sources)
    return cast(Function, compiled)


class _Cache(FunctionCache):
    def __init__(self, function: Any, sources: set[str]) -> None:
        super().__init__(function)
        # Numba watches only a function's own file, and would keep stale copies of its callees.
        self._cache_file._source_stamp = sorted(map(_digest, sources))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Without importing all of Numba's compiler first, which would double the start-up."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def _sources(function: Any) -> set[str]:
    """Its file, and those of all the kernels and types that it could use."""
    files = {function.__code__.co_filename}
    for value in function.__globals__.values():
        if is_jitted(value):
            files |= value.py_func.sources
        elif isinstance(value, type) and value.__module__.startswith("planewise."):
            files.add(inspect.getfile(value))  # a named tuple's fields are compiled in
    function.sources = files
    return files


@cache
def _digest(file: str) -> str:
    return hashlib.sha1(Path(file).read_bytes(), usedforsecurity=False).hexdigest()
