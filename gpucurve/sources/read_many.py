"""Read a folder or a list of files as one array."""

import os
import warnings
from collections.abc import Iterable

import numpy as np

from gpucurve.backends.choice import open_gpu
from gpucurve.backends.cpu import CpuBackend
from gpucurve.batch.budget import Budget
from gpucurve.batch.devices import Device
from gpucurve.batch.entries import Entry, series_of
from gpucurve.batch.gpu_check import GpuCheck, GpuMismatch
from gpucurve.batch.items import Items
from gpucurve.batch.job import Context, Operation, Ready, compute
from gpucurve.batch.results import Results
from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits
from gpucurve.core.compiling import repays_numba
from gpucurve.core.errors import ImageError
from gpucurve.files.finding import walk
from gpucurve.files.volumes import file_names, holds_volume, stated_ndim, walk_volumes
from gpucurve.formats.opening import DEFAULT_MAX_PIXELS
from gpucurve.operations.arguments import require_choice
from gpucurve.reading.options import ReadingOptions
from gpucurve.sources.file_source import FileSource
from gpucurve.sources.pictures import Wanted
from gpucurve.sources.read_one import Label, Path, Threshold, as_labels, in_keywords

# What the library's decoder takes for a mask of ordinary size.
SECONDS_A_FILE = 1e-3


class Packed(Operation[Items]):
    """Each mask's words, on the host, where the CPU can check them."""

    @property
    def columns(self) -> tuple[str, ...]:
        return ("words",)

    def compute(self, device: Device, data: Items) -> Results:
        return Results(data.count, {"words": list(device.download(data.masks).words)})


def read_masks(
    paths: Path | Iterable[Path],
    device: str = "cpu",
    *,
    foreground: str = "auto",
    threshold: Threshold = None,
    label: Label = None,
    ignore: Label = None,
    tolerance: float | None = None,
    max_pixels: int = DEFAULT_MAX_PIXELS,
) -> Array:
    """Read masks of one size, each folder one way, as the commands do.

    Parameters
    ----------
    paths
        A folder, or a list of files and folders. A folder gives its images in the commands' order.
        Files are grouped by their folder, without their unnamed neighbours. Volumes among a
        folder's images are left out, and a warning names them.
    device
        "cpu" for a NumPy array, or "cuda" for a CuPy array.
    foreground, threshold, label, ignore, tolerance, max_pixels
        As for `read_mask`.

    Returns
    -------
    A bool array of shape (files, height, width).

    Raises
    ------
    ImageError
        For the first file that is damaged, ambiguous or of another size. Its text names the file.
    RuntimeError
        If the GPU fails, or decodes a file otherwise than the CPU, which checks some.

    Examples
    --------
    >>> import tempfile, gpucurve
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gpucurve.write_mask(f"{folder}/a.png", [[0, 1, 1]])
    ...     gpucurve.write_mask(f"{folder}/b.png", [[1, 0, 0]])
    ...     gpucurve.read_masks(folder).shape
    (2, 1, 3)
    """
    require_choice("device", device, ("cpu", "cuda"))
    options = ReadingOptions(foreground, threshold, as_labels(label), as_labels(ignore), tolerance)
    named = [paths] if isinstance(paths, str | os.PathLike) else paths
    given = [os.fspath(path) for path in named]
    volumes: list[str] = []
    is_flat = stated_ndim(given) == 2
    groups = list(walk_volumes(given) if is_flat else walk(given, leave_out=volumes.extend))
    entries = [entry for series in series_of(groups, {}) for entry in series.entries("")]
    found = [entry.path for entry in entries] or file_names(given)
    if volume := next(filter(holds_volume, found), None):
        raise ImageError(
            "{name} is a volume, and read_masks reads images",
            "pass it to read_volume",
            name=volume,
        )
    if not entries:
        raise ValueError("there are no images to read")
    if volumes:
        warnings.warn(f"left out, as not images: {', '.join(volumes)}", stacklevel=2)

    use_numba = repays_numba(len(entries) * SECONDS_A_FILE)
    cpu = Device(CpuBackend(use_numba), use_numba)
    target = Device(open_gpu()) if device == "cuda" else cpu
    context = Context(cpu, use_numba, on_gpu=target is not cpu, budget=Budget(None))
    unread = [entry for entry in entries if not entry.failure]
    words: dict[Entry, Array] = {}
    operation, check = Packed(), GpuCheck()
    for some, load in FileSource(Wanted(options), 2, max_pixels).loads(unread, context):
        # Only what the GPU decodes need go there now.
        decoder = cpu if isinstance(load, Ready) else target
        for answer in compute(operation, load, decoder):
            wrong = None if decoder is cpu else check.first_wrong(operation, load, answer, cpu)
            if wrong is not None:
                path = some[wrong].path
                raise GpuMismatch(f"the GPU and the CPU differ on {path}; pass device='cpu'")
            read = [some[place] for place in answer.which]
            for entry, original in zip(read, answer.originals, strict=False):
                entry.was_read_as(original)
            words.update(zip(read, answer.results.columns["words"], strict=True))
    with in_keywords(gives_masks=True):
        _require_all_alike(entries)
    masks = Bits(np.stack([words[entry] for entry in entries]), entries[0].width or 0)
    return target.backend.unpack(target.upload(masks))


def _require_all_alike(entries: list[Entry]) -> None:
    first = entries[0]
    for entry in entries:
        if entry.failure:
            cause, _, remedy, option = entry.failure
            raise ImageError("{path}: {cause}", remedy, option, path=entry.path, cause=cause)
        if (entry.width, entry.height) != (first.width, first.height):
            raise ImageError(
                "{path} has another size than {first}",
                "read the files of each size together",
                path=entry.path,
                first=first.path,
            )
