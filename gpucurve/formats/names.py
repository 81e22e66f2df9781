"""What a file's name says: its format, its stem, and the ending of its output."""

import os
import re

EXTENSIONS = (".png", ".tif", ".tiff", ".bmp", ".gif", ".jpg", ".jpeg")
_NUMBER = re.compile(r"0*([0-9]+)")
# BigTIFF's own endings, and those of Zeiss and MetaMorph. Their outputs end in .tif.
_OTHER_TIFFS = (".btf", ".tf2", ".tf8", ".lsm", ".stk")
TIFF_ENDINGS = (".ome.tif", ".ome.tiff", ".tif", ".tiff", *_OTHER_TIFFS)
MRC_ENDINGS = (".mrc", ".mrcs", ".map", ".rec", ".ccp4", ".st", ".ali", ".preali")
DICOM_ENDINGS = (".dcm", ".ima")
HDF5_ENDINGS = (".h5", ".hdf5", ".hdf", ".nxs")
# An output of these has the same format. A longer ending comes before one that it ends in.
_WRITTEN = (
    *(ending + packing for ending in (".nii", *MRC_ENDINGS) for packing in ("", ".gz", ".bz2")),
    *(".seg.nrrd", ".seg.nhdr", ".nrrd", ".nhdr"),
)
_ONLY_READ = (
    *(".ome.zarr", ".zarr", *HDF5_ENDINGS, ".mha", ".mhd", ".mgz", ".mgh"),
    *(".hdr", ".hdr.gz", ".gipl", ".gipl.gz", *DICOM_ENDINGS),
)
# These formats are for volumes alone.
ONLY_VOLUMES = (*_WRITTEN, *_ONLY_READ)
VOLUME_FILES = (*ONLY_VOLUMES, ".npy", ".npz")
# Volumes that are not read. They are listed, so that a row says how to convert each.
RAW_ENDINGS = (".raw", ".raw.gz", ".vol", ".img", ".img.gz")
UNREAD_FILES = (
    *RAW_ENDINGS,
    *(".zarr.zip", ".vtk"),
    *(".aim", ".am", ".czi", ".dm3", ".dm4", ".em", ".ims", ".isq", ".lif", ".mnc", ".nd2", ".vti"),
)
_ENDINGS = (*VOLUME_FILES, *UNREAD_FILES, *TIFF_ENDINGS, *EXTENSIONS, ".gz")


def natural_key(name: str) -> str:
    """`2` sorts before `10`, as each number is led by its length. A tuple takes more memory."""
    parts = _NUMBER.split(name.casefold())
    for index in range(1, len(parts), 2):
        parts[index] = f"0{chr(len(parts[index]))}{parts[index]}"
    return "".join(parts) + "\0" + name


def name_of(path: str) -> str:
    return os.path.basename(os.path.abspath(path))


def stem_of(name: str) -> str:
    stem, _, ending = name.rpartition(".")
    return volume_stem(name) if ending != "png" and ends_in(name, ONLY_VOLUMES) else stem or name


def is_volume_name(name: str) -> bool:
    """Whether its format is one for volumes, or NumPy's. A TIFF's name does not tell.

    >>> is_volume_name("liver.nii.gz"), is_volume_name("stack.tif")
    (True, False)
    """
    return ends_in(name, VOLUME_FILES)


def is_image_name(name: str) -> bool:
    return ends_in(name, EXTENSIONS)


def ends_in(name: str, endings: tuple[str, ...]) -> bool:
    return name.lower().endswith(endings) and not name.startswith(".")


def volume_stem(name: str) -> str:
    """The name without its format's ending.

    >>> [volume_stem(name) for name in ("a.1.nii.gz", "b.seg.nrrd", "c.ome.tif", "scan.v2/")]
    ['a.1', 'b', 'c', 'scan.v2']
    """
    name = name_of(name)
    return name[: len(name) - len(ending_of(name))]


def output_ending(name: str) -> str:
    """Of the output for a volume of this name. It goes by the name, so it is known beforehand.

    >>> [output_ending(name) for name in ("a.NII.gz", "b.seg.nhdr", "c.gif", "d.mgz", "scan/")]
    ['.nii.gz', '.seg.nrrd', '.tif', '.nrrd', '']
    """
    ending = ending_of(name)
    if ending in _OTHER_TIFFS or (ending in EXTENSIONS and ending not in TIFF_ENDINGS):
        return ".tif"
    if ending in (".mha", ".mhd"):
        return ".mha"
    if ending in (*_ONLY_READ, *UNREAD_FILES):
        return ".nrrd"
    return ending.replace(".nhdr", ".nrrd").replace(".bz2", ".gz")


def ending_of(path: str) -> str:
    """In lower case, or "" if it is that of no known format."""
    name = name_of(path).lower()
    return next((each for each in _ENDINGS if name.endswith(each) and name[0] != "."), "")
