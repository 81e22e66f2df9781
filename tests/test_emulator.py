"""Each check of the emulator fails on a planted bug, and passes without it."""

import shutil
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import gpucurve
from gpucurve.backends import choice
from gpucurve.backends.cpu import CpuBackend
from gpucurve.backends.cuda import CudaBackend, components
from gpucurve.backends.cuda.device import KERNELS
from gpucurve.backends.png.choice import codec_of
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from tests import oracles
from tests.emulator import EmulatedDevice, KernelError, missing_tool, require_tool

SAMPLES = Path(__file__).parent / "emulator" / "samples"
WORDS = np.arange(64, dtype=np.uint32)


@pytest.fixture(autouse=True)
def _needs_emulator():
    require_tool(missing_tool())


@pytest.fixture
def samples():
    return EmulatedDevice(SAMPLES)


def result_rows(device, kernel, count, values, *args):
    rows = device.empty((count, len(values)), values.dtype)
    device.launch("sound", kernel, 1, len(values), values, *args, rows)
    return rows.tolist()


@pytest.mark.parametrize("schedule", [0, 1, 2])
@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ("read_past_end", "out-of-bounds read"),
        ("write_before_start", "out-of-bounds write"),
        ("atomic_past_end", "out-of-bounds atomic"),
        ("vector_past_end", "out-of-bounds read"),
        ("misaligned_vector", "misaligned"),
        ("misaligned_shared", "misaligned"),
        ("shared_past_end", "out-of-bounds array index"),
        ("no_barrier_before_read", "shared-memory race"),
        ("no_barrier_before_write", "shared-memory race"),
        ("vote_as_barrier", "shared-memory race"),
        ("return_before_barrier", "divergent barrier"),
        ("two_barriers", "divergent barrier"),
        ("return_before_vote", "divergent warp operation"),
        ("caller_outside_mask", "mask leaves out the calling lane"),
        ("source_outside_mask", "lane that takes no part"),
        ("wide_shift", "shift by"),
        ("signed_overflow", "signed overflow"),
        ("division_by_zero", "division by zero"),
        ("endless_loop", "endless loop"),
    ],
)
def test_fault_is_caught_and_the_next_launch_is_unharmed(samples, kernel, message, schedule):
    samples.schedule, samples.step_budget = schedule, 100_000
    with pytest.raises(KernelError, match=rf"{kernel}: .*{message}.* at faults\.cu:\d+"):
        samples.launch("faults", kernel, 1, 64, WORDS.copy(), 1)
    samples.launch("faults", kernel, 1, 64, WORDS.copy(), 0)


@pytest.mark.parametrize("schedule", [0, 1, 2])
@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ("stale_shared", "read of unwritten shared memory"),
        ("two_writers", "race between blocks"),
        ("writer_among_readers", "race between blocks"),
        ("writer_among_atomics", "race between blocks"),
        ("reader_among_atomics", "race between blocks"),
        ("aliased", "race between blocks"),
    ],
)
def test_fault_between_blocks_is_caught(samples, kernel, message, schedule):
    samples.schedule = schedule
    arrays = [WORDS.copy()] * (2 if kernel == "aliased" else 1)
    with pytest.raises(KernelError, match=rf"{kernel}: {message}.* at blocks\.cu:\d+"):
        samples.launch("blocks", kernel, 3, 1, *arrays, 1)
    samples.launch("blocks", kernel, 3, 1, *arrays, 0)


@pytest.mark.parametrize(
    ("launch", "message"),
    [
        (("reverse", 0, 64, WORDS, 0, WORDS), "blocks, not 0"),
        (("reverse", 2**31, 64, WORDS, 0, WORDS), "blocks, not 2147483648"),
        (("reverse", 1, 65, WORDS, 0, WORDS), "1 to 64 threads"),
        (("reverse", 1, 64, WORDS, 0), "takes 3 arguments"),
        (("reverse", 1, 64, 0, 0, WORDS), "argument 0 must be an array"),
        (("reverse", 1, 64, WORDS[::2], 0, WORDS), "C-contiguous"),
        (("reverse", 1, 64, WORDS.view(np.uint8), 0, WORDS), "not uint8"),
        (("reverse", 1, 64, WORDS.view(np.int64), 0, WORDS), "not int64"),
        (("reverse", 1, 64, WORDS.view(np.float32), 0, WORDS), "not float32"),
        (("reverse", 1, 64, WORDS, WORDS, WORDS), "argument 1 must be an integer"),
        (("reverse", 1, 64, WORDS, 0.0, WORDS), "not float"),
        (("reverse", 1, 64, WORDS, False, WORDS), "bool is passed as 1"),
        (("reverse", 1, 64, WORDS, np.int32(0), WORDS), "int32 is passed as 4"),
        (("reverse", 1, 64, WORDS, 2**63, WORDS), "does not fit"),
        (("reverse", 1, 64, WORDS[:0].copy(), 1, WORDS), "out-of-bounds read"),
        (("narrow_scalar", 1, 1, 0), "int is passed as 8"),
        (("absent", 1, 1), "kernel has this name"),
    ],
)
def test_wrong_launch_is_refused(samples, launch, message):
    with pytest.raises(KernelError, match=message):
        samples.launch("sound", *launch)


@pytest.mark.parametrize("dtype", [np.uint32, np.int32, np.uint64])
def test_arrays_that_pass_as_32_bit_words(samples, dtype):
    reversed_words = samples.empty(64, np.uint32)
    samples.launch("sound", "reverse", 1, 64, WORDS.view(dtype), 64, reversed_words.view(dtype))
    assert np.array_equal(reversed_words, WORDS[::-1])


def test_unwritten_output_is_not_zero(samples):
    output = samples.empty(64, np.uint32)
    samples.launch("sound", "reverse", 1, 64, WORDS[:0], 0, output)
    assert output.all()


def test_bit_tricks(samples):
    words = np.random.default_rng(0).integers(2**32, size=64, dtype=np.uint32)
    words[:4] = 0, 1, 2**31, 2**32 - 1
    values, high = words.tolist(), 0x12345678 << 32
    assert result_rows(samples, "bit_tricks", 7, words) == [
        [x.bit_count() for x in values],
        [x.bit_count() + 1 for x in values],
        [(x & -x).bit_length() for x in values],
        [32 - x.bit_length() for x in values],
        [int(f"{x:032b}"[::-1], 2) for x in values],
        [((high | x) << i % 32 >> 32) % 2**32 for i, x in enumerate(values)],
        [((high | x) >> i % 32) % 2**32 for i, x in enumerate(values)],
    ]


@pytest.mark.parametrize("width", [1, 4, 8, 32])
def test_shuffles(samples, width):
    lanes = range(64)
    sources = [
        [i - i % width + 37 % width for i in lanes],
        [i - 3 if i % width >= 3 else i for i in lanes],
        [i + 3 if i % width + 3 < width else i for i in lanes],
        [i ^ 5 if (i ^ 5) // width <= i // width else i for i in lanes],
    ]
    values = WORDS.astype(np.uint64) << 40
    assert result_rows(samples, "shuffles", 4, values, width) == values[sources].tolist()


def test_votes(samples):
    values = np.array([0] * 32 + [2, 0] * 16 + [-1] * 20, np.int32)  # the last warp is short
    by_warp = [[0, 0x55555555, 2**20 - 1], [0, 1, 1], [0, 0, 1], [1, 1, 1], [0, 0, 0]]
    expected = np.repeat(by_warp, [32, 32, 20], axis=1)
    assert result_rows(samples, "votes", 5, values) == expected.tolist()


def test_warp_sums_need_sm_80(samples):
    values = np.arange(-32, 32, dtype=np.int32)
    samples.launch("sound", "warp_sums", 1, 64, values)
    assert values.tolist() == [-528] * 32 + [496] * 32
    with pytest.raises(KernelError, match="warp_sums"):
        EmulatedDevice(SAMPLES, arch=750).launch("sound", "warp_sums", 1, 64, values)


def test_atomics_survive_preemption(samples):
    samples.schedule, cells = 2, np.zeros(8, np.int32)
    samples.launch("sound", "atomics", 1, 64, cells)
    assert cells.tolist() == [sum(range(-10, 54)), -10, 53, 63, 7, 1, 9, 1]


def test_schedules(samples):
    def order(schedule):
        samples.schedule, threads = schedule, samples.empty(120, np.uint32)
        samples.launch("sound", "record_order", 3, 40, np.zeros(1, np.uint32), threads)
        return threads.tolist()

    assert order(0) == order(1)[::-1] == sorted(order(2)) == list(range(120))
    assert order(2) == order(2) != order(3)


def test_launches_from_several_threads(samples):
    inputs = [WORDS + i for i in range(200)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: result_rows(samples, "reverse", 1, x, 64), inputs))
    assert results == [[words[::-1].tolist()] for words in inputs]


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip), ("true", pytest.fail)])
def test_missing_tool_skips_except_in_ci(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    monkeypatch.setenv("PATH", "")
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match=r"needs g\+") as stop:
        require_tool(missing_tool())
    assert stop.type is outcome.Exception


def run_primitives(backend, source):
    """What the kernels of one file make of noise whose background barely percolates."""
    images = np.random.default_rng(0).random((2, 40, 191)) < 0.41
    bits, conn = CpuBackend().pack(images), Connectivity(2, np.array([True, False]))
    if source == "pack":
        return backend.pack(images).words
    if source == "ray":
        return backend.first_fault(bits)
    if source == "deflate":
        return [zlib.decompress(stream) for stream in codec_of(backend).deflate(bits, 1)]
    if source == "tallies":
        return Components.of(backend, bits, Connectivity.of(8)).sizes()
    if source == "coloring":
        return backend.color(~bits, conn.background, 5).words
    return backend.fill(bits, conn).words


def agrees_with_cpu(kernels, source, schedule):
    emulated = CudaBackend(EmulatedDevice(kernels, schedule=schedule))
    expected = run_primitives(CpuBackend(use_numba=source == "tallies"), source)
    return np.array_equal(run_primitives(emulated, source), expected)


def plant(folder, file, sound, broken):
    """A copy of the project's kernels, with one piece of text replaced."""
    kernels = shutil.copytree(KERNELS, folder / "kernels")
    text = (kernels / file).read_text("utf-8")
    assert sound in text, f"{file} has changed: plant this bug in its new text"
    (kernels / file).write_text(text.replace(sound, broken), "utf-8")
    return kernels


@pytest.mark.parametrize(
    ("source", "file", "sound", "broken", "message"),
    [
        ("pack", "pack.cu", "index >= rows * stride", "index > rows * stride", "out-of-bounds"),
        ("pack", "pixels.cuh", "block = first - skew", "block = first", "misaligned"),
        ("pack", "pack.cu", "pixels, i64 rows", "pixels, int rows", "passed as 8"),
        ("ray", "ray.cu", "has_above = y > 0", "has_above = true", "out-of-bounds"),
        ("coloring", "coloring.cu", "shared[step % 2]", "shared[0]", "shared-memory race"),
        ("fill", "bits.cuh", "count >= 64 ? ~0ull", "count > 127 ? ~0ull", "shift by"),
        ("fill", "fill.cu", "word - team.rank < stride", "word < stride", "divergent"),
        (
            "tallies",
            "tallies.cu",
            "Combine::into(&totals[part * fields + cell % fields], table[cell])",
            "totals[part * fields + cell % fields] += table[cell]",
            "race between blocks",
        ),
        (
            "deflate",
            "deflate.cu",
            "atomicAdd(&places[0], (u64)words)",
            "places[0], places[0] += words",
            "race between blocks",
        ),
    ],
)
def test_bug_in_a_real_kernel_is_caught(tmp_path, source, file, sound, broken, message):
    assert agrees_with_cpu(KERNELS, source, schedule=0)
    with pytest.raises(KernelError, match=message):
        agrees_with_cpu(plant(tmp_path, file, sound, broken), source, schedule=0)


def test_only_random_schedules_expose_a_union_without_an_atomic(tmp_path):
    atomic = "a = atomicCAS(&parent[larger], larger, smaller)"
    racy = plant(tmp_path, "forest.cuh", atomic, "racy_store(&parent[larger], smaller), a = larger")
    seeds = range(2, 12)
    assert all(agrees_with_cpu(KERNELS, "fill", seed) for seed in seeds)
    assert agrees_with_cpu(racy, "fill", schedule=0)
    assert not all(agrees_with_cpu(racy, "fill", seed) for seed in seeds)


def results_over_runs():
    """From every kernel that strides over runs, of which there are several tiles."""
    images = oracles.noise((40, 191), [0.41, 0.6])
    return [
        *gpucurve.objects(images, holes=True),
        *gpucurve.compare(images, images[::-1]),
        gpucurve.label(images).labels,
        gpucurve.clean(images, min_size=3, clear_border=True),
    ]


@pytest.mark.parametrize("blocks", [1, 2])
def test_a_small_grid_strides_over_the_runs(emulated_backend, monkeypatch, blocks):
    expected = results_over_runs()
    monkeypatch.setattr(components, "MOST_BLOCKS", blocks)
    monkeypatch.setattr(choice, "host_backend", emulated_backend)
    np.testing.assert_equal(results_over_runs(), expected)


def test_only_a_small_grid_exposes_a_missing_stride(tmp_path, monkeypatch):
    one_tile = plant(tmp_path, "tallies.cu", "tile += (i64)gridDim.x * TILE", "tile = used")
    assert agrees_with_cpu(one_tile, "tallies", schedule=0)
    monkeypatch.setattr(components, "MOST_BLOCKS", 1)
    assert agrees_with_cpu(KERNELS, "tallies", schedule=0)
    assert not agrees_with_cpu(one_tile, "tallies", schedule=0)
