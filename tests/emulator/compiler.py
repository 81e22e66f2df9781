"""Run g++, and keep what it makes on disk."""

import functools
import hashlib
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from .errors import KernelError


def gxx(*arguments: str | Path, stdin: str = "") -> str:
    result = subprocess.run(["g++", *arguments], input=stdin, capture_output=True, text=True)
    if result.returncode != 0:
        raise KernelError(f"g++ failed:\n{result.stderr}")
    return result.stdout


@functools.cache
def compiler_version() -> str:
    return gxx("--version") + gxx("-dumpmachine")


def digest(settings: list[str], files: Iterable[Path] = ()) -> str:
    contents = [(path.name, path.read_bytes()) for path in files]
    return hashlib.sha256(repr((settings, contents)).encode()).hexdigest()[:24]


def cached(name: str, build: Callable[[Path], object]) -> Path:
    """The cache's file or folder of this name. If it is missing, `build` makes it at a path."""
    import fcntl  # Windows has none, and imports this module before it skips the tests.

    path = _cache_folder() / name
    if path.exists():
        return path
    # The lock spares parallel processes the same work, and the rename hides half a file from them.
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                build(Path(scratch, name))
                Path(scratch, name).replace(path)
    return path


def _cache_folder() -> Path:
    folder = Path(tempfile.gettempdir(), f"gpucurve-emulator-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise PermissionError(f"{folder} belongs to another user; set TMPDIR to a folder of yours")
    return folder
