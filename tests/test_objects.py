"""Labelling, listing and cleaning objects, against SciPy and scikit-image."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import measure

import gpucurve
from gpucurve.backends.cpu import CpuBackend
from gpucurve.core.bits import pack
from gpucurve.operations.objects.clean import Cleaning, clean_bits, clean_label_maps
from tests import oracles
from tests.oracles import grid
from tests.test_repairs import circle, fill_each_label, peak_bytes

CONNS = [4, 8, 6, 26]
OPPOSITE = {4: 8, 8: 4, 6: 26, 26: 6}
CLEANINGS = [
    {},
    {"min_size": 3, "max_hole": 2},
    {"clear_border": True, "max_hole": "all"},
    {"clear_border": True, "min_size": 2, "keep_largest": 3},
    {"keep_largest": 1, "max_hole": 10**30},
]


def axes(conn):
    return 2 if conn in (4, 8) else 3


def label_maps(conn):
    """Sparse, blank, middling and dense."""
    rng, shape = np.random.default_rng(conn), (14, 67) if axes(conn) == 2 else (6, 7, 19)
    shares = [(0.88, 0.08, 0.04), (1, 0, 0), (0.35, 0.55, 0.1), (0.06, 0.04, 0.9)]
    return np.stack([rng.choice([0, 3, 700], shape, p=each) for each in shares]).astype(np.uint16)


def on_border(mask):
    return mask.sum() > mask[(slice(1, -1),) * mask.ndim].sum()


@pytest.mark.parametrize("min_size", [0, 3])
@pytest.mark.parametrize("conn", CONNS)
def test_label(run, conn, min_size):
    maps = label_maps(conn)
    for function, images in ((gpucurve.label, maps != 0), (gpucurve.label_labels, maps)):
        labels, count = run(function, images, conn, min_size=min_size, ndim=axes(conn))
        assert labels.dtype == np.int32
        for index, image in enumerate(images):
            numbers = oracles.label(image, conn)
            expected = oracles.label(
                image * (np.bincount(numbers.ravel()) >= min_size)[numbers], conn
            )
            assert np.array_equal(labels[index], expected)
            assert count[index] == expected.max()


def described(mask, conn, spacing):
    """The columns that scikit-image has."""
    (plain,), (scaled,) = (
        measure.regionprops(mask.astype(int), spacing=each) for each in (None, spacing)
    )
    euler = measure.euler_number(mask, oracles.RANKS[conn])
    row = {"touches_border": on_border(mask)}
    if mask.ndim == 3:
        names = "slice row column front top left back bottom right"
        row |= {"voxels": mask.sum(), "volume": scaled.area, "euler": euler}
    else:
        names = "row column top left bottom right"
        row |= {"area": scaled.area, "holes": 1 - euler}
        row |= {"major_axis": scaled.axis_major_length, "minor_axis": scaled.axis_minor_length}
        if spacing is None:
            row["perimeter"] = plain.perimeter_crofton
    return row | dict(zip(names.split(), (*plain.centroid, *plain.bbox), strict=True))


@pytest.mark.parametrize("holes", [False, True])
@pytest.mark.parametrize("per_label", [False, True])
@pytest.mark.parametrize(
    ("conn", "spacing", "min_size"),
    [(4, None, 0), (8, (2, 0.5), 2), (6, (3, 1, 0.5), 2), (26, None, 0)],
)
def test_objects(run, conn, spacing, min_size, per_label, holes):
    maps = label_maps(conn) if per_label else label_maps(conn) != 0
    if holes:
        maps[-1, ..., 2:4, 2:4] = maps[-1].max()
        maps[(-1, *(slice(1, 4),) * axes(conn))] = maps[-1].max()
        maps[(-1, *(2,) * axes(conn))] = 0
    rows = []
    for index, image in enumerate(maps):
        found = []
        for label in np.unique(image[image != 0]):
            mask = image == label
            numbers = oracles.numbered_holes(mask, conn)[0] if holes else oracles.label(mask, conn)
            found += [(numbers == number, label) for number in range(1, numbers.max() + 1)]
        found = [each for each in found if each[0].sum() >= min_size]
        for number, (mask, label) in enumerate(sorted(found, key=lambda each: each[0].argmax()), 1):
            row = {"image": index, "object": number} | ({"label": label} if per_label else {})
            rows.append(row | described(mask, OPPOSITE[conn] if holes else conn, spacing))
    function = gpucurve.objects_labels if per_label else gpucurve.objects
    options = {"holes": holes, "min_size": min_size, "spacing": spacing, "ndim": axes(conn)}
    table = run(function, maps, conn, **options)
    for name in rows[0]:
        expected = np.array([row[name] for row in rows], float)
        np.testing.assert_allclose(getattr(table, name), expected, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("function", [gpucurve.objects, gpucurve.objects_labels])
@pytest.mark.parametrize("holes", [False, True])
def test_no_objects(run, function, holes):
    assert {len(column) for column in run(function, np.zeros((3, 4)), holes=holes)} == {0}


@pytest.mark.parametrize(("step", "tolerance"), [(1, 0.01), (3, 0.03)])
def test_the_surface_of_a_ball(run, step, tolerance):
    z, y, x = np.ogrid[-30:31:step, -30:31, -30:31]
    table = run(gpucurve.objects, z**2 + y**2 + x**2 <= 30**2, spacing=(step, 1, 1), ndim=3)
    assert table.surface[0] == pytest.approx(4 * np.pi * 30**2, rel=tolerance)


def test_axes_stay_exact_far_along_a_row():
    image = np.zeros((1, 10**7), bool)
    image[0, : 9 * 10**6] = image[0, -3:] = True
    lengths = np.array([9e6, 3])
    expected = 4 * np.sqrt((lengths**2 - 1) / 12)
    np.testing.assert_allclose(gpucurve.objects(image).major_axis, expected, 1e-12)


def test_many_objects_stay_lean():
    image = np.zeros((1000, 1000), bool)
    image[::2, ::2] = True
    assert len(gpucurve.objects(image).area) == 250_000
    assert peak_bytes(gpucurve.objects, image) < 250 * 250_000


def drop(mask, conn, clear_border=False, min_size=0, keep_largest=None, max_hole=0):
    numbers, count = ndimage.label(mask, oracles.FOREGROUND[conn])
    parts = [numbers == number for number in range(1, count + 1)]
    parts = [part for part in parts if not (clear_border and on_border(part))]
    parts = sorted((part for part in parts if part.sum() >= min_size), key=lambda part: -part.sum())
    parts = parts[:keep_largest]
    return np.any([mask & False, *parts], axis=0), count - len(parts)


def holes_to_fill(mask, conn, options):
    limit = options.get("max_hole", 0)
    limit = mask.size if limit == "all" else min(limit, mask.size)
    return ndimage.label(
        oracles.fill_small_holes(mask, conn, limit) ^ mask, oracles.BACKGROUND[conn]
    )


@pytest.mark.parametrize("options", CLEANINGS, ids=str)
@pytest.mark.parametrize("conn", CONNS)
def test_clean(run, conn, options):
    masks, expected = label_maps(conn) != 0, []
    for mask in masks:
        kept, removed = drop(mask, conn, **options)
        holes, filled = holes_to_fill(kept, conn, options)
        expected.append((kept | (holes > 0), filled, removed))
    pixels, *counts = zip(*expected, strict=True)
    assert np.array_equal(run(gpucurve.clean, masks, conn, ndim=axes(conn), **options), pixels)
    cleaned = clean_bits(CpuBackend(), pack(masks), conn, Cleaning(**options), masks.shape[1])
    assert np.array_equal(cleaned[1:], counts)


@pytest.mark.parametrize("options", CLEANINGS, ids=str)
@pytest.mark.parametrize("conn", CONNS)
def test_clean_labels(run, conn, options):
    maps, expected = label_maps(conn), []
    for image in maps:
        kept = sum(label * drop(image == label, conn, **options)[0] for label in (3, 700))
        expected.append(fill_each_label(kept, lambda mask: holes_to_fill(mask, conn, options)))
    cleaned = run(gpucurve.clean_labels, maps, conn, ndim=axes(conn), **options)
    assert cleaned.dtype == maps.dtype
    assert np.array_equal(cleaned, expected)


def test_what_cleaning_labels_counts():
    labels = grid("1111111.2/1.131.1../1111111.3")
    how = Cleaning(max_hole=1, keep_largest=1)
    cleaned = clean_label_maps(CpuBackend(), np.stack([0 * labels, labels]), 8, how)
    assert np.array_equal(cleaned.pixels[1], grid("1111111.2/1113111../1111111.."))
    assert (cleaned.holes_filled.tolist(), cleaned.objects_removed.tolist()) == ([0, 2], [0, 1])


def test_a_gap_in_a_wall_still_gives_two(run):
    image = circle((80, 60), 4, 4, 25)
    image[5:54, 29] = True
    image[1:4, 70:73] = grid("###/#.#/###")
    image[28:31, 29] = image[28:31, 4] = False
    numbers = run(gpucurve.instances, image, close_gaps=3)
    assert (numbers[2, 71], numbers[29, 15], numbers[29, 45], numbers.max()) == (1, 2, 3, 3)
    assert np.array_equal(numbers > 0, gpucurve.segment(image, close_gaps=3))
    assert run(gpucurve.instances, image, close_gaps=3, max_hole=1000).max() == 3
    assert run(gpucurve.instances, image, close_gaps=3, max_hole=100).max() == 1
    cut = run(gpucurve.instances, image[15:], close_gaps=3, walls="top")
    assert (cut[14, 15], cut[14, 45]) == (1, 2)


def test_only_void_that_reaches_the_border_is_a_border(run):
    labels = np.zeros((12, 20), np.uint8)
    labels[:, :3] = labels[2:9, 10:17] = 255
    labels[4:7, 3:6], labels[3:8, 11:16] = 1, 2
    cleaned = run(gpucurve.clean_labels, labels, clear_border=True, ignore=255)
    assert np.array_equal(cleaned, np.where(labels == 1, 0, labels))
