"""What the Python functions accept and return."""

from functools import partial

import numpy as np
import pytest

import gpucurve
from tests import oracles

IMAGES = oracles.noise((20, 96), [0.3, 0.5, 0.6, 0.7])
VIEWS = {
    "every other column": lambda images: images[..., ::2],
    "reversed": lambda images: images[::-1, ::-1, ::-1],
    "transposed": lambda images: images.swapaxes(1, 2),
    "batch last in memory": lambda images: images.T.copy().T,
    "each image in Fortran order": lambda images: images.swapaxes(1, 2).copy().swapaxes(1, 2),
    "cropped": lambda images: images[:, 1:, 3:67],
    "off alignment": lambda images: images.reshape(-1)[3 : 3 + 20 * 96].reshape(1, 20, 96),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_strided_input(run, view):
    images = view(IMAGES)
    quads = run(lambda whole: gpucurve.bit_quads(view(whole)), IMAGES)
    assert quads.tolist() == list(map(oracles.quads, images))
    masks = run(lambda whole: gpucurve.segment(view(whole), conn=8), IMAGES)
    assert np.array_equal(masks, [oracles.fill(image, 8) for image in images])


@pytest.mark.parametrize(
    "value",
    [
        np.uint8(128),
        np.uint8(2),
        np.int8(-1),
        np.uint16(256),
        np.int64(2**40),
        np.float16(2),
        -1e30,
        1j,
    ],
    ids=repr,
)
def test_anything_not_zero_is_foreground(run, value):
    images = IMAGES * value
    assert np.array_equal(run(gpucurve.bit_quads, images), gpucurve.bit_quads(IMAGES))
    assert np.array_equal(run(gpucurve.segment, images), gpucurve.segment(IMAGES))


TAKE_MASKS = "bit_quads euler_number measure label objects clean segment instances check"
TAKE_LABELS = "measure_labels label_labels objects_labels clean_labels segment_labels"


@pytest.mark.parametrize("name", [*TAKE_MASKS.split(), *TAKE_LABELS.split()])
@pytest.mark.parametrize("value", [0.25, np.float16(-2.5), np.nan], ids=repr)
def test_fractions_are_refused(run, name, value):
    cause = r"has NaN.*nan_to_num" if np.isnan(value) else r"has fractions.* > 0\.5`"
    for images in (IMAGES * value, (IMAGES * value).T):
        with pytest.raises(ValueError, match=cause):
            run(getattr(gpucurve, name), images)


def test_bools_whose_bytes_are_255(run):
    as_pillow_gives = (IMAGES * np.uint8(255)).view(bool)
    assert np.array_equal(run(gpucurve.bit_quads, as_pillow_gives), gpucurve.bit_quads(IMAGES))
    areas = run(gpucurve.measure_labels, as_pillow_gives[0]).area
    assert areas.tolist() == [IMAGES[0].sum()]


@pytest.mark.parametrize("leading", [(), (1,), (2, 2), (0,), (3, 0)], ids=str)
def test_leading_axes_are_a_batch(run, leading):
    images = np.ones((*leading, 5, 6), np.uint8)
    for function, shape, dtype in (
        (gpucurve.segment, images.shape, bool),
        (gpucurve.clean_labels, images.shape, np.uint8),
        (gpucurve.instances, images.shape, np.int32),
        (lambda each: gpucurve.label(each).count, leading, np.int64),
        (gpucurve.euler_number, leading, np.int64),
        (gpucurve.bit_quads, (*leading, 16), np.int64),
    ):
        result = run(function, images)
        assert (result.shape, result.dtype) == (shape, dtype)
    assert run(gpucurve.measure, images).area.shape == leading


@pytest.mark.parametrize("shape", [(9, 70), (3, 9, 70), (2, 3, 9, 70)], ids=str)
def test_fortran_order_gives_the_same(run, shape):
    labels = np.random.default_rng(0).choice(3, shape, p=[0.3, 0.6, 0.1]).astype(np.uint16)
    options = {"ndim": min(len(shape), 3)}
    for function in (
        partial(gpucurve.segment, **options),
        partial(gpucurve.segment_labels, **options),
        partial(gpucurve.instances, **options),
        partial(gpucurve.clean, min_size=3, max_hole=1, **options),
        partial(gpucurve.clean_labels, min_size=3, max_hole=1, **options),
        lambda images: gpucurve.label(images, **options).labels,
        lambda images: gpucurve.label_labels(images, **options).labels,
        lambda images: gpucurve.preview(images, images),
        gpucurve.euler_number,
    ):
        found = run(lambda reverse, function=function: function(reverse.T), labels.T.copy())
        assert np.array_equal(found, function(labels))


def test_input_is_left_alone(run):
    images = run.upload(IMAGES.copy())
    for method in ("fill", "coloring", "coloring-net"):
        gpucurve.segment(images, method)
    assert np.array_equal(run.download(images), IMAGES)


def test_a_tensor_with_only_dlpack():
    class Tensor:
        def __dlpack__(self, **options):
            return IMAGES.__dlpack__(**options)

        def __dlpack_device__(self):
            return IMAGES.__dlpack_device__()

    assert np.array_equal(gpucurve.bit_quads(Tensor()), gpucurve.bit_quads(IMAGES))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: gpucurve.segment([1, 0]), r"height, width.*\(2,\)"),
        (lambda: gpucurve.bit_quads(np.zeros((3, 0))), "at least a pixel"),
        (lambda: gpucurve.bit_quads([["a"]]), "numbers"),
        (lambda: gpucurve.euler_number(IMAGES, 2), "conn must be one of 4, 8"),
        (lambda: gpucurve.euler_number(IMAGES, formula="x"), "formula must be"),
        (lambda: gpucurve.measure(IMAGES, "auto"), "conn must be"),
        (lambda: gpucurve.measure_labels(IMAGES[0, 0]), r"height, width\)"),
        (lambda: gpucurve.measure_labels(IMAGES * 1j), "real numbers"),
        (lambda: gpucurve.measure(IMAGES, spacing=(1, 2, 3)), "spacing must be"),
        (lambda: gpucurve.objects(IMAGES, spacing=0), "spacing must be"),
        (lambda: gpucurve.objects(IMAGES, spacing="file"), "spacing must be"),
        (lambda: gpucurve.label(IMAGES, 26), "for volumes"),
        (lambda: gpucurve.label(IMAGES, 8, ndim=3), "6, 26"),
        (lambda: gpucurve.label(IMAGES[0], ndim=3), "depth"),
        (lambda: gpucurve.clean(IMAGES, max_hole="some"), "'all'"),
        (lambda: gpucurve.clean(IMAGES, keep_largest=0), "keep_largest must"),
        (lambda: gpucurve.segment(IMAGES, "ray", ndim=3), "only 2-D"),
        (lambda: gpucurve.segment(IMAGES, close_gaps=1, ndim=3), "close_gaps works only on 2-D"),
        (lambda: gpucurve.segment(IMAGES, "coloring", even_odd=True), "even_odd needs"),
        (lambda: gpucurve.instances(IMAGES, region="outside"), "region must be"),
        (lambda: gpucurve.volume_euler_number(IMAGES[0]), "depth"),
        (lambda: gpucurve.volume_euler_number(IMAGES, 8), "6, 26"),
        (lambda: gpucurve.compare(IMAGES, IMAGES[:2]), "shape"),
        (lambda: gpucurve.compare(IMAGES, IMAGES, tile=0), "tile"),
        (lambda: gpucurve.segment(IMAGES, "flood"), "method must be"),
        (lambda: gpucurve.segment(IMAGES, region="all"), "region must be"),
        (lambda: gpucurve.segment(IMAGES, "ray", 8), "conn 8 cannot"),
        (lambda: gpucurve.segment(IMAGES, "ray", close_gaps=1), "close_gaps cannot"),
        (lambda: gpucurve.segment(IMAGES, "ray-net", walls="top"), "walls cannot"),
        (lambda: gpucurve.segment(IMAGES, steps=3), "steps needs"),
        (lambda: gpucurve.segment(IMAGES, "coloring", steps=-1), "steps must"),
        (lambda: gpucurve.segment(IMAGES, "coloring", max_hole=3), "max_hole needs"),
        (lambda: gpucurve.segment(IMAGES, close_gaps=1.5), "whole number"),
        (lambda: gpucurve.segment(IMAGES, walls="up"), "walls must be"),
        (lambda: gpucurve.segment(IMAGES, walls="top,left,right,bottom"), "all four"),
        (lambda: gpucurve.segment(IMAGES.reshape(2, 2, 20, 96), "ray"), r"image \(0, 0\)"),
    ],
)
def test_wrong_arguments_name_the_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
