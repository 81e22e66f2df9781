"""`measure_volume` and its streaming counters, against SciPy and scikit-image."""

import itertools
import math
import tracemalloc

import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import euler_number

from gpucurve.backends import choice
from gpucurve.core.components import DIRECTIONS
from gpucurve.core.errors import OptionError
from gpucurve.operations.crofton import boundary_size
from gpucurve.operations.volumes.measure_volume import measure_volume
from gpucurve.operations.volumes.volume_counters import LabelCounter, MaskCounter

SPACING = (2.0, 0.5, 0.7)


@pytest.fixture
def backend(run):
    if run.name == "numpy":
        pytest.skip("components need Numba")
    return choice.open_gpu() if run.name == "gpu" else choice.host_backend


def objects_and_faces(mask, rank):
    labels, count = ndimage.label(mask, ndimage.generate_binary_structure(3, rank))
    numbers = np.arange(1, count + 1)
    faces = [[np.isin(numbers, labels.take(end, axis)) for end in (0, -1)] for axis in range(3)]
    return np.bincount(labels.ravel())[1:], np.array(faces)


def expected(mask, conn):
    rank = 3 if conn == 26 else 1
    sizes, faces = objects_and_faces(mask, rank)
    cavities = (~objects_and_faces(~mask, 4 - rank)[1].any(axis=(0, 1))).sum()
    euler, padded = euler_number(mask, rank), np.pad(mask, 1)
    crossings = np.array(
        [(padded != np.roll(padded, step, (0, 1, 2))).sum() for step in DIRECTIONS]
    )
    # The volume itself, its faces, its edges and its corners, with weights 1, −1/2, 1/4 and −1/8.
    within = 0
    for cuts in itertools.product([slice(None), slice(1), slice(-1, None)], repeat=3):
        within += euler_number(mask[cuts], rank) * (-0.5) ** (3 - cuts.count(slice(None)))
    return [
        *(euler, mask.sum(), len(sizes), len(sizes) + cavities - euler, cavities, mask.mean()),
        sizes[~faces.any(axis=(0, 1))].sum() / mask.size,
        sizes[faces.all(axis=1).any(axis=0)].sum() / mask.size,
        mask.sum() * math.prod(SPACING),
        boundary_size(crossings, SPACING),
        (1 - within) / (mask.size * math.prod(SPACING)),
    ]


def noise(shape, density, seed=0):
    return np.random.default_rng(seed).random(shape) < density


def shell(shape=(12, 40, 200)):
    """Few runs for its words, with a cavity that holds a speck."""
    mask = np.zeros(shape, bool)
    mask[2:9, 3:8, 60:130] = True
    mask[3:8, 4:7, 62:128] = False
    mask[5, 5, 64] = mask[:, -1, -1] = True
    return mask


MASKS = {
    "sparse": noise((9, 8, 66), 0.1),
    "half": noise((9, 8, 64), 0.35),
    "dense": noise((9, 8, 13), 0.9),
    "slice": noise((1, 8, 13), 0.6),
    "column": noise((9, 1, 1), 0.6),
    "empty": np.zeros((4, 3, 5), bool),
    "full": np.ones((4, 3, 5), bool),
    "shell": shell(),
}


@pytest.mark.parametrize("conn", [6, 26])
@pytest.mark.parametrize("name", MASKS)
def test_whole_and_in_slabs(run, backend, name, conn):
    mask = MASKS[name]
    truth = pytest.approx(expected(mask, conn))
    assert [field.item() for field in run(measure_volume, mask, conn, SPACING)] == truth
    counter = MaskCounter(backend, conn)
    for slab in filter(len, np.split(mask, [1, 4, 5])):
        counter.add(backend.pack(backend.upload(slab)))
        counter.measures()
    assert list(counter.measures(SPACING)) == truth


@pytest.mark.parametrize("conn", [6, 26])
@pytest.mark.parametrize("cuts", [[], [1, 2, 5, 6]])
def test_each_label_as_if_alone(backend, conn, cuts):
    labels = np.random.default_rng(1).choice([0, 3, 7, 9], (10, 9, 14), p=[0.03, 0.85, 0.08, 0.04])
    labels[2:8, 2:7, 3:9], labels[3:7, 3:6, 4:8], labels[5, 4, 5] = 500, 3, -2
    labels[:2] = 0
    counter = LabelCounter(backend, conn)
    for slab in np.split(labels, cuts):
        counter.add(backend.upload(slab))
    found, measures = counter.measures(SPACING)
    assert found.tolist() == [-2, 3, 7, 9, 500]
    assert measures.cavities[[1, 4]].all()
    for label, row in zip(found, np.transpose(measures), strict=True):
        assert row.tolist() == pytest.approx(expected(labels == label, conn))


def test_a_label_map_with_no_labels(backend):
    counter = LabelCounter(backend, 26)
    for _ in range(2):
        counter.add(backend.upload(np.zeros((2, 3, 4), np.uint8)))
    labels, measures = counter.measures()
    assert (labels.shape, measures.surface.shape) == ((0,), (0,))


def test_surfaces():
    z, y, x = np.ogrid[-33:34, -33:34, -33:34]
    ball = 4 * math.pi * 30**2
    assert measure_volume(z**2 + y**2 + x**2 <= 900).surface == pytest.approx(ball, rel=0.01)
    flat = (3 * z) ** 2 + y**2 + x**2 <= 900
    assert measure_volume(flat, spacing=(3, 1, 1)).surface == pytest.approx(ball, rel=0.03)


def test_batches_and_fortran_order(run, backend):
    masks = noise((2, 5, 6, 7), 0.5)
    truths = [expected(mask, 26) for mask in masks]
    np.testing.assert_allclose(np.transpose(run(measure_volume, masks, spacing=SPACING)), truths)
    result = run(lambda mask: measure_volume(mask.T, spacing=SPACING), masks[0].T.copy())
    np.testing.assert_allclose(result, truths[0], 1e-6)
    assert run(measure_volume, masks[:0]).objects.shape == (0,)


class Stored:
    """Like a Zarr array: rods through the depth, which exist only once they are sliced."""

    dtype, chunks = np.dtype(np.uint8), (24, 64, 64)

    def __init__(self, depth):
        self.shape, self.fronts = (depth, 128, 128), []

    def __getitem__(self, index):
        self.fronts.append(index[0].start)
        plane = np.zeros(self.shape[1:], np.uint8)
        plane[::8, ::8] = 1
        return np.broadcast_to(plane, self.shape)[index].copy()


def test_a_stored_array_is_read_by_chunks_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(MaskCounter, "_cpu_voxels", 2**18)
    measure_volume(Stored(50))
    volume = Stored(2000)
    tracemalloc.start()
    measures = measure_volume(volume)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (measures.objects, measures.spanning, measures.voxels) == (256, 1 / 64, 512000)
    assert volume.fronts[1:] == list(range(0, 2000, 24))
    assert peak < 4e6


def test_a_dask_array():
    array = pytest.importorskip("dask.array").from_array(MASKS["half"], chunks=4)
    assert list(measure_volume(array, 6, SPACING)) == pytest.approx(expected(MASKS["half"], 6))


def test_wrong_arguments():
    with pytest.raises(ValueError, match="depth"):
        measure_volume([[1]])
    for options in ({"conn": 8}, {"spacing": (1, 1)}, {"spacing": 0}):
        with pytest.raises(OptionError, match=next(iter(options))):
            measure_volume([[[1]]], **options)


def test_a_slab_of_many_runs_is_counted_in_parts(monkeypatch):
    mask = noise((33, 64, 128), 0.5)
    measure_volume(mask, 6)

    def peak_bytes():
        tracemalloc.start()
        assert list(measure_volume(mask, 6, SPACING)) == pytest.approx(wanted)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    wanted = expected(mask, 6)
    at_once = peak_bytes()
    monkeypatch.setattr("gpucurve.operations.volumes.volume_counters.MOST_RUNS", 2**14)
    assert peak_bytes() < at_once / 2
