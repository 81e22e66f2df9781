"""Read a folder or a list of files as one array."""

import os
from collections.abc import Iterable

import numpy as np

from gpucurve.arrays import Array
from gpucurve.backends.choice import open_gpu
from gpucurve.bits import Bits, unpack
from gpucurve.compiling import repays_numba
from gpucurve.errors import ImageError
from gpucurve.files.finding import find_images
from gpucurve.formats.opening import DEFAULT_MAX_PIXELS
from gpucurve.operations.arguments import require_choice
from gpucurve.reading.api import Label, Path, as_labels
from gpucurve.reading.folder import read_folder
from gpucurve.reading.options import ReadingOptions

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
    files = _files([paths] if isinstance(paths, str | os.PathLike) else paths)
    if not files:
        raise ValueError("there are no images to read")
    folders: dict[str, list[str]] = {}
    for path in dict.fromkeys(files):
        folders.setdefault(os.path.dirname(os.path.abspath(path)), []).append(path)

    masks: dict[str, Bits] = {}
    use_numba = repays_numba(len(files) * SECONDS_A_FILE)
    for group in folders.values():
        for path, mask in zip(
            group, read_folder(group, options, max_pixels, use_numba), strict=True
        ):
            if isinstance(mask, ImageError):
                mask.cause = f"{path}: {mask.cause}"
            if isinstance(mask, Exception):
                raise mask
            masks[path] = mask.bits
            if mask.bits.shape != masks[files[0]].shape:
                raise ImageError(
                    "{path} has another size than {first}",
                    "read the files of each size together",
                    path=path,
                    first=files[0],
                )
    packed = Bits(np.concatenate([masks[path].words for path in files]), masks[files[0]].width)
    if device == "cpu":
        return unpack(packed)
    backend = open_gpu()
    return backend.unpack(Bits(backend.upload(packed.words), packed.width))


def _files(paths: Iterable[Path]) -> list[str]:
    files = []
    for path in (os.fspath(each) for each in paths):
        if not os.path.isdir(path):
            files.append(path)
            continue
        for group in find_images([path]):
            if group.error:
                raise ImageError("{path}: {error}", path=group.folder, error=group.error)
            files += [os.path.join(group.folder, name) for name in group.names]
    return files
