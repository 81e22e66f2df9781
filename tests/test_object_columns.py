"""Shapes, neighbours and intensities of objects, against scikit-image and SciPy's convex hull."""

import itertools

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import ConvexHull, distance
from skimage.measure import regionprops

import gpucurve
from tests import oracles
from tests.oracles import grid
from tests.test_objects import axes, label_maps

SHAPES = "diameter feret_max feret_min solidity circularity eccentricity orientation neighbours"
STATISTICS = ("mean", "std", "min", "max", "sum")


def blobs():
    """Three classes of smooth, touching shapes."""
    fields = np.random.default_rng(1).normal(size=(4, 2, 40, 70))
    return ndimage.gaussian_filter(fields, (0, 0, 3, 3)).argmax(axis=0).astype(np.uint8)


def regions(maps, conn):
    """Each object's map of numbers, and its own number."""
    for image in maps:
        numbers = oracles.label(image, conn)
        yield from ((numbers, number) for number in range(1, numbers.max() + 1))


def neighbours(numbers, number):
    beside = numbers[ndimage.binary_dilation(numbers == number)]
    return len(set(beside.tolist()) - {0, number})


def hull_columns(mask, spacing):
    corners = np.argwhere(mask)[:, None] + list(itertools.product((0, 1), repeat=2))
    hull = ConvexHull(corners.reshape(-1, 2) * spacing)
    points = hull.points[hull.vertices]
    widths = np.ptp(points @ hull.equations[:, :2].T, axis=0)
    solidity = mask.sum() * np.prod(spacing) / hull.volume
    return distance.pdist(points).max(), widths.min(), solidity


@pytest.mark.parametrize(("conn", "spacing"), [(8, (1, 1)), (4, (0.5, 1.7))])
@pytest.mark.parametrize("make", [blobs, lambda: label_maps(8)[..., :20]], ids=["blobs", "noise"])
def test_shapes(run, make, conn, spacing):
    maps = make()
    table = run(gpucurve.objects_labels, maps, conn, spacing=spacing, columns="all")
    assert table._fields[-8:] == tuple(SHAPES.split())
    rows = []
    for numbers, number in regions(maps, conn):
        (found,) = regionprops((numbers == number).astype(int), spacing=spacing)
        hull = hull_columns(numbers == number, spacing)
        rows.append((found.equivalent_diameter_area, *hull, found.eccentricity, found.orientation))
        assert table.neighbours[len(rows) - 1] == neighbours(numbers, number)
    *lengths, eccentricity, orientation = np.transpose(rows)
    np.testing.assert_allclose(table[-8:-4], lengths)
    np.testing.assert_allclose(table.eccentricity, eccentricity, atol=1e-6)
    np.testing.assert_allclose(table.circularity, 4 * np.pi * table.area / table.perimeter**2)
    # A half turn is the same axis, and rounding decides the axis of a shape that has none.
    assert abs(np.sin(table.orientation - orientation))[eccentricity > 1e-6].max() < 1e-6


def test_orientations_of_symmetric_shapes(run):
    mask = grid("###.#.#...#.##/....#..#.#..##")
    expected = [each.orientation for each in regionprops(oracles.label(mask, 8))]
    assert run(gpucurve.objects, mask, columns=["orientation"]).orientation.tolist() == expected


def test_volumes(run):
    maps, spacing = label_maps(6), (2, 1, 0.5)
    table = run(gpucurve.objects_labels, maps, 6, spacing=spacing, ndim=3, columns="all")
    assert table._fields[-3:] == ("diameter", "sphericity", "neighbours")
    assert table.neighbours.tolist() == [neighbours(*each) for each in regions(maps, 6)]
    np.testing.assert_allclose(np.pi / 6 * table.diameter**3, table.voxels)
    z, y, x = np.ogrid[-12:13:2, -12:13, -12:12.5:0.5]
    ball = run(gpucurve.objects, z**2 + y**2 + x**2 < 11**2, spacing=spacing, ndim=3, columns="all")
    assert (ball.diameter[0], ball.sphericity[0]) == pytest.approx((22, 1), rel=0.02)


@pytest.mark.parametrize(
    ("conn", "dtype", "channels"),
    [(8, "u2", ()), (8, ">u2", (1,)), (4, "f2", (3,)), (26, "i8", (2,)), (8, "?", ())],
)
def test_intensities(run, conn, dtype, channels):
    maps = label_maps(conn)
    raw = np.random.default_rng(0).integers(-900, 900, maps.shape + channels).astype(dtype)
    table = run(gpucurve.objects_labels, maps, conn, ndim=axes(conn), intensity=raw)
    raw = raw.reshape(*maps.shape, -1).astype(float)
    inside = [
        raw[image][numbers == number]
        for image, (numbers, number) in zip(table.image, regions(maps, conn), strict=True)
    ]
    for name, channel in itertools.product(STATISTICS, range(raw.shape[-1])):
        found = getattr(table, f"intensity_{name}" + f"_{channel}" * (raw.shape[-1] > 1))
        np.testing.assert_allclose(found, [getattr(np, name)(each[:, channel]) for each in inside])


def test_a_small_spread_survives_and_nan_shows(run):
    raw = np.array([[1e9, 1e9 + 1, 0, np.nan, 1]])
    table = run(lambda mask, raw: gpucurve.objects(mask, intensity=raw), grid("##.##"), raw)
    assert table.intensity_std[0] == 0.5
    assert np.isnan([column[1] for column in table[-5:]]).all()


def test_the_holes_of_labels_are_measured_where_they_lie(run):
    labels = grid("2222222.../2111112111/21...121.1/2111112111/2222222...")
    raw = np.arange(labels.size).reshape(labels.shape)
    table = run(gpucurve.objects_labels, labels, holes=True, columns="feret_max", intensity=raw)
    assert table.label.tolist() == [2, 1, 1]
    assert table.intensity_mean.tolist() == [23, 23, 28]
    np.testing.assert_allclose(table.feret_max**2, [34, 10, 2])


@pytest.mark.parametrize("shape", [(3, 4), (0, 3, 4)])
def test_no_objects_have_every_column(run, shape):
    table = run(gpucurve.objects_labels, np.zeros(shape), columns="all", intensity=np.ones(shape))
    assert [len(column) for column in table] == [0] * 28


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"columns": ["feret"]}, "columns takes all, or any of diameter, feret_max.*not 'feret'"),
        ({"columns": "solidity", "ndim": 3}, "diameter, sphericity, neighbours, not 'solidity'"),
        ({"intensity": np.ones((3, 2, 3, 4))}, r"intensity must have shape \(2, 3, 4\)"),
        ({"intensity": np.ones((2, 3, 4), complex)}, "intensity must hold real numbers"),
    ],
)
def test_wrong_options_name_their_keyword(options, cause):
    with pytest.raises(ValueError, match=cause):
        gpucurve.objects(np.ones((2, 3, 4)), **options)


def test_measuring_a_volume_names_the_function_for_it():
    for function in (gpucurve.measure, gpucurve.measure_labels):
        with pytest.raises(ValueError, match="call `measure_volume") as error:
            function(np.ones((2, 3, 4)), ndim=3)
        assert hasattr(gpucurve, str(error.value).split("`")[1].split("(")[0])
