"""MRC and CCP4 maps, whose header mrcfile describes."""

from typing import Any

import numpy as np
from mrcfile import dtypes, utils

from gpucurve.core.arrays import Array, ceil_div
from gpucurve.core.errors import ImageError, damaged
from gpucurve.formats.geometry import Geometry, sizes_or_none
from gpucurve.formats.marks import MARK_START, marked_text, unless_edited
from gpucurve.formats.volumes.stored import StoredVolume, Voxels
from gpucurve.formats.volumes.streams import ByteSource, gzipped, read_exactly
from gpucurve.formats.volumes.volume import Layout, OutputVolume, Selection, Volume

# IMOD stamps its files, and sets the lowest bit of the next word if their bytes are signed.
_IMOD_STAMP, _IMOD_STAMP_AT = 1146047817, 152
_HIGHEST_MODE = 101
# The header's numbers, up to and with the origin.
_PLACING_BYTES = 208
_LABEL_BYTES, _LABELS = 80, 10


def open_mrc(source: ByteSource, selection: Selection) -> Volume:
    with source.open() as stream:
        block = read_exactly(stream, dtypes.HEADER_DTYPE.itemsize)
    order = _byte_order(block)
    header = np.frombuffer(block, dtypes.HEADER_DTYPE.newbyteorder(order))[0]
    try:
        dtype = utils.dtype_from_mode(header["mode"]).newbyteorder(order)
    except ValueError as error:
        raise ImageError(
            "its MRC mode {mode} is not read", "save it in mode 0, 1, 2 or 6", mode=header["mode"]
        ) from error
    stamp, flags = np.frombuffer(block, order + "i4", 2, _IMOD_STAMP_AT)
    if dtype == np.int8 and stamp == _IMOD_STAMP and not flags & 1:
        dtype = np.dtype(np.uint8)
    if header["nsymbt"] < 0:
        raise damaged("its extended header has a negative length")

    axes = {"T": 1, "Z": int(header["nz"]), "Y": int(header["ny"]), "X": int(header["nx"])}
    if utils.spacegroup_is_volume_stack(header["ispg"]) and header["mz"] > 0:
        axes["T"], axes["Z"] = axes["Z"] // int(header["mz"]), int(header["mz"])
    voxels = Voxels(source, len(block) + int(header["nsymbt"]), dtype, axes)
    native = np.array(header).astype(dtypes.HEADER_DTYPE).tobytes()
    layout = Layout("MRC", voxels.shape, _geometry(header), native)
    return StoredVolume(
        layout,
        voxels,
        selection,
        unless_edited(marked_text(header["label"].tobytes()), block[:_PLACING_BYTES]),
    )


def _byte_order(block: bytes) -> str:
    """Many programs write no machine stamp, or a wrong one. Small numbers show the order."""
    header = np.frombuffer(block, dtypes.HEADER_DTYPE.newbyteorder("<"))[0]
    is_little = 0 <= header["mode"] <= _HIGHEST_MODE and 0 <= header["mapc"] <= 3
    return "<" if is_little else ">"


def _geometry(header: Any) -> Geometry:
    # Sections, rows and columns may each run along any of the cell's x, y and z.
    along = [int(header[name]) - 1 for name in ("maps", "mapr", "mapc")]
    if sorted(along) != [0, 1, 2]:
        along = [2, 1, 0]
    steps = np.array([header["mx"], header["my"], header["mz"]], np.float32)
    if not steps.all():
        return Geometry()
    spacing = sizes_or_none((np.array(header["cella"].tolist(), np.float32) / steps)[along])
    if spacing is None:
        return Geometry()
    orientation = tuple(map(tuple, np.eye(3)[along].tolist()))
    # Programs that know no origin leave it 0.
    origin = header["origin"].tolist()
    return Geometry(spacing, "angstrom", orientation, origin if any(origin) else None)


def in_mrc_type(values: Array) -> Array | None:
    """MRC has no unsigned bytes, and no integers past 16 bits. None if it cannot hold them."""
    if values.dtype in (np.int8, np.int16, np.uint16, np.float16, np.float32):
        return values
    for dtype in (np.int8, np.int16, np.uint16):
        if np.iinfo(dtype).min <= values.min() and values.max() <= np.iinfo(dtype).max:
            narrow = values.astype(dtype)
            return narrow if values.dtype.kind != "f" or np.array_equal(narrow, values) else None
    return None


def encode_mrc(like: Layout, output: OutputVolume) -> bytes:
    """The mark takes the place of the header's lines of text."""
    header, values = np.frombuffer(like.header, dtypes.HEADER_DTYPE).copy(), output.values
    if utils.spacegroup_is_volume_stack(header["ispg"][0]):
        header["ispg"] -= 400
    header["nz"], header["mode"] = len(values), utils.mode_from_dtype(values.dtype)
    header["map"], header["machst"] = b"MAP ", utils.machine_stamp_from_byte_order("=")
    header["nsymbt"], header["exttyp"], header["nversion"] = 0, b"", 20141
    header["extra2"] = bytes(header["extra2"].itemsize)
    # Viewers take their contrast from these. A negative deviation means that it is not known.
    header["dmin"], header["dmax"], header["rms"] = values.min(), values.max(), -1
    header["dmean"] = values.mean(dtype=np.float64)
    placing = header.tobytes()[:_PLACING_BYTES]
    text = MARK_START + output.mark(placing)
    if len(text) > _LABELS * _LABEL_BYTES:
        brief = {name: value for name, value in output.facts.items() if name in ("kind", "read_as")}
        text = MARK_START + output._replace(facts=brief).mark(placing)
    header["nlabl"] = ceil_div(len(text), _LABEL_BYTES)
    header["label"] = np.frombuffer(text.ljust(_LABELS * _LABEL_BYTES), f"S{_LABEL_BYTES}")
    if like.suffix.endswith(".gz"):
        return gzipped(header.tobytes(), values)
    return b"".join([header.tobytes(), values.data])
