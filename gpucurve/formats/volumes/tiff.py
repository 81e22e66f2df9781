"""TIFF stacks: plain pages, ImageJ's stacks and hyperstacks, and OME."""

import math
from typing import Any

import numpy as np
import tifffile

from gpucurve.core.errors import ImageError, damaged, library_errors
from gpucurve.formats.calibration import Calibration, calibration_of, ome_pixels
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.marks import MARK_TAG, marked_text
from gpucurve.formats.opening import ImageFile
from gpucurve.formats.volumes.slices import Pages
from gpucurve.formats.volumes.stored import StoredVolume, Voxels
from gpucurve.formats.volumes.streams import ByteSource
from gpucurve.formats.volumes.tiff_writing import TiffHeader
from gpucurve.formats.volumes.volume import Layout, Selection, Volume

# Unless told its axes, tifffile calls the first one channels. More than this many that have no
# names or colours are taken for such a plain stack.
MOST_UNNAMED_CHANNELS = 16
_TIFFFILES_IMAGEJ_VERSION = "1.11a"


def open_tiff(image: ImageFile, selection: Selection, max_pixels: int) -> Volume:
    """`image` is the same file, open for decoding its pages."""
    with tifffile.TiffFile(image.path, _multifile=False) as file:
        header = TiffHeader(bool(file.is_ome), calibration_of(file))
        axes, notes = _stacked_axes(file, image.pages, selection)
        shape = (axes["Z"], image.height, image.width)
        geometry = header.calibration.of_volume() if header.calibration else Geometry()
        layout = Layout("TIFF", shape, geometry, header)
        mark = _mark_of(file)
        volume: Volume
        if len(file.pages) < math.prod(axes.values()):
            volume = StoredVolume(layout, _voxels_after_one_page(file, axes), selection, mark)
            volume.paths = [image.path]
            image.close()
        else:
            chosen = selection.indices(axes)
            pages = _page_order(file, image.pages).reshape(tuple(axes.values()))
            wanted = pages[tuple(chosen.get(name, slice(None)) for name in axes)]
            volume = Pages(image, layout, wanted.tolist(), max_pixels, mark)
    volume.notes += notes
    volume.channels, volume.times = axes.get("C", 1), axes.get("T", 1)
    return volume


def calibration_in(path: str) -> Calibration | None:
    with library_errors(), tifffile.TiffFile(path) as file:
        return calibration_of(file)


def _mark_of(file: Any) -> str:
    text = str(file.pages.first.tags.valueof(MARK_TAG, ""))
    return marked_text(text.encode())


def _stacked_axes(
    file: Any, pages: int, selection: Selection
) -> tuple[dict[str, int], tuple[str, ...]]:
    """The axes that the pages run through, of Z, C and T and the slowest first, and any notes."""
    series = file.series[0]
    if file.is_ome and len(file.series) > 1:
        raise ImageError(
            "holds {count} OME series",
            "save each as a file, as `bfconvert -series N` does",
            count=len(file.series),
        )
    if series.axes == "SYX":
        raise ImageError(
            "its planes are stored as colours, not slices", "save with photometric='minisblack'"
        )
    stacked = [
        (name, size)
        for name, size in zip(series.axes, series.shape, strict=True)
        if name not in "YXS" and size > 1
    ]
    # tifffile falls back on the pages that are left, if an ImageJ file is cut.
    if (file.imagej_metadata or {}).get("images", 1) > pages:
        raise damaged("cut short")
    axes = {(name if name in "CT" else "Z"): size for name, size in stacked}
    is_whole = math.prod(axes.values()) == pages
    if len(axes) < len(stacked) or (not is_whole and axes.keys() - {"Z"}):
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


def _voxels_after_one_page(file: Any, axes: dict[str, int]) -> Voxels:
    """Past 4 GB, ImageJ describes only the first slice, and the others follow it."""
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
    palette = None
    if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
        palette = (page.colormap.T >> 8).astype(np.uint8)
    dtype = page.dtype.newbyteorder(file.byteorder)
    return Voxels(ByteSource(file.filehandle.path), offset, dtype, axes, palette=palette)
