"""Formats that gpucurve knows but does not read, each with a way to convert it."""

import os
from contextlib import suppress
from itertools import islice

from gpucurve.core.errors import ImageError
from gpucurve.formats.opening import read_start

SAMPLED_FILES = 20
_BY_SIMPLEITK = "convert it with SimpleITK.WriteImage(SimpleITK.ReadImage(path), 'out.nii.gz')"
_OR_STREAM = "or give that array to gpucurve.measure_volume"
_REMEDIES = {
    "DICOM": "convert the series to NIfTI with `dcm2niix -z y FOLDER`",
    "HDF5": f"save a data set with numpy.save('out.npy', h5py.File(path)[name]), {_OR_STREAM}",
    "Zarr": f"save it with numpy.save('out.npy', zarr.open_array(path)), {_OR_STREAM}",
    "MetaImage": _BY_SIMPLEITK,
    "Analyze or a NIfTI pair": "convert it with nibabel.save(nibabel.load(path), 'out.nii.gz')",
    "raw": "save it with numpy.save('out.npy', numpy.fromfile(path, dtype).reshape(shape))",
}
_BY_ENDING = {
    ".dcm": "DICOM",
    ".ima": "DICOM",
    "dicomdir": "DICOM",
    ".h5": "HDF5",
    ".hdf5": "HDF5",
    ".zarr": "Zarr",
    ".zarray": "Zarr",
    ".zgroup": "Zarr",
    "zarr.json": "Zarr",
    ".mha": "MetaImage",
    ".mhd": "MetaImage",
    ".hdr": "Analyze or a NIfTI pair",
    ".img": "Analyze or a NIfTI pair",
    ".raw": "raw",
    ".vol": "raw",
}


def refuse_known_file(path: str, start: bytes) -> None:
    if start[128:132] == b"DICM":
        raise _refusal("DICOM")
    if start.startswith(b"\x89HDF"):
        raise _refusal("HDF5")
    if start.startswith((b"ObjectType", b"NDims")):
        raise _refusal("MetaImage")
    for ending, name in _BY_ENDING.items():
        if path.lower().removesuffix(".gz").endswith(ending):
            raise _refusal(name)


def refuse_known_folder(folder: str) -> None:
    """By its first files at any depth. Scanners nest DICOM series, and give them no endings."""
    paths = (os.path.join(at, name) for at, _, names in os.walk(folder) for name in sorted(names))
    for path in islice(paths, SAMPLED_FILES):
        with suppress(OSError):
            refuse_known_file(path, read_start(path))


def _refusal(name: str) -> ImageError:
    return ImageError(f"its format is {name}, which gpucurve does not read", _REMEDIES[name])
