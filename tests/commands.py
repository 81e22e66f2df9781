"""Run the real command in its own process, and make files for it."""

import csv
import io
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from tests.oracles import grid

ROOT = Path(__file__).parents[1]
ENVIRONMENT = os.environ | {
    "PYTHONPATH": os.pathsep.join([str(ROOT), *filter(None, [os.getenv("PYTHONPATH")])])
}
# Or each of the hundreds of commands would compile the package again.
ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None)
RING = grid("......./.#####./.#...#./.#####./.......").astype(bool)
# Takes the route of a large job, which decodes PNG files in batches.
LARGE_JOB = "from gpucurve.batch import planning; planning.PLAIN_FILE_SECONDS = 1\n"
# Puts the emulator in the place of a GPU.
EMULATING = """
from gpucurve.backends import choice
from gpucurve.backends.cuda import CudaBackend
from tests.emulator import EmulatedDevice
choice.open_gpu = lambda: CudaBackend(EmulatedDevice())
choice.require_cupy = choice.require_driver = choice.use_own_stream = int
"""


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out, newline="")))

    def column(self, name):
        return [row[name] for row in self.rows]


def start(*arguments, before="", **options):
    """`before` is Python that runs first, in the command's process."""
    script = f"{before}\nfrom gpucurve.__main__ import main\nmain()"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": ENVIRONMENT} | options
    return subprocess.Popen([sys.executable, "-c", script, *map(str, arguments)], **options)


def finish(process):
    try:
        out, err = (
            each.decode(errors="surrogateescape") for each in process.communicate(timeout=120)
        )
    finally:
        process.kill()
    assert "Traceback" not in err, err
    return Result(process.returncode, out, err)


def gpucurve(*arguments, **options):
    return finish(start(*arguments, **options))


def save(path, pixels=RING, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels * np.uint8(255) if pixels.dtype == bool else pixels).save(
        path, **options
    )
    return path


def copies(folder, count, pixels=RING):
    data = save(Path(folder, "0.png"), pixels).read_bytes()
    for index in range(1, count):
        Path(folder, f"{index}.png").write_bytes(data)


def load(path):
    with Image.open(path) as image:
        return np.array(image)


def files_under(folder):
    return sorted(
        str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file()
    )


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
