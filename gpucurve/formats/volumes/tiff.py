"""TIFF stacks: plain pages, ImageJ's stacks and hyperstacks, and OME."""

import math
from typing import Any

import numpy as np

from gpucurve.core.errors import ImageError, damaged
from gpucurve.formats.calibration import ome_pixels
from gpucurve.formats.tiff import TiffFile, palette_of
from gpucurve.formats.volume import ImageFile, Layout, Selection, Volume
from gpucurve.formats.volumes.arrays import MOST_UNNAMED_CHANNELS
from gpucurve.formats.volumes.slices import pages_of
from gpucurve.formats.volumes.stored import StoredVolume, Voxels
from gpucurve.formats.volumes.streams import ByteSource

_TIFFFILES_IMAGEJ_VERSION = "1.11a"


def open_tiff(image: ImageFile, selection: Selection, ndim: int) -> Volume:
    """The volume takes over the open file."""
    assert isinstance(image, TiffFile)
    axes, notes = _stacked_axes(image, selection)
    sizes = axes | ({"C": image.channels} if image.channels > 1 else {})
    chosen, shape = selection.indices(sizes), (axes["Z"], image.height, image.width)
    layout = Layout("TIFF", shape, image.header.geometry(3), image.header)
    if ndim == 2:
        # An image has no depth, so any Z here is time, and this raises to ask for --time.
        selection.indices(sizes | ({"T": axes["Z"]} if axes["Z"] > 1 else {}))
        layout = image.layout
    volume: Volume
    if image.stored_pages < math.prod(axes.values()):
        volume = StoredVolume(layout, _voxels_after_one_page(image, axes), selection, image.mark)
        image.close()
    else:
        image.channel = chosen["C"]
        pages = _page_order(image.file, image.pages).reshape(tuple(axes.values()))
        wanted = pages[tuple(chosen.get(name, slice(None)) for name in axes)]
        volume = pages_of(image, layout, wanted.tolist())
    volume.path, volume.notes = image.path, notes
    volume.channels, volume.times = sizes.get("C", 1), sizes.get("T", 1)
    return volume


def has_planes(image: ImageFile, selection: Selection) -> bool:
    """Whether it is one image in several channels or at several times, and not a stack."""
    assert isinstance(image, TiffFile)
    axes = dict(image.axes)
    if image.channels > 1:
        axes["C"] = image.channels
    is_asked = selection.channel is not None or selection.time is not None
    has_channels = "C" in axes and not _is_plain_array(image.file, axes["C"])
    return bool(axes) and axes.keys() <= {"C", "T"} and (is_asked or has_channels)


def _stacked_axes(image: TiffFile, selection: Selection) -> tuple[dict[str, int], tuple[str, ...]]:
    """The axes that the pages run through, of Z, C and T and the slowest first, and any notes."""
    file, pages, stacked = image.file, image.pages, image.axes
    if file.is_ome and len(file.series) > 1:
        raise ImageError(
            "holds {count} OME series",
            "save each as a file, as `bfconvert -series N` does",
            count=len(file.series),
        )
    if pages == image.channels == 1 and file.pages.first.axes == "SYX" and not image.mark:
        raise ImageError(
            "its planes are stored as colours, not slices", "save with photometric='minisblack'"
        )
    # tifffile falls back on the pages that are left, if an ImageJ file is cut.
    if (file.imagej_metadata or {}).get("images", 1) > pages:
        raise damaged("cut short")
    axes = {(name if name in "CT" else "Z"): size for name, size in stacked}
    is_whole = math.prod(axes.values()) == pages
    is_doubled = len(axes) < len(stacked) or ("C" in axes and image.channels > 1)
    if is_doubled or (not is_whole and axes.keys() - {"Z"}):
        raise ImageError(
            "its pages are not only slices ({axes})",
            "save one channel at one time, as ZYX",
            axes=", ".join(f"{name}={size}" for name, size in stacked),
        )
    # A file that was written a slice or a slab at a time has a series for each.
    if not is_whole:
        return {"Z": pages}, ()
    if "Z" in axes:
        return axes, ()
    if "T" in axes and selection.time is None:
        axes = {("Z" if name == "T" else name): size for name, size in axes.items()}
        return axes, ("its time points are taken as slices",)
    if list(axes) == ["C"] and selection.channel is None and _is_plain_array(file, axes["C"]):
        return {"Z": axes["C"]}, ("its unnamed channels are taken as slices",)
    if list(axes) == ["C"] and selection.channel is None:
        raise ImageError(
            "has {count} channels of one slice",
            f"choose one with --channel, from 0 to {axes['C'] - 1}; if they are slices, save it "
            "with tifffile's metadata={'axes': 'ZYX'}, or use ImageJ's Re-order Hyperstack",
            "--channel",
            count=axes["C"],
        )
    return {"Z": 1, **axes}, ()


def _is_plain_array(file: Any, channels: int) -> bool:
    """Whether the channels are really slices, which tifffile calls channels unless it is told."""
    if channels <= MOST_UNNAMED_CHANNELS:
        return False
    if file.is_ome:
        is_named = ome_pixels(file.ome_metadata).find("{*}Channel[@Name]") is not None
        return file.pages.first.software.startswith("tifffile") and not is_named
    fields = file.imagej_metadata or {}
    is_named = fields.get("mode") == "composite" or "Labels" in fields or "LUTs" in fields
    return fields.get("ImageJ") == _TIFFFILES_IMAGEJ_VERSION and not is_named


def _page_order(file: Any, count: int) -> Any:
    """The page of each plane. OME may store its planes in any order."""
    if not file.is_ome or len(file.series[0]) != count:
        return np.arange(count)
    planes = list(file.series[0])
    if any(plane is None for plane in planes):
        raise ImageError("some of its planes are missing, or lie in other files", "save it as one")
    return np.argsort(np.argsort([plane.index for plane in planes]))


def _voxels_after_one_page(image: TiffFile, axes: dict[str, int]) -> Voxels:
    """Past 4 GB, ImageJ describes only the first slice, and the others follow it."""
    file = image.file
    page, offset = file.pages.first, file.series[0].dataoffset
    if offset is None or file.is_ome or page.axes.lstrip("Z") not in ("YX", "YXS"):
        raise ImageError(
            "its slices do not each have a page in it", "save it with a page for each slice"
        )
    axes = {**axes, "Y": page.imagelength, "X": page.imagewidth}
    if page.samplesperpixel == 3:
        axes["S"] = 3
    elif page.samplesperpixel > 1:
        raise ImageError("has several channels that are not colours", "save each as a file")
    dtype = page.dtype.newbyteorder(file.byteorder)
    palette = None if image.plain else palette_of(page)
    return Voxels(ByteSource(image.path), offset, dtype, axes, image.scaling, palette)
