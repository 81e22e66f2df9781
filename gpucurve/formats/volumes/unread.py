"""Formats that gpucurve knows but does not read, each with a way to convert it."""

from gpucurve.core.errors import ImageError
from gpucurve.formats.names import RAW_ENDINGS, UNREAD_FILES, ending_of


def refuse_known_file(path: str) -> None:
    ending = ending_of(path)
    if ending in RAW_ENDINGS:
        raise ImageError(
            "has no header to give its shape",
            "save it with numpy.save('out.npy', numpy.fromfile(path, dtype).reshape(shape))",
        )
    if ending in UNREAD_FILES:
        raise ImageError(
            "gpucurve does not read {ending} files", "export it as OME-TIFF or NRRD", ending=ending
        )
