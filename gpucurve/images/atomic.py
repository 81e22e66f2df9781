"""Files that appear whole or not at all."""

import os
import zlib
from contextlib import suppress

_PREFIX, _SUFFIX = ".gpucurve-", ".tmp"
_WRITE_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | getattr(os, "O_BINARY", 0)


def new_run_id() -> str:
    return os.urandom(6).hex()


def temporary_for(path: str, run_id: str) -> str:
    """Hidden, and the same for each attempt of a run, so that anyone can clear it."""
    folder, separator, name = path.rpartition(os.sep)
    return f"{folder}{separator}{_PREFIX}{run_id}-{zlib.crc32(os.fsencode(name)):08x}{_SUFFIX}"


def write_whole(path: str, data: bytes, run_id: str) -> None:
    """Also makes the file's folder."""
    temporary = temporary_for(path, run_id)
    try:
        try:
            descriptor = os.open(temporary, _WRITE_FLAGS, 0o666)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(temporary), exist_ok=True)
            descriptor = os.open(temporary, _WRITE_FLAGS, 0o666)
        try:
            while data:
                data = data[os.write(descriptor, data) :]
        finally:
            os.close(descriptor)
        os.replace(temporary, path)
    except BaseException:
        discard(temporary)
        raise


def discard(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)


def clear_temporaries(folder: str) -> None:
    """Remove what killed runs left behind."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(_PREFIX) and entry.name.endswith(_SUFFIX):
                discard(entry.path)
