"""The one way in which hot loops are compiled."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache, NullCache
from numba.core.environment import Environment
from numba.core.runtime import rtsys
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., object])

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    # Reordering lets loops vectorise; NaN and infinity keep their meaning.
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"},
}


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL.

    The cache lies beside the source or, if that is read-only, in the user's cache folder.
    """
    compiled = numba.njit(**_OPTIONS)(function)
    compiled._cache = _Deferred(function, _sources(function))
    return cast(Function, compiled)


class _Stored(CompileResultCacheImpl):
    def reduce(self, cres: Any) -> tuple[Any, ...]:
        """Without the Python environments of callees. Compiled code never looks at them, and
        loading them would import their modules, SciPy among them."""
        return tuple(
            () if type(part) is tuple and part and isinstance(part[0], Environment) else part
            for part in super().reduce(cres)
        )


class _Cache(FunctionCache):
    _impl_class = _Stored

    def __init__(self, function: Any, sources: set[str]) -> None:
        super().__init__(function)
        # Numba watches only a function's own file, and would keep stale copies of its callees.
        self._cache_file._source_stamp = sorted(map(_digest, sources))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Without importing all of Numba's compiler first, which would double the start-up."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


class _Deferred:
    """Opens a kernel's cache on first use. Most kernels are only ever called by others."""

    def __init__(self, function: Any, sources: set[str]) -> None:
        self._function = function
        self._sources = sources

    @cached_property
    def _opened(self) -> Any:
        try:
            return _Cache(self._function, self._sources)
        except RuntimeError:  # nowhere can be written, so each process compiles anew
            return NullCache()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._opened, name)


def _sources(function: Any) -> set[str]:
    """Its file, and those of all the kernels and types that it could use."""
    files = {__file__, function.__code__.co_filename}
    for value in function.__globals__.values():
        if is_jitted(value):
            files |= vars(value.py_func)["sources"]
        elif isinstance(value, type) and value.__module__.startswith("planewise."):
            files.add(inspect.getfile(value))  # a named tuple's fields are compiled in
    function.sources = files
    return files


@cache
def _digest(file: str) -> str:
    return hashlib.sha1(Path(file).read_bytes(), usedforsecurity=False).hexdigest()
