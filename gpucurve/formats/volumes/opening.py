"""Open a volume by its content. A name counts only where a format has no signature."""

import os
import warnings
from contextlib import ExitStack

from gpucurve.core.errors import ImageError, library_errors
from gpucurve.formats.geometry import Geometry, require_sound
from gpucurve.formats.names import MRC_ENDINGS, ending_of, is_image_name, output_ending
from gpucurve.formats.opening import (
    DEFAULT_MAX_PIXELS,
    format_of,
    open_image,
    read_start,
    refuse_placeholder,
    require_size,
)
from gpucurve.formats.slice_names import are_numbered
from gpucurve.formats.volumes.companions import dicom_among, is_zarr, of_pair
from gpucurve.formats.volumes.streams import ByteSource
from gpucurve.formats.volumes.unread import refuse_known_file
from gpucurve.formats.volumes.volume import Layout, Selection, Volume

# Rows and slices cost far more than their voxels, so a thin volume would take gigabytes.
LONGEST_SIDE = 2**20
_NUMPY_SIGNATURES = (b"\x93NUMPY", b"PK\3\4")
_ANALYZE_SIGNATURES = ((348).to_bytes(4, "little"), (348).to_bytes(4, "big"))
_SIGNATURE_BYTES = 1024


def open_volume(
    path: str,
    selection: Selection = Selection(),  # noqa: B008
    max_pixels: int = DEFAULT_MAX_PIXELS,
    use_numba: bool | None = None,
) -> Volume:
    """Open a file or a folder in any format of docs/files.md.

    Parameters
    ----------
    selection
        What to read, of a file that has several channels, time points or arrays.
    max_pixels
        The most pixels in one slice.
    use_numba
        Whether to read PNG with the Numba loops. By default, if the volume repays loading them.
    """
    with ExitStack() as on_error, library_errors(), warnings.catch_warnings(action="ignore"):
        if os.path.isdir(path):
            volume = _open_folder(path, selection, max_pixels, use_numba)
        else:
            volume = _open_file(path, selection, max_pixels, bool(use_numba))
        on_error.enter_context(volume)
        require_size(*volume.shape[1:], max_pixels, "a slice of ")
        if max(volume.shape) > LONGEST_SIDE:
            kind = "its shape is {shape}, which is a list and not a volume"
            raise ImageError(kind, "save it as (depth, height, width)", shape=volume.shape)
        require_sound(volume.geometry)
        on_error.pop_all()
    volume.layout = volume.layout._replace(suffix=output_ending(path) + volume.layout.suffix)
    return volume


def _open_folder(
    path: str, selection: Selection, max_pixels: int, use_numba: bool | None
) -> Volume:
    if is_zarr(path):
        from gpucurve.formats.volumes.stores import open_zarr

        return open_zarr(path, selection)
    names = [entry.name for entry in os.scandir(path) if not entry.is_dir()]
    images, dicom = list(filter(is_image_name, names)), dicom_among(path, names)
    if dicom and not are_numbered(images):
        from gpucurve.formats.volumes.itk import open_series

        return open_series(path, selection, max_pixels)
    if not images:
        raise ImageError("no volumes or numbered slices lie in this folder")
    if len(images) == 1:
        volume = _open_file(os.path.join(path, images[0]), selection, max_pixels, bool(use_numba))
        volume.layout = volume.layout._replace(suffix=".tif")
        return volume
    from gpucurve.formats.volumes.folder import SliceFolder

    selection.indices({})
    volume = SliceFolder(path, images, max_pixels, use_numba)
    if dicom:
        volume.notes += ("its images are read, and the DICOM files beside them are left out",)
    return volume


def _open_file(path: str, selection: Selection, max_pixels: int, use_numba: bool) -> Volume:
    if ending_of(path).startswith(".img") and os.path.exists(of_pair(path, "hdr")):
        path = of_pair(path, "hdr")
    start, ending = read_start(path), ending_of(path)
    refuse_placeholder(start, "a volume")
    if start.startswith(b"NRRD"):
        from gpucurve.formats.volumes.nrrd import open_nrrd

        return open_nrrd(path, selection)
    if start.startswith(_NUMPY_SIGNATURES):
        from gpucurve.formats.volumes.numpy_files import open_numpy

        return open_numpy(path, start, selection)
    # A DICOM file may start as a TIFF does.
    is_dicom = start[128:132] == b"DICM"
    if format_of(start) and not is_dicom:
        return _open_pages(path, selection, max_pixels, use_numba)
    source = ByteSource.of(path, start)
    with source.open() as stream:
        start = stream.read(_SIGNATURE_BYTES)
    is_nifti = start[344:348] in (b"n+1\0", b"ni1\0") or start[4:8] in (b"n+2\0", b"ni2\0")
    if is_nifti or (ending.startswith(".hdr") and start.startswith(_ANALYZE_SIGNATURES)):
        from gpucurve.formats.volumes.nifti import open_nifti

        return open_nifti(source, start, selection)
    if ending in (".mgz", ".mgh"):
        from gpucurve.formats.volumes.nifti import open_mgh

        return open_mgh(source, start, selection)
    # Files from before 2000 have no signature.
    if start[208:211] == b"MAP" or ending.startswith(MRC_ENDINGS):
        from gpucurve.formats.volumes.mrc import open_mrc

        return open_mrc(source, selection)
    refuse_known_file(path)
    if start.startswith(b"\x89HDF") or ending.startswith((".h5", ".hdf")):
        from gpucurve.formats.volumes.stores import open_hdf5

        return open_hdf5(path, selection)
    for name, is_it in (
        ("DICOM", is_dicom or ending in (".dcm", ".ima")),
        ("MetaImage", ending in (".mha", ".mhd")),
        ("GIPL", ending.startswith(".gipl")),
    ):
        if is_it:
            from gpucurve.formats.volumes.itk import open_file

            return open_file(path, name, selection, max_pixels)
    raise ImageError("not a volume in a format that gpucurve reads")


def _open_pages(path: str, selection: Selection, max_pixels: int, use_numba: bool) -> Volume:
    from gpucurve.formats.volumes.slices import Pages

    volume: Volume
    with ExitStack() as on_error:
        file = on_error.enter_context(open_image(path, use_numba))
        require_size(file.height, file.width, max_pixels)
        if file.header is not None:
            from gpucurve.formats.volumes.tiff import open_tiff

            volume = open_tiff(file, selection)
        else:
            selection.indices({})
            layout = Layout("TIFF", (file.pages, file.height, file.width), Geometry())
            volume = Pages(file, layout, list(range(file.pages)))
        on_error.pop_all()
    return volume
