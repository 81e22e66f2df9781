"""The tables that `objects` returns. Each field has one entry for each object."""

from typing import NamedTuple, TypeAlias

from gpucurve.core.arrays import Array


class Objects(NamedTuple):
    """Of masks."""

    image: Array
    object: Array
    area: Array
    holes: Array
    perimeter: Array
    row: Array
    column: Array
    top: Array
    left: Array
    bottom: Array
    right: Array
    major_axis: Array
    minor_axis: Array
    touches_border: Array


class LabelObjects(NamedTuple):
    """Of label maps."""

    image: Array
    object: Array
    label: Array
    area: Array
    holes: Array
    perimeter: Array
    row: Array
    column: Array
    top: Array
    left: Array
    bottom: Array
    right: Array
    major_axis: Array
    minor_axis: Array
    touches_border: Array


class VolumeObjects(NamedTuple):
    """Of volumes."""

    image: Array
    object: Array
    voxels: Array
    volume: Array
    euler: Array
    surface: Array
    slice: Array
    row: Array
    column: Array
    front: Array
    top: Array
    left: Array
    back: Array
    bottom: Array
    right: Array
    touches_border: Array


class VolumeLabelObjects(NamedTuple):
    """Of labelled volumes."""

    image: Array
    object: Array
    label: Array
    voxels: Array
    volume: Array
    euler: Array
    surface: Array
    slice: Array
    row: Array
    column: Array
    front: Array
    top: Array
    left: Array
    back: Array
    bottom: Array
    right: Array
    touches_border: Array


ObjectTable: TypeAlias = Objects | LabelObjects | VolumeObjects | VolumeLabelObjects
