"""What only a real GPU can show in full. The simulation runs a small form of some."""

import subprocess
import sys

import numpy as np
import pytest

import gpucurve
from tests import oracles
from tests.emulator.simulation import is_simulated

pytestmark = pytest.mark.gpu
# The simulation orders its threads alike every time.
SIDE, REPEATS = (128, 1) if is_simulated() else (1024, 200)


def test_fill_never_varies(cupy):
    mazes = gpucurve.generate("maze", 4, SIDE).curves
    images = np.concatenate([mazes, oracles.noise((SIDE, SIDE), [0.3, 0.41, 0.5, 0.59])])
    on_gpu = cupy.asarray(images)
    for conn in (4, 8):
        expected = cupy.asarray([oracles.fill(image, conn) for image in images])
        for _ in range(REPEATS):
            assert cupy.array_equal(gpucurve.segment(on_gpu, conn=conn), expected)


@pytest.mark.parametrize("conn", [4, 8, 6, 26])
def test_components_never_vary(cupy, conn):
    images, ndim = oracles.noise((SIDE, SIDE), [0.1, 0.31, 0.41, 0.59]), 2
    if conn in (6, 26):
        images, ndim = images.reshape(4, 64, SIDE // 8, SIDE // 8), 3
    on_gpu = cupy.asarray(images)
    labels = cupy.asarray([oracles.label(image, conn) for image in images])
    options = {"max_hole": 5, "keep_largest": 100, "ndim": ndim}
    cleaned = cupy.asarray(gpucurve.clean(images, conn, **options))
    for _ in range(max(REPEATS // 4, 1)):
        assert cupy.array_equal(gpucurve.label(on_gpu, conn, ndim=ndim).labels, labels)
        assert cupy.array_equal(gpucurve.clean(on_gpu, conn, **options), cleaned)
    tables = (gpucurve.objects(each, conn, ndim=ndim) for each in (on_gpu, images))
    for found, expected in zip(*tables, strict=True):
        assert np.array_equal(found.get(), expected)


def test_label_and_clean_do_not_wait(cupy):
    source = """extern "C" __global__ void spin() {
        for (long long start = clock64(); clock64() - start < 2000000000ll;) {} }"""
    spin, images = cupy.RawKernel(source, "spin"), cupy.asarray(oracles.noise((200, 300)))

    def calls():
        for ndim in (2, 3):
            gpucurve.label(images, min_size=3, ndim=ndim)
            gpucurve.clean(images, None, 9, True, 3, 5, ndim=ndim)
            gpucurve.clean(images, max_hole="all", ndim=ndim)
        gpucurve.segment(images, max_hole=4)

    # The first round compiles the kernels, and fills the memory pool.
    calls()
    spin((1,), (1,), ())
    calls()
    assert not cupy.cuda.get_current_stream().done


@pytest.mark.parametrize("size", [1000, 1024])
def test_a_batch_of_over_2_to_the_32_pixels(cupy, size):
    if cupy.cuda.Device().mem_info[0] < 20 * 2**30:
        pytest.skip("needs 20 GiB of free GPU memory")
    curves, inside = gpucurve.generate("maze", 7, size)
    images = cupy.tile(cupy.asarray(curves), (620, 1, 1))
    assert images.size > 2**32

    def repeats(result, expected):
        expected = cupy.asarray(expected)
        return all(cupy.array_equal(part, expected) for part in cupy.split(result, 620))

    assert repeats(gpucurve.bit_quads(images), gpucurve.bit_quads(curves))
    assert repeats(gpucurve.measure(images).holes, gpucurve.measure(curves).holes)
    for method in ("fill", "ray"):
        assert repeats(gpucurve.segment(images, method), curves | inside)
    stepped = gpucurve.segment(curves, "coloring", steps=40)
    assert repeats(gpucurve.segment(images, "coloring", steps=40), stepped)


def test_torch_tensors_on_any_stream(cupy):
    torch = pytest.importorskip("torch")
    images = oracles.noise((512, 512), [0.5] * 8)
    expected = np.array([oracles.fill(image, 8) for image in images])
    source = torch.as_tensor(images, device="cuda")
    gpucurve.segment(source)
    torch.cuda.synchronize()

    for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            tensor = torch.zeros_like(source)
            # The pixels arrive late, and are wiped right after the call.
            torch.cuda._sleep(10**8)
            tensor.copy_(source)
            masks = gpucurve.segment(tensor)
            tensor.zero_()
            assert isinstance(masks, cupy.ndarray)
            assert np.array_equal(torch.from_dlpack(masks).cpu().numpy(), expected)

    learned = source.float().requires_grad_().transpose(1, 2)
    assert gpucurve.euler_number(learned).tolist() == gpucurve.euler_number(images).tolist()


def test_a_cupy_stream(cupy):
    images = oracles.noise((300, 300))
    with cupy.cuda.Stream(non_blocking=True):
        masks = gpucurve.segment(cupy.asarray(images), conn=8).get()
    assert np.array_equal(masks, [oracles.fill(image, 8) for image in images])


def test_needs_only_the_libraries_that_the_extras_bring():
    script = """
import cupy, gpucurve, pathlib
loaded = lambda: {name for name in ("cublas", "curand", "cusparse", "cusolver", "cufft")
                  if "/lib" + name in pathlib.Path("/proc/self/maps").read_text()}
before = loaded()
curves = cupy.asarray(gpucurve.generate("digs", 2, 32).curves)
for method in ("fill", "ray", "coloring", "ray-net", "coloring-net"):
    gpucurve.segment(curves, method)
for function in (gpucurve.measure, gpucurve.check, gpucurve.volume_euler_number):
    function(curves)
gpucurve.measure_labels(gpucurve.segment_labels(curves[0]))
gpucurve.objects(gpucurve.clean(curves, keep_largest=1))
gpucurve.objects_labels(gpucurve.instances(curves, close_gaps=1), holes=True)
print(sorted(loaded() - before))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == "[]", result.stderr
