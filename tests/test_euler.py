import numpy as np
import pytest
from hypothesis import given

import gpucurve
from gpucurve.backends.cpu import CpuBackend
from gpucurve.operations.objects.formulas import FORMULA_NAMES
from tests import oracles


@pytest.fixture(scope="module")
def every_4x4():
    """One more image than a grid's y axis can hold, with counted objects less holes."""
    images = (np.arange(2**16)[:, None] >> np.arange(16) & 1).astype(bool).reshape(-1, 4, 4)
    counted = {}
    for conn in (4, 8):
        counts = []
        for pixels, structure in (
            (images, oracles.FOREGROUND[conn]),
            (~np.pad(images, ((0, 0), (1, 1), (1, 1))), oracles.BACKGROUND[conn]),
        ):
            labels = oracles.ndimage.label(
                pixels, np.pad(structure[None], ((1, 1), (0, 0), (0, 0)))
            )
            counts.append(np.diff(np.maximum.accumulate(labels[0].max(axis=(1, 2))), prepend=0))
        counted[conn] = counts[0] - (counts[1] - 1)
    return images, counted


@pytest.mark.parametrize("conn", [4, 8])
def test_every_4x4_image(run, every_4x4, conn):
    images, counted = every_4x4
    # The other formulas differ only in a table on the host.
    formulas = ["gray"] if run.name in ("emulator", "gpu") else FORMULA_NAMES
    for formula in (None, *formulas):
        euler = run(gpucurve.euler_number, images, conn, formula=formula)
        assert np.array_equal(euler, counted[conn]), formula


@pytest.mark.parametrize("shape", oracles.SHAPES, ids=str)
def test_quads_and_euler_at_word_edges(run, shape):
    images = oracles.noise(shape)
    assert run(gpucurve.bit_quads, images).tolist() == list(map(oracles.quads, images))
    for conn in (4, 8):
        expected = [oracles.euler(image, conn) for image in images]
        assert run(gpucurve.euler_number, images, conn).tolist() == expected


@pytest.mark.parametrize("shape", oracles.SHAPES, ids=str)
def test_the_cpu_counts_alike_with_numba_and_without(shape):
    import numba  # noqa: F401

    images = oracles.noise(shape)
    for conn in (4, 8):
        expected = [oracles.euler(image, conn) for image in images]
        for use_numba in (False, True):
            backend = CpuBackend(use_numba)
            assert backend.euler_number(images, conn).tolist() == expected
            assert np.array_equal(backend.area(backend.pack(images)), images.sum(axis=(1, 2)))


@given(images=oracles.batches())
def test_random_batches(run, images):
    assert run(gpucurve.bit_quads, images).tolist() == list(map(oracles.quads, images))


def test_an_image_of_several_cache_blocks(run):
    image = oracles.noise((1100, 1030), [0.5])[0]
    for conn in (4, 8):
        for formula in (None, "top-left"):
            euler = run(gpucurve.euler_number, image, conn, formula=formula)
            assert euler == oracles.euler(image, conn)


def test_the_papers_table_3_image(run):
    assert run(gpucurve.euler_number, oracles.grid("###./#.#./###./....")) == 0
