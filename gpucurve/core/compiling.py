"""Numba, for the serial loops that NumPy cannot express. Loading it takes about half a second."""

import sys
from collections.abc import Callable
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


def jit(*, allocates: bool) -> Callable[[Function], Function]:
    """Compile on first use, to run without the GIL. Indexing is unchecked.

    A loop that allocates nothing is spared an atomic reference count on every slice.
    """
    import numba

    from gpucurve.core.numba_cache import keep_on_disk

    def compile_lazily(function: Function) -> Function:
        compiled = numba.njit(nogil=True, error_model="numpy", _nrt=allocates)(function)
        keep_on_disk(compiled)
        return cast(Function, compiled)

    return compile_lazily


def quickest(loop: Function, steps: int) -> Function:
    """A loop that is also plain Python: compiled, if this many steps repay loading Numba."""
    return cast(Function, _compiled(loop)) if repays_numba(steps * 1e-6) else loop


@cache
def _compiled(loop: Callable[..., Any]) -> Callable[..., Any]:
    return jit(allocates=False)(loop)


def inline(function: Function) -> Function:
    """A helper of compiled loops, which becomes part of its caller."""
    import numba

    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))
