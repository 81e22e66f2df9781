"""MRC and CCP4 maps, whose header mrcfile describes."""

from functools import partial
from typing import Any

import numpy as np
from mrcfile import dtypes, utils

from gpucurve.core.arrays import Array, ceil_div
from gpucurve.core.errors import ImageError, damaged
from gpucurve.formats.geometry import Geometry, sizes_or_none
from gpucurve.formats.marks import MARK_START, marked_text, unless_edited
from gpucurve.formats.volume import Layout, OutputVolume, Selection, Volume, shape_of
from gpucurve.formats.volumes.stored import StoredVolume, Voxels
from gpucurve.formats.volumes.streams import ByteSource, gzipped, read_exactly

# IMOD stamps its files, and sets the lowest bit of the next word if their bytes are signed.
_IMOD_STAMP, _IMOD_STAMP_AT = 1146047817, 152
_HIGHEST_MODE = 101
# The header's numbers, up to and with the origin.
_PLACING_BYTES = 208
_LABEL_BYTES, _LABELS = 80, 10


def open_mrc(path: str, selection: Selection) -> Volume:
    source = ByteSource.of(path)
    with source.open() as stream:
        block = read_exactly(stream, dtypes.HEADER_DTYPE.itemsize)
    order = _byte_order(block)
    header = np.frombuffer(block, dtypes.HEADER_DTYPE.newbyteorder(order))[0]
    try:
        dtype = utils.dtype_from_mode(header["mode"]).newbyteorder(order)
    except ValueError as error:
        raise ImageError(
            "is no MRC file, or its mode {mode} is not read",
            "save it in mode 0, 1, 2 or 6",
            mode=header["mode"],
        ) from error
    scaling = None
    if dtype == np.int8:
        # The standard's bytes are signed, but ITK's and old IMOD's are not.
        stamp, flags = np.frombuffer(block, order + "i4", 2, _IMOD_STAMP_AT)
        is_imods = stamp == _IMOD_STAMP
        if (not flags & 1) if is_imods else 0 <= header["dmin"] <= header["dmax"] > 127:
            dtype = np.dtype(np.uint8)
        elif is_imods and header["dmin"] < 0:
            # IMOD stores its 0 to 255 less 128.
            scaling = (1, 128)
    if header["nsymbt"] < 0:
        raise damaged("its extended header has a negative length")

    axes = {"T": 1, "Z": int(header["nz"]), "Y": int(header["ny"]), "X": int(header["nx"])}
    if utils.spacegroup_is_volume_stack(header["ispg"]) and header["mz"] > 0:
        axes["T"], axes["Z"] = axes["Z"] // int(header["mz"]), int(header["mz"])
    voxels = Voxels(source, len(block) + int(header["nsymbt"]), dtype, axes, scaling)
    native = np.array(header).astype(dtypes.HEADER_DTYPE).tobytes()
    layout = Layout("MRC", shape_of(axes), _geometry(header), encode=partial(_encode, native))
    mark = unless_edited(marked_text(header["label"].tobytes()), block[:_PLACING_BYTES])
    return StoredVolume(layout, voxels, selection, mark)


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
    sizes = sizes_or_none(np.array(header["cella"].tolist(), np.float32) / steps)
    if sizes is None:
        return Geometry()
    axes = (_cell_directions(header["cellb"].tolist()) * np.array(sizes)[:, None])[along]
    # Programs place the first voxel by one of these two, and leave both 0 if they know no place.
    origin = np.array(header["origin"].tolist())
    if not origin.any():
        origin = [header[name] for name in ("nzstart", "nystart", "nxstart")] @ axes
    return Geometry.placed(axes, origin if origin.any() else None, "angstrom")


def _cell_directions(angles: tuple[float, ...]) -> Array:
    """Of a crystal's three edges. Programs that know no angles leave them 0."""
    alpha, beta, gamma = np.cos(np.radians(angles)).round(9)
    cosines = np.array([[1, gamma, beta], [gamma, 1, alpha], [beta, alpha, 1]])
    return np.linalg.cholesky(cosines) if np.linalg.det(cosines) > 1e-6 else np.eye(3)


def _in_mrc_type(values: Array) -> Array | None:
    """MRC has no unsigned bytes, and no integers past 16 bits. None if it cannot hold them."""
    if values.ndim == 4:
        return None
    if values.dtype in (np.int8, np.int16, np.uint16, np.float16, np.float32):
        return values
    for dtype in (np.int8, np.int16, np.uint16):
        if np.iinfo(dtype).min <= values.min() and values.max() <= np.iinfo(dtype).max:
            narrow = values.astype(dtype)
            return narrow if values.dtype.kind != "f" or np.array_equal(narrow, values) else None
    return None


def _encode(original: bytes, like: Layout, output: OutputVolume) -> bytes | None:
    """The mark takes the place of the header's lines of text."""
    if (values := _in_mrc_type(output.values)) is None:
        return None
    output = output._replace(values=values)
    header = np.frombuffer(original, dtypes.HEADER_DTYPE).copy()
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
