"""Zarr, OME-Zarr and HDF5, which hold named arrays in chunks."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpucurve.core.arrays import Array
from gpucurve.formats.geometry import Geometry, converted, unit_named
from gpucurve.formats.input_files import require_data_file
from gpucurve.formats.volume import Layout, Selection, Volume, shape_of
from gpucurve.formats.volumes.arrays import ArrayVolume, chosen_dataset, library, named_axes
from gpucurve.formats.volumes.itk import ITK_SIGNS


def open_zarr(path: str, selection: Selection) -> Volume:
    """Of an OME-Zarr image, the finest level."""
    node = root = library("zarr", "Zarr").open(Path(path), mode="r")
    if not hasattr(root, "shape") and (selection.dataset or "multiscales" not in _ome(root)):
        node = root[chosen_dataset(list(_images_in(root)), selection)]
    if hasattr(node, "shape"):
        stated = getattr(node.metadata, "dimension_names", None)
        axes = _axes(node.shape, selection, stated or node.attrs.get("_ARRAY_DIMENSIONS", ()))
        return _volume(Layout("Zarr", shape_of(axes), Geometry()), node, axes, selection)

    image = _ome(node)["multiscales"][0]
    array = node[image["datasets"][0]["path"]]
    # Before version 0.4 an axis was only a name, and before 0.3 there were always these five.
    described = [
        each if isinstance(each, dict) else {"name": each} for each in image.get("axes", "tczyx")
    ]
    kinds = [each.get("type") or each["name"] for each in described]
    axes = named_axes(array.shape, selection, kinds)
    geometry = _ome_geometry(image, list(axes), [each.get("unit") for each in described])
    layout = Layout("Zarr", shape_of(axes), geometry, says_labels="image-label" in _ome(node))
    return _volume(layout, array, axes, selection)


def _read_zarr(array: Any, index: tuple[Any, ...]) -> Array:
    # Its threads would otherwise hold ten chunks at once, and keep their memory afterwards.
    with library("zarr", "Zarr").config.set({"async.concurrency": 1, "threading.max_workers": 1}):
        return np.asarray(array[index])


def _ome(group: Any) -> Any:
    """From version 0.5 on, OME's attributes lie under one key."""
    return group.attrs.get("ome", group.attrs)


def _images_in(group: Any) -> Iterator[str]:
    """The paths of arrays and of OME's images, but not of their levels."""
    has_levels = "multiscales" in _ome(group)
    for name, member in sorted(group.members()):
        if has_levels and name != "labels":
            continue
        if len(getattr(member, "shape", ())) > 1 or "multiscales" in _ome(member):
            yield member.path
        if not hasattr(member, "shape"):
            yield from _images_in(member)


def _ome_geometry(image: Any, names: list[str], units: list[str | None]) -> Geometry:
    steps = [
        step
        for each in (image["datasets"][0], image)
        for step in each.get("coordinateTransformations", ())
    ]
    if not steps:
        return Geometry()
    scale, shift = np.ones(len(names)), np.zeros(len(names))
    for step in steps:
        scale *= step.get("scale", 1)
        shift = shift * step.get("scale", 1) + step.get("translation", 0)
    along = [names.index(name) for name in "ZYX" if name in names]
    unit = unit_named(units[along[-1]])
    factors = [converted(1, unit_named(units[axis]), unit) for axis in along]
    # An image's depth has no size.
    sizes, corner = (np.pad(each[along] * factors, (3 - len(along), 0)) for each in (scale, shift))
    return Geometry.placed(np.diag(sizes)[:, ::-1], corner[::-1] if shift.any() else None, unit)


def open_hdf5(path: str, selection: Selection) -> Volume:
    """Smaller arrays, such as a spacing or a preview, may lie beside the one volume."""
    h5py = library("h5py", "HDF5")
    with ExitStack() as on_error:
        file = on_error.enter_context(h5py.File(path, "r"))
        names: list[str] = []
        file.visit_links(names.append)
        found = {name: each for name in names if isinstance(each := file.get(name), h5py.Dataset)}
        arrays = [
            name for name, each in found.items() if each.ndim > 1 and each.dtype.kind in "biuf"
        ]
        volumes = [name for name in arrays if found[name].ndim > 2 and not selection.dataset]
        array = file[chosen_dataset(volumes or arrays, selection)]
        _require_sources(array)
        stated = [each.label for each in array.dims]
        # These two attributes are ilastik's and Fiji's.
        if "axistags" in array.attrs:
            stated = [each["key"] for each in json.loads(array.attrs["axistags"])["axes"]]
        sizes = np.ravel(array.attrs.get("element_size_um", ()))
        geometry = Geometry.of_sizes([0, *sizes][-3:], "um") if len(sizes) in (2, 3) else Geometry()
        if array.name.startswith("/ITKImage/") and len(array.parent["Spacing"]) == 3:
            sizes, geometry = array.parent["Spacing"][()], _itk_geometry(array.parent)
        axes = _axes(array.shape, selection, stated, has_depth=len(sizes) == 3)
        volume = _volume(Layout("HDF5", shape_of(axes), geometry), array, axes, selection)
        volume.file = on_error.pop_all()
    return volume


def _itk_geometry(image: Any) -> Geometry:
    steps = image["Directions"][()] * image["Spacing"][()][:, None] * ITK_SIGNS
    return Geometry.placed(steps[::-1], image["Origin"][()] * ITK_SIGNS, "mm", is_anatomical=True)


def _require_sources(array: Any) -> None:
    """HDF5 gives blank voxels for any file of a virtual array that it cannot find."""
    folder = Path(array.file.filename).parent
    for source in array.virtual_sources() if array.is_virtual else ():
        # "." is the file itself, and "%b" stands for a number. The rest is HDF5's own search.
        name = source.file_name
        is_found = Path(name).is_file() or (folder / Path(name).name).is_file()
        if not (name == "." or "%" in name or is_found):
            require_data_file(str(folder / name))


def _axes(
    shape: Sequence[int], selection: Selection, stated: Sequence[object], has_depth: bool = False
) -> dict[str, int]:
    has_depth = has_depth or "z" in (str(name).lower() for name in stated)
    is_image = selection.of_image and not has_depth and sum(size > 1 for size in shape) == 3
    return named_axes(shape, selection, stated, 2 if is_image else 3)


def _volume(layout: Layout, array: Any, axes: dict[str, int], selection: Selection) -> Volume:
    chunk_depth = dict(zip(axes, array.chunks or (), strict=False)).get("Z", 1)
    read = partial(_read_zarr, array) if layout.format == "Zarr" else array.__getitem__
    return ArrayVolume(layout, read, array.dtype, axes, selection, chunk_depth)
