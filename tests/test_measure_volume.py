"""`measure_volume` and its streaming counters, against SciPy and scikit-image."""

import itertools
import math
import tracemalloc

import numpy as np
import pytest
from scipy import ndimage
from skimage.filters import threshold_otsu
from skimage.measure import euler_number

from gpucurve.backends import choice
from gpucurve.core.components import DIRECTIONS
from gpucurve.core.errors import OptionError
from gpucurve.operations.crofton import boundary_size
from gpucurve.operations.volumes.counter import VolumeCounter
from gpucurve.operations.volumes.measure_volume import measure_volume, measure_volume_labels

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
        interface(mask, np.ones_like(mask)),
        interface(mask, np.ones_like(mask)) / (mask.size * math.prod(SPACING)),
    ]


def interface(mask, specimen):
    on, off = np.pad(mask & specimen, 1), np.pad(~mask & specimen, 1)
    crossings = [
        (on & np.roll(off, step, (0, 1, 2))).sum() + (off & np.roll(on, step, (0, 1, 2))).sum()
        for step in DIRECTIONS
    ]
    return boundary_size(np.array(crossings), SPACING)


def counted(backend, conn, slabs):
    """Rows without their labels, by label. A slab is (values, void, label), and bools are Bits."""
    counter = VolumeCounter(backend, conn)
    for values, void, label in slabs:
        slab = backend.upload(values)
        void = backend.pack(backend.upload(void)) if np.any(void) else None
        counter.add(backend.pack(slab) if values.dtype == bool else slab, void, label)
    table = counter.table(SPACING)
    return {label: row for label, *row in np.transpose(table).tolist()}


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
    slabs = [(slab, None, 5) for slab in np.split(mask, [1, 4, 5]) if len(slab)]
    assert counted(backend, conn, slabs) == {5: truth}


@pytest.mark.parametrize("conn", [6, 26])
@pytest.mark.parametrize("cuts", [[], [1, 2, 5, 6]])
def test_each_label_as_if_alone(backend, conn, cuts):
    labels = np.random.default_rng(1).choice([0, 3, 7, 9], (10, 9, 14), p=[0.03, 0.85, 0.08, 0.04])
    labels[2:8, 2:7, 3:9], labels[3:7, 3:6, 4:8], labels[5, 4, 5] = 500, 3, -2
    labels[:2] = 0
    rows = counted(backend, conn, [(slab, None, 1) for slab in np.split(labels, cuts)])
    assert list(rows) == [-2, 3, 7, 9, 500]
    for label, row in rows.items():
        assert row == pytest.approx(expected(labels == label, conn))


@pytest.mark.parametrize("conn", [6, 26])
def test_a_mask_that_turns_out_to_be_labels(backend, conn):
    labels = np.where(noise((12, 7, 9), 0.9), np.uint16(300), np.uint16(0))
    labels[:2], labels[7:9, 2:4, 3:6] = 0, 4
    labels[11] = 9 * noise((7, 9), 0.5)
    slabs = [(labels[:2] > 0, None, 1), (labels[2:6] > 0, None, 300), (labels[6:11], None, 1)]
    rows = counted(backend, conn, [*slabs, (labels[11:] > 0, None, 9)])
    assert rows == {each: pytest.approx(expected(labels == each, conn)) for each in (4, 9, 300)}


def test_labels_in_batches(run):
    labels = np.random.default_rng(0).integers(0, 3, (2, 4, 5, 6))
    labels[0] = 0
    assert run(measure_volume_labels, labels[0]).surface.shape == (0,)
    image, label, *columns = run(measure_volume_labels, labels, 6, SPACING)
    assert (image.tolist(), label.tolist()) == ([1, 1], [1, 2])
    np.testing.assert_allclose(np.transpose(columns), [expected(labels[1] == n, 6) for n in label])


@pytest.mark.parametrize("conn", [6, 26])
@pytest.mark.parametrize("as_labels", [False, True])
def test_void_round_a_box_is_as_if_it_were_cropped(backend, conn, as_labels):
    box = np.random.default_rng(2).choice(3, (7, 8, 62), p=[0.1, 0.75, 0.15])
    margins = ((2, 3), (0, 1), (3, 2))
    labels, void = (
        np.pad(box, margins, constant_values=1),
        np.pad(box < 0, margins, "constant", constant_values=1),
    )
    pieces = (np.split(each, [1, 2, 5, 9]) for each in (labels if as_labels else labels == 2, void))
    rows = counted(backend, conn, zip(*pieces, itertools.repeat(2), strict=False))
    wanted = (1, 2) if as_labels else (2,)
    assert rows == {each: pytest.approx(expected(box == each, conn)) for each in wanted}


@pytest.mark.parametrize(("conn", "rank"), [(6, 1), (26, 3)])
@pytest.mark.parametrize("density", [0.08, 0.85])
def test_scattered_void(backend, conn, rank, density):
    void = noise((12, 13, 14), 0.03, seed=1)
    void[:3] = void[8:] = False
    mask = noise(void.shape, density) & ~void
    slabs = zip(np.split(mask, 4), np.split(void, 4), [1] * 4, strict=True)
    found = dict(zip(measure_volume(mask)._fields, counted(backend, conn, slabs)[1], strict=True))

    def enclosed(on, rank):
        """The sizes of the parts that are not joined to void or to what lies beyond the faces."""
        padded = np.pad(on | void, 1, constant_values=True)
        parts, _ = ndimage.label(padded, ndimage.generate_binary_structure(3, rank))
        return np.delete(np.bincount(parts.ravel()), [0, 1, *parts[1:-1, 1:-1, 1:-1][void]])

    assert found["fraction"] == mask.sum() / (~void).sum()
    assert found["isolated"] == enclosed(mask, rank).sum() / (~void).sum()
    assert found["cavities"] == len(enclosed(~mask, 4 - rank))
    assert found["tunnels"] == expected(mask, conn)[3]
    assert found["interface"] == pytest.approx(interface(mask, ~void))
    other_side = measure_volume(np.where(void, 2, ~mask), 32 - conn, SPACING, ignore=2)
    assert other_side.interface == found["interface"]
    assert other_side.connectivity_density == found["connectivity_density"]


def test_what_spans_a_core():
    y, x = np.ogrid[-20:21, -20:21]
    core = np.broadcast_to(np.where(np.hypot(y, x) < 18, 0, 9), (30, 41, 41)).copy()
    core[:4] = core[-3:] = 9
    # A grain stands out of the top, and a pore lies along the wall.
    core[2:4, 20, 20], core[15, 3, 10:30] = 0, np.maximum(core[15, 3, 10:30], 1)
    assert measure_volume(core, ignore=9).spanning == 0
    core[4:-3, 30, 30] = core[8, 20, 3:38] = 1
    assert measure_volume(core, ignore=9).spanning == (23 + 35) / (core != 9).sum()


def test_choosing_the_foreground(run):
    greys = np.random.default_rng(0).integers(0, 5, (4, 5, 6)) / np.float32(4)
    above = run(measure_volume, greys, 26, SPACING, threshold=0.5)
    assert list(above) == pytest.approx(expected(greys > 0.5, 26))
    chosen = run(measure_volume, greys, label=[0, 0.25], ignore=1)
    assert chosen.fraction == (greys < 0.5).sum() / (greys < 1).sum()
    assert run(measure_volume, np.where(greys < 1, np.nan, 1), ignore=np.nan).fraction == 1
    assert np.isnan(run(measure_volume, greys * 0, ignore=0).fraction)
    for function in (measure_volume, measure_volume_labels):
        with pytest.raises(ValueError, match="has fractions"):
            run(function, greys)


@pytest.mark.parametrize("order", "CF")
def test_the_pores_of_a_grey_core(run, order, monkeypatch):
    monkeypatch.setattr("gpucurve.operations.volumes.counter.CPU_VOXELS", 2**7)
    disc = np.hypot(*np.ogrid[-9:10, -9:11]) < 8
    solid = noise((9, *disc.shape), 0.7)
    greys = np.random.default_rng(0).integers(900, 1100, solid.shape) + 300 * solid
    greys = np.array(greys * disc, np.uint16, order=order)
    assert threshold_otsu(greys) < 900 < threshold_otsu(greys[:, disc])
    wanted = measure_volume(np.where(disc, ~solid, 9), 6, SPACING, ignore=9)
    assert wanted.fraction == (~solid)[:, disc].mean()
    for within in (disc, np.stack([disc] * 9)):
        how = {"threshold": "otsu", "foreground": "dark", "within": within}
        assert list(run(measure_volume, greys, 6, SPACING, **how)) == pytest.approx(list(wanted))
    how = {"threshold": "otsu", "foreground": "dark"}
    for same in (np.where(disc, greys, np.nan), np.where(disc, solid, np.nan)):
        assert list(run(measure_volume, same, 6, SPACING, **how)) == pytest.approx(list(wanted))
    assert run(measure_volume, solid, **how).voxels == (~solid).sum()
    phases = run(measure_volume_labels, 1 + solid, 6, SPACING, within=disc)
    assert phases.fraction[0] == wanted.fraction
    with pytest.raises(OptionError, match="within must have shape"):
        run(measure_volume, greys, within=disc.T)
    with pytest.raises(OptionError, match="needs a threshold"):
        run(measure_volume, solid, foreground="dark")


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2, 1, 1), (3, 1, 1), (0.5, 1, 1.5)])
def test_the_interface_of_a_ball(spacing):
    z, y, x = np.ix_(*(np.arange(-33.3, 34, step) for step in spacing))
    ball = z**2 + y**2 + x**2 <= 900
    inside, outside = (measure_volume(each, spacing=spacing) for each in (ball, ~ball))
    assert inside.interface == outside.interface == inside.surface
    assert inside.interface == pytest.approx(4 * math.pi * 900, rel=0.01)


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
    monkeypatch.setattr("gpucurve.operations.volumes.counter.CPU_VOXELS", 2**18)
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


@pytest.mark.gpu
@pytest.mark.parametrize("conn", [6, 26])
@pytest.mark.parametrize("as_labels", [False, True])
@pytest.mark.parametrize("has_void", [False, True])
def test_a_slab_takes_few_launches_and_waits(counting, conn, as_labels, has_void):
    backend = choice.open_gpu()
    counter = VolumeCounter(backend, conn)
    for values in np.random.default_rng(0).integers(0, 4, (2, 6, 9, 20), np.uint8):
        slab = backend.upload(values)
        pixels = slab if as_labels else backend.pack(slab == 1)
        void = backend.pack(slab == 3) if has_void else None
        with counting() as counts:
            counter.add(pixels, void)
        assert counts.launches <= 120
        assert counts.waits <= 8


def test_wrong_arguments():
    with pytest.raises(ValueError, match="depth"):
        measure_volume([[1]])
    for options in (
        {"conn": 8},
        {"spacing": (1, 1)},
        {"spacing": 0},
        {"threshold": 1, "label": 1},
        {"threshold": "high"},
    ):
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
    monkeypatch.setattr("gpucurve.operations.volumes.counter.MOST_RUNS", 2**14)
    assert peak_bytes() < at_once / 2
