"""Numba, for the serial loops that NumPy cannot express. Loading it takes about half a second."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
LOAD_SECONDS = 0.35


@cache
def numba_works() -> bool:
    try:
        import numba  # noqa: F401
    except Exception:  # A broken install raises OSError and others, besides ImportError.
        return False
    return True


def numba_is_loaded() -> bool:
    return sys.modules.get("numba") is not None


def repays_numba(plain_seconds: float) -> bool:
    """Whether to take the compiled loops for work that would take this long without them."""
    return (numba_is_loaded() or plain_seconds > LOAD_SECONDS) and numba_works()


def compile_side_by_side(calls: Sequence[Callable[[], object]], cores: int) -> None:
    """Make these calls, the longest to compile first. Call it before any thread has started.

    If their loops are not in the cache, other processes compile some of them into it meanwhile.
    """
    from gpucurve.core.numba_cache import is_compiled

    missing = [call for call in calls if not is_compiled(call)]
    if len(missing) > 1 and cores > 1 and sys.platform == "linux":
        _share_out(missing, min(cores, len(missing)))
    for call in missing:
        call()


def _share_out(calls: Sequence[Callable[[], object]], processes: int) -> None:
    import multiprocessing

    from gpucurve.core.process import signals_held, start_child

    # Each process takes the next call that is left, as one byte from this pipe.
    turns, filling = os.pipe()
    os.write(filling, bytes(range(len(calls))))
    os.close(filling)

    def take_turns() -> None:
        while turn := os.read(turns, 1):
            calls[turn[0]]()

    def help_out() -> None:
        start_child()
        with suppress(Exception):  # The parent makes every call again, and reports what fails.
            take_turns()

    context = multiprocessing.get_context("fork")
    helpers = [context.Process(target=help_out, daemon=True) for _ in range(processes - 1)]
    with signals_held():
        for helper in helpers:
            helper.start()
    take_turns()
    for helper in helpers:
        helper.join()
    os.close(turns)


def jit(*, allocates: bool) -> Callable[[Function], Function]:
    """Compile on first use, to run without the GIL. Indexing is unchecked.

    A loop that allocates nothing is spared an atomic reference count on every slice.
    """
    import numba

    from gpucurve.core.numba_cache import keep_on_disk

    def compile_lazily(function: Function) -> Function:
        options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        compiled = numba.njit(**options, _nrt=allocates)(function)
        keep_on_disk(compiled)
        return cast(Function, compiled)

    return compile_lazily


def quickest(loop: Function, steps: int) -> Function:
    """A loop that is also plain Python: compiled, if this many steps repay loading Numba."""
    return cast(Function, _compiled(loop)) if repays_numba(steps * 1e-6) else loop


@cache
def _compiled(loop: Callable[..., Any]) -> Callable[..., Any]:
    return jit(allocates=False)(loop)


def shared(function: Function) -> Function:
    """A helper that one loop calls in several places. It is compiled once, and then inlined."""
    import numba

    options = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options, forceinline=True, _nrt=False)(function))


def inline(function: Function) -> Function:
    """A helper of compiled loops, which becomes part of its caller."""
    import numba

    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))
