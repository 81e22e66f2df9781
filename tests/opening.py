"""Short ways to find and open the files that a test has made."""

from gpucurve.files.existing import inspect
from gpucurve.files.finding import walk
from gpucurve.files.volumes import walk_volumes
from gpucurve.formats.items import open_item


def open_volume(path, *options):
    return open_item(path, 3, *options)


def read_picture(path, max_pixels, compiled=False):
    with open_item(path, 2, max_pixels=max_pixels, use_numba=compiled) as image:
        return image.slice_at(0)


def read_mark(path, kind="labels"):
    return inspect(path, kind)


def find_images(paths, skip=()):
    return [group for group in walk(paths, skip) if group.names]


def find_volumes(paths, skip=()):
    return [group for group in walk_volumes(paths, skip) if group.names]
