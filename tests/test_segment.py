import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from PIL import Image, ImageDraw

import gpucurve
from gpucurve.backends import cpu
from gpucurve.backends.cuda import fill
from gpucurve.core.bits import pack, unpack
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.errors import RunError
from gpucurve.curves import KINDS
from tests import oracles
from tests.conftest import DEVICES, on_device
from tests.emulator.simulation import is_simulated
from tests.oracles import grid

METHODS = ("fill", "coloring", "ray", "coloring-net", "ray-net")
TOUCHING_ITSELF = grid(
    "............./.########..../.#......#..../.#.######..../.#.#.....###./.#.#.....#.#."
    "/.#.#######.#./.#.........#./.###########./............."
)
NESTED = grid(
    "........./.#######./.#.....#./.#.###.#./.#.#.#.#./.#.###.#./.#.....#./.#######./........."
)


@pytest.fixture(params=[*DEVICES, "numpy"])
def run(request, monkeypatch):
    return on_device(request, monkeypatch)


def inside(run, image, *arguments, **options):
    return run(gpucurve.segment, image, *arguments, region="inside", **options).sum()


@pytest.mark.parametrize("shape", oracles.SHAPES, ids=str)
@pytest.mark.parametrize("method", ["fill", "coloring"])
def test_noise_at_word_edges(run, method, shape):
    images = oracles.noise(shape)
    for conn in (4, 8):
        expected = [oracles.fill(image, conn) for image in images]
        assert np.array_equal(run(gpucurve.segment, images, method, conn), expected)


@given(images=oracles.batches())
def test_random_batches(run, images):
    expected = [oracles.fill(image, 8 if oracles.first_fault(image) else 4) for image in images]
    assert np.array_equal(run(gpucurve.segment, images), expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", METHODS)
def test_generated_curves(run, method, kind):
    # The network takes a step for each pixel of a corridor, and simulated steps are slow.
    is_slow = method == "coloring-net" and is_simulated()
    for size in (16, 42) if is_slow else (16, 42, 64, 131):
        curves, truth = gpucurve.generate(kind, 3, size, seed=size)
        assert np.array_equal(run(gpucurve.segment, curves, method, region="inside"), truth)


def test_ray_is_the_papers_inner_product(run):
    curves = gpucurve.generate("spiral", 4, 42).curves
    wide = np.concatenate([np.hstack(curves)] * 14, axis=1)
    assert wide.shape[1] > 32 * 64
    assert np.array_equal(
        run(gpucurve.segment, wide, "ray", region="inside"), oracles.ray_inside(wide)
    )


@pytest.mark.parametrize("method", ["fill", "ray"])
def test_a_maze_of_several_cache_blocks(run, method):
    if run.name == "numpy" and method == "fill":
        pytest.skip("the recurrence takes a step for each pixel of the longest corridor")
    curves, truth = gpucurve.generate("maze", 1, 1100)
    assert np.array_equal(run(gpucurve.segment, curves, method), curves | truth)


@pytest.mark.parametrize("conn", [4, 8])
@pytest.mark.parametrize("steps", [0, 1, 5, 17])
def test_steps_are_the_papers_recurrence(run, conn, steps):
    images = oracles.noise((30, 70), [0, 0.35])
    expected = [oracles.coloring_outside(image, conn, steps) for image in images]
    for method in ("coloring", "coloring-net"):
        outside = run(gpucurve.segment, images, method, conn, "outside", steps=steps)
        assert np.array_equal(outside, expected)


@pytest.mark.parametrize("steps", [31, 32, 33, 100])
def test_steps_across_tiles_and_launches(run, steps):
    image = oracles.noise((420, 450), [0.2])[0]
    border = oracles.coloring_outside(image, 4, 0)
    expected = oracles.ndimage.binary_dilation(border, oracles.SQUARE, steps, ~image)
    assert np.array_equal(
        run(gpucurve.segment, image, "coloring", 4, "outside", steps=steps), expected
    )


def test_a_corridor_longer_than_the_steps_between_checks(run):
    image = np.ones((41, 70), bool)
    image[1:-1:2, 1:-1] = image[2:-1:4, -2] = image[4:-1:4, 1] = image[1, 0] = False
    assert inside(run, image, "coloring") == 0
    assert inside(run, image, "coloring", 8, steps=1000) == (~image).sum() - 1001


@pytest.mark.parametrize("method", METHODS)
def test_where_the_paper_misleads(run, method):
    assert inside(run, grid("####./#..#./#..#./####./....."), method) == 4
    assert inside(run, TOUCHING_ITSELF, method) == 21
    assert inside(run, NESTED, method) == (16 if "ray" in method else 17)


@pytest.mark.parametrize("method", ["fill", "coloring", "coloring-net"])
def test_auto_connectivity_is_chosen_image_by_image(run, method):
    ellipse = Image.new("1", (32, 32))
    ImageDraw.Draw(ellipse).ellipse((4, 4, 27, 27), outline=1)
    images = np.stack([np.array(ellipse), np.pad(TOUCHING_ITSELF, ((0, 22), (0, 19))) != 0])
    for conn, counts in {"auto": [384, 21], 4: [0, 21], 8: [384, 31]}.items():
        masks = run(gpucurve.segment, images, method, conn, "inside")
        assert masks.sum(axis=(1, 2)).tolist() == counts


def test_auto_sees_a_single_fault_in_a_large_image(run):
    image = np.tile(TOUCHING_ITSELF, (30, 20))
    assert inside(run, image) == 600 * 21
    image[-1, -1] = 1
    assert inside(run, image) == 600 * 31


@pytest.mark.parametrize("method", ["ray", "ray-net"])
def test_ray_names_the_first_bad_pixel(run, method):
    rng = np.random.default_rng(0)
    for size in (20, 64, 130):
        curves = gpucurve.generate("maze", 3, size).curves
        for y, x in (rng.integers(0, size, 2), (size - 1, size - 1), (5, min(63, size - 2))):
            damaged = curves.copy()
            damaged[1, y, x] ^= True
            row, column = oracles.first_fault(damaged[1])
            with pytest.raises(ValueError, match=rf"image 1: .*row {row}, column {column}\).*fill"):
                run(gpucurve.segment, damaged, method)


@pytest.mark.parametrize("x", [0, 62, 63])
def test_ray_refuses_a_lone_block(run, x):
    image = np.zeros((4, 70), bool)
    image[1:3, x : x + 2] = True
    with pytest.raises(ValueError, match=re.escape(f"thick at row 1, column {x})")):
        run(gpucurve.segment, image, "ray")


def test_ray_net_refuses_before_it_computes(monkeypatch):
    monkeypatch.setattr(gpucurve.networks, "ray_inside", None)
    with pytest.raises(ValueError, match="image 1"):
        gpucurve.segment([grid("###/#.#/###"), grid("###/#../###")], "ray-net")


def test_regions(run):
    masks = {
        region: run(gpucurve.segment, NESTED, region=region)
        for region in ("filled", "inside", "outside")
    }
    assert masks["filled"].sum() == 49
    assert np.array_equal(masks["inside"], masks["filled"] & (NESTED == 0))
    assert np.array_equal(masks["outside"], ~masks["filled"])


@pytest.mark.parametrize("method", ["fill", "coloring", "ray"])
def test_a_batch_of_over_65535(run, method):
    images = np.zeros((66_000, 3, 3), bool)
    images[::3] = grid("###/#.#/###")
    masks = run(gpucurve.segment, images, method, region="inside")
    assert np.array_equal(np.flatnonzero(masks), 4 + 27 * np.arange(22_000))


def test_a_batch_in_several_parts(run, monkeypatch):
    monkeypatch.setattr(fill, "NODES_PER_PART", 1000)
    images = oracles.noise((20, 40), [0.5] * 7)
    assert np.array_equal(
        run(gpucurve.segment, images), [oracles.fill(image, 8) for image in images]
    )
    if run.name == "numpy":
        with pytest.raises(RunError, match="needs Numba"):
            gpucurve.measure(images)
    else:
        holes = run(gpucurve.measure, images).holes
        assert holes.tolist() == [oracles.holes(image, 8) for image in images]


@pytest.mark.parametrize("schedule", range(8))
def test_union_find_under_any_schedule(emulated_backend, schedule):
    emulated_backend.device.schedule = schedule
    images = oracles.noise((60, 250), [0.35, 0.42, 0.6])
    filled = emulated_backend.fill(pack(images), Connectivity(2, np.array([True, True, False])))
    assert np.array_equal(unpack(filled), list(map(oracles.fill, images, (8, 8, 4))))


@pytest.mark.parametrize("conn", [4, 8])
def test_dense_noise_with_and_without_a_long_way_in(conn):
    images = oracles.noise((700, 500), [0.47, 0.55, 0.65, 0.8, 0.7])
    # One corridor winds through the last image.
    images[-1, 2:-2, ::16] = images[-1, 2, :] = False
    images[-1, 2:-2:4, 2:-2] = False
    images[-1, 3:-3:4, 2:-2] |= images[-1, 3:-3:4, 2:-2] ^ (np.arange(2, 498) % 16 > 0)
    assert np.array_equal(
        gpucurve.segment(images, conn=conn), [oracles.fill(image, conn) for image in images]
    )


@pytest.mark.parametrize(("size", "needs_numba"), [(32, False), (900, True)])
def test_a_small_job_turns_to_union_find_when_the_recurrence_is_long(
    monkeypatch, size, needs_numba
):
    asked = []
    monkeypatch.setattr(cpu, "numba_is_loaded", lambda: False)
    monkeypatch.setattr(cpu, "numba_works", lambda: asked.append(True) or True)
    curves, truth = gpucurve.generate("maze", 1, size)
    filled = cpu.CpuBackend(use_numba=False).fill(pack(curves), Connectivity.of(4))
    assert np.array_equal(unpack(filled), curves | truth)
    assert bool(asked) == needs_numba


def test_a_small_fill_and_its_hint_leave_numba_unloaded():
    script = """
import sys, gpucurve
from gpucurve.backends.cpu import CpuBackend
from gpucurve.operations.fill.enclosing import Enclosure, enclose
from gpucurve.operations.fill.leaks import has_leaks
backend = CpuBackend(use_numba=False)
curves = backend.pack(gpucurve.generate("polar", 10, 128).curves)
filled = enclose(backend, curves, Enclosure(close_gaps=1, walls=("top",))).filled
print(has_leaks(backend, curves, filled, backend.area(curves)).any(), end=" ")
print(backend.euler_number(filled, 8).sum())
print("numba" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.split() == ["False", "10", "False"], result.stderr
