import numpy as np
import pytest
from skimage.measure import euler_number, perimeter_crofton

import gpucurve
from gpucurve.backends.cpu import CpuBackend
from gpucurve.core.bits import pack
from gpucurve.operations.objects.measure import measure_bits
from tests import oracles
from tests.oracles import grid


def measures(image, conn):
    counts = oracles.objects(image, conn), oracles.holes(image, conn), oracles.euler(image, conn)
    return [*counts, image.sum(), perimeter_crofton(image, 4)]


def scores(predicted, truth, conn, tile):
    size, rows = tile or max(truth.shape), []
    for y in range(0, truth.shape[0], size):
        for x in range(0, truth.shape[1], size):
            ours, theirs = (
                np.array(measures(each[y : y + size, x : x + size], conn)[:3])
                for each in (predicted, truth)
            )
            rows.append([ours[0], theirs[0], ours[1], theirs[1], *abs(ours - theirs)])
    total = predicted.sum() + truth.sum()
    return [*np.mean(rows, axis=0), 2 * (predicted & truth).sum() / total if total else 1]


@pytest.mark.parametrize("conn", [4, 8])
@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (9, 1), (30, 64), (21, 130)], ids=str)
def test_measure(run, conn, shape):
    images = oracles.noise(shape)
    expected = [measures(image, conn) for image in images]
    np.testing.assert_allclose(np.transpose(run(gpucurve.measure, images, conn)), expected, 1e-12)


def test_connectivity_decides_objects(run):
    image = grid("#.#/.#./#.#")
    assert run(gpucurve.measure, image, 8)[:2] == (1, 0)
    assert run(gpucurve.measure, image, 4)[:2] == (5, 0)


def test_perimeter_is_the_same_float_on_every_device(run):
    if run.name == "cpu":
        pytest.skip("the CPU is what the others are compared with")
    images = oracles.noise((40, 40), [0.5] * 50)
    on_cpu = measure_bits(CpuBackend(), pack(images), 8).perimeter
    assert np.array_equal(run(gpucurve.measure, images).perimeter, on_cpu)


def test_spacing(run):
    y, x = np.ogrid[-70:71, -210:211]
    disc = (3 * y) ** 2 + x**2 <= 200**2
    for found in (
        run(gpucurve.measure, disc[None], spacing=(1.5, 0.5)),
        run(gpucurve.measure_labels, disc, spacing=(1.5, 0.5)),
    ):
        assert found.area.tolist() == [0.75 * disc.sum()]
        assert found.perimeter[0] == pytest.approx(2 * np.pi * 100, rel=0.01)
    doubled = run(gpucurve.measure, disc, spacing=2).perimeter
    assert doubled == pytest.approx(2 * perimeter_crofton(disc, 4))


@pytest.mark.parametrize("tile", [None, 3])
def test_batches_of_label_maps(run, tile):
    maps = np.stack([oracles.label_map((7, 11), count, count) for count in (3, 0, 2, 1)])
    entries = [(index, label) for index in range(4) for label in np.unique(maps[index]) if label]
    expected = [[index, label, *measures(maps[index] == label, 8)] for index, label in entries]
    table = run(gpucurve.measure_labels, maps.reshape(2, 2, 7, 11))
    np.testing.assert_allclose(np.transpose(table), expected, 1e-12)

    truth = maps[:, ::-1]
    image, labels, result = run(gpucurve.compare_labels, maps, truth, tile=tile)
    assert list(zip(image, labels, strict=True)) == entries
    expected = [scores(maps[at] == label, truth[at] == label, 8, tile) for at, label in entries]
    np.testing.assert_allclose(np.transpose(result), expected, 1e-12)


def test_probabilities_are_not_compared(run):
    truth = grid("#./.#")
    assert run(gpucurve.compare, truth * 255.0, truth).dice == 1
    with pytest.raises(ValueError, match=r"predicted > 0\.5"):
        run(gpucurve.compare, truth * 0.8 + 0.1, truth)


@pytest.mark.parametrize("conn", [4, 8])
@pytest.mark.parametrize("count", [1, 2, 40])
def test_measure_labels(run, conn, count):
    labels = oracles.label_map((37, 70), count) * -300
    expected = [[label, *measures(labels == label, conn)] for label in np.unique(labels) if label]
    np.testing.assert_allclose(
        np.transpose(run(gpucurve.measure_labels, labels, conn)), expected, 1e-12
    )


def test_labels_do_not_share_a_hole(run):
    assert run(gpucurve.measure_labels, grid("11222/1...2/11222")).euler.tolist() == [1, 1]


def test_a_map_without_labels(run):
    blank = np.zeros((4, 4), np.uint8)
    assert [len(field) for field in run(gpucurve.measure_labels, blank)] == [0] * 6
    assert len(run(gpucurve.compare_labels, blank, blank)[0]) == 0
    assert run(gpucurve.compare_labels, blank, blank + 3)[1].objects_error.tolist() == [1]
    assert run(gpucurve.volume_label_euler_numbers, blank[None]) == {}


def test_errors_that_cancel_in_the_euler_number(run):
    result = run(gpucurve.compare, grid("###../###../###.."), grid("###.#/#.#../###.."))
    assert (result.euler_error, result.objects_error, result.holes_error) == (0, 1, 1)


@pytest.mark.parametrize("conn", [4, 8])
@pytest.mark.parametrize("tile", [None, 16, 1000])
def test_compare(run, conn, tile):
    predicted, truth = oracles.noise((35, 70)), oracles.noise((35, 70), seed=1)
    expected = [scores(*pair, conn, tile) for pair in zip(predicted, truth, strict=True)]
    result = run(gpucurve.compare, predicted, truth, conn, tile=tile)
    np.testing.assert_allclose(np.transpose(result), expected, 1e-12)


@pytest.mark.parametrize("conn", [4, 8])
@pytest.mark.parametrize("tile", [None, 16])
def test_compare_labels(run, conn, tile):
    predicted, truth = oracles.label_map((35, 50), 2) * 2, oracles.label_map((35, 50), 3, seed=1)
    labels, result = run(gpucurve.compare_labels, predicted, truth, conn, tile=tile)
    assert labels.tolist() == [1, 2, 3, 4]
    expected = [scores(predicted == label, truth == label, conn, tile) for label in labels]
    np.testing.assert_allclose(np.transpose(result), expected, 1e-12)


@pytest.mark.parametrize(("conn", "rank"), [(6, 1), (26, 3)])
@pytest.mark.parametrize("depth", [1, 2, 9])
def test_volumes(run, conn, rank, depth):
    labels = np.random.default_rng(depth).integers(0, 3, (depth, 12, 67))
    assert run(gpucurve.volume_euler_number, labels, conn) == euler_number(labels != 0, rank)
    expected = {label: euler_number(labels == label, rank) for label in (1, 2)}
    assert run(gpucurve.volume_label_euler_numbers, labels, conn) == expected


@pytest.mark.parametrize(("conn", "rank"), [(6, 1), (26, 3)])
def test_a_batch_of_volumes(run, conn, rank):
    volumes = np.random.default_rng(0).random((2, 3, 4, 9, 70)) < 0.5
    expected = [[euler_number(volume, rank) for volume in row] for row in volumes]
    assert run(gpucurve.volume_euler_number, volumes, conn).tolist() == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("###/#.#/###", (True, 1, "", -1, -1)),
        (".../.../...", (False, 0, "empty", -1, -1)),
        (".../.#./...", (False, 1, "open end", 1, 1)),
        ("###/#../###", (False, 1, "open end", 0, 2)),
        ("#####/#.#.#/#####", (False, 1, "branch", 0, 2)),
        ("..../.##./.##.", (False, 1, "thick", 1, 1)),
        ("####/#.##/####", (False, 1, "thick", 0, 2)),
        (".#./#.#/.#.", (False, 1, "diagonal step", 0, 1)),
        ("###..../#.#.###/###.#.#/....###", (False, 2, "several curves", 1, 4)),
        ("###.../#.#.../###.../...###/...#.#/...###", (False, 2, "several curves", 3, 3)),
    ],
)
def test_check(run, text, expected):
    image = grid(text)
    assert tuple(run(gpucurve.check, image)) == expected
    batch = run(gpucurve.check, np.stack([image, 0 * image, image]))
    assert tuple(field[2] for field in batch) == expected
