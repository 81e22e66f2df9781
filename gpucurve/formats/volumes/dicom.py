"""What ITK does not tell of a DICOM file, or gets wrong. `tags` are its top-level elements."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from gpucurve.core.errors import ImageError
from gpucurve.formats.input_files import MOST_HEADER_BYTES, read_start

Tags = dict[str, str]

POSITION, NUMBER = "0020|0032", "0020|0013"
_MODALITY, _SAMPLES, _PHOTOMETRIC = "0008|0060", "0028|0002", "0028|0004"
_BITS_ALLOCATED, _BITS_STORED = "0028|0100", "0028|0101"
# In the patient, on the detector, and on a scanned film.
_PIXEL_SIZES = ("0028|0030", "0018|1164", "0018|2010")
# The distance between slices, and their thickness.
_DEPTHS = ("0018|0088", "0018|0050")
# ITK tells neither the transfer syntax nor sequences, so they are found in the bytes.
_BIG_ENDIAN, _RUN_LENGTHS = b"1.2.840.10008.1.2.2\0", b"1.2.840.10008.1.2.5\0"
_CLASS = re.compile(rb"(?s)\x02\0\x02\0UI..([\d.]+)[^\d.]")
_LOOKUP_TABLE = re.compile(rb"(?s)\x28\0\0\x30(SQ\0\0)?....\xfe\xff\0\xe0")
_FRAME_SIZES = re.compile(rb"(?s)\x28\0\x10\x91(SQ\0\0)?....\xfe\xff\0\xe0")
_FRAME_RESCALE = re.compile(rb"(?s)\x28\0\x45\x91.{12,16}\x28\0\x52\x10(.{,60}?)\x28\0\x54\x10")
# Photometric interpretations for which ITK gives what a viewer shows, and not the values.
_FOR_SHOW = re.compile(rb"MONOCHROME1|PALETTE COLOR")


def class_of(path: str) -> bytes | None:
    """What the file says that it is, such as a CT image or a report."""
    found = _CLASS.search(read_start(path, 512))
    return found[1] if found else None


def stated_spacing(of_itk: list[float], tags: Tags, start: bytes, frames: int) -> list[float]:
    """The width, height and depth, with 0 where the file states none.

    ITK looks only where each class of image should state them, and otherwise gives 1.
    """
    if _FRAME_SIZES.search(start):
        return of_itk
    width, height, depth = of_itk
    if width == height == 1:
        sizes = _numbers(tags, _PIXEL_SIZES)
        height, width = sizes[0], sizes[-1]
    return [width, height, stated_depth(tags) if depth == 1 and frames > 1 else depth]


def stated_depth(tags: Tags) -> float:
    return _numbers(tags, _DEPTHS)[0]


def _numbers(tags: Tags, names: tuple[str, ...]) -> list[float]:
    """Of the first of these elements that is filled in, or 0."""
    text = next(filter(None, map(tags.get, names)), "0")
    return [float(each) for each in text.split("\\")]


def refuse_misread(tags: Tags, start: bytes) -> None:
    """The kinds of DICOM whose values ITK gets wrong, mostly with no complaint."""
    if tags.get(_MODALITY) == "SEG":
        raise ImageError("is a DICOM segmentation", "convert it with dcmqi's segimage2itkimage")
    bits, is_colour = int(tags.get(_BITS_ALLOCATED, 0)), tags.get(_SAMPLES) == "3"
    kinds = {
        "big-endian values of over 16 bits": bits > 16 and _BIG_ENDIAN in start,
        "run-length colours of over 8 bits": bits > 8 and is_colour and _RUN_LENGTHS in start,
        "values of under 8 bits": bits == 8 and int(tags.get(_BITS_STORED, 8)) < 8,
        "a modality lookup table": _LOOKUP_TABLE.search(start),
        "frames that differ in slope or intercept": len(set(_FRAME_RESCALE.findall(start))) > 1,
        "deflated MONOCHROME1 or palette": _FOR_SHOW.match(tags.get(_PHOTOMETRIC, "").encode()),
    }
    if kind := next(filter(kinds.get, kinds), None):
        remedy = "decode it with pydicom, and save it as NumPy or NRRD"
        raise ImageError(f"DICOM with {kind} is not read", remedy)


@contextmanager
def as_stored(path: str) -> Iterator[str]:
    """The path, or that of a copy marked as plain greys, which ITK neither inverts nor colours."""
    start = read_start(path, MOST_HEADER_BYTES)
    if not _FOR_SHOW.search(start):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        with open(shutil.copyfile(path, os.path.join(folder, "greys.dcm")), "r+b") as copy:
            copy.write(_FOR_SHOW.sub(lambda found: b"MONOCHROME2".ljust(len(found[0])), start))
        yield copy.name
