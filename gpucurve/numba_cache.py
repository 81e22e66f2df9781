"""Numba's disk cache, made safe: it never ends a job, and never serves stale code.

Importing this loads Numba.
"""

import inspect
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys


class _Cache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        # Numba watches only the function's own file, and would miss an edit to an inlined helper.
        stamp = _checksum_of_sources(Path(inspect.getfile(function)).parent)
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # Numba's own method first imports all that compiling needs, which is half of its
            # start-up. Compiled code needs only the memory runtime.
            rtsys.initialize(context)
            return self._load_overload(signature, context)
        except Exception:  # A damaged pickle raises errors of every kind.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # The disk may be full, or the index damaged and read-only.
        with suppress(Exception):
            super().save_overload(signature, compiled)


def keep_on_disk(compiled: Any) -> None:
    """As `cache=True` does. Compiled loops and their helpers must share one folder."""
    with suppress(RuntimeError):  # No cache folder is writable.
        compiled._cache = _Cache(compiled.py_func)


@cache
def _checksum_of_sources(folder: Path) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py"))))
