"""Open any input, and encode its output. An image is a volume one slice deep."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.opening import DEFAULT_MAX_PIXELS, ImageFile, open_image, require_one_image
from gpucurve.formats.picture import Form, Picture
from gpucurve.formats.volumes.opening import open_volume
from gpucurve.formats.volumes.volume import Layout as Layout
from gpucurve.formats.volumes.volume import Selection as Selection
from gpucurve.formats.volumes.volume import Volume as Volume
from gpucurve.formats.volumes.writing import encode_image_tiff, encode_volume
from gpucurve.formats.writing import encode_samples

# For images that were decoded without being opened one by one.
PLAIN_IMAGE = Layout("PNG", (1, 0, 0), Geometry(), ndim=2)
MOST_IN_PNG = 65535


class OneImage(Volume):
    """A file of one page, which is decoded only when it is asked for."""

    def __init__(self, file: ImageFile) -> None:
        self._file, self.paths, self.decoded_bytes = file, [file.path], file.decoded_bytes
        self.layout = Layout("PNG", (1, file.height, file.width), file.geometry, ndim=2)

    def slabs(self, thickness: int, threads: int = 1) -> Iterator[Picture]:
        yield self._file.picture()

    def slice_at(self, index: int) -> Picture:
        return self._file.picture()

    def digest(self) -> str:
        return self._file.digest()

    def close(self) -> None:
        self._file.close()


def open_item(
    path: str,
    ndim: int,
    selection: Selection = Selection(),  # noqa: B008
    max_pixels: int = DEFAULT_MAX_PIXELS,
    use_numba: bool | None = None,
) -> Volume:
    """Open an image or a volume by its content. `max_pixels` is the most in one slice."""
    if ndim == 3:
        return open_volume(path, selection, max_pixels, use_numba)
    with ExitStack() as on_error:
        file = on_error.enter_context(open_image(path, bool(use_numba)))
        try:
            require_one_image(file, max_pixels)
            selection.indices({})
        except ImageError as error:
            error.size = file.width, file.height
            raise
        image = OneImage(file)
        on_error.pop_all()
    return image


def encode_item(
    layout: Layout, samples: Array, form: Form, facts: dict[str, Any], keeps_labels: bool = False
) -> list[tuple[str, bytes]]:
    """The files of one output, each with what follows the input's stem in its name.

    Parameters
    ----------
    layout
        The input's.
    samples
        (depth, height, width) values or palette indices, or (depth, height, width, channels).
        Where the form is of colours, values are 0xRRGGBB. A volume cannot have alpha.
    form
        How to store them. An image is a PNG if it can be, and otherwise a TIFF.
    facts
        What the output's mark says.
    keeps_labels
        The values mean what the input's did, so a volume keeps their type and its names for them.
        Otherwise its whole numbers get the smallest type that holds them.
    """
    if samples.ndim == 3 and form.is_colour:
        samples = samples.astype(">u4")[..., None].view(np.uint8)[..., 1:]
    elif samples.ndim == 3:
        samples = samples[..., None]
    if layout.ndim == 2:
        return [_encode_image(samples[0], form, facts)]
    values = samples[..., 0]
    if form.is_colour:
        values = samples @ np.array([2**16, 2**8, 1], np.uint32)
    elif keeps_labels:
        values = values.astype(form.dtype, copy=False)
    palette = form.entries()[:, :3] if form.palette else None
    return encode_volume(
        layout, values, palette, facts, as_colours=form.is_colour, keeps_labels=keeps_labels
    )


def _encode_image(samples: Array, form: Form, facts: dict[str, Any]) -> tuple[str, bytes]:
    if form.dtype not in ("uint8", "uint16") and form.nodata is None:
        is_whole = samples.dtype.kind != "f" or np.array_equal(samples, np.rint(samples))
        if is_whole and samples.min() >= 0 and samples.max() <= MOST_IN_PNG:
            form = form._replace(dtype="uint16")
    if form.dtype in ("uint8", "uint16") and form.nodata is None:
        return ".png", encode_samples(samples, form, facts)
    return ".tif", encode_image_tiff(samples.astype(form.dtype), facts, form.nodata)
