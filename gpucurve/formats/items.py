"""Open any input, and encode its output. An image is a volume one slice deep."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError, library_errors
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.opening import (
    DEFAULT_MAX_PIXELS,
    ImageFile,
    open_image,
    read_start,
    require_one_image,
    require_size,
)
from gpucurve.formats.picture import Form, Picture
from gpucurve.formats.volumes.companions import input_files as input_files
from gpucurve.formats.volumes.opening import open_volume
from gpucurve.formats.volumes.volume import Layout as Layout
from gpucurve.formats.volumes.volume import OutputVolume
from gpucurve.formats.volumes.volume import Selection as Selection
from gpucurve.formats.volumes.volume import Volume as Volume
from gpucurve.formats.volumes.writing import encode_as_tiff, encode_volume
from gpucurve.formats.writing import encode_samples

# For images that were decoded without being opened one by one.
PLAIN_IMAGE = Layout("PNG", (1, 0, 0), Geometry(), ndim=2)
MOST_IN_PNG = 65535


class OneImage(Volume):
    """A file of one page, which is decoded only when it is asked for."""

    def __init__(self, file: ImageFile, colour: int | None = None) -> None:
        self._colour = colour
        self._file, self.paths, self.decoded_bytes = file, [file.path], file.decoded_bytes
        self.layout = _layout_of(file)

    def slabs(self, thickness: int, threads: int = 1) -> Iterator[Picture]:
        yield self.slice_at(0)

    def slice_at(self, index: int) -> Picture:
        picture = self._file.picture()
        if self._colour is None:
            return picture
        planes = np.atleast_3d(picture.samples)
        plane = planes[..., Selection(self._colour).indices({"C": planes.shape[2]})["C"]]
        return replace(picture, samples=np.ascontiguousarray(plane))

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
    splits_colours: bool = False,
) -> Volume:
    """Open an image or a volume by its content. `max_pixels` is the most in one slice.

    With `splits_colours`, a chosen channel may be an image's red, green or blue.
    """
    if ndim == 3:
        return open_volume(path, selection, max_pixels, use_numba)
    if path.lower().endswith((".npy", ".npz")):
        from gpucurve.formats.volumes.numpy_files import open_numpy

        with library_errors():
            image = open_numpy(path, read_start(path), selection, ndim)
        image.layout = PLAIN_IMAGE._replace(shape=image.shape)
        require_size(*image.shape[1:], max_pixels)
        return image
    with ExitStack() as on_error:
        file = on_error.enter_context(open_image(path, bool(use_numba)))
        try:
            image = _chosen_image(file, selection, max_pixels, splits_colours)
        except ImageError as error:
            error.size = file.width, file.height
            raise
        on_error.pop_all()
    return image


def _chosen_image(
    file: ImageFile, selection: Selection, max_pixels: int, splits_colours: bool
) -> Volume:
    if file.header is not None:
        from gpucurve.formats.volumes.tiff import has_planes, open_tiff

        if has_planes(file, selection):
            require_size(file.height, file.width, max_pixels)
            with library_errors():
                image = open_tiff(file, selection)
            if image.shape[0] > 1:
                selection.indices({"C": image.channels, "T": image.shape[0]})
            image.layout = _layout_of(file)
            return image
    require_one_image(file, max_pixels)
    colour = selection.channel if splits_colours else None
    selection.indices({"C": 3} if colour else {})
    return OneImage(file, colour)


def _layout_of(file: ImageFile) -> Layout:
    layout, header = PLAIN_IMAGE._replace(shape=(1, file.height, file.width)), file.header
    if header is not None:
        layout = layout._replace(geometry=header.geometry(2))
        if header.needs_tiff:
            layout = layout._replace(format="TIFF", header=header)
    return layout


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
        How to store them. An image is a PNG, unless that would lose values or a calibration.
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
    if layout.is_plain_image and form.nodata is None:
        if form.dtype not in ("uint8", "uint16") and _fits_png(samples):
            form = form._replace(dtype="uint16")
        if form.dtype in ("uint8", "uint16"):
            return [(".png", encode_samples(samples[0], form, facts))]

    values, dtype = samples[..., :3] if form.is_colour else samples[..., 0], np.dtype(form.dtype)
    if not keeps_labels and layout.ndim == 3 and values.dtype.kind in "biu" and values.min() >= 0:
        dtype = np.min_scalar_type(int(values.max()))
    palette = form.entries()[:, :3] if form.palette and dtype == np.uint8 else None
    values = np.ascontiguousarray(values, dtype)
    output = OutputVolume(values, palette, facts, keeps_labels, form.nodata)
    if layout.ndim == 3:
        return encode_volume(layout, output)
    if form.has_alpha:
        output = output._replace(alpha=samples[..., -1].astype(dtype))
    return [(".tif", encode_as_tiff(layout.header, output))]


def _fits_png(samples: Array) -> bool:
    is_whole = samples.dtype.kind != "f" or np.array_equal(samples, np.rint(samples))
    return bool(is_whole and samples.min() >= 0 and samples.max() <= MOST_IN_PNG)
