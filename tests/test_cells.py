"""From outlines to cells: each gets its own wall, and gaps close only where strokes end."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

import gpucurve
from tests import oracles
from tests.commands import gpucurve as command
from tests.commands import load, save
from tests.test_previews import leaks
from tests.test_repairs import circle

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
ALL_WALLS = "top,bottom,left,right"
Y, X = np.mgrid[:80, :80] - 39.6


def grains(width, seed, side=100):
    """The borders of a Voronoi diagram, which run off the frame and have no open end."""
    points = np.random.default_rng(seed).uniform(0, side, (12, 2))
    y, x = np.mgrid[:side, :side]
    nearest = np.hypot(y[..., None] - points[:, 0], x[..., None] - points[:, 1]).argmin(axis=-1)
    borders = ndimage.maximum_filter(nearest, 2) != ndimage.minimum_filter(nearest, 2)
    return ndimage.distance_transform_edt(~borders) <= (width - 1) / 2


@pytest.mark.parametrize("conn", [4, 8, 6, 26])
def test_a_wall_goes_to_its_nearest_cell(run, conn):
    ndim = 2 if conn in (4, 8) else 3
    curves = np.random.default_rng(conn).random((2, 7, 8, 30) if ndim == 3 else (2, 20, 70)) < 0.88
    found = run(gpucurve.instances, curves, conn, ndim=ndim)
    inside = run(gpucurve.instances, curves, conn, "inside", ndim=ndim)
    for image, numbers, bare in zip(curves, found, inside, strict=True):
        cells, count = oracles.numbered_holes(image, conn)
        assert count > 1
        assert np.array_equal(bare, cells)
        seeds = [*(cells == each for each in range(1, count + 1)), ~image & (cells == 0)]
        nearest = np.argmin([ndimage.distance_transform_cdt(~each) for each in seeds], axis=0)
        assert np.array_equal(numbers[nearest < count], nearest[nearest < count] + 1)
        assert not numbers[seeds[-1]].any()


@pytest.mark.parametrize("width", [1, 2, 3, 6, 15])
def test_a_cell_has_its_whole_wall_and_no_tail(run, width):
    canvas = Image.new("1", (200, 110))
    ImageDraw.Draw(canvas).polygon([(5, 5), (95, 25), (35, 100)], outline=1, width=width)
    closed = np.array(canvas)
    assert np.array_equal(run(gpucurve.instances, closed) > 0, oracles.fill(closed, 8))

    box = np.zeros((70, 130), bool)
    box[5:65, 5:65] = True
    tailed = box.copy()
    tailed[5 + width : 65 - width, 5 + width : 65 - width] = False
    tailed[30 : 30 + width, 65:] = True
    numbers = run(gpucurve.instances, tailed)
    assert np.array_equal(numbers[:, :65], box[:, :65])
    assert not numbers[:, 66 + width // 2 :].any()


def test_a_shell_has_no_tail(run):
    shell = np.zeros((9, 9, 30), bool)
    shell[1:8, 1:8, 1:8] = True
    solid = shell.copy()
    shell[3:6, 3:6, 3:6], shell[4, 4, 8:] = False, True
    assert np.array_equal(run(gpucurve.instances, shell, ndim=3), solid)


@pytest.mark.parametrize("width", [1, 4])
def test_outlines_with_no_open_end_do_not_change(run, width):
    dumbbell = (np.hypot(Y, abs(X) - 22) < 15) | ((abs(Y) < width + 1.5) & (abs(X) < 20))
    dumbbell &= ndimage.distance_transform_edt(dumbbell) <= width
    curves = np.stack([dumbbell, *(grains(width, seed, 80) for seed in range(5))])
    for function in (gpucurve.instances, gpucurve.segment, gpucurve.segment_labels):
        assert np.array_equal(run(function, curves, close_gaps=3), function(curves))


def test_a_speck_in_a_neck_is_no_wall_but_a_dotted_line_is(run):
    boxes = np.zeros((2, 30, 40), bool)
    boxes[0, 2:9, 2:38] = boxes[1, 2:21, 2:38] = True
    boxes[0, 3:8, 3:37] = boxes[1, 3:20, 3:37] = False
    boxes[0, 5, 20] = boxes[1, 5:18:3, 20] = True
    assert run(gpucurve.instances, boxes, close_gaps=2).max(axis=(1, 2)).tolist() == [1, 2]


@pytest.mark.parametrize("width", [1, 3, 8])
def test_thick_slanted_and_t_shaped_gaps_close(run, width):
    curves, radius = [], np.hypot(Y, X)
    for turn in (0, 0.5, 0.8):
        u, v = X * np.cos(turn) + Y * np.sin(turn), Y * np.cos(turn) - X * np.sin(turn)
        ring, bar = (radius < 38) & (radius >= 38 - width), (abs(v) < width / 2) & (radius < 38)
        curves += [
            ring & ~((abs(v) < 1.5) & (u > 0)),
            ring & ~((abs(v + 0.8 * (u - 38 + width / 2)) < 2) & (u > 0)),
            ring | (bar & (u < 35 - width)),
            ring | (bar & (abs(u) > 1.5)),
        ]
    curves = np.stack(curves)
    assert gpucurve.instances(curves).max(axis=(1, 2)).tolist() == [0, 0, 1, 1] * 3
    numbers = run(gpucurve.instances, curves, close_gaps=2)
    assert numbers.max(axis=(1, 2)).tolist() == [1, 1, 2, 2] * 3
    labels = run(gpucurve.segment_labels, curves * np.uint8(7), close_gaps=2)
    assert np.array_equal(labels, 7 * gpucurve.segment(curves, close_gaps=2))


@pytest.mark.parametrize("width", [7, 9])
def test_an_erased_spot_in_a_thick_wall_is_no_cell(run, width):
    curves, radius = [], np.hypot(Y, X)
    for turn in (0, 0.3, 0.8):
        bar = (abs(Y * np.cos(turn) - X * np.sin(turn)) < width / 2) & (radius < 38)
        curves.append((radius < 38) & (radius >= 33) | bar & (radius > np.hypot(width / 2, 1.5)))
    curves = np.stack(curves)
    assert gpucurve.instances(curves).max(axis=(1, 2)).tolist() == [1, 1, 1]
    assert run(gpucurve.instances, curves, close_gaps=3).max(axis=(1, 2)).tolist() == [2, 2, 2]


def test_a_long_narrow_cell_with_gaps_is_no_pocket(run):
    curves = np.pad(np.pad(np.zeros((82, 122), bool), 9, constant_values=True), 10)
    for column, row in ((70, 40), (89, 70)):
        curves[10:110, column : column + 9] = True
        curves[row : row + 12, column : column + 9] = False
    assert run(gpucurve.instances, curves, close_gaps=7).max() == 3


def test_the_longest_gap_is_twice_the_radius(run):
    boxes = np.zeros((2, 30, 30), bool)
    boxes[:, 2:28, 2:28] = True
    boxes[:, 3:27, 3:27] = boxes[0, 2, 10:14] = boxes[1, 2, 10:15] = False
    assert run(gpucurve.segment, boxes, close_gaps=2)[:, 15, 15].tolist() == [True, False]


def test_dots_and_diagonal_steps_are_bridged(run):
    ring = circle((50, 50), 4, 4, 20)
    points, dots = np.argwhere(ring), np.zeros_like(ring)
    dots[tuple(points[np.argsort(np.arctan2(*(points - 24).T))][::3].T)] = True
    assert run(gpucurve.segment, dots, close_gaps=2)[24, 24]
    assert not run(gpucurve.segment, ring, conn=4)[24, 24]
    assert run(gpucurve.segment, ring, conn=4, close_gaps=1)[24, 24]


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize("device", DEVICES)
def test_four_walls_number_the_grains_that_the_frame_cuts(device):
    tracing = grains(3, 0)
    save("in/a.png", tracing)
    options = ("segment", "in", "--walls", ALL_WALLS, "--device", device)
    assert command(*options, "--instances").column("objects") == [str(ndimage.label(~tracing)[1])]
    assert load("in_segmented/a.png").all()
    refused = command(*options)
    assert (refused.status, "--instances" in refused.err) == (2, True)
    with pytest.raises(ValueError, match=r"^walls on all four"):
        gpucurve.segment_labels(tracing, walls=ALL_WALLS)


def test_the_hint_means_a_leak(run):
    specks = np.zeros((100, 100), bool)
    specks[10:12, 10:12] = specks[50:53, 20:26] = specks[70, 70] = True
    cut = circle((100, 100), 10, 50, 40)
    cut_cells = circle((100, 100), -15, 5, 15) | circle((100, 100), 50, 85, 15)
    whole = cut_cells | circle((100, 100), 30, 30, 20)
    broken = whole.copy()
    broken[49:51, 25:40] = False
    blobs = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(100, 100)), 2) > 0
    tracings = [grains(width, seed) for width in (1, 4) for seed in range(3)]
    sound = [*tracings, specks, blobs, cut_cells, whole]
    assert run(leaks, np.stack([*sound, cut, broken])).tolist() == [False] * 10 + [True] * 2


@pytest.mark.usefixtures("here")
def test_resuming_remakes_cells_that_an_earlier_version_grew_further():
    earlier = """
from gpucurve.reading import folder; folder.EDITION = 0
import sys, gpucurve.operations.fill.instances
sys.modules["gpucurve.operations.fill.instances"].CORNER_REACH = 100
"""
    ring = circle((90, 50), 4, 4, 20)
    tailed = ring.copy()
    tailed[24, 44:80] = True
    save("in/ring.png", ring)
    save("in/tailed.png", tailed)
    options = ("segment", "in", "--instances", "-o", "out")
    command(*options, before=earlier)
    assert load("out/tailed.png")[24, 70]
    assert "earlier run: 1" in command(*options, "--resume").err
    assert not load("out/tailed.png")[:, 48:].any()


@pytest.mark.gpu
def test_thick_walls_and_batches_of_labels_take_few_launches(cupy, counting):
    thick = cupy.asarray(np.hypot(Y, X) > 5)
    with counting() as counts:
        gpucurve.instances(thick)
    assert counts.launches < 250
    assert counts.waits < 30
    labels = cupy.asarray(np.stack([circle((40, 40), 2, 2, 15) * each for each in range(1, 9)]))
    with counting() as counts:
        gpucurve.segment_labels(labels)
    assert counts.launches <= 120
    assert counts.waits <= 8


@pytest.mark.usefixtures("here")
def test_dense_black_walls_are_not_taken_for_the_cells():
    walls = np.zeros((90, 90), bool)
    walls[2::5] = walls[:, 2::5] = True
    save("a.png", ~walls)
    line = "segment", "a.png", "--instances", "--walls", ALL_WALLS
    assert "--foreground dark" in command(*line).rows[0]["error"]
    assert command(*line, "--foreground", "dark").column("objects") == [str(19 * 19)]


@pytest.mark.usefixtures("here")
def test_nothing_leaks_within_four_walls():
    walls = grains(1, 0, 300)
    walls[100:200, 280:] = True
    save("a.png", walls)
    result = command("segment", "a.png", "--instances", "--walls", ALL_WALLS)
    assert result.status == 0
    assert "enclose nothing" not in result.err


@pytest.mark.parametrize("radius", [2, 3, 5])
def test_a_dot_in_a_small_cell_is_no_open_end(run, radius):
    distance = np.hypot(*np.ogrid[-30:30, -30:30])
    drawn = (abs(distance - 10) < 1.6) | (distance <= 4)
    found = run(gpucurve.instances, drawn, close_gaps=radius)
    assert found.max() == 1
    assert np.array_equal(found, gpucurve.instances(drawn))


def test_bridges_never_swallow_a_closed_cell(run):
    drawn = np.ones((9, 24), bool)
    drawn[1:-1, 1:-1] = False
    drawn[4, 4:-4] = True
    assert run(gpucurve.instances, np.pad(drawn, 8), close_gaps=4).max() == 1


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize("device", DEVICES)
def test_void_is_no_inside_and_joins_no_cells(device):
    walls, field = grains(2, 1), np.hypot(*np.ogrid[-50:50, -50:50]) < 42
    paths = save("a.png", walls), "--within", save("field.png", field), "--device", device
    cells, count = ndimage.label(~walls & field)
    options = "--instances", "--walls", ALL_WALLS, "--region", "inside"
    (row,) = command("segment", *paths, *options, "-o", "cells").rows
    assert (row["objects"], row["inside"]) == (str(count), str(np.count_nonzero(cells)))
    assert np.array_equal(load("cells/a.png"), cells)

    options = "--walls", "top,left,right", "--region", "inside", "-o", "walled"
    assert command("segment", *paths, *options).status == 0
    assert load("walled/a.png")[field].any()
    assert not load("walled/a.png")[~field].any()


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize("device", DEVICES)
def test_void_is_filled_only_within_a_shape(device):
    ring, spot = abs(np.hypot(X, Y) - 20) < 2, np.hypot(X, Y) < 5
    stray = np.hypot(X - 22, Y - 22) < 3
    paths = save("b.png", np.uint8(ring + 9 * (spot | stray))), "--ignore", 9, "--device", device
    inside, outside = np.hypot(X, Y) <= 18, (np.hypot(X, Y) >= 22) & ~stray
    for region, wanted in (("inside", inside), ("outside", outside)):
        (row,) = command("segment", *paths, "--region", region, "-o", region).rows
        assert row["inside"] == str(inside.sum())
        assert np.array_equal(load(f"{region}/b.png") != 0, wanted)


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize("device", DEVICES)
def test_a_label_is_not_filled_into_void_that_only_a_wall_closes(device):
    cup = np.uint8(3 * ((abs(np.hypot(X, Y + 40) - 20) < 3) & (Y > -40)))
    cup[60:70, 10:20] = 5
    field = ~((abs(X) < 5) & (Y < -35))
    paths = save("a.png", cup), "--within", save("field.png", field), "--device", device
    (row,) = command("segment", *paths, "--per-label", "--walls", "top", "-o", "filled").rows
    inside = (np.hypot(X, Y + 40) <= 17) & field
    assert row["inside"] == str(inside.sum())
    assert np.array_equal(load("filled/a.png"), cup + 3 * inside)
