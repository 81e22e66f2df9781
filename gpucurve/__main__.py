"""The process round the command line: a quick start, signals, and a quick end."""

import gc
import os
import signal
import sys
import threading
from _thread import interrupt_main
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
    sys.unraisablehook = _stop_again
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


def _stop_again(swallowed: "sys.UnraisableHookArgs") -> None:
    """Python drops what a finalizer or a C callback raises, and a signal can land in either."""
    if not isinstance(swallowed.exc_value, SystemExit):
        sys.__unraisablehook__(swallowed)
        return
    number = signal.Signals(int(swallowed.exc_value.code or 0) - 128)
    signal.signal(number, _stop)
    threading.Timer(0.02, interrupt_main, [number]).start()


if __name__ == "__main__":
    main()
