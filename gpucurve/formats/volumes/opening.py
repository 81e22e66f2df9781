"""Open a volume by its content, whatever its name says."""

import os
from contextlib import ExitStack

from gpucurve.core.errors import ImageError, library_errors
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.names import is_image_name, output_ending
from gpucurve.formats.opening import (
    DEFAULT_MAX_PIXELS,
    format_of,
    open_image,
    read_start,
    refuse_placeholder,
)
from gpucurve.formats.volumes.streams import GZIP_SIGNATURE, ByteSource
from gpucurve.formats.volumes.unread import refuse_known_file, refuse_known_folder
from gpucurve.formats.volumes.volume import Layout, Selection, Volume, require_slice_size

_MRC_HEADER_BYTES = 1024


def open_volume(
    path: str,
    selection: Selection = Selection(),  # noqa: B008
    max_pixels: int = DEFAULT_MAX_PIXELS,
    use_numba: bool | None = None,
    **chosen: int | None,
) -> Volume:
    """Open a NIfTI, NRRD, MRC, .npy, .npz or TIFF file, or a folder of numbered slices.

    Parameters
    ----------
    selection
        Which to read, from 0. A file that has several needs them.
    max_pixels
        The most pixels in one slice.
    use_numba
        Whether to read PNG with the Numba loops. By default, if the volume repays loading them.
    """
    from gpucurve.formats.volumes.folder import SliceFolder

    selection, ending = selection._replace(**chosen), output_ending(path)  # type: ignore[arg-type]
    if os.path.isdir(path):
        images = [name for name in os.listdir(path) if _is_slice(path, name)]
        if len(images) > 1:
            selection.indices({})
            return SliceFolder(path, images, max_pixels, use_numba)
        if not images:
            refuse_known_folder(path)
            raise ImageError("no volumes or numbered slices lie in this folder")
        path, ending = os.path.join(path, images[0]), ending + ".tif"
    with library_errors():
        volume = _open_file(path, selection, max_pixels, bool(use_numba))
    volume.layout = volume.layout._replace(suffix=ending)
    # Those that hold a file open have checked this before they decoded a slice.
    require_slice_size(*volume.shape[1:], max_pixels)
    return volume


def _is_slice(folder: str, name: str) -> bool:
    return is_image_name(name) and not os.path.isdir(os.path.join(folder, name))


def _open_file(path: str, selection: Selection, max_pixels: int, use_numba: bool) -> Volume:
    start, source = read_start(path), ByteSource(path)
    refuse_placeholder(start, "a volume")
    if start.startswith(b"NRRD"):
        from gpucurve.formats.volumes.nrrd import open_nrrd

        return open_nrrd(path, selection)
    if start.startswith((b"\x93NUMPY", b"PK\3\4")):
        from gpucurve.formats.volumes.numpy_files import open_npy, open_npz

        return open_npz(path, selection) if start.startswith(b"PK") else open_npy(path, selection)
    if start.startswith(GZIP_SIGNATURE):
        source = ByteSource(path, "gzip")
        with source.open() as stream:
            start = stream.read(_MRC_HEADER_BYTES)
    if start[344:348] == b"n+1\0" or start[4:8] == b"n+2\0":
        from gpucurve.formats.volumes.nifti import open_nifti

        return open_nifti(source, 2 if start[4:8] == b"n+2\0" else 1, selection)
    # Files from before 2000 have no signature.
    if start[208:211] == b"MAP" or (path.lower().endswith(".mrc") and not format_of(start)):
        from gpucurve.formats.volumes.mrc import open_mrc

        return open_mrc(source, selection)
    if source.encoding == "raw" and format_of(start):
        return _open_pages(path, format_of(start) == "TIFF", selection, max_pixels, use_numba)
    refuse_known_file(path, start)
    raise ImageError("not a volume (NIfTI, NRRD, MRC, .npy, .npz or TIFF)")


def _open_pages(
    path: str, is_tiff: bool, selection: Selection, max_pixels: int, use_numba: bool
) -> Volume:
    from gpucurve.formats.volumes.slices import Pages

    volume: Volume
    with ExitStack() as on_error:
        file = on_error.enter_context(open_image(path, use_numba))
        if is_tiff:
            from gpucurve.formats.volumes.tiff import open_tiff

            volume = open_tiff(file, selection, max_pixels)
        else:
            selection.indices({})
            layout = Layout("TIFF", (file.pages, file.height, file.width), Geometry())
            volume = Pages(file, layout, list(range(file.pages)), max_pixels)
        on_error.pop_all()
    return volume
