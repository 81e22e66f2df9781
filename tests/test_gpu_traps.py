"""Where CuPy differs from NumPy, and gpucurve must not."""

import numpy as np
import pytest

import gpucurve
from gpucurve.backends import choice
from gpucurve.backends.cuda import device
from gpucurve.core.denormals import extremes
from gpucurve.core.runs import sum_by
from gpucurve.networks.ray import ray_inside
from tests import oracles

pytestmark = pytest.mark.gpu
LEAST = np.float32(2.0**-149)
MASKS = oracles.noise((9, 70), [0.4, 0.6])
# Several values, of both signs, that a GPU's arithmetic takes for zero. And two that it does not.
GREYS = np.random.default_rng(0).choice(
    np.float32([0, -0.0, LEAST, 2 * LEAST, -LEAST, 1e-38, 2e-38, 3]), MASKS.shape
)


def assert_same(found, expected):
    if isinstance(expected, tuple):
        for ours, theirs in zip(found, expected, strict=True):
            assert_same(ours, theirs)
    else:
        assert np.array_equal(found.get(), expected)


def test_cupy_takes_denormals_for_zero(cupy):
    """Otherwise the tests below could not fail."""
    assert not (cupy.asarray(MASKS * LEAST) != 0).any()
    assert (cupy.asarray(MASKS * 5e-324) != 0).any()


@pytest.mark.parametrize("value", [LEAST, -LEAST, np.complex64(1j) * LEAST, 5e-324], ids=repr)
def test_denormals_are_foreground_where_fractions_are_allowed(cupy, value):
    gpu, ring = choice.open_gpu(), gpucurve.generate("polar", 1, 16).curves
    for images in (MASKS * value, np.asfortranarray(MASKS * value)):
        assert_same(gpu.unpack(gpu.pack(cupy.asarray(images))), MASKS)
    assert_same(ray_inside(cupy.asarray(ring * value)), ray_inside(ring))


@pytest.mark.parametrize(
    "function",
    [
        gpucurve.segment,
        gpucurve.euler_number,
        gpucurve.measure_volume,
        gpucurve.measure_labels,
        lambda maps: gpucurve.compare(maps, maps),
        lambda maps: gpucurve.compare_labels(maps, maps, ignore=0),
    ],
)
def test_denormals_are_refused_as_fractions_on_both_devices(cupy, function):
    for xp in (np, cupy):
        with pytest.raises(ValueError, match="has fractions"):
            function(xp.asarray(MASKS * LEAST))


@pytest.mark.parametrize("thresholds", [None, [0], [-LEAST, LEAST, 1e-38], [2e-38, 1]], ids=str)
def test_denormals_against_thresholds(cupy, thresholds):
    curve = gpucurve.euler_curve(cupy.asarray(GREYS), thresholds)
    assert_same(curve, gpucurve.euler_curve(GREYS, thresholds))


@pytest.mark.parametrize(
    "values", [[1, 2, 3], [-1, -2, -3], [-2, -1, 0, 4], [0, np.inf], [1, np.nan], [1, -np.nan]]
)
def test_extremes_of_denormals(cupy, values):
    values = np.float32(values) * LEAST
    assert np.array_equal(extremes(cupy.asarray(values)), extremes(values), equal_nan=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_thresholds_that_are_numbers_on_the_gpu(cupy, dtype):
    def curve(images):
        return gpucurve.euler_curve(images, [images.min(), 2, images.max()])

    images = np.random.default_rng(0).uniform(0, 5, (9, 70)).astype(dtype)
    assert_same(curve(cupy.asarray(images)), curve(images))


def test_sums_by_group_do_without_bincount(cupy, monkeypatch):
    monkeypatch.delattr(cupy, "bincount")
    groups, amounts = cupy.asarray([2, 0, 2]), cupy.asarray([-5, 2**40, 1])
    assert sum_by(groups, 4).tolist() == [1, 0, 2, 0]
    assert sum_by(groups, 4, amounts).tolist() == [2**40, 0, -4, 0]
    assert sum_by(groups[:0], 2, amounts[:0]).tolist() == [0, 0]


@pytest.fixture
def pinned_sizes(cupy):
    """What is asked of a host that has no pinned memory to give."""
    sizes, out_of_memory = [], 2

    def refuse(size):
        sizes.append(size)
        raise cupy.cuda.runtime.CUDARuntimeError(out_of_memory)

    choice.open_gpu()
    cupy.cuda.set_pinned_memory_allocator(refuse)
    yield sizes
    cupy.cuda.set_pinned_memory_allocator(cupy.get_default_pinned_memory_pool().malloc)


@pytest.mark.filterwarnings("ignore:.*pinned")
@pytest.mark.parametrize(("size", "requests"), [(2**17, 2), (2**17 + 2, 0)])
def test_copies_need_no_pinned_memory_and_large_ones_ask_for_none(
    pinned_sizes, monkeypatch, size, requests
):
    monkeypatch.setattr(device, "MOST_PINNED_BYTES", 2**17)
    gpu, values = device.CupyDevice(0), np.arange(size // 2).astype(">u2")[::-1]
    assert np.array_equal(gpu.download(gpu.upload(values)), values)
    assert pinned_sizes == [size] * requests
