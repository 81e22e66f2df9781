"""Files that appear whole or not at all."""

import os
import zlib
from collections.abc import Callable
from contextlib import suppress

_PREFIX, _SUFFIX = ".gpucurve-", ".tmp"
_NAMED = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | getattr(os, "O_BINARY", 0)
_NAMELESS = os.O_WRONLY | getattr(os, "O_TMPFILE", 0)


def new_run_id() -> str:
    return os.urandom(6).hex()


def temporary_for(path: str, run_id: str) -> str:
    """Hidden, and the same for each attempt of a run, so that anyone can clear it."""
    folder, separator, name = path.rpartition(os.sep)
    return f"{folder}{separator}{_PREFIX}{run_id}-{zlib.crc32(os.fsencode(name)):08x}{_SUFFIX}"


def write_whole(
    path: str, data: bytes, run_id: str, may_replace: Callable[[str], bool] | None = None
) -> None:
    """Also makes the file's folder. Raises FileExistsError where `may_replace` says no."""
    folder = path[: path.rfind(os.sep) + 1] or os.curdir
    if _create_by_link(folder, path, data):
        return
    if may_replace and os.path.lexists(path) and not may_replace(path):
        raise FileExistsError(path)
    if not os.path.isdir(folder):
        # If a file stands in the folder's place, the next line says so.
        with suppress(FileExistsError):
            os.makedirs(folder)
    temporary = temporary_for(path, run_id)
    try:
        descriptor = os.open(temporary, _NAMED, 0o666)
        try:
            _write_all(descriptor, data)
        finally:
            os.close(descriptor)
        os.replace(temporary, path)
    except BaseException:
        discard(temporary)
        raise


def _create_by_link(folder: str, path: str, data: bytes) -> bool:
    """Write a file with no name, then give it one. Only Linux can, and not on every file system.

    That locks the folder once where a rename does so twice, and is three times as fast.
    """
    try:
        descriptor = os.open(folder, _NAMELESS, 0o666)
        try:
            _write_all(descriptor, data)
            # Naming a folder descriptor makes Python call linkat, which can follow the link.
            os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)
        finally:
            os.close(descriptor)
    except OSError:
        return False
    return True


def _write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def discard(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)


def clear_temporaries(folder: str) -> None:
    """Remove what killed runs left behind."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(_PREFIX) and entry.name.endswith(_SUFFIX):
                discard(entry.path)
