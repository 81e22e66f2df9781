"""The process round the command line: a quick start, signals, and a quick end."""

import gc
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

INTERRUPTED = 128 + signal.SIGINT


def main() -> NoReturn:
    # Nothing here gains from BLAS threads, and starting them delays NumPy's import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Numba would import SciPy's linear algebra only to see whether it is there.
    sys.modules["scipy.linalg.cython_blas"] = None  # type: ignore[assignment]
    # Imports make many objects and no garbage. Each run turns collection back on.
    gc.disable()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    status = 0
    try:
        from gpucurve.cli import cli

        cli(prog_name="gpucurve")
    except SystemExit as leaving:
        status = int(leaving.code or 0)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    # Python's own exit would wait for threads that are deep in an image, and then spend a tenth
    # of a second taking Numba apart. Elsewhere than on Linux it has semaphores to remove.
    if sys.platform == "linux" or status >= INTERRUPTED:
        os._exit(status)
    sys.exit(status)


def _stop(number: int, frame: object) -> NoReturn:
    # A second signal must not cut the cleaning up short.
    signal.signal(number, signal.SIG_IGN)
    raise SystemExit(128 + number)


if __name__ == "__main__":
    main()
