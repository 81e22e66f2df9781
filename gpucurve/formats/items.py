"""Open any input, and encode its output. An image is a volume one slice deep."""

from contextlib import ExitStack
from typing import Any

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError, library_errors
from gpucurve.formats.image_file import ImageFile, several_pages
from gpucurve.formats.opening import DEFAULT_MAX_PIXELS, open_image, require_size
from gpucurve.formats.picture import Form
from gpucurve.formats.volume import PLAIN_IMAGE, Layout, OutputVolume, Selection, Volume
from gpucurve.formats.volumes.opening import open_volume
from gpucurve.formats.volumes.writing import encode_as_tiff, encode_volume
from gpucurve.formats.writing import encode_samples

MOST_IN_PNG = 65535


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
            image = open_numpy(path, selection, ndim)
        image.path, image.layout = path, PLAIN_IMAGE._replace(shape=image.shape)
        require_size(*image.shape[1:], max_pixels)
        return image
    with ExitStack() as on_error:
        file = on_error.enter_context(open_image(path, bool(use_numba)))
        try:
            require_size(file.height, file.width, max_pixels)
            image = _chosen_image(file, selection, splits_colours)
        except ImageError as error:
            error.size = file.width, file.height
            raise
        on_error.pop_all()
    return image


def _chosen_image(file: ImageFile, selection: Selection, splits_colours: bool) -> Volume:
    if file.header is not None:
        from gpucurve.formats.volumes.tiff import has_planes, open_tiff

        if has_planes(file, selection):
            with library_errors():
                image = open_tiff(file, selection)
            if image.shape[0] > 1:
                # Its time points were taken as slices, so this asks for --time.
                selection.indices({"C": image.channels, "T": image.shape[0]})
            image.path, image.layout = file.path, file.layout
            return image
    if file.pages > 1:
        raise several_pages(file.pages)
    file.colour = selection.channel if splits_colours else None
    selection.indices({"C": 3} if file.colour else {})
    return file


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
