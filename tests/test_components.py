"""The components primitive, against SciPy and scikit-image."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import measure

from gpucurve.backends import choice
from gpucurve.core.components import DIRECTIONS, Components
from gpucurve.core.connectivity import Connectivity
from tests import oracles
from tests.oracles import RANKS


@pytest.fixture
def backend(run):
    return choice.open_gpu() if run.name == "gpu" else choice.host_backend


def samples(conn, width, labelled):
    shape = (9, width) if conn in (4, 8) else (4, 5, width)
    rng = np.random.default_rng(width)
    masks = np.stack([rng.random(shape) < density for density in (0.2, 0, 0.5, 0.85, 1)])
    return masks * rng.integers(1, 3, masks.shape) if labelled else masks


def components(backend, images, conn, **options):
    pixels = backend.upload(images.reshape(-1, *images.shape[-2:]))
    source = backend.pack(pixels) if images.dtype == bool else pixels
    return Components.of(backend, source, Connectivity.of(conn), images.shape[1], **options)


def crossings(mask):
    padded = np.pad(mask.reshape((1,) * (3 - mask.ndim) + mask.shape), 1)
    steps = DIRECTIONS[: 4 if mask.ndim == 2 else 13]
    return [(padded != np.roll(padded, step, (0, 1, 2))).sum() for step in steps]


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("width", [1, 63, 64, 130])
@pytest.mark.parametrize("conn", RANKS)
def test_reductions_and_painting(backend, conn, width, labelled):
    images, get = samples(conn, width, labelled), backend.download
    parts = components(backend, images, conn)
    expected = np.stack([oracles.label(image, conn) for image in images])
    assert np.array_equal(get(parts.paint_values(parts.numbers())).reshape(images.shape), expected)
    assert get(parts.counts()).tolist() == [each.max() for each in expected]

    other = np.random.default_rng(0).random(images.shape) < 0.1
    other_bits = backend.pack(backend.upload(other.reshape(-1, *other.shape[-2:])))
    fields = [parts.images(), parts.sizes(), *parts.boxes(), parts.faces(), parts.touches_border()]
    fields += [*parts.outlines(), parts.moments(), parts.last_pixels(other_bits)]
    rows = []
    for index, numbers in enumerate(expected):
        for number, box in enumerate(ndimage.find_objects(numbers), 1):
            mask, alone = numbers == number, numbers[box] == number
            low, high = [side.start for side in box], [side.stop for side in box]
            faces = np.transpose([np.equal(low, 0), np.equal(high, mask.shape)])
            points = np.argwhere(alone.reshape((1,) * (3 - mask.ndim) + alone.shape))
            z, y, x = (points - points[0]).T
            last = max(np.flatnonzero(mask & other[index]) + index * mask.size, default=-1)
            row = [index, mask.sum(), low, high, faces, faces.any()]
            row += [measure.euler_number(alone, RANKS[conn]), crossings(alone)]
            rows.append([*row, [each.sum() for each in (z, y, x, y * y, x * y, x * x)], last])
    for field, wanted in zip(fields, zip(*rows, strict=True), strict=True):
        assert np.array_equal(get(field), wanted)


@pytest.mark.parametrize("wait", [False, True])
@pytest.mark.parametrize("conn", RANKS)
def test_choosing(backend, conn, wait):
    images, get = samples(conn, 200, False), backend.download
    parts = components(backend, images, conn, wait=wait)
    for count in (0, 1, 7, 10**9):
        chosen, expected, counts = parts.largest(parts.sizes(), count), [], []
        for image in images:
            numbers = oracles.label(image, conn)
            kept = np.argsort(-np.bincount(numbers.ravel())[1:], kind="stable")[:count] + 1
            expected.append(oracles.label(np.isin(numbers, kept), conn))
            counts.append(len(kept))
        expected = np.concatenate(expected).reshape(parts.runs.grid.shape)
        assert np.array_equal(get(backend.unpack(parts.paint(chosen))), expected > 0)
        assert np.array_equal(get(parts.paint_values(parts.numbers(chosen))), expected)
        assert get(parts.count(chosen)).tolist() == counts


def test_nothing_at_all(backend):
    parts = components(backend, np.zeros((2, 3, 4), bool), 8)
    assert len(parts) == len(parts.sizes()) == len(parts.outlines()[0]) == 0
    assert backend.download(parts.count(parts.largest(parts.sizes(), 1))).tolist() == [0, 0]
    assert not backend.download(parts.paint_values(parts.numbers())).any()


def test_joining_pairs(backend):
    first, second = backend.upload(np.array([5, 1, 4])), backend.upload(np.array([3, 5, 2]))
    assert backend.download(backend.join_pairs(6, first, second)).tolist() == [0, 1, 2, 1, 2, 1]


@pytest.mark.parametrize("schedule", range(4))
def test_under_any_schedule(emulated_backend, schedule):
    emulated_backend.device.schedule = schedule
    images = oracles.noise((60, 250), [0.42, 0.6])
    parts = components(emulated_backend, images, 4)
    expected = np.stack([ndimage.label(image)[0] for image in images])
    assert np.array_equal(parts.paint_values(parts.numbers()), expected)
    sizes = [np.bincount(each.ravel())[1:] for each in expected]
    assert np.array_equal(parts.sizes(), np.concatenate(sizes))
