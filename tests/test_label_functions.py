"""What is special to label maps: their types, void, picked and merged labels, and a GPU's work."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import euler_number
from skimage.measure import label as skimage_label

import gpucurve
from gpucurve.operations.arguments import as_batch
from gpucurve.operations.objects.clean import Cleaning, clean_bits, clean_merged_labels
from gpucurve.operations.objects.euler import euler_of_labels
from gpucurve.operations.objects.listing import Listing, list_objects
from tests import oracles
from tests.oracles import grid
from tests.test_objects import CONNS, axes, label_maps, on_border


def inner(run, work, maps, conn, *others):
    """Calls `work(backend, maps, depth, ...)`, with arrays as (slices, height, width)."""

    def call(*arrays):
        with as_batch(arrays[0], item_axes=axes(conn)) as batch:
            flat = (each.reshape(batch.pixels.shape) for each in arrays[1:])
            return work(batch.backend, batch.pixels, batch.depth, *flat)

    return run(call, maps, *others)


@pytest.mark.parametrize("dtype", ["i1", "u4", "i8", "f4"])
def test_labels_of_any_type_and_sign(run, dtype):
    small = grid("222222.1/2.11.2../222222.1").astype(np.uint8)
    values = np.array([0, 100, -3]).astype(dtype)
    maps = values[small]
    maps[1, 1] = -0.0
    cleaned = run(gpucurve.clean_labels, maps, min_size=2, max_hole="all")
    assert cleaned.dtype == maps.dtype
    assert np.array_equal(cleaned, values[grid("222222../221122../222222..")])
    assert run(gpucurve.measure_labels, maps).label.tolist() == sorted(values[1:].tolist())


@pytest.mark.parametrize("conn", CONNS)
def test_the_euler_number_of_each_label(run, conn):
    maps = label_maps(conn)
    table = inner(run, lambda on, maps, depth: euler_of_labels(on, maps, conn, depth), maps, conn)
    assert np.transpose(table).tolist() == [
        [index, label, euler_number(image == label, oracles.RANKS[conn])]
        for index, image in enumerate(maps)
        for label in np.unique(image[image != 0])
    ]


def test_only_the_picked_labels_are_cleaned(run):
    labels = grid("111.222.333.1.2.3/1.1.2.2.3.3....../111.222.333......")
    expected = grid("111.222.333...2../111.2.2.333....../111.222.333......")
    options = {"keep_largest": 1, "max_hole": 1}
    assert np.array_equal(
        run(gpucurve.clean_labels, labels, label=[1, 3, 999], **options), expected
    )
    assert np.array_equal(run(gpucurve.clean_labels, labels, label=9, **options), labels)


@pytest.mark.parametrize("conn", CONNS)
def test_merged_labels_are_judged_as_one_mask_and_stay(run, conn):
    maps, options = label_maps(conn), {"min_size": 3, "max_hole": 2}

    def work(backend, maps, depth):
        return clean_merged_labels(backend, maps, conn, Cleaning(**options), depth)

    cleaned = inner(run, work, maps, conn).pixels.reshape(maps.shape)
    assert np.array_equal(cleaned != 0, gpucurve.clean(maps, conn, ndim=axes(conn), **options))
    stayed = gpucurve.clean(maps, conn, ndim=axes(conn), min_size=3)
    assert np.array_equal(cleaned[stayed], maps[stayed])
    for image, filled in zip(cleaned, (cleaned != 0) & ~stayed, strict=True):
        holes, count = ndimage.label(filled, oracles.BACKGROUND[conn])
        for hole in (holes == number for number in range(1, count + 1)):
            (label,) = set(image[hole].tolist())
            assert label in image[ndimage.binary_dilation(hole) & ~hole]


@pytest.mark.parametrize("conn", CONNS)
def test_what_touches_the_outer_void_touches_the_border(run, conn):
    maps = label_maps(conn)
    void = (maps == 0) & (np.random.default_rng(0).random(maps.shape) < 0.3)

    def work(backend, maps, depth, void):
        how = Listing.of(conn, False, 0, ())
        return list_objects(backend, maps, how, None, depth, backend.pack(void))

    expected = []
    for image, outside in zip(maps, void, strict=True):
        numbers = oracles.label(image, conn)
        patches = oracles.label(outside, conn)
        outer = [each for each in range(1, patches.max() + 1) if on_border(patches == each)]
        near = ndimage.binary_dilation(np.isin(patches, outer), oracles.FOREGROUND[conn])
        parts = (numbers == number for number in range(1, numbers.max() + 1))
        expected += [on_border(part) or near[part].any() for part in parts]
    assert inner(run, work, maps, conn, void).touches_border.tolist() == expected


def test_background_that_touches_void_is_no_hole(run):
    labels = grid("11111111.../1.91.191.../11111111.../.........../.22..33..../...9.......")
    labels = np.pad(labels, 1)
    void, filled = labels == 9, labels.copy()
    filled[2, 5] = 1
    assert np.array_equal(run(gpucurve.clean_labels, labels, max_hole="all", ignore=9), filled)

    def work(backend, maps, depth, void):
        void, masks, how = backend.pack(void), backend.pack(maps), Cleaning("all")
        holes = (
            list_objects(backend, each, Listing.of(8, True, 0, ()), void=void)
            for each in (maps, masks)
        )
        return (
            backend.unpack(clean_bits(backend, masks, 8, how, None, void).pixels),
            clean_merged_labels(backend, maps, 8, how, None, void).pixels,
            *(each.left for each in holes),
        )

    masks, merged, *holes = inner(run, work, labels * ~void, 8, void)
    assert np.array_equal(merged[0], filled * ~void)
    assert np.array_equal(masks, merged != 0)
    assert np.array_equal(holes, [[5], [5]])


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("label_labels", {"min_size": 2}),
        ("measure_labels", {}),
        ("objects_labels", {}),
        ("objects_labels", {"min_size": 2}),
        ("objects_labels", {"columns": "all", "intensity": label_maps(8)}),
        ("clean_labels", {"min_size": 2, "max_hole": 9}),
        ("clean_labels", {"keep_largest": 1, "max_hole": "all"}),
        ("segment_labels", {}),
    ],
    ids=str,
)
def test_a_batch_asks_little_of_a_gpu(cupy, counting, name, options):
    maps = cupy.asarray(label_maps(8))
    with counting() as counts:
        getattr(gpucurve, name)(maps, **options)
    assert counts.launches <= 120
    assert counts.waits <= 8


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.int64])
@pytest.mark.parametrize("shape", [(1, 1, 65), (2, 3, 63), (2, 5, 64), (1, 1, 200), (3, 40, 129)])
def test_runs_of_labels_across_words_and_beyond_the_first_room(dtype, shape):
    maps = np.random.default_rng(0).integers(0, 3, shape).astype(dtype)
    # The first rows promise few runs.
    maps[0, : shape[1] // 2] = 1
    expected = [skimage_label(each.astype(int), connectivity=2) for each in maps]
    for stored in maps, maps.copy("F"), maps.repeat(2, axis=2)[..., ::2]:
        assert np.array_equal(gpucurve.label_labels(stored).labels, expected)
