import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

import gpucurve
from tests import oracles
from tests.oracles import grid


def circle(size, left, top, radius):
    image = Image.new("1", size)
    ImageDraw.Draw(image).ellipse((left, top, left + 2 * radius, top + 2 * radius), outline=1)
    return np.array(image)


def close_gaps(image, conn, radius):
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    disc = x**2 + y**2 <= radius**2
    grown = ndimage.binary_dilation(image, disc)
    return oracles.fill(
        ndimage.binary_dilation(oracles.fill(grown, conn) ^ grown, disc) | image, conn
    )


@pytest.mark.parametrize("conn", [4, 8])
@pytest.mark.parametrize("limit", [0, 1, 3, 40, 10**30])
def test_max_hole(run, conn, limit):
    images = oracles.noise((25, 130), [0.2, 0.45, 0.62, 0.9])
    expected = [oracles.fill_small_holes(image, conn, min(limit, 10**6)) for image in images]
    assert np.array_equal(run(gpucurve.segment, images, conn=conn, max_hole=limit), expected)


def test_a_gap_anywhere_in_a_circle(run):
    whole = circle((100, 100), 10, 10, 40)
    points = np.argwhere(whole)
    points = points[np.argsort(np.arctan2(*(points - 50).T))]
    broken = np.repeat(whole[None], len(points), axis=0)
    for index, image in enumerate(broken):
        image[tuple(np.roll(points, -index, axis=0)[:3].T)] = False
    broken = broken[:: 9 if run.name == "emulator" else 1]

    disc = oracles.fill(whole, 8)
    masks = run(gpucurve.segment, broken, close_gaps=3)
    assert not run(gpucurve.segment, broken, region="inside").any()
    assert ((masks & disc).sum(axis=(1, 2)) / (masks | disc).sum(axis=(1, 2))).min() >= 0.97


def test_close_circles_stay_apart(run):
    image = circle((180, 100), 5, 10, 40) | circle((180, 100), 88, 10, 40)
    assert oracles.objects(run(gpucurve.segment, image, close_gaps=3), 8) == 2


@pytest.mark.parametrize("radius", [1, 2, 5])
@pytest.mark.parametrize("method", ["fill", "coloring"])
def test_closing_gaps_follows_its_definition(run, method, radius):
    images = oracles.noise((60, 130), [0.01, 0.05, 0.2])
    masks = run(gpucurve.segment, images, method, 8, close_gaps=radius)
    assert np.array_equal(masks, [close_gaps(image, 8, radius) for image in images])
    assert (masks >= [oracles.fill(image, 8) for image in images]).all()


def test_max_hole_sizes_the_repaired_hole(run):
    image = circle((100, 50), 3, 3, 8) | circle((100, 50), 40, 3, 20)
    image[3] = False
    masks = run(gpucurve.segment, image, close_gaps=5, max_hole=300)
    assert masks[11, 11]
    assert not masks[23, 60]


@pytest.mark.parametrize(("turns", "side"), list(enumerate(["top", "left", "bottom", "right"])))
def test_walls(run, turns, side):
    cup = np.rot90(grid(".#...#./.#...#./..###../......."), turns)
    assert run(gpucurve.segment, cup).sum() == 7
    assert run(gpucurve.segment, cup, walls=side).sum() == 13


def test_walls_meet_at_a_corner_and_take_part_in_gaps(run):
    corner = np.zeros((40, 64), bool)
    corner[2:21, 20] = corner[20, :21] = True
    assert not run(gpucurve.segment, corner, walls="top,left")[5, 5]
    assert (
        run(gpucurve.segment, corner, walls=["left", "top"], close_gaps=1)[:20, :20].mean() > 0.99
    )
    assert not run(gpucurve.segment, corner & False, walls="top,left,right").any()


def fill_each_label(labels, fill):
    """The smallest hole wins, and then the smallest label."""
    claims = []
    for label in np.unique(labels[labels != 0]):
        hole, count = fill(labels == label)
        claims += [((hole == each).sum(), label, hole == each) for each in range(1, count + 1)]
    result = labels.copy()
    for _, label, where in sorted(claims, key=lambda claim: claim[:2], reverse=True):
        result[where & (labels == 0)] = label
    return result


def test_labels_fill_their_own_holes(run):
    assert np.array_equal(
        run(gpucurve.segment_labels, grid("11122/1.122/11122")), grid("11122/11122/11122")
    )
    assert not run(gpucurve.segment_labels, np.zeros((3, 3), int)).any()


@pytest.mark.parametrize("repairs", [{}, {"close_gaps": 1}])
def test_the_innermost_label_wins(run, repairs):
    labels, expected = np.zeros((2, 40, 40), np.uint16)
    for depth, label in enumerate([7, 300, 7, 2]):
        box = (slice(1 + 4 * depth, 39 - 4 * depth),) * 2
        labels[box] = expected[box] = label
        labels[box][1:-1, 1:-1] = 0
    assert np.array_equal(run(gpucurve.segment_labels, labels, **repairs), expected)


@pytest.mark.parametrize("conn", [4, 8])
@pytest.mark.parametrize(
    "repairs", [{}, {"max_hole": 60}, {"close_gaps": 2}, {"walls": "top,left,right"}], ids=str
)
def test_labels_equal_a_loop_over_labels(run, conn, repairs):
    rng, canvas = np.random.default_rng(conn), Image.new("I", (150, 110))
    for label in rng.integers(1, 20, 40).tolist():
        x, y, width, height = rng.integers([-10, -10, 4, 4], [140, 100, 49, 49]).tolist()
        draw = ImageDraw.Draw(canvas)
        (draw.ellipse if label % 2 else draw.rectangle)(
            (x, y, x + width, y + height), outline=label
        )
    labels = np.array(canvas)

    def holes(mask):
        inside = gpucurve.segment(mask, conn=conn, region="inside", **repairs)
        return ndimage.label(inside, oracles.BACKGROUND[conn])

    expected = fill_each_label(labels, holes)
    assert (expected != labels).any()
    assert np.array_equal(run(gpucurve.segment_labels, labels, conn, **repairs), expected)
