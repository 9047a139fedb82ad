"""The one way in which hot loops are compiled.

The cache subclasses private parts of Numba, which is why `pyproject.toml` bounds its version.
"""

import gc
import hashlib
import logging
import sys
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import config, event
from numba.core.caching import CompileResultCacheImpl, FunctionCache, NullCache
from numba.core.environment import Environment
from numba.core.runtime import rtsys
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., object])

log = logging.getLogger("planewise")

_OPTIONS: dict[str, Any] = {
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    # Reordering lets loops vectorise; NaN and infinity keep their meaning.
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"},
}
_CONSTANT_TYPES = (int, float, str, bytes, tuple, np.generic, np.dtype, np.ndarray)
_compiled: set[int] = set()  # the ids of all kernels and subkernels

# In a kernel `int` keeps an int32 as it is, and a tuple's members must all have one type.
widen = cast(Callable[[Any], int], np.int64)


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL.

    The cache lies beside the source or, if that is read-only, in the user's cache folder.
    """
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = _DeferredCache(function)
    _compiled.add(id(compiled))
    return cast(Function, compiled)


def subkernel(function: Function) -> Function:
    """Compile as a part of each kernel that calls it. From Python it runs as plain Python.

    It may neither allocate an array nor return one. That spares it Numba's reference counting,
    which is slow both to compile and to run.
    """
    _compiled.add(id(function))
    return cast(Function, register_jitable(_nrt=False, forceinline=True, **_OPTIONS)(function))


def exact_subkernel(function: Function) -> Function:
    """A subkernel whose arithmetic is done in the order written, and so rounds alike anywhere."""
    _compiled.add(id(function))
    return cast(Function, register_jitable(_nrt=False, **_OPTIONS | {"fastmath": False})(function))


class _StoredCode(CompileResultCacheImpl):
    def reduce(self, cres: Any) -> tuple[Any, ...]:
        """Without the Python environments of callees. Compiled code never looks at them, and
        loading them would import their modules, SciPy among them."""
        return tuple(
            () if type(part) is tuple and part and isinstance(part[0], Environment) else part
            for part in super().reduce(cres)
        )


class _Cache(FunctionCache):
    _impl_class = _StoredCode

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        # Numba watches only a function's own file, and would keep stale copies of all it imports.
        self._cache_file._source_stamp = _digest(function.__module__)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Without importing all of Numba's compiler first, which would double the start-up."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


class _DeferredCache:
    """Opens a kernel's cache on first use, since a program calls only some of the kernels."""

    def __init__(self, function: Any) -> None:
        self._function = function

    @cached_property
    def _opened(self) -> Any:
        try:
            return _Cache(self._function)
        except RuntimeError:  # nowhere can be written, so each process compiles anew
            return NullCache()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._opened, name)


@cache
def _digest(module_name: str) -> str:
    """Of all that a module's kernels are compiled from: its source, the constants that it holds
    or imports, and the same for each module whose kernels, named tuples or names it can reach."""
    module = sys.modules[module_name]
    package = module_name.partition(".")[0]
    parts = [Path(__file__).read_bytes(), Path(str(module.__file__)).read_bytes()]
    parts.append(b"checked" if config.BOUNDSCHECK else b"unchecked")  # type: ignore[attr-defined]
    for name, value in sorted(vars(module).items()):
        home = module_name
        if id(value) in _compiled or (isinstance(value, type) and issubclass(value, tuple)):
            home = value.__module__
        elif isinstance(value, ModuleType) and value.__name__.startswith(f"{package}."):
            home = value.__name__
        elif isinstance(value, _CONSTANT_TYPES) and not name.startswith("__"):
            parts.append(repr(value.tolist() if isinstance(value, np.ndarray) else value).encode())
        if home != module_name:
            parts.append(_digest(home).encode())
    return hashlib.sha1(b"\0".join(parts), usedforsecurity=False).hexdigest()


class _WhileCompiling(event.Listener):
    """Says once why the program waits, and pauses Python's garbage collector, which would spend a
    tenth of that time searching the compiler's many objects."""

    def __init__(self) -> None:
        self._announced = False
        self._paused_for: object = None  # the outermost kernel that is being compiled

    def on_start(self, started: Any) -> None:
        compiled = started.data["dispatcher"]
        if id(compiled) not in _compiled:
            return
        if not self._announced:
            self._announced = True
            log.warning(
                "planewise is compiling its code for this machine. That takes under a minute, "
                "and later runs reuse it."
            )
        if gc.isenabled():
            self._paused_for = compiled
            gc.disable()

    def on_end(self, ended: Any) -> None:
        if ended.data["dispatcher"] is self._paused_for:
            self._paused_for = None
            gc.enable()


event.register("numba:compile", _WhileCompiling())
