"""Pictures of results, and the hint about leaks."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage.morphology import thin

import gpucurve
from gpucurve.backends.choice import on_its_device
from gpucurve.backends.cpu import CpuBackend
from gpucurve.operations import preview
from gpucurve.operations.arguments import as_batch
from gpucurve.operations.fill import thinning
from gpucurve.operations.fill.leaks import has_leaks
from gpucurve.operations.fill.open_ends import open_ends
from tests.commands import gpucurve as command
from tests.oracles import grid
from tests.test_repairs import circle, peak_bytes


def test_rings_mark_open_ends_but_spare_small_cells(run):
    curves = circle((80, 60), 2, 2, 25)
    curves[27, 2:15] = curves[10, 60:70] = True
    curves[12:17, 68:73] = grid("#####/#...#/#...#/#...#/#####")
    filled = gpucurve.segment(curves)
    (indices,) = run(preview.preview_indices, curves[None], filled[None])
    assert indices[27, 19] == indices[10, 74] == indices[10, 55] == preview.OPEN_END
    assert (indices[13:16, 69:72] == preview.INSIDE).all()
    assert np.array_equal(indices == preview.CURVE, curves)


def test_open_ends_where_true_is_the_byte_255_or_1(run):
    line = np.zeros((1, 9, 30), np.uint8)
    line[0, 4, 5:12], line[0, 4, 12:20] = 255, 1

    def columns_of(strokes):
        with as_batch(strokes) as batch:
            return open_ends(batch.backend, strokes).column

    columns = run(columns_of, line.view(bool))
    assert columns.tolist() == [5, 19]


@pytest.mark.parametrize("compiled", [False, True])
def test_each_label_thins_as_scikit_image_thins_it_alone(compiled, monkeypatch):
    monkeypatch.setattr(thinning, "repays_numba", lambda seconds: compiled)
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(70, 130)), 3)
    labels = np.digitize(field, [-0.05, 0, 0.05])
    for strokes in (labels, labels == 1):
        lines = thinning.Lines(CpuBackend(), strokes[None])
        thin_ones = [thin(strokes == each, 16) for each in np.unique(strokes)[1:]]
        neighbours = [
            ndimage.convolve(each * 1, np.ones((3, 3)), mode="constant") for each in thin_ones
        ]
        tips = np.zeros(strokes.shape, bool)
        tips[lines.places(lines.tips)[1:]] = True
        assert not (tips & ~np.any(thin_ones, axis=0)).any()
        for line, count in zip(thin_ones, neighbours, strict=True):
            assert tips[line & (count <= 2)].all()
        assert tips.sum() > 10


def test_a_long_row_of_dashes_takes_memory_in_proportion():
    curves = (np.arange(10**6) % 4 < 2)[None, None]
    assert peak_bytes(preview.preview_indices, curves, curves) < 50 * curves.size


def test_near_instances_have_distinct_colours():
    colours = preview.INSTANCE_COLOURS[preview.instance_indices(np.arange(254).reshape(-1, 1, 1))]
    colours = colours.reshape(-1, 3).astype(int)
    assert len(np.unique(colours, axis=0)) == 254
    assert abs(np.diff(colours, axis=0)).sum(axis=1).min() > 100


def test_one_changed_pixel_shows(run):
    before = np.zeros((1, 40, 80), bool)
    before[0, 5:35, 5:35] = before[0, 20, 60] = before[0, 19:22, 64:67] = True
    before[0, 20, 20] = False
    after = gpucurve.clean(before, min_size=2, max_hole=1)
    (indices,) = run(preview.change_indices, before, after)
    assert (indices[20, 20], indices[20, 60]) == (preview.FILLED, preview.REMOVED)
    assert (indices == preview.FILLED_RING_ON_MASK).sum() > 40
    assert (indices == preview.REMOVED_RING).sum() > 40
    assert indices[20, 64] == preview.REMOVED_RING_ON_MASK


def drawing(width, *arcs):
    canvas = Image.new("1", (260, 140))
    for left, degrees in arcs:
        ImageDraw.Draw(canvas).arc((left, 15, left + 110, 125), 0, degrees, 1, width)
    return np.array(canvas)


def leaks(images):
    with on_its_device(images) as (backend, array):
        curves, filled = backend.pack(array), backend.pack(gpucurve.segment(array))
        return has_leaks(backend, curves, filled, backend.area(curves))


@pytest.mark.parametrize("width", [1, 3, 7, 12])
def test_open_outlines_leak(run, width):
    closed, touching = drawing(width, (10, 360)), drawing(width, (10, 360), (119, 360))
    with_tail = closed.copy()
    with_tail[70 : 70 + width, 118 : 122 + 2 * width] = True
    sound = [closed, touching, with_tail, closed & False]
    leaking = [drawing(width, (10, 340)), drawing(width, (10, 360), (119, 340))]
    assert run(leaks, np.stack(sound + leaking)).tolist() == [False] * 4 + [True] * 2


def test_solid_shapes_do_not_leak(run):
    y, x = np.ogrid[-70:70, -70:70]
    shapes = [(stretch * y) ** 2 + x**2 <= r**2 for r in (6, 15, 30, 60) for stretch in (1, 2)]
    assert not run(leaks, np.stack(shapes)).any()


@pytest.mark.parametrize("pair", [(21, 42), (1, 254)])
def test_a_line_parts_neighbours_that_look_alike(pair):
    numbers = np.repeat(pair, 3)[None, None]
    for each in (numbers, numbers.transpose(0, 2, 1)):
        is_line = preview.instance_indices(each) == preview.INSTANCE_STROKE
        assert np.flatnonzero(is_line).tolist() == [3]


def test_instances_have_their_open_ends_ringed():
    curves = circle((80, 60), 2, 2, 25)[None]
    curves[0, 10, 60:70] = True
    indices = preview.instance_indices(gpucurve.instances(curves), curves)
    assert indices[0, 10, 74] == indices[0, 10, 55] == preview.INSTANCE_RING


@pytest.mark.parametrize("options", [(), ("--per-label",)])
def test_a_volume_shows_the_changes_of_every_slice(here, options):
    volume = np.zeros((9, 40, 40), np.uint8)
    volume[3:8, 5:30, 5:30] = volume[0, 10, 10] = 1
    volume[6, 20, 20] = 0
    np.save("a.npy", volume)
    cleaning = ("--min-size", 2, "--max-hole", 1, *options)
    command("clean", "a.npy", "--3d", "-o", "out", "--preview", "look", *cleaning)
    shown = np.array(Image.open("look/a.png"))
    assert (shown[10, 10], shown[20, 20]) == (preview.REMOVED, preview.FILLED)


@pytest.mark.parametrize("stroke", [0, 2])
def test_a_reduced_picture_keeps_thin_strokes_and_single_pixels(stroke):
    indices = np.ones((95, 200), np.uint8)
    indices[:40, :40], indices[45], indices[:, 151], indices[94, 7] = 5, stroke, stroke, 3
    expected = np.ones((10, 20), np.uint8)
    expected[:4, :4], expected[4], expected[:, 15], expected[9, 0] = 5, stroke, stroke, 3
    assert np.array_equal(preview.reduced(indices, 20), expected)


@pytest.mark.parametrize("arguments", ["label a.png", "compare a.png a.png"])
def test_a_huge_preview_is_reduced(here, arguments):
    mask = np.zeros((9, 20_000), bool)
    mask[4, 10_000] = True
    Image.fromarray(mask).save("a.png")
    command(*arguments.split(), "--preview", "look")
    shown = np.array(Image.open("look/a.png"))
    assert (shown.shape, np.argwhere(shown).tolist()) == ((3, 6667), [[1, 3333]])
