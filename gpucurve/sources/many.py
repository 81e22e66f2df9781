"""Read a folder or a list of files as one array."""

import os
from collections.abc import Iterable

from gpucurve.backends.choice import open_gpu
from gpucurve.backends.cpu import CpuBackend
from gpucurve.batch.budget import Budget
from gpucurve.batch.devices import Device
from gpucurve.batch.items import Entry, series_of
from gpucurve.batch.job import Context, kept
from gpucurve.core.arrays import Array, namespace
from gpucurve.core.bits import Bits
from gpucurve.core.compiling import repays_numba
from gpucurve.core.errors import ImageError
from gpucurve.files.finding import find_images
from gpucurve.files.volume_names import is_volume_name
from gpucurve.files.volumes import file_names
from gpucurve.formats.opening import DEFAULT_MAX_PIXELS
from gpucurve.operations.arguments import require_choice
from gpucurve.reading.api import Label, Path, as_labels
from gpucurve.reading.options import ReadingOptions
from gpucurve.sources.masks import MaskSource

# What the library's decoder takes for a mask of ordinary size.
SECONDS_A_FILE = 1e-3


def read_masks(
    paths: Path | Iterable[Path],
    device: str = "cpu",
    *,
    foreground: str = "auto",
    threshold: float | None = None,
    label: Label = None,
    ignore: float | str | None = None,
    tolerance: float | None = None,
    max_pixels: int = DEFAULT_MAX_PIXELS,
) -> Array:
    """Read masks of one size, each folder one way, as the commands do.

    Parameters
    ----------
    paths
        A folder, or a list of files and folders. A folder gives its images in the commands' order.
        Files are grouped by their folder, without their unnamed neighbours.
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
    options = ReadingOptions(foreground, threshold, as_labels(label), ignore, tolerance)
    named = [paths] if isinstance(paths, str | os.PathLike) else paths
    given = [os.fspath(path) for path in named]
    groups = find_images(given)
    entries = [entry for series in series_of(groups, {}) for entry in series.entries("")]
    names = (entry.name for entry in entries) if entries else file_names(given)
    if volume := next(filter(is_volume_name, names), None):
        raise ImageError(
            "{name} is a volume or an array, and read_masks reads images",
            "load it with nibabel, pynrrd, mrcfile or NumPy, and pass on the array",
            name=volume,
        )
    if not entries:
        raise ValueError("there are no images to read")

    use_numba = repays_numba(len(entries) * SECONDS_A_FILE)
    cpu = Device(CpuBackend(use_numba), use_numba)
    target = Device(open_gpu()) if device == "cuda" else cpu
    context = Context(cpu, use_numba, on_gpu=target is not cpu, budget=Budget(None))
    unread = [entry for entry in entries if not entry.failure]
    pieces: list[tuple[list[Entry], Bits]] = []
    for some, load in MaskSource(options, max_pixels).loads(unread, context):
        loaded = load.onto(target)
        if loaded.data is not None:
            pieces.append((kept(some, loaded.readings), loaded.data.bits))
    _require_all_alike(entries)
    return target.backend.unpack(_in_order(entries, pieces))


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


def _in_order(entries: list[Entry], pieces: list[tuple[list[Entry], Bits]]) -> Bits:
    read = [entry for some, _ in pieces for entry in some]
    xp, width = namespace(pieces[0][1].words), pieces[0][1].width
    words = xp.concatenate([bits.words for _, bits in pieces])
    if read != entries:
        places = {entry: place for place, entry in enumerate(read)}
        words = words[xp.asarray([places[entry] for entry in entries])]
    return Bits(words, width)
