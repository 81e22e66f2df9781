"""What every open input offers. An image is a volume one slice deep."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.core.errors import ImageError
from gpucurve.formats.calibration import TiffHeader
from gpucurve.formats.geometry import Geometry, require_sound
from gpucurve.formats.input_files import input_files
from gpucurve.formats.marks import make_mark
from gpucurve.formats.picture import Picture

Shape = tuple[int, int, int]
FOR_A_VOLUME = "for a volume pass --3d, or use `gpucurve volume` where there is no such option"
_NO_DEPTH = "its header gives a voxel's width and height, but no depth"


class Layout(NamedTuple):
    """What an output takes from its input. It is plain data, and can go to another process."""

    # Such as "NIfTI", or "slices" for a folder. An image has its output's, "PNG" or "TIFF".
    format: str
    shape: Shape
    geometry: Geometry
    # What an output that is a TIFF keeps, if the input is one.
    header: TiffHeader | None = None
    # Writes a volume in the input's format. Without it, or if it gives None, the output is NRRD.
    encode: Callable[["Layout", "OutputVolume"], bytes | None] | None = None
    # The names in a folder of slices.
    slices: tuple[str, ...] = ()
    # How an output's name ends, such as ".nii.gz". That of a folder of slices has no ending.
    suffix: str = ""
    # 2 for an image, whose geometry has no depth.
    ndim: int = 3
    # The header says that the values are labels, and perhaps names them as Slicer's segments.
    says_labels: bool = False
    segments: tuple[tuple[str, int], ...] = ()
    # A NIfTI file's second transform, if it has two.
    qform: tuple[Geometry, ...] = ()
    # Of an image in a format for volumes: the volume of one slice that its file holds.
    stored: "Layout | None" = None
    # Of a NumPy array.
    is_fortran: bool = False

    @property
    def is_plain_image(self) -> bool:
        """Whether the output is an ordinary PNG, where its values fit one."""
        return self.format == "PNG"


# For an image whose output keeps no header, such as a PNG that is decoded in a batch.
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

    def without_half_floats(self) -> Self:
        """For formats that have none."""
        is_half = self.values.dtype == np.float16
        return self._replace(values=self.values.astype(np.float32)) if is_half else self


class Selection(NamedTuple):
    """Which channel and which time point to read, each from 0."""

    channel: int | None = None
    time: int | None = None
    # The name of an array, in a file that holds several.
    dataset: str | None = None
    # The option that gives that name.
    dataset_option: str = "--dataset"
    # The name was given for both files of a pair, so one with a single array need not have it.
    shares_dataset: bool = False
    # The time point may be meant for a raw image, so a mask need not have it.
    shares_time: bool = False
    # A TIFF's samples are wanted as numbers, however it says to show them.
    plain: bool = False
    # An image's channel is wanted, so a store's third axis is no depth unless the file says so.
    of_image: bool = False

    def indices(self, sizes: dict[str, int]) -> dict[str, int]:
        """The index on the axes "C" and "T", given the sizes of the axes that a file has."""
        times = sizes.get("T", 1)
        time = None if self.shares_time and times == 1 else self.time
        return {
            "C": _index(self.channel, sizes.get("C", 1), "channel", "--channel"),
            "T": _index(time, times, "time point", "--time"),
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
    # How many channels and time points the file has. The volume is one of each.
    channels = 1
    times = 1

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def geometry(self) -> Geometry:
        return self.layout.geometry

    def stated_geometry(self) -> Geometry:
        """The geometry. Raises `ImageError` if it has no spacing."""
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


class ImageFile(Volume):
    """Its size is known before it is decoded. As a volume, it is its first page."""

    pages = 1
    # Only a TIFF has one. Another format's resolution is a size for printing.
    header: TiffHeader | None = None
    # Which of red, green and blue to read alone.
    colour: int | None = None
    # As in `Selection`.
    plain = False

    def set_size(self, height: int, width: int, pixel_bits: int) -> None:
        self.height, self.width = height, width
        self.decoded_bytes = width * height * max(pixel_bits // 8, 1)
        self.layout = PLAIN_IMAGE._replace(shape=(1, height, width))

    @abstractmethod
    def picture(self, page: int = 0) -> Picture: ...

    def slabs(self, thickness: int, threads: int = 1) -> Iterator[Picture]:
        yield self.slice_at(0)

    def slice_at(self, index: int) -> Picture:
        picture = self.picture()
        if self.colour is None:
            return picture
        planes = np.atleast_3d(picture.samples)
        plane = planes[..., Selection(self.colour).indices({"C": planes.shape[2]})["C"]]
        return replace(picture, samples=np.ascontiguousarray(plane))


class Flat(Volume):
    """A volume that is one voxel thick along any axis, as an image. It takes over the volume."""

    def __init__(self, volume: Volume) -> None:
        stored = volume.layout
        if 1 not in stored.shape:
            raise ImageError("its shape is {shape}", FOR_A_VOLUME, "--3d", shape=stored.shape)
        thin = stored.shape.index(1)
        height, width = (size for axis, size in enumerate(stored.shape) if axis != thin)
        geometry = stored.geometry.as_sheet(thin).of_image()
        self.layout = stored._replace(
            shape=(1, height, width), geometry=geometry, ndim=2, stored=stored
        )
        self.file = self._volume = volume
        self.path, self.mark, self.notes = volume.path, volume.mark, volume.notes
        self.channels, self.times = volume.channels, volume.times
        self.decoded_bytes = volume.decoded_bytes * stored.shape[0]

    def slabs(self, thickness: int, threads: int = 1) -> Iterator[Picture]:
        yield self.slice_at(0)

    def slice_at(self, index: int) -> Picture:
        (whole,) = self._volume.slabs(self._volume.shape[0])
        samples = whole.samples
        return replace(whole, samples=samples.reshape(*self.shape[1:], *samples.shape[2:]))


def several_pages(count: int) -> ImageError:
    return ImageError(
        "has {count} pages", f"save each as a file, or {FOR_A_VOLUME}", "--3d", count=count
    )


def shape_of(axes: dict[str, int]) -> Shape:
    return axes.get("Z", 1), axes["Y"], axes["X"]
