"""The files of an input: one, a header and its data, a Zarr store, or a folder of slices."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from gpucurve.core.errors import ImageError
from gpucurve.formats.names import DICOM_ENDINGS, HDF5_ENDINGS, ends_in, is_image_name
from gpucurve.formats.slice_names import are_numbered

FIRST_READ = 2**16
MOST_HEADER_BYTES = 2**24
# Without the second flag, opening a named pipe would wait for ever.
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_DATA_FILE = re.compile(rb"^(?:data ?file:|ElementDataFile\s*=)[ \t]*(.*?)\s*$", re.MULTILINE)
_PAIR = re.compile(r"(?i)(.*)\.(?:hdr|img)(?:\.gz)?")


def read_start(path: str, length: int = FIRST_READ) -> bytes:
    descriptor = os.open(path, _READ_FLAGS)
    try:
        return os.read(descriptor, length)
    finally:
        os.close(descriptor)


def input_files(path: str) -> list[str]:
    """Every file that the input at `path` is read from."""
    if os.path.isdir(path):
        if is_zarr(path):
            return sorted(
                os.path.join(at, name) for at, _, names in os.walk(path) for name in names
            )
        names = sorted(os.listdir(path))
        slices = [*filter(is_image_name, names), *dicom_among(path, names)]
        return [os.path.join(path, name) for name in slices]
    if _PAIR.fullmatch(path):
        pair = of_pair(path, "hdr"), of_pair(path, "img")
        return list(dict.fromkeys([path, *spm_matrix_files(path), *pair]))
    if ends_in(os.path.basename(path), HDF5_ENDINGS):
        return [path, *_files_behind_hdf5(path, {os.path.realpath(path)})]
    if not ends_in(os.path.basename(path), (".nhdr", ".nrrd", ".mhd", ".mha")):
        return [path]
    with suppress(OSError):
        is_only_header = path.lower().endswith((".nhdr", ".mhd"))
        header = read_start(path, MOST_HEADER_BYTES if is_only_header else FIRST_READ)
        found = _DATA_FILE.search(header)
        if found and found[1].upper() != b"LOCAL":
            return [path, *_data_files(os.path.dirname(path), found[1], header[found.end() :])]
    return [path]


def _data_files(folder: str, field: bytes, rest: bytes) -> list[str]:
    """The field is a name, a pattern with a range of numbers, or LIST before a name a line."""
    name = os.fsdecode(field)
    if name.startswith("LIST"):
        lines = os.fsdecode(rest).strip().splitlines()
        return [os.path.join(folder, line.strip()) for line in lines]
    if pattern := re.match(r"(.*)%\d*d(\S*)", name):
        return glob.glob(glob.escape(os.path.join(folder, pattern[1])) + "*" + pattern[2])
    path = os.path.join(folder, name)
    # ITK looks for it under both names.
    return [next(filter(os.path.exists, [path, path + ".gz"]), path)]


def _files_behind_hdf5(path: str, seen: set[str]) -> list[str]:
    """Those of its links, its virtual arrays and its external storage, and theirs in turn."""
    names: list[str] = []
    # Opening it as a volume will say what is wrong.
    with suppress(ImportError, OSError, RuntimeError, ValueError, KeyError):
        import h5py

        def note(name: str, link: object) -> None:
            if isinstance(link, h5py.ExternalLink):
                names.append(link.filename)
            elif isinstance(link, h5py.HardLink) and isinstance(array := file[name], h5py.Dataset):
                names.extend(each[0] for each in array.external or ())
                if array.is_virtual:
                    names.extend(each.file_name for each in array.virtual_sources())

        with h5py.File(path, "r") as file:
            file.visititems_links(note)
    found, folder = [], os.path.dirname(path)
    for name in dict.fromkeys(names):
        # HDF5 looks in each of these places, and "%b" stands for a number.
        for place in (
            os.path.join(folder, name),
            name,
            os.path.join(folder, os.path.basename(name)),
        ):
            for other in sorted(glob.glob(glob.escape(place).replace("%b", "*"))):
                if os.path.isfile(other) and os.path.realpath(other) not in seen:
                    seen.add(os.path.realpath(other))
                    found += [other, *_files_behind_hdf5(other, seen)]
    return found


def require_data_file(path: str) -> None:
    if not os.path.isfile(path):
        raise ImageError("its data file {name} is missing", name=os.path.basename(path))


def of_pair(path: str, ending: str) -> str:
    """The "hdr" or the "img" of an Analyze or NIfTI pair, from the path of either."""
    stem = found[1] if (found := _PAIR.fullmatch(path)) else path
    paths = [f"{stem}.{each}" for each in (ending, ending + ".gz", ending.upper())]
    return next(filter(os.path.exists, paths), paths[0])


def spm_matrix_files(path: str) -> list[str]:
    """The MATLAB file, if any, that places a pair. FSL's files of that name are text."""
    matrix = of_pair(path, "mat")
    return [matrix] if os.path.isfile(matrix) and b"\0" in read_start(matrix) else []


def is_zarr(folder: str) -> bool:
    names = ("zarr.json", ".zarray", ".zgroup")
    return any(os.path.exists(os.path.join(folder, name)) for name in names)


def is_dicom_series(folder: str, names: Sequence[str]) -> bool:
    """Numbered images go before any DICOM files that lie beside them."""
    return bool(dicom_among(folder, names)) and not are_numbered([*filter(is_image_name, names)])


def dicom_among(folder: str, names: Iterable[str]) -> list[str]:
    """Scanners often give these no ending. The first such file's signature speaks for all."""
    names = [name for name in names if not name.startswith(".") and name.upper() != "DICOMDIR"]
    named = [name for name in names if ends_in(name, DICOM_ENDINGS)]
    bare = [name for name in names if re.fullmatch(r"[^.]*\d[^.]*|.*\.\d+", name)]
    with suppress(OSError):
        if bare and read_start(os.path.join(folder, min(bare)), 132).endswith(b"DICM"):
            return named + bare
    return named
