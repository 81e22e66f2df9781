"""Numba's disk cache, made safe: it never ends a job, and never serves stale code.

This needs parts of Numba that are not public. Where a version has changed them, loops get Numba's
own cache, which loads more slowly. Importing this loads Numba.
"""

import inspect
import re
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import Any

from numba.core import event

from gpucurve.core.process import Compiling, say_once

NOTICED_SECONDS = 1
_IMPORTED = re.compile(r"^from ([\w.]+) import", re.MULTILINE)


def keep_on_disk(compiled: Any) -> None:
    """As `cache=True` does."""
    with suppress(RuntimeError):  # No cache folder is writable.
        compiled.enable_caching()
        with suppress(ImportError, AttributeError, TypeError):
            compiled._cache = _SafeCache(compiled._cache, compiled.py_func.__module__)


def is_compiled(call: Callable[[], object]) -> bool:
    """Make the call, unless that would compile a loop."""
    try:
        with event.install_listener("numba:compile", _Refusal()):
            call()
    except _NotCached:
        return False
    return True


class _NotCached(BaseException):
    """No handler of ordinary errors may swallow it."""


class _Refusal(event.Listener):  # type: ignore[misc]
    def on_start(self, compiling: Any) -> None:
        raise _NotCached

    def on_end(self, compiling: Any) -> None:
        pass


class _Notice(event.Listener):  # type: ignore[misc]
    """Adds up the time of compiling, in which one loop may wait for another."""

    def __init__(self) -> None:
        self._starts: list[float] = []

    def on_start(self, compiling: Any) -> None:
        self._starts.append(perf_counter())

    def on_end(self, compiling: Any) -> None:
        seconds = Compiling.seconds + perf_counter() - self._starts[0]
        self._starts.pop()
        if not self._starts:
            Compiling.seconds = seconds
        if seconds > NOTICED_SECONDS:
            say_once("compiling for this machine, which happens once and takes a few seconds")


event.register("numba:compile", _Notice())


class _SafeCache:
    """Stands in front of Numba's own cache of one loop."""

    def __init__(self, own: Any, module: str) -> None:
        from numba.core.caching import IndexDataCacheFile
        from numba.core.runtime import rtsys

        self._own, self._load, self._start_runtime = own, own._load_overload, rtsys.initialize
        # Numba watches only the loop's own file, and would miss an edit to an inlined helper.
        stamp = _checksum_with_imports(module)
        own._cache_file = IndexDataCacheFile(own.cache_path, own._impl.filename_base, stamp)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # Numba's own method first imports all that compiling needs, which is half of its
            # start-up. Compiled code needs only the memory runtime.
            self._start_runtime(context)
            compiled = self._load(signature, context)
        except Exception:  # A damaged pickle raises errors of every kind.
            with suppress(OSError):
                self._own.flush()
            return None
        # Two workers that save a loop for different types at once can pick one file name.
        is_as_asked = compiled is not None and compiled.signature.args == tuple(signature)
        return compiled if is_as_asked else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # The disk may be full, or the index damaged and read-only.
        with suppress(Exception):
            self._own.save_overload(signature, compiled)


@cache
def _checksum_with_imports(module: str) -> int:
    """Of a module's source, and of each module beside it that it takes names from."""
    folder = Path(inspect.getfile(sys.modules[module.partition(".")[0]])).parent
    sources, waiting = {}, [module]
    for name in waiting:
        path = Path(getattr(sys.modules.get(name), "__file__", None) or "")
        if name not in sources and path.is_relative_to(folder):
            sources[name] = path.read_text("utf-8")
            waiting += _IMPORTED.findall(sources[name])
    return zlib.crc32("".join(sources.values()).encode())
