"""`euler_curve` equals scikit-image's Euler number at each threshold."""

import numpy as np
import pytest
from skimage import data
from skimage.filters import threshold_otsu
from skimage.measure import euler_number, perimeter_crofton

from gpucurve.backends import choice
from gpucurve.core.errors import OptionError
from gpucurve.operations.volumes.euler_curve import count_curve_of_slabs, curve_columns, euler_curve
from gpucurve.operations.volumes.measure_volume import measure_volume
from gpucurve.operations.volumes.otsu import otsu_level
from tests.oracles import RANKS


@pytest.fixture(autouse=True)
def _needs_numba(run):
    if run.name == "numpy":
        pytest.skip("the curve needs Numba")


def expected(image, thresholds, conn):
    masks = [image > threshold for threshold in thresholds]
    return [int(mask.sum()) for mask in masks], [euler_number(mask, RANKS[conn]) for mask in masks]


def check(run, image, thresholds, conn=8):
    curve = run(lambda pixels: euler_curve(pixels, thresholds, conn, ndim=image.ndim), image)
    truth = expected(image, curve.thresholds if thresholds is None else thresholds, conn)
    assert (curve.area.tolist(), curve.euler.tolist()) == truth
    return curve


def grey(shape, levels=5):
    return np.random.default_rng(0).integers(0, levels, shape)


@pytest.mark.parametrize("conn", [4, 8, 6, 26])
@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 70, 9), (5, 1, 7), (4, 6, 1), (3, 35, 270)])
def test_batches_with_many_ties(run, conn, shape):
    ndim = 2 if conn in (4, 8) else 3
    images = np.uint8([0, 1, 7, 254, 255])[grey((2, *shape[-ndim:]))]
    thresholds = [7, -1, 0, 0.5, 255, 254, 1]
    curve = run(euler_curve, images, thresholds, conn, ndim=ndim)
    for image, area, euler in zip(images, curve.area, curve.euler, strict=True):
        assert (area.tolist(), euler.tolist()) == expected(image, thresholds, conn)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "u2", "i8", "f2", "f4", "f8"])
def test_default_thresholds(run, dtype):
    image = (grey((9, 11), 300) - 100).astype(dtype)
    thresholds = check(run, image, None, 4).thresholds
    if dtype == "?":
        assert thresholds.tolist() == [0, 1]
    else:
        ends = (np.iinfo(dtype).min, np.iinfo(dtype).max) if "1" in dtype else np.sort(image, None)
        assert len(thresholds) == 256
        assert ((ends[0] <= thresholds) & (thresholds <= ends[-1])).sum() > 100


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_single_pixels_do_not_move_the_levels(run, dtype):
    image = (grey((40, 40), 3000) + 1100).astype(dtype)
    levels = run(euler_curve, image).thresholds.tolist()
    image[3, 4], image[20, 20], image[9, 9] = 65535, 5000, 0
    assert run(euler_curve, image).thresholds.tolist() == levels == list(range(1024, 5120, 16))
    image[3, 5] = 65535
    assert run(euler_curve, image).thresholds[-1] == 65280


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_perimeter_and_surface(run, dtype):
    thresholds, spacing = [-1, 0, 2, 3.5, 9], (2, 0.5, 0.7)
    volumes = grey((2, 4, 5, 7)).astype(dtype)
    perimeters = run(euler_curve, volumes[0], thresholds, columns=["perimeter"]).perimeter
    wanted = [[perimeter_crofton(image > each, 4) for each in thresholds] for image in volumes[0]]
    np.testing.assert_allclose(perimeters, wanted)
    for volume in (volumes, volumes[0].T):
        curve = run(euler_curve, volume, thresholds, ndim=3, columns="surface", spacing=spacing)
        wanted = [measure_volume(volume, 6, spacing, threshold=each).surface for each in thresholds]
        np.testing.assert_allclose(curve.surface.T, wanted)


def test_the_perimeter_of_a_large_flat_image():
    image = np.pad(np.full((500, 601), 7, np.uint8), 1)
    image[::2, 1::4] = 9
    perimeters = euler_curve(image, [0, 7], columns=["perimeter"]).perimeter
    np.testing.assert_allclose(perimeters, [perimeter_crofton(image > each, 4) for each in (0, 7)])


@pytest.mark.parametrize("conn", [4, 8])
def test_nan_infinity_and_rounding(run, conn):
    image = np.float32([np.nan, -np.inf, np.inf, 0.1, 0.3, 5])[grey((9, 11), 6)]
    thresholds = [-np.inf, 0.1, 0.3, 1e30, np.inf]
    for form in (list, np.array):
        check(run, image, form(thresholds), conn)
    assert check(run, image, None, conn).thresholds[[0, -1]].tolist() == [0, 255 / 32]
    assert not check(run, image * np.nan, None, conn).area.any()


def test_whole_numbers_are_compared_exactly(run):
    check(run, grey((9, 11)) + 2**60, [2**60 + 1, 2**60 + 2, -(2**62)])
    check(run, grey((9, 11)).astype(np.int8) - 127, [-200, -127.5, -126, 500])


@pytest.mark.parametrize(("count", "conn"), [(3000, 6), (70000, 26)])
def test_many_thresholds(run, count, conn):
    volume = grey((4, 5, 6), count).astype(np.int32)
    curve = run(euler_curve, volume, range(count), conn, ndim=3)
    some = slice(None, None, count // 9)
    truth = expected(volume, range(count)[some], conn)
    assert (curve.area[some].tolist(), curve.euler[some].tolist()) == truth


def test_layouts(run):
    volume = grey((5, 6, 7)).astype(np.uint8)
    for view in (np.transpose, lambda array: array[::-1, :, ::2]):
        curve = run(lambda array, view=view: euler_curve(view(array), [1, 2], ndim=3), volume)
        assert curve.euler.tolist() == expected(view(volume), [1, 2], 26)[1]
    assert run(euler_curve, volume[:0], [1, 2]).area.shape == (0, 2)


@pytest.mark.parametrize("conn", [6, 26])
def test_a_volume_in_slabs(run, conn):
    backend = choice.open_gpu() if run.name == "gpu" else choice.host_backend
    volume, thresholds = grey((9, 6, 7)).astype(np.int16), np.array([-40000, 0, 1.5, 3])
    slabs = map(backend.upload, np.split(volume, [1, 5, 6]))
    counts = count_curve_of_slabs(backend, slabs, thresholds, conn, crossings=True)
    whole = euler_curve(volume, thresholds, conn, ndim=3, columns=["surface"])
    area, euler, surface = curve_columns(backend.download(counts)[0], (1, 1, 1))
    assert (area.tolist(), euler.tolist()) == expected(volume, thresholds, conn)
    assert surface.tolist() == whole.surface.tolist()


def test_otsu_level():
    deep = data.coins().astype(np.uint16) * 200 + grey(data.coins().shape, 200).astype(np.uint16)
    for image in (data.camera(), deep, np.uint8([[7, 7]]), np.uint8([[3, 200]])):
        counts = np.bincount(image.ravel(), minlength=256)
        assert otsu_level(counts, np.arange(len(counts))) == threshold_otsu(image)


def test_wrong_arguments(run):
    for options in (
        {"thresholds": []},
        {"thresholds": [np.nan]},
        {"conn": 26},
        {"ndim": 4},
        {"columns": ["surface"]},
    ):
        with pytest.raises(OptionError, match=next(iter(options))):
            run(euler_curve, np.ones((2, 2)), **options)
    with pytest.raises(ValueError, match="real numbers"):
        run(euler_curve, np.ones((2, 2), complex))
