"""The functions on label maps, beside loops over each label's box."""

from collections.abc import Iterator
from functools import cache, partial

import cc3d
import families
import numpy as np
import peers
from cases import Case, are_same, fields, our
from scipy import ndimage

import gpucurve


def crops(labels: np.ndarray) -> Iterator[tuple[int, tuple[slice, ...], np.ndarray]]:
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if box:
            yield label, box, (labels[box] == label).view(np.uint8)


def measure(labels: np.ndarray) -> list[tuple[float, ...]]:
    return [peers.measure(mask) for _, _, mask in crops(labels)]


def errors(pair: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """The errors in objects and holes, but no Dice, which is less than we compute."""
    counts = np.zeros((2, max(pair[0].max(), pair[1].max()) + 1, 2), int)
    for side, labels in enumerate(pair):
        for label, _, mask in crops(labels):
            counts[side, label] = peers.contours(mask)
    return abs(counts[0] - counts[1])[counts.any(axis=(0, 2))]


def fill(labels: np.ndarray) -> np.ndarray:
    filled = labels != 0
    for _, box, mask in crops(labels):
        filled[box] |= peers.flood_fill(mask)
    return filled


def clean(labels: np.ndarray) -> np.ndarray:
    cleaned = np.zeros_like(labels)
    for label, box, mask in crops(labels):
        cleaned[box][peers.clean(mask)] = label
    return cleaned


def label_cases(side: int, count: int, seed: int) -> Iterator[Case]:
    size, loop = f"{count} labels, {side}²", "OpenCV on each box"
    cells = cache(partial(families.cells, side, count, seed))
    agree = fields("objects", "holes", "euler", "area", "perimeter")
    yield Case(f"measure_labels, {size}", cells, our("measure_labels"), {loop: measure}, agree)
    yield Case(
        f"compare_labels, {size}",
        lambda: (cells(), np.roll(cells(), 2, axis=0)),
        lambda pair: gpucurve.compare_labels(*pair)[1],
        {loop: errors},
        fields("objects_error", "holes_error"),
    )
    rings = partial(families.cells, side, count, seed, outlines=True)
    for name, make in (("cells", cells), ("outlines", rings)):
        yield Case(
            f"segment_labels, {name}, {size}",
            make,
            our("segment_labels", conn=8),
            {loop: fill},
            lambda ours, theirs: are_same(ours != 0, theirs),
        )
    dust = partial(cc3d.dust, threshold=peers.MIN_SIZE, connectivity=8)
    ours = our("clean_labels", min_size=peers.MIN_SIZE)
    yield Case(f"clean_labels, {size}", cells, ours, {loop: clean, "cc3d.dust": dust})
    yield Case(
        f"label_labels, {size}",
        cells,
        our("label_labels"),
        {"cc3d": partial(cc3d.connected_components, connectivity=8)},
        lambda ours, theirs: are_same(ours.labels, theirs),
    )

    def statistics(labels: np.ndarray) -> np.ndarray:
        return cc3d.statistics(cc3d.connected_components(labels, connectivity=8), True)

    yield Case(
        f"objects_labels, {size}",
        cells,
        our("objects_labels"),
        {"cc3d.statistics": statistics},
        lambda ours, theirs: are_same(ours.area, theirs["voxel_counts"][1:]),
    )
