"""Files that appear whole or not at all."""

import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

_PREFIX, _SUFFIX = ".gpucurve-", ".tmp"
_NAMELESS = os.O_WRONLY | getattr(os, "O_TMPFILE", 0)


def new_run_id() -> str:
    return os.urandom(6).hex()


def temporary_for(path: str, run_id: str) -> str:
    """Hidden, and the same for each attempt of a run, so that anyone can clear it."""
    folder, name = os.path.split(path)
    return os.path.join(folder, f"{_PREFIX}{run_id}-{zlib.crc32(os.fsencode(name)):08x}{_SUFFIX}")


@contextmanager
def replacing(path: str, run_id: str) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` when the block ends, unless that raises."""
    temporary = temporary_for(path, run_id)
    try:
        with open(temporary, "wb") as file:
            yield file
        os.replace(temporary, path)
    except BaseException:
        discard(temporary)
        raise


def write_whole(
    path: str, data: bytes, run_id: str, before_replacing: Callable[[str], None] | None = None
) -> None:
    """Also makes the file's folder. If a file is in the way, `before_replacing` may raise."""
    folder = os.path.dirname(path) or os.curdir
    if _create_by_link(folder, path, data):
        return
    if before_replacing and os.path.lexists(path):
        before_replacing(path)
    make_folder(folder)
    with replacing(path, run_id) as file:
        file.write(data)


def make_folder(folder: str) -> None:
    """`os.makedirs` recurses, and so ends at a thousand levels."""
    missing: list[str] = []
    while folder and folder not in missing[-1:] and not os.path.lexists(folder):
        missing.append(folder)
        folder = os.path.dirname(folder)
    for each in reversed(missing):
        with suppress(FileExistsError):  # Another worker was quicker.
            os.mkdir(each)


def _create_by_link(folder: str, path: str, data: bytes) -> bool:
    """Write a file with no name, then give it one. Only Linux can, and not on every file system.

    That locks the folder once where a rename does so twice, and is three times as fast.
    """
    try:
        descriptor = os.open(folder, _NAMELESS, 0o666)
        try:
            while data:
                data = data[os.write(descriptor, data) :]
            # Naming a folder descriptor makes Python call linkat, which can follow the link.
            os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)
        finally:
            os.close(descriptor)
    except OSError:
        return False
    return True


def discard(path: str) -> None:
    """A temporary file, or a temporary folder of slices."""
    with suppress(OSError):
        if os.path.isdir(path):
            # Its writer may still be running, and must not put half a folder in place.
            aside = path.removesuffix(_SUFFIX) + "-cleared" + _SUFFIX
            os.rename(path, aside)
            shutil.rmtree(aside)
        else:
            os.unlink(path)


def clear_temporaries(folder: str) -> None:
    """Remove what killed runs left behind."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(_PREFIX) and entry.name.endswith(_SUFFIX):
                discard(entry.path)
