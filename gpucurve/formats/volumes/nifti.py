"""NIfTI, Analyze and MGH, whose headers nibabel parses. Their axes are ours reversed."""

import io
import math
import struct
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from nibabel import nifti1, nifti2, spm99analyze
from nibabel.freesurfer.mghformat import DATA_OFFSET, MGHHeader

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError, damaged
from gpucurve.formats.geometry import Geometry, are_same_sizes, unit_named
from gpucurve.formats.input_files import of_pair, require_data_file, spm_matrix_files
from gpucurve.formats.marks import MARK_START, marked_text, unless_edited
from gpucurve.formats.volume import Layout, OutputVolume, Selection, Volume, shape_of
from gpucurve.formats.volumes.arrays import library
from gpucurve.formats.volumes.stored import StoredVolume, Voxels
from gpucurve.formats.volumes.streams import ByteSource, gzipped, read_exactly

# The low bits of `xyzt_units`.
_UNITS = {1: "m", 2: "mm", 3: "um"}
_LABEL_INTENTS = (1002, 1003)
# Extensions hold a table of labels or a scanner's notes, which are far smaller than this.
_MOST_HEADER_BYTES = 2**26


def open_nifti(path: str, selection: Selection) -> Volume:
    """Analyze's header is NIfTI's without the signature, the unit and the transforms."""
    source = ByteSource.of(path)
    start = source.first(nifti2.Nifti2Header.sizeof_hdr)
    kind = nifti2.Nifti2Header if start[4:8] in (b"n+2\0", b"ni2\0") else nifti1.Nifti1Header
    if len(start) < kind.sizeof_hdr:
        raise damaged("cut short")
    # nibabel's checks log their findings, and refuse files that viewers open.
    header = kind(start[: kind.sizeof_hdr], check=False)
    if header["sizeof_hdr"] != kind.sizeof_hdr and not header["magic"].item().startswith(b"n"):
        raise ImageError("not a volume in a format that gpucurve reads")
    offset, mark = header.get_data_offset(), ""
    if header["magic"] == kind.single_magic:
        # Some programs leave it 0, for voxels that follow the header.
        name, offset = "NIfTI", max(offset, kind.single_vox_offset)
        mark = unless_edited(_read_extensions(source, header, offset), _placing(header))
    else:
        name, data_file = "NIfTI pair", of_pair(path, "img")
        require_data_file(data_file)
        # Raw voxels may start as gzip does.
        source = ByteSource.of(data_file) if data_file.endswith(".gz") else ByteSource(data_file)
        if header["magic"] != kind.pair_magic:
            name, header["intent_code"], header["qform_code"] = "Analyze", 0, 0
            header["sform_code"], header["xyzt_units"] = 0, 2
            header.set_sform(_spm_affine(path, start[: kind.sizeof_hdr]))

    width, height, depth, times, channels, *further = list(header.get_data_shape()) + [1] * 4
    if any(size != 1 for size in further):
        raise ImageError("has more than five axes", "save one volume as a file")
    axes = {"C": channels, "T": times, "Z": depth, "Y": height, "X": width}
    dtype, scaling = header.get_data_dtype(), _scaling(header)
    if dtype.names == ("R", "G", "B"):
        dtype, axes["S"], scaling = np.dtype(np.uint8), 3, None
    geometry, *qform = _geometries(header)
    layout = Layout(
        name,
        shape_of(axes),
        geometry,
        encode=partial(_encode, header) if name == "NIfTI" else None,
        says_labels=header["intent_code"] in _LABEL_INTENTS,
        qform=tuple(qform),
    )
    return StoredVolume(layout, Voxels(source, offset, dtype, axes, scaling), selection, mark)


def open_mgh(path: str, selection: Selection) -> Volume:
    source = ByteSource.of(path)
    start = source.first(DATA_OFFSET)
    if len(start) < DATA_OFFSET or int.from_bytes(start[:4]) != 1:
        raise damaged("no MGH header")
    header = MGHHeader(start, check=False)
    axes = dict(zip("TZYX", header["dims"][::-1].tolist(), strict=True))
    geometry = _placed(Geometry.of_sizes(header["delta"][::-1], "mm"), header.get_affine())
    voxels = Voxels(source, DATA_OFFSET, header.get_data_dtype(), axes)
    return StoredVolume(Layout("MGH", shape_of(axes), geometry), voxels, selection)


def _spm_affine(path: str, start: bytes) -> Array | None:
    """SPM places an Analyze volume by a MATLAB file beside it, or else by its origin's voxel."""
    if spm_matrix_files(path):
        library("scipy", "SPM's .mat file")
        # It may hold other variables, or be of a later MATLAB than SPM writes for.
        with suppress(ValueError, NotImplementedError):
            return np.array(spm99analyze.load(of_pair(path, "hdr")).affine)
    header = spm99analyze.Spm99AnalyzeHeader(start, check=False)
    return header.get_origin_affine() if header["origin"][:3].any() else None


def _read_extensions(source: ByteSource, header: Any, end: int) -> str:
    """Returns our mark, and adds the other extensions to the header. Padding may follow them."""
    if end > _MOST_HEADER_BYTES:
        raise damaged("its header is too long")
    with source.open() as stream:
        data = read_exactly(stream, end)
    at, mark = header.single_vox_offset, ""
    while data[header.sizeof_hdr] and at + 8 <= end:
        size, code = struct.unpack_from(header.endianness + "ii", data, at)
        if not 8 <= size <= end - at:
            break
        content, at = data[at + 8 : at + size], at + size
        if content.startswith(MARK_START):
            mark = marked_text(content)
        else:
            header.extensions.append(nifti1.Nifti1Extension(code, content.rstrip(b"\0")))
    return mark


def _scaling(header: Any) -> tuple[float, float] | None:
    """A header says that it has no slope with 0 or NaN, and no intercept with NaN."""
    slope, intercept = np.nan_to_num([header["scl_slope"], header["scl_inter"]], posinf=0).tolist()
    return (slope, intercept) if slope and (slope, intercept) != (1, 0) else None


def _placing(header: Any) -> bytes:
    """The fields that say what the voxels mean and where they lie."""
    starts = ("dim", "datatype", "pixdim", "scl_", "xyzt", "q", "sform", "srow")
    return b"".join(header[name].tobytes() for name in header if name.startswith(starts))


def _geometries(header: Any) -> list[Geometry]:
    """One for each of the sform and the qform that it has. The spacing is always pixdim's."""
    unit = unit_named(_UNITS.get(int(header["xyzt_units"]) & 7))
    sized = Geometry.of_sizes(header["pixdim"][3:0:-1], unit)
    affines = [header.get_sform()] if header["sform_code"] > 0 else []
    if header["qform_code"] > 0 and sized.spacing:
        mended = header.copy()
        mended["pixdim"][:4] = -1 if header["pixdim"][0] < 0 else 1, *sized.spacing[::-1]
        # Rounded decimals can make a half turn's quaternion longer than 1.
        names = ("quatern_b", "quatern_c", "quatern_d")
        length = max(math.hypot(*(header[name] for name in names)), 1)
        for name in names:
            mended[name] /= length
        affines.append(mended.get_qform())
    return [_placed(sized, affine) for affine in affines] or [sized]


def _placed(sized: Geometry, affine: Array) -> Geometry:
    placed = Geometry.placed(affine[:3, 2::-1].T, affine[:3, 3], sized.unit, is_anatomical=True)
    if sized.spacing and placed.spacing and not are_same_sizes(sized.spacing, placed.spacing):
        placed = placed._replace(sform_spacing=placed.spacing, skew=1.0)
    sheet = sized.sheet and (placed.sheet or placed)._replace(spacing=sized.sheet.spacing)
    return placed._replace(spacing=sized.spacing, lacks_depth=sized.lacks_depth, sheet=sheet)


def _encode(original: Any, like: Layout, output: OutputVolume) -> bytes:
    """With the input's own header, so that both of its transforms stay exactly as they were."""
    output = output.without_half_floats()
    header, values = original.as_byteswapped("="), output.values
    header.extensions = type(header.extensions)(original.extensions if output.keeps_labels else [])
    # Further axes of length 1 stay, so that the arrays of input and output have one shape.
    if math.prod(header.get_data_shape()[3:]) > 1:
        header["dim"][0], header["dim"][4:] = 3, 1
    header.set_data_dtype("RGB" if values.ndim == 4 else values.dtype)
    header.set_slope_inter(1, 0)
    header["cal_min"] = header["cal_max"] = header["vox_offset"] = 0
    # The input's intent, such as a t-statistic or a vector, does not describe the output.
    if not output.keeps_labels or original["dim"][0] > 3:
        header.set_intent("none")
    mark = MARK_START + output.mark(_placing(header))
    header.extensions.append(nifti1.Nifti1Extension("comment", mark))
    start = io.BytesIO()
    header.write_to(start)
    if like.suffix.endswith(".gz"):
        return gzipped(start.getvalue(), values)
    return b"".join([start.getvalue(), values.data])
