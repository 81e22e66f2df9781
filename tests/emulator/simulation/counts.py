"""Count launches and waits: the one measure of a GPU's speed that needs no GPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(eq=False)
class Counts:
    launches: int = 0
    # The times that the host stood still until the GPU had done all its work, as for any download.
    waits: int = 0


_open: list[Counts] = []


@contextmanager
def counting() -> Iterator[Counts]:
    """What all threads of this process ask of the simulated GPU inside the `with`."""
    counts = Counts()
    _open.append(counts)
    try:
        yield counts
    finally:
        _open.remove(counts)


def note_launch() -> None:
    for counts in _open:
        counts.launches += 1


def note_wait() -> None:
    for counts in _open:
        counts.waits += 1
