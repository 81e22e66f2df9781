"""Open any input by its content. A name counts only where a format has no signature."""

import os
import warnings
from contextlib import ExitStack
from pkgutil import resolve_name

from gpucurve.core.errors import ImageError, library_errors
from gpucurve.formats import names
from gpucurve.formats.geometry import Geometry, require_sound
from gpucurve.formats.input_files import dicom_among, is_dicom_series, is_zarr, of_pair, read_start
from gpucurve.formats.opening import (
    DEFAULT_MAX_PIXELS,
    format_of,
    open_image,
    refuse_placeholder,
    require_size,
)
from gpucurve.formats.volume import PLAIN_IMAGE, Flat, Layout, Selection, Volume, several_pages
from gpucurve.formats.volumes.slices import open_slices, pages_of
from gpucurve.formats.volumes.streams import ByteSource

# Rows and slices cost far more than their voxels, so a thin volume would take gigabytes.
LONGEST_SIDE = 2**20
# Each format's reader, which is imported only when a file needs it. The first to fit wins. One
# fits by a signature, at its offset in the decompressed file, or by the ending of the name.
_READERS: tuple[tuple[str, int, tuple[bytes, ...], tuple[str, ...]], ...] = (
    ("volumes.nrrd:open_nrrd", 0, (b"NRRD",), ()),
    ("volumes.numpy_files:open_numpy", 0, (b"\x93NUMPY", b"PK\3\4"), ()),
    ("volumes.nifti:open_nifti", 344, (b"n+1\0", b"ni1\0"), ()),
    ("volumes.nifti:open_nifti", 4, (b"n+2\0", b"ni2\0"), (".hdr",)),
    ("volumes.nifti:open_mgh", 0, (), (".mgz", ".mgh")),
    # MRC files from before 2000 have no signature.
    ("volumes.mrc:open_mrc", 208, (b"MAP",), names.MRC_ENDINGS),
    ("items:refuse_unread", 0, (), names.UNREAD_FILES),
    ("volumes.stores:open_hdf5", 0, (b"\x89HDF",), names.HDF5_ENDINGS),
    ("volumes.itk:open_file", 128, (b"DICM",), (*names.DICOM_ENDINGS, ".mha", ".mhd", ".gipl")),
)


def open_item(
    path: str,
    ndim: int,
    selection: Selection = Selection(),  # noqa: B008
    max_pixels: int = DEFAULT_MAX_PIXELS,
    use_numba: bool | None = None,
    splits_colours: bool = False,
) -> Volume:
    """Open an image or a volume in any format of docs/files.md.

    `max_pixels` is the most in one slice. PNG is read with the Numba loops if `use_numba`, and by
    default if a volume repays loading them. With `splits_colours`, a chosen channel may be an
    image's red, green or blue.
    """
    if ndim == 2 and not path.lower().endswith((".npy", ".npz")):
        if path.lower().endswith(names.EXTENSIONS) or not _is_for_volumes(path):
            return _open_pages(path, 2, selection, max_pixels, bool(use_numba), splits_colours)
        selection = selection._replace(of_image=selection.channel is not None)
        with ExitStack() as on_error:
            image = Flat(on_error.enter_context(open_item(path, 3, selection, max_pixels)))
            on_error.pop_all()
        return image
    with ExitStack() as on_error, library_errors(), warnings.catch_warnings(action="ignore"):
        if ndim == 2:
            from gpucurve.formats.volumes.numpy_files import open_numpy

            volume = open_numpy(path, selection, ndim)
            volume.layout = PLAIN_IMAGE._replace(shape=volume.shape)
        elif os.path.isdir(path):
            volume = _open_folder(path, selection, max_pixels, use_numba, splits_colours)
        else:
            volume = _open_file(path, selection, max_pixels, bool(use_numba))
        on_error.enter_context(volume)
        require_size(*volume.shape[1:], max_pixels, "a slice of " if ndim == 3 else "")
        if max(volume.shape) > LONGEST_SIDE:
            kind = "its shape is {shape}, which is a list and not a volume"
            raise ImageError(kind, "save it as (depth, height, width)", shape=volume.shape)
        if volume.held_voxels > max_pixels:
            kind = "its {voxels} voxels must be held at once, and are over the limit of {limit}"
            remedy, sizes = "raise --max-pixels to read it", {"voxels": volume.held_voxels}
            raise ImageError(kind, remedy, "--max-pixels", limit=max_pixels, **sizes)
        require_sound(volume.geometry)
        on_error.pop_all()
    suffix = names.output_ending(path) + volume.layout.suffix
    volume.path, volume.layout = path, volume.layout._replace(suffix=suffix)
    return volume


def _is_for_volumes(path: str) -> bool:
    """Whether its format is. A Zarr store is a folder, and a DICOM file may have any name."""
    if path.lower().endswith(names.ONLY_VOLUMES) or is_zarr(path):
        return True
    return read_start(path, 132).endswith(b"DICM")


def _open_folder(
    path: str, selection: Selection, max_pixels: int, use_numba: bool | None, splits: bool
) -> Volume:
    if is_zarr(path):
        return _open_with("volumes.stores:open_zarr", path, selection)
    files = [entry.name for entry in os.scandir(path) if not entry.is_dir()]
    if is_dicom_series(path, files):
        return _open_with("volumes.itk:open_series", path, selection)
    images = list(filter(names.is_image_name, files))
    if not images:
        raise ImageError("no volumes or numbered slices lie in this folder")
    if len(images) == 1:
        volume = _open_file(os.path.join(path, images[0]), selection, max_pixels, bool(use_numba))
        volume.layout = volume.layout._replace(suffix=".tif")
        return volume

    def open_slice(path: str, use_numba: bool) -> Volume:
        return _open_pages(path, 2, selection, max_pixels, use_numba, splits)

    volume = open_slices(path, images, use_numba, open_slice)
    if dicom_among(path, files):
        volume.notes += ("its images are read, and the DICOM files beside them are left out",)
    return volume


def _open_file(path: str, selection: Selection, max_pixels: int, use_numba: bool) -> Volume:
    if names.ending_of(path).startswith(".img") and os.path.exists(of_pair(path, "hdr")):
        path = of_pair(path, "hdr")
    start, ending = read_start(path), names.ending_of(path)
    refuse_placeholder(start, "a volume")
    # A DICOM file may start as a TIFF does.
    if format_of(start) and not start.startswith(b"DICM", 128):
        return _open_pages(path, 3, selection, max_pixels, use_numba, False)
    start = ByteSource.of(path).first(1024)
    for reader, offset, signatures, endings in _READERS:
        if start.startswith(signatures, offset) or ending.startswith(endings):
            return _open_with(reader, path, selection)
    raise ImageError("not a volume in a format that gpucurve reads")


def _open_with(reader: str, path: str, selection: Selection) -> Volume:
    volume: Volume = resolve_name(f"{__package__}.{reader}")(path, selection)
    return volume


def refuse_unread(path: str, selection: Selection) -> Volume:
    if (ending := names.ending_of(path)) in names.RAW_ENDINGS:
        remedy = "save it with numpy.save('out.npy', numpy.fromfile(path, dtype).reshape(shape))"
        raise ImageError("has no header to give its shape", remedy)
    remedy = "export it as OME-TIFF or NRRD"
    raise ImageError("gpucurve does not read {ending} files", remedy, ending=ending)


def _open_pages(
    path: str, ndim: int, selection: Selection, max_pixels: int, use_numba: bool, splits: bool
) -> Volume:
    file = open_image(path, use_numba)
    file.plain = selection.plain
    try:
        require_size(file.height, file.width, max_pixels)
        if file.header is not None:
            from gpucurve.formats.volumes.tiff import has_planes, open_tiff

            if ndim == 3 or has_planes(file, selection):
                with library_errors():
                    return open_tiff(file, selection, ndim)
        if ndim == 2 and file.pages > 1:
            raise several_pages(file.pages)
        file.colour = selection.channel if splits else None
        selection.indices({"C": 3} if file.colour else {})  # Refuses what the file does not have.
        if ndim == 2:
            return file
        layout = Layout("TIFF", (file.pages, file.height, file.width), Geometry())
        return pages_of(file, layout, range(file.pages))
    except ImageError as error:
        error.size = (file.width, file.height) if ndim == 2 else None
        file.close()
        raise
