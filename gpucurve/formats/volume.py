"""What every open input offers. An image is a volume one slice deep."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError
from gpucurve.formats.geometry import Geometry, require_sound
from gpucurve.formats.input_files import input_files
from gpucurve.formats.marks import make_mark
from gpucurve.formats.picture import Picture

Shape = tuple[int, int, int]
_NO_DEPTH = "its header gives a voxel's width and height, but no depth"


class Layout(NamedTuple):
    """What an output takes from its input. It is plain data, and can go to another process."""

    # Such as "NIfTI" or "npy", or "slices" for a folder. That of an image is its output's.
    format: str
    shape: Shape
    geometry: Geometry
    # What else the format's own writer needs.
    header: Any = None
    # How an output's name ends, such as ".nii.gz". That of a folder of slices has no ending.
    suffix: str = ""
    # 2 for an image, whose geometry has no depth.
    ndim: int = 3
    # The header says that the values are labels, and perhaps names them as Slicer's segments.
    says_labels: bool = False
    segments: tuple[tuple[str, int], ...] = ()
    # A NIfTI file's second transform, if it has two.
    qform: tuple[Geometry, ...] = ()

    @property
    def is_plain_image(self) -> bool:
        """Whether the output is an ordinary PNG, where its values fit one."""
        return self.format == "PNG"


# For images that were decoded without being opened one by one.
PLAIN_IMAGE = Layout("PNG", (1, 0, 0), Geometry(), ndim=2)


class OutputVolume(NamedTuple):
    """The voxels to write, and what goes with them."""

    # (depth, height, width) values or (depth, height, width, 3) colours, in C order.
    values: Array
    palette: Array | None
    # What the mark says, besides its format and its checksum.
    facts: dict[str, Any]
    # The values mean what the input's did, so its names for them still hold.
    keeps_labels: bool = False
    # Only a TIFF holds these.
    nodata: float | None = None
    alpha: Array | None = None

    def mark(self, header: bytes = b"") -> bytes:
        return make_mark(self.values.reshape(-1).view(np.uint8), self.facts, header)


class Selection(NamedTuple):
    """Which channel and which time point to read, each from 0."""

    channel: int | None = None
    time: int | None = None
    # The name of an array, in a file that holds several.
    dataset: str | None = None

    def indices(self, sizes: dict[str, int]) -> dict[str, int]:
        """The index on the axes "C" and "T", given the sizes of the axes that a file has."""
        return {
            "C": _index(self.channel, sizes.get("C", 1), "channel", "--channel"),
            "T": _index(self.time, sizes.get("T", 1), "time point", "--time"),
        }


def _index(chosen: int | None, count: int, noun: str, option: str) -> int:
    if count == 1 and chosen:
        raise ImageError(f"has only one {noun}", f"leave out {option}", option)
    if count > 1 and (chosen is None or not 0 <= chosen < count):
        remedy = f"choose one with {option}, from 0 to {count - 1}"
        raise ImageError(f"has {{count}} {noun}s", remedy, option, count=count)
    return chosen or 0


class Volume(ABC):
    """An open volume of (depth, height, width). Its errors are `ImageError` or `OSError`."""

    layout: Layout
    # Of one slice.
    decoded_bytes: int
    path: str
    # A library's open file, which closes with the volume.
    file: Any = None
    # How many voxels must be in memory at once, in a format that cannot be read in parts.
    held_voxels = 0
    # Whether `slice_at` costs about one slice, and not a pass over the file.
    random_access = True
    # What the user should know about how it was read.
    notes: tuple[str, ...] = ()
    # The JSON of gpucurve's mark, if the header has one.
    mark = ""
    # How many the file has, of which this is one.
    channels = 1
    times = 1

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def geometry(self) -> Geometry:
        return self.layout.geometry

    def stated_geometry(self) -> Geometry:
        """The geometry, for those who need its spacing."""
        if self.geometry.spacing is not None:
            require_sound(self.geometry)
            return self.geometry
        if self.layout.ndim == 2:
            cause, sizes = "its header gives no pixel size", "Y,X"
        else:
            cause = _NO_DEPTH if self.geometry.lacks_depth else "its header gives no voxel size"
            sizes = "Z,Y,X"
        raise ImageError(cause, f"pass the size as --spacing {sizes}", "--spacing")

    @abstractmethod
    def slabs(self, thickness: int, threads: int = 1) -> Iterator[Picture]:
        """All slices in order, up to `thickness` of them one below the other in each picture."""

    @abstractmethod
    def slice_at(self, index: int) -> Picture: ...

    def digest(self) -> str:
        """The SHA-256 of its one file, or of the digests and the names of its files."""
        digests, paths = [], list(filter(os.path.exists, input_files(self.path)))
        for path in paths:
            with open(path, "rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").hexdigest())
        if len(digests) == 1:
            return digests[0]
        return hashlib.sha256(
            os.fsencode("/".join([*digests, *map(os.path.basename, paths)]))
        ).hexdigest()

    def close(self) -> None:
        if self.file is not None:
            self.file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def shape_of(axes: dict[str, int]) -> Shape:
    return axes.get("Z", 1), axes["Y"], axes["X"]
