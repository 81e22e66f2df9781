"""NIfTI-1 and NIfTI-2 in one file, whose header nibabel parses. Its axes are ours reversed."""

import io
import math
from typing import Any

import numpy as np
from nibabel.nifti1 import Nifti1Extension, Nifti1Header
from nibabel.nifti2 import Nifti2Header

from gpucurve.core.errors import ImageError, damaged
from gpucurve.formats.geometry import (
    Geometry,
    are_same_sizes,
    sizes_or_none,
    unit_named,
    unit_vectors,
)
from gpucurve.formats.marks import MARK_START, marked_text, unless_edited
from gpucurve.formats.volumes.stored import StoredVolume, Voxels
from gpucurve.formats.volumes.streams import ByteSource, gzipped, read_exactly
from gpucurve.formats.volumes.volume import Layout, OutputVolume, Selection, Volume

# The low bits of `xyzt_units`.
_UNITS = {1: "m", 2: "mm", 3: "um"}
_LABEL_INTENTS = (1002, 1003)
# Extensions hold a table of labels or a scanner's notes, which are far smaller than this.
_MOST_HEADER_BYTES = 2**26


def open_nifti(source: ByteSource, version: int, selection: Selection) -> Volume:
    header = _read_header(source, Nifti1Header if version == 1 else Nifti2Header)
    width, height, depth, times, channels, *further = list(header.get_data_shape()) + [1] * 4
    if any(size != 1 for size in further):
        raise ImageError("has more than five axes", "save one volume as a file")
    axes = {"C": channels, "T": times, "Z": depth, "Y": height, "X": width}
    dtype, scaling = header.get_data_dtype(), header.get_slope_inter()
    if dtype.names == ("R", "G", "B"):
        dtype, axes["S"], scaling = np.dtype(np.uint8), 3, (None, None)
    if scaling in ((None, None), (1, 0)):
        scaling = None
    voxels = Voxels(source, _data_offset(header), dtype, axes, scaling)

    marks = [each for each in header.extensions if marked_text(each.content)]
    for each in marks:
        header.extensions.remove(each)
    mark = unless_edited(marked_text(marks[0].content), _placing(header)) if marks else ""
    layout = Layout("NIfTI", voxels.shape, _geometry(header), header)
    layout = layout._replace(says_labels=header["intent_code"] in _LABEL_INTENTS)
    return StoredVolume(layout, voxels, selection, mark)


def _read_header(source: ByteSource, kind: Any) -> Any:
    with source.open() as stream:
        start = read_exactly(stream, kind.sizeof_hdr)
        # nibabel's checks log their findings, and refuse files that viewers open.
        header = kind(start, check=False)
        offset = _data_offset(header)
        if offset > _MOST_HEADER_BYTES:
            raise damaged("its header is too long")
        rest = read_exactly(stream, offset - len(start))
    if header["vox_offset"] > kind.single_vox_offset:
        return kind.from_fileobj(io.BytesIO(start + rest), check=False)
    return header


def _data_offset(header: Any) -> int:
    """Some programs leave it 0, for voxels that follow the header."""
    return int(max(header.get_data_offset(), header.single_vox_offset))


def _placing(header: Any) -> bytes:
    """The fields that say what the voxels mean and where they lie."""
    starts = ("dim", "datatype", "pixdim", "scl_", "xyzt", "q", "sform", "srow")
    return b"".join(header[name].tobytes() for name in header if name.startswith(starts))


def _geometry(header: Any) -> Geometry:
    unit = unit_named(_UNITS.get(int(header["xyzt_units"]) & 7))
    sized = Geometry.of_sizes(header["pixdim"][3:0:-1], unit)
    spacing = sized.spacing
    if header["sform_code"] > 0:
        affine = header.get_sform()
    elif header["qform_code"] > 0 and spacing:
        mended = header.copy()
        mended["pixdim"][:4] = -1 if header["pixdim"][0] < 0 else 1, *spacing[::-1]
        affine = mended.get_qform()
    else:
        return sized
    steps = affine[:3, 2::-1].T
    lengths = sizes_or_none(np.linalg.norm(steps, axis=1))
    if spacing and lengths and not are_same_sizes(spacing, lengths):
        sized = sized._replace(sform_spacing=lengths)
    return sized._replace(orientation=unit_vectors(steps), origin=tuple(affine[:3, 3].tolist()))


def encode_nifti(like: Layout, output: OutputVolume) -> bytes:
    """With the input's own header, so that both of its transforms stay exactly as they were."""
    header, values = like.header.as_byteswapped("="), output.values
    header.extensions = type(header.extensions)(
        like.header.extensions if output.keeps_labels else []
    )
    # Further axes of length 1 stay, so that the arrays of input and output have one shape.
    if math.prod(header.get_data_shape()[3:]) > 1:
        header["dim"][0], header["dim"][4:] = 3, 1
    if values.ndim == 4:
        header.set_data_dtype("RGB")
    else:
        header.set_data_dtype(values.dtype)
    header.set_slope_inter(1, 0)
    header["cal_min"] = header["cal_max"] = header["vox_offset"] = 0
    # A map of statistics or of vectors is one no longer.
    if not output.keeps_labels or like.header["dim"][0] > 3:
        header.set_intent("none")
    header.extensions.append(Nifti1Extension("comment", MARK_START + output.mark(_placing(header))))
    start = io.BytesIO()
    header.write_to(start)
    if like.suffix.endswith(".gz"):
        return gzipped(start.getvalue(), values)
    return b"".join([start.getvalue(), values.data])
