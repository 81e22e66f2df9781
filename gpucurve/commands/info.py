import platform
from contextlib import suppress
from importlib import metadata

import click

import gpucurve
from gpucurve.backends import choice
from gpucurve.batch.machine import usable_cores
from gpucurve.core.compiling import numba_works

PACKAGES = (
    "numpy",
    "numba",
    "pillow",
    "imagecodecs",
    "isal",
    "tifffile",
    "cupy",
    "cupy-cuda12x",
    "cupy-cuda13x",
    "distributed",
)


@click.command()
def info() -> None:
    """Show versions, and the device that auto takes and why.

    \b
      gpucurve info
    """
    facts = {"gpucurve": gpucurve.__version__, "python": platform.python_version()}
    for name in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            facts[name] = metadata.version(name)
    if not numba_works():
        facts["numba"] = "cannot be imported, so large jobs are slow or fail"
    facts["cores"] = str(usable_cores())
    try:
        facts["device"] = choice.open_gpu().name
        facts["why"] = "a test kernel ran; jobs that are quicker on the CPU still stay there"
    except choice.NoGpuError as error:
        facts |= {"device": "cpu", "why": str(error), "for a GPU": choice.INSTALL_HINT}
    for name, value in facts.items():
        click.echo(f"{name + ':':14}{value}")
