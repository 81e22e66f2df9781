import math
import platform
import sys
from contextlib import suppress
from importlib import metadata
from statistics import median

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
@click.option(
    "--check", is_flag=True, help="Hold every kernel against its CPU twin, in about a minute."
)
def info(check: bool) -> None:
    """Show versions, and the device that auto takes and why.

    With --check, the exit status is 1 if a kernel is wrong or fails, and 2 if there is no GPU.

    \b
      gpucurve info
      gpucurve info --check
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
    if check:
        sys.exit(_check_kernels())


def _check_kernels() -> int:
    """Print each kernel's verdict and speed. Returns the exit status."""
    try:
        backend = choice.open_gpu()
    except choice.NoGpuError as error:
        click.echo(f"--check needs a GPU, but {error}", err=True)
        return 2
    from gpucurve.backends.cuda import CudaBackend
    from gpucurve.backends.kernel_check import SHAPE, check_kernels

    assert isinstance(backend, CudaBackend)
    click.echo(f"\n{'kernel':28}{'Gpixel/s':>9}  verdict")
    findings = check_kernels(backend.device)
    for name, finding in findings.items():
        speed = math.prod(SHAPE) / median(finding.seconds or [math.inf]) / 1e9
        click.echo(f"{name:28}{speed:9.1f}  {finding.verdict}")
    failed = [name for name, finding in findings.items() if finding.verdict != "ok"]
    if failed:
        click.echo(f"failed: {', '.join(failed)}; use --device cpu, and report this", err=True)
    else:
        click.echo(f"all {len(findings)} kernels agree with the CPU")
    return 1 if failed else 0
