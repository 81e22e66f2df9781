"""What a file's name says: its format, its stem, and the ending of its output."""

import os
import re

EXTENSIONS = (".png", ".tif", ".tiff", ".bmp", ".gif", ".jpg", ".jpeg")
_NUMBER = re.compile(r"0*([0-9]+)")
# These formats are for volumes alone. A longer ending comes before one that it ends in.
ONLY_VOLUMES = (
    *(".nii.gz", ".nii"),
    *(".seg.nrrd", ".seg.nhdr", ".nrrd", ".nhdr"),
    *(".mrc.gz", ".map.gz", ".mrc", ".mrcs", ".map", ".rec"),
)
VOLUME_FILES = (*ONLY_VOLUMES, ".npy", ".npz")
# Formats that are not read. Their files are listed, so that a row says how to convert each.
DICOM_ENDINGS = (".dcm", ".ima")
UNREAD_FILES = (*DICOM_ENDINGS, ".mha", ".mhd", ".h5", ".hdf5", ".hdr")
TIFF_ENDINGS = (".ome.tif", ".ome.tiff", ".tif", ".tiff")


def natural_key(name: str) -> str:
    """`2` sorts before `10`, as each number is led by its length. One string keeps it lean."""
    parts = _NUMBER.split(name.casefold())
    for index in range(1, len(parts), 2):
        parts[index] = f"0{chr(len(parts[index]))}{parts[index]}"
    return "".join(parts) + "\0" + name


def name_of(path: str) -> str:
    return os.path.basename(os.path.abspath(path))


def stem_of(name: str) -> str:
    return name.rpartition(".")[0] or name


def is_volume_name(name: str) -> bool:
    """Whether it names a NIfTI, NRRD, MRC or NumPy file. A TIFF's name does not tell.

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
    return name[: len(name) - len(_ending_of(name))]


def output_ending(name: str) -> str:
    """Of the output for a volume of this name. It goes by the name, so it is known beforehand.

    >>> [output_ending(name) for name in ("a.NII.gz", "b.seg.nhdr", "c.gif", "scan/")]
    ['.nii.gz', '.seg.nrrd', '.tif', '']
    """
    ending = _ending_of(name_of(name))
    if ending in EXTENSIONS and ending not in TIFF_ENDINGS:
        return ".tif"
    return ending.replace(".nhdr", ".nrrd")


def _ending_of(name: str) -> str:
    endings = (*VOLUME_FILES, *UNREAD_FILES, *TIFF_ENDINGS, *EXTENSIONS, ".gz")
    return next((each for each in endings if ends_in(name, (each,))), "")
