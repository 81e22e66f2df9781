import tracemalloc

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


@pytest.mark.parametrize("radius", [1, 2])
def test_closing_gaps_only_adds_to_the_plain_fill(run, radius):
    images = oracles.noise((30, 70), [0.01, 0.05, 0.2])
    masks = run(gpucurve.segment, images, conn=8, close_gaps=radius)
    assert np.array_equal(masks, gpucurve.segment(images, "coloring", 8, close_gaps=radius))
    assert np.array_equal(masks, [oracles.fill(mask, 8) for mask in masks])
    assert (masks >= images).all()
    assert (masks[2] != oracles.fill(images[2], 8)).any()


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
    "repairs",
    [
        {},
        {"max_hole": 60},
        {"close_gaps": 2},
        {"walls": "top,left,right"},
        {"walls": "bottom,right", "close_gaps": 2, "max_hole": 500},
    ],
    ids=str,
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


@pytest.mark.parametrize("function", [gpucurve.segment, gpucurve.segment_labels])
def test_max_hole_keeps_a_gap_on_the_border_closed(run, function):
    box = np.zeros((16, 20), bool)
    box[:10, 4:15] = True
    box[1:9, 5:14] = box[0, 9:11] = False
    repaired = run(function, box, close_gaps=1)
    assert repaired.sum() - box.sum() >= 72
    assert np.array_equal(run(function, box, close_gaps=1, max_hole=10**6), repaired)
    assert np.array_equal(run(function, box, close_gaps=1, max_hole=71), box)


@pytest.mark.parametrize("conn", [4, 8, 6, 26])
def test_noisy_labels_and_volumes(run, conn):
    ndim = 2 if conn in (4, 8) else 3
    shape, shares = ((20, 70), [0.2, 0.55, 0.25]) if ndim == 2 else ((7, 8, 30), [0.07, 0.88, 0.05])
    maps = np.random.default_rng(conn).choice(3, (2, *shape), p=shares)
    maps[1] = np.array([0, 2, 1])[maps[1]]
    expected = [
        fill_each_label(each, lambda mask: oracles.numbered_holes(mask, conn)) for each in maps
    ]
    assert (expected != maps).any()
    assert np.array_equal(run(gpucurve.segment_labels, maps, conn, ndim=ndim), expected)
    expected = [oracles.fill(each, conn) for each in maps == 1]
    assert np.array_equal(run(gpucurve.segment, maps == 1, conn=conn, ndim=ndim), expected)


def test_auto_connectivity_is_chosen_map_by_map(run):
    maps = np.stack([grid("333./3.3./333./...."), grid(".5../5.5./.5../....")])
    assert run(gpucurve.segment_labels, maps)[:, 1, 1].tolist() == [3, 5]


def peak_bytes(function, *arguments, **options):
    tracemalloc.start()
    try:
        function(*arguments, **options)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("repairs", [{}, {"close_gaps": 1}], ids=str)
def test_deeply_nested_labels_take_memory_in_proportion(repairs):
    def rings(size):
        depth = np.minimum(np.arange(size), np.arange(size)[::-1])
        depth = np.minimum.outer(depth, depth)
        return np.where(depth % 2, 0, depth + 1), depth // 2 * 2 + 1

    labels, expected = rings(200)
    assert np.array_equal(gpucurve.segment_labels(labels, **repairs), expected)
    assert peak_bytes(gpucurve.segment_labels, rings(800)[0], **repairs) < 125 * 800**2


def test_even_odd(run):
    image = np.zeros((60, 130), bool)
    expected = image.copy()
    for depth, (margin, width) in enumerate([(2, 1), (6, 3), (12, 1), (16, 2), (22, 1)]):
        outer, inner = (np.s_[at:-at, at : 70 - at] for at in (margin, margin + width))
        image[outer] = expected[outer] = True
        image[inner], expected[inner] = False, depth % 2 == 0
    # Outlines that cross are one stroke, so all three of their regions are one crossing in.
    crossing = circle((130, 60), 72, 10, 15) | circle((130, 60), 90, 10, 15)
    image, expected = image | crossing, expected | oracles.fill(crossing, 8)
    batch = np.stack([image, image[::-1, ::-1], 0 * image])
    masks = run(gpucurve.segment, batch, even_odd=True)
    assert np.array_equal(masks, [expected, expected[::-1, ::-1], 0 * image])
    # The border cuts the outermost outline open, so the next is the first to be crossed.
    cut = run(gpucurve.segment, image[3:, :70], even_odd=True)
    assert np.array_equal(cut[5:-8, 8:62], (image | ~expected)[8:-8, 8:62])


def test_even_odd_across_gaps(run):
    image = circle((80, 80), 4, 4, 35) | circle((80, 80), 24, 24, 15)
    ring = run(gpucurve.segment, image, even_odd=True)
    image[4, 38:41] = image[24, 38:41] = False
    repaired = run(gpucurve.segment, image, even_odd=True, close_gaps=3)
    assert (repaired != ring).sum() < 20
    assert run(gpucurve.instances, image, even_odd=True, close_gaps=3).max() == 1


def test_even_odd_shells(run):
    depth = np.minimum(np.arange(11), np.arange(11)[::-1])
    depth = np.minimum.outer(np.minimum.outer(depth, depth), depth)
    masks = run(gpucurve.segment, depth % 2 == 0, even_odd=True, ndim=3)
    assert np.array_equal(masks, depth != 3)


@pytest.mark.parametrize("name", ["segment", "segment_labels", "instances", "clean"])
def test_max_hole_may_be_all(name):
    function, ring = getattr(gpucurve, name), np.pad(np.zeros((3, 3), int), 1, constant_values=1)
    assert function(ring, max_hole="all").all()
    for wrong in (-1, 1.5, "every"):
        with pytest.raises(ValueError, match="'all'"):
            function(ring, max_hole=wrong)


@pytest.mark.parametrize("spacing", [1e200, 1e-200, (1, 10**400), float("nan")])
def test_absurd_spacing_is_refused(spacing):
    with pytest.raises(ValueError, match="spacing must be"):
        gpucurve.measure([[1]], spacing=spacing)
