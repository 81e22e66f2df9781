"""All that a command changes about its whole process: signals, garbage collection and malloc.

The library's functions use none of this.
"""

import ctypes
import gc
import io
import mmap
import os
import signal
import sys
import threading
from _thread import interrupt_main
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

STOP_SIGNALS = tuple(
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
)
# A process that a signal stops exits with this plus the signal's number.
SIGNALLED = 128
# A byte that forked processes share, which is set once the notice has been given.
_notices: list[mmap.mmap] = []


class Compiling:
    # All that this process has spent on Numba's loops.
    seconds = 0.0


def start_command() -> None:
    _reopen_closed_streams()
    _buffer_standard_output()
    # Nothing here gains from BLAS threads, and starting them delays NumPy's import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage. `start_working` turns collection back on.
    gc.disable()
    keep_freed_memory()
    for number in STOP_SIGNALS:
        is_under_nohup = number.name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN
        if not is_under_nohup:
            signal.signal(number, _stop)
    sys.unraisablehook = _stop_again


def start_working() -> None:
    """Call when the imports are done. Collecting them would also copy a forked worker's pages."""
    gc.freeze()
    gc.enable()


@contextmanager
def collection_paused() -> Iterator[None]:
    """For work that makes many tuples and no cycles, which the collector would search in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def allow_a_notice() -> None:
    """For a command that is not quiet, before it forks. See `say_once`."""
    _notices.append(mmap.mmap(-1, 1))


def say_once(text: str) -> None:
    """One line on standard error, from whichever of a command's processes comes first."""
    if _notices and _notices[0][0] == 0:
        _notices[0][0] = 1
        print(text, file=sys.stderr, flush=True)


def end_command(status: int) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    # Python's own exit would wait for threads that are deep in an image, and then spend a tenth
    # of a second taking Numba apart. Elsewhere than on Linux it has semaphores to remove.
    if sys.platform == "linux" or status > SIGNALLED:
        os._exit(status)
    sys.exit(status)


def start_child() -> None:
    """The parent decides what a signal means, and no child outlives it."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL if number == signal.SIGTERM else signal.SIG_IGN)
    _hold_signals(False)
    start_working()
    threading.Thread(target=_end_with_parent, daemon=True).start()


@contextmanager
def signals_held() -> Iterator[None]:
    """Ctrl-C must not land in a fork's hooks, or in a child that still has the parent's handler."""
    _hold_signals(True)
    try:
        yield
    finally:
        _hold_signals(False)


def keep_freed_memory() -> None:
    """Let glibc reuse freed arrays. Faulting in fresh pages takes longer than most work on them."""
    trim_threshold, mmap_threshold = -1, -3
    if sys.platform == "linux" and hasattr(library := ctypes.CDLL(None), "mallopt"):
        library.mallopt(trim_threshold, 2**26)
        library.mallopt(mmap_threshold, 2**25)


def _reopen_closed_streams() -> None:
    """After `>&-`, the first file that is opened would become the standard output."""
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            # Opened for reading, a closed output still fails to take the rows, and says so.
            descriptor = os.open(os.devnull, os.O_WRONLY if name == "stderr" else os.O_RDONLY)
            setattr(sys, name, os.fdopen(descriptor, "r" if name == "stdin" else "w"))


def _buffer_standard_output() -> None:
    """With PYTHONUNBUFFERED, a write that a full disk or a closed pipe cuts short is no error."""
    if isinstance(raw := getattr(sys.stdout, "buffer", None), io.FileIO):
        sys.stdout = io.TextIOWrapper(
            io.BufferedWriter(raw), sys.stdout.encoding, sys.stdout.errors, line_buffering=True
        )


def _stop(number: int, frame: object) -> NoReturn:
    # A second signal must not cut the cleaning up short.
    signal.signal(number, signal.SIG_IGN)
    raise SystemExit(SIGNALLED + number)


def _stop_again(swallowed: "sys.UnraisableHookArgs") -> None:
    """Python drops what a finalizer or a C callback raises, and a signal can land in either."""
    if not isinstance(swallowed.exc_value, SystemExit):
        sys.__unraisablehook__(swallowed)
        return
    number = signal.Signals(int(swallowed.exc_value.code or 0) - SIGNALLED)
    signal.signal(number, _stop)
    threading.Timer(0.02, interrupt_main, [number]).start()


def _hold_signals(held: bool) -> None:
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK if held else signal.SIG_UNBLOCK, STOP_SIGNALS)


def _end_with_parent() -> None:
    from multiprocessing import parent_process

    parent = parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
