"""NRRD, with its voxels attached or in a second file. pynrrd parses the header."""

import io
import os
import re
import sys
from contextlib import suppress
from functools import partial
from typing import Any

import nrrd
import numpy as np

from gpucurve.core.errors import ImageError, damaged
from gpucurve.formats.geometry import Geometry, converted, unit_named
from gpucurve.formats.input_files import MOST_HEADER_BYTES, require_data_file
from gpucurve.formats.marks import unless_edited
from gpucurve.formats.volume import Layout, OutputVolume, Selection, Volume, shape_of
from gpucurve.formats.volumes.stored import StoredVolume, Voxels
from gpucurve.formats.volumes.streams import ByteSource, gzipped

_ENCODINGS = {"raw": "raw", "gzip": "gzip", "gz": "gzip", "bzip2": "bzip2", "bz2": "bzip2"}
_SPATIAL_KINDS = ("domain", "space", "???", "none")
# How each anatomical space's axes run, against right, front and up.
_SIGNS = {
    "right-anterior-superior": (1, 1, 1),
    "ras": (1, 1, 1),
    "left-anterior-superior": (-1, 1, 1),
    "las": (-1, 1, 1),
    "left-posterior-superior": (-1, -1, 1),
    "lps": (-1, -1, 1),
}
# The fields that have an entry for each axis, with the entry that an axis of colours gets.
_PER_AXIS: dict[str, Any] = {"space directions": None, "centerings": "???", "units": ""}
_PER_AXIS |= dict.fromkeys(("spacings", "axis mins", "axis maxs"), "nan")
_SPACE = ("space", "space dimension", "space units", "space origin")
_TYPE_NAMES = {"float32": "float", "float64": "double"}
_MARK_KEY = b"gpucurve:="

Fields = dict[str, Any]


def open_nrrd(path: str, selection: Selection) -> Volume:
    fields, text = _read_header(path)
    names = _axis_names(fields)
    axes = dict(zip(reversed(names), reversed(fields["sizes"].tolist()), strict=True))
    if "Z" not in axes:
        axes = {"Z": 1, **axes}
    source = _source(path, fields, len(text))
    voxels = Voxels(source, 0, _dtype(fields), axes)
    skip = fields.get("byte skip") or fields.get("byteskip", 0)
    # A skip of -1 says that the voxels are the last bytes of the stream.
    if skip == -1:
        with source.open() as stream:
            length = source.finish(stream, voxels.length)
        skip = max((length or os.path.getsize(source.path) - source.start) - voxels.length, 0)

    spatial = [index for index, name in enumerate(names) if name in "XYZ"]
    for name in fields.keys() & _PER_AXIS:
        fields[name] = [fields[name][index] for index in spatial]
    _drop_time_from_space(fields)
    segments = _segments(fields, selection.channel or 0)
    for number, segment in enumerate(segments):
        fields |= {f"Segment{number}_{name}": text for name, text in segment.items()}
    fields["dimension"] = len(spatial)
    mark = unless_edited(fields.pop("gpucurve", ""), text.partition(_MARK_KEY)[0])
    named = tuple((each.get("Name", ""), int(each.get("LabelValue", 1))) for each in segments)
    layout = Layout("NRRD", shape_of(axes), _geometry(fields), encode=partial(encode_nrrd, fields))
    layout = layout._replace(says_labels=bool(named), segments=named)
    return StoredVolume(layout, voxels._replace(offset=skip), selection, mark)


def _read_header(path: str) -> tuple[Fields, bytes]:
    """The fields, and their text. Given bytes, pynrrd would drop the µ of µm."""
    lines = []
    with open(path, "rb") as file:
        while (line := file.readline(MOST_HEADER_BYTES)).strip():
            lines.append(line.decode(errors="replace"))
            if file.tell() >= MOST_HEADER_BYTES:
                raise damaged("its header has no end")
        fields = dict(nrrd.read_header(lines))
        for name in ("sizes", "type", "encoding"):
            if name not in fields:
                raise damaged(f"its header has no {name}")
        end = file.tell()
        file.seek(0)
        return fields, file.read(end)


def _dtype(fields: Fields) -> np.dtype[Any]:
    """A type has many names. pynrrd's table of them is private, so it is given a voxel to read."""
    one = {"dimension": 1, "sizes": np.array([1]), "encoding": "gzip"}
    one |= {name: fields[name] for name in ("type", "endian") if name in fields}
    for size in (1, 2, 4, 8):
        with suppress(ValueError, nrrd.NRRDError):
            voxel = io.BytesIO(gzipped(b"", np.zeros(size, np.uint8)))
            return np.asarray(nrrd.read_data(one, voxel)).dtype
    raise damaged("its header gives no type of number, or no byte order")


def _drop_time_from_space(fields: Fields) -> None:
    """One time point is read, and its output lies in a space of three dimensions."""
    if "space" in fields:
        fields["space"] = re.sub(r"(?i)-time$|(?<=^[rl][ap]s)t$", "", fields["space"])
    if fields.get("space dimension", 0) > 3:
        fields["space dimension"] = 3
    for name in fields.keys() & {"space origin", "space units"}:
        fields[name] = fields[name][:3]
    if "space directions" in fields:
        fields["space directions"] = [step[:3] for step in fields["space directions"]]


def _segments(fields: Fields, layer: int) -> list[Fields]:
    """Take Slicer's segments out of `fields`, and return this layer's, moved to layer 0."""
    found: dict[int, Fields] = {}
    for name in list(fields):
        if match := re.fullmatch(r"Segment(\d+)_(.+)", name):
            found.setdefault(int(match[1]), {})[match[2]] = fields.pop(name)
    has_layers = len(fields["sizes"]) > 3
    # Before Slicer 4.11, each segment was a layer.
    return [
        segment | {"Layer": 0}
        for number, segment in found.items()
        if int(segment.get("Layer", number if has_layers else 0)) == layer
    ]


def _axis_names(fields: Fields) -> list[str]:
    """A letter for each axis, the fastest first."""
    sizes = fields["sizes"]
    kinds = [kind.lower() for kind in fields.get("kinds", ["domain"] * len(sizes))]
    directions = fields.get("space directions", [[0]] * len(sizes))
    names, spatial = [], ["X", "Y", "Z", "T"]
    for kind, size, direction in zip(kinds, sizes, directions, strict=True):
        if kind in _SPATIAL_KINDS and spatial and not np.isnan(direction).all():
            names.append(spatial.pop(0))
        elif kind == "rgb-color" and size == 3 and not names:
            names.append("S")
        else:
            names.append("T" if kind == "time" else "C")
    if "Y" not in names or len(set(names)) < len(names):
        raise ImageError("its axes are not those of a volume", "save one volume as a file")
    return names


def _source(path: str, fields: Fields, header_end: int) -> ByteSource:
    encoding = _ENCODINGS.get(fields["encoding"].lower())
    if encoding is None:
        raise ImageError("its voxels are written as text", "save it with raw or gzip encoding")
    start = header_end
    if name := fields.get("data file", fields.get("datafile")):
        if name.startswith("LIST") or ("%" in name and " " in name):
            raise ImageError("its voxels lie in several files", "save it as one .nrrd file")
        path, start = os.path.join(os.path.dirname(path), name), 0
        require_data_file(path)
    with open(path, "rb") as file:
        file.seek(start)
        for _ in range(fields.get("line skip") or fields.get("lineskip", 0)):
            if not file.readline(MOST_HEADER_BYTES):
                raise damaged("cut short")
        return ByteSource(path, encoding, file.tell())


def _geometry(fields: Fields) -> Geometry:
    if "space directions" not in fields:
        units = [unit_named(each) for each in fields.get("units", [None] * 3)]
        sizes = [
            converted(size, unit, units[0])
            for size, unit in zip(fields.get("spacings", ()), units, strict=False)
        ]
        # An image's depth has no size.
        return Geometry.of_sizes([*sizes, 0, 0, 0][2::-1], units[0])
    steps = np.array(fields["space directions"])[::-1]
    signs = _SIGNS.get(fields.get("space", "").lower())
    # Slicer and ITK state no unit, because a patient's space is in millimetres.
    unit = unit_named(fields.get("space units", ["mm" if signs else None])[0])
    steps = np.pad(steps, [(3 - len(steps), 0), (0, 1)])
    origin, toward = fields.get("space origin"), np.array(signs or (1, 1, 1))
    origin = None if origin is None else np.append(origin, 0)[:3] * toward
    return Geometry.placed(steps[:, :3] * toward, origin, unit, signs is not None)


def fields_of(layout: Layout) -> Fields:
    """For a volume from another format. One slice with no depth is written as an image."""
    geometry, ndim = layout.geometry, 3
    if layout.shape[0] == 1 and geometry.spacing is None:
        geometry, ndim = geometry.sheet or geometry, 2
    fields: Fields = {"dimension": ndim}
    if geometry.spacing is None:
        return fields
    if geometry.orientation is None:
        return fields | {"spacings": geometry.spacing[::-1][:ndim], "units": [geometry.unit] * ndim}
    space = "left-posterior-superior"
    fields |= (
        {"space": space} if geometry.is_anatomical and ndim == 3 else {"space dimension": ndim}
    )
    signs = np.array(_SIGNS[space]) if geometry.is_anatomical else 1
    steps = np.array(geometry.orientation) * np.array(geometry.spacing)[:, None]
    fields["space directions"] = (steps[::-1] * signs)[:ndim, :ndim]
    if geometry.origin:
        fields["space origin"] = (np.array(geometry.origin) * signs)[:ndim]
    return fields | {"space units": [geometry.unit] * ndim}


def encode_nrrd(fields: Fields, like: Layout, output: OutputVolume) -> bytes:
    """One gzipped file, also where the input had its voxels in a second one."""
    output = output.without_half_floats()
    values = output.values
    sizes = list(like.shape[::-1][: fields["dimension"]])
    kinds = ["domain"] * len(sizes)
    if values.ndim == 4:
        sizes, kinds = [3, *sizes], ["RGB-color", *kinds]
        blanks = {
            name: [blank, *fields[name]] for name, blank in _PER_AXIS.items() if name in fields
        }
        fields = fields | blanks
    lines = [
        "NRRD0005",
        f"type: {_TYPE_NAMES.get(values.dtype.name, values.dtype.name)}",
        f"dimension: {len(sizes)}",
        f"sizes: {nrrd.format_number_list(np.array(sizes))}",
        f"kinds: {' '.join(kinds)}",
        f"endian: {sys.byteorder}",
        "encoding: gzip",
    ]
    for name in (*_SPACE, *_PER_AXIS):
        if name in fields and not (name == "space dimension" and "space" in fields):
            lines.append(f"{name}: {_as_text(name, fields[name])}")
    if output.keeps_labels:
        values_of_segments = enumerate(value for _, value in like.segments)
        fields = fields | {f"Segment{at}_LabelValue": value for at, value in values_of_segments}
        lines += (f"{name}:={text}" for name, text in fields.items() if name.startswith("Segment"))
    header = "\n".join([*lines, ""]).encode()
    return b"".join([header, _MARK_KEY, output.mark(header), b"\n\n", gzipped(b"", values)])


def _as_text(name: str, value: Any) -> str:
    if name == "space directions":
        return " ".join(map(nrrd.format_optional_vector, value))
    if name == "space origin":
        return str(nrrd.format_vector(value))
    if name.endswith("units"):
        return " ".join(f'"{unit}"' for unit in value)
    return " ".join(map(str, value)) if name in _PER_AXIS else str(value)
