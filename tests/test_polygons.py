"""`outlines` and `rasterize`, against SciPy, shapely and GDAL."""

import numpy as np
import pytest
import rasterio.features
import shapely
from scipy import ndimage

import gpucurve
from gpucurve.operations.polygons.crossings import self_crossings
from gpucurve.operations.polygons.rasterize import Cover, polygons_of
from gpucurve.operations.polygons.rings import Rings


def label_maps(seed=0):
    """Noise, blobs, nested holes and corners that touch, with objects on every border."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[-9:10, -11:12]
    square, diamond = np.maximum(abs(y), abs(x)), abs(y) + abs(x)
    yield from (square % 3, square % 2 * 2, (diamond % 3 == 0) * 3, (x + y) % 2 + 1, 0 * x)
    yield np.array([[1, 2, 0, 2]])
    for density in (0.3, 0.55, 0.7, 0.9):
        shape = rng.integers(8, 30, 2)
        yield (rng.random(shape) < density) * rng.choice([1, 2, 300], shape, p=[0.9, 0.05, 0.05])
        yield np.digitize(ndimage.gaussian_filter(rng.normal(size=shape), 1.2), [-0.15, 0.3])


def geometry(polygons):
    return shapely.MultiPolygon([(rim, holes) for rim, *holes in polygons])


def by_gdal(geometries, shape, **options):
    burnt = [(each, number) for number, each in enumerate(geometries, 1)]
    return rasterio.features.rasterize(burnt, shape, dtype="int32", **options)


@pytest.mark.parametrize("conn", [4, 8])
def test_outlines_are_valid_and_hold_each_objects_pixels(run, conn):
    masks = np.random.default_rng(conn).random((3, 14, 17)) < [[[0.45]], [[0]], [[0.75]]]
    table = run(gpucurve.outlines, masks, conn)
    assert set(table.image) == {0, 2}
    for image in (0, 2):
        numbers, count = ndimage.label(masks[image], np.ones((3, 3)) if conn == 8 else None)
        own = np.flatnonzero(table.image == image)
        shapes = [geometry(table.polygons[each]) for each in own]
        assert table.object[own].tolist() == list(range(1, count + 1))
        assert shapely.is_valid(shapes).all()
        assert shapely.area(shapes).tolist() == table.area[own].tolist()
        assert (by_gdal(shapes, numbers.shape) == numbers).all()


def test_labels_are_traced_alone_and_small_objects_left_out(run):
    labels = np.array([[5, 5, 5, 0, 2], [5, 9, 5, 0, 2], [5, 5, 5, 7, 0]], np.uint8)
    table = run(gpucurve.outlines_labels, labels, min_size=2)
    assert (table.label.tolist(), table.area.tolist()) == ([5, 2], [8, 2])
    assert geometry(table.polygons[0]).equals(shapely.box(0, 0, 3, 3) - shapely.box(1, 1, 2, 2))


@pytest.mark.parametrize("conn", [4, 8])
def test_rasterize_undoes_outlines(conn):
    for labels in label_maps():
        table = gpucurve.outlines_labels(labels, conn)
        assert (gpucurve.rasterize(table.polygons, labels.shape, table.label) == labels).all()


@pytest.mark.parametrize("distance", [0.8, 3])
def test_simplifying_keeps_every_ring_within_the_distance(distance):
    saved = 0
    for labels in label_maps():
        exact = gpucurve.outlines_labels(labels).polygons
        simpler = gpucurve.outlines_labels(labels, simplify=distance).polygons
        for before, after in zip(exact, simpler, strict=True):
            assert geometry(after).is_valid
            for one, other in zip(sum(before, []), sum(after, []), strict=True):  # noqa: RUF017
                if len(other) < len(one):
                    lines = shapely.LineString(one), shapely.LineString(other)
                    assert shapely.hausdorff_distance(*lines, densify=0.2) <= distance + 1e-9
                    saved += len(one) - len(other)
    assert saved > 500


def test_rasterize_gives_gdals_pixels_and_counts_the_overlap():
    rng, shape = np.random.default_rng(0), (33, 41)
    for _ in range(40):
        # Whole coordinates put centres on slanting edges. Most rings cross themselves.
        rings = [rng.uniform(-10, 50, (count, 2)).round(rng.choice([0, 3])) for count in (3, 5, 8)]
        polygons = list(map(shapely.Polygon, rings))
        assert (gpucurve.rasterize(rings, shape) == by_gdal(polygons, shape)).all()
        flat = Rings.of([[[ring]] for ring in rings])
        layers = sum(by_gdal([each], shape) for each in polygons)
        assert Cover.inside(flat, *shape).overlap() == (layers > 1).sum()
        crossing = np.flatnonzero(~shapely.is_simple(polygons))
        assert set(self_crossings(flat)[1]) == set(crossing)


@pytest.mark.parametrize("sign", [1, -1])
def test_level_edges_through_centres_points_and_lines_are_gdals(sign):
    rng, shape, turned = np.random.default_rng(1), (17, 21), rasterio.Affine.scale(1, sign)
    for _ in range(40):
        boxes = [shapely.box(*(rng.integers(-4, 44, 4) / 2)) for _ in range(3)]
        points = rng.uniform(-30, 50, (8, 2)).round(rng.choice([0, 2]))
        shapes = [(boxes[0].envelope | boxes[1].envelope) - boxes[2].envelope]
        shapes += [shapely.LineString(points), shapely.MultiPoint(points / 3)]
        shapes = [each for each in shapes if not each.is_empty]
        rings = Rings.of([polygons_of(each.__geo_interface__) for each in shapes])
        ours = Cover.inside(rings, *shape, sign < 0).paint(np.arange(1, len(shapes) + 1))
        on_map = shapely.transform(shapes, lambda xy: xy * (1, sign))
        assert (ours == by_gdal(on_map, shape, transform=turned)).all()
        assert not len(self_crossings(rings)[1])


def test_rasterize_takes_every_nesting():
    rim, hole = [(0, 0), (3, 0), (3, 3), (0, 3)], [(1, 1), (2, 1), (2, 2), (1, 2)]
    as_json = {"type": "Polygon", "coordinates": [rim, hole]}
    for ring in ([rim, hole], [[rim, hole]], shapely.Polygon(rim, [hole]), as_json):
        assert gpucurve.rasterize([[], ring], (2, 4)).tolist() == [[2, 2, 2, 0], [2, 0, 2, 0]]
    # The polygons of one shape are united, and do not cancel.
    assert gpucurve.rasterize([[[rim], [hole]]], (3, 3), True).all()
    assert gpucurve.rasterize([], (1, 2)).tolist() == [[0, 0]]
    for wrong in ([(0, 0), (1, np.nan), (1, 1)], [0, 0, 3, 0, 3, 3]):
        with pytest.raises(ValueError, match=r"must be \(x, y\)"):
            gpucurve.rasterize([wrong], (3, 3))


@pytest.mark.parametrize(
    ("ring", "expected"),
    [
        ([(0, 0), (4, 4), (4, 0), (0, 4)], [[2, 2]]),
        ([(2, 2), (4, 4), (4, 0), (2, 2), (0, 4), (0, 0)], [[2, 2]]),
        ([(0, 0), (2, 2), (4, 0), (4, 4), (2, 2), (0, 4)], []),
        ([(0, 0), (4, 0), (6, 0), (4, 0), (4, 0), (4, 4)], []),
    ],
)
def test_to_touch_or_double_back_is_not_to_cross(ring, expected):
    assert self_crossings(Rings.of([[[np.array(ring)]]]))[0].tolist() == expected
