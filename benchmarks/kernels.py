"""The benchmark for CUDA hardware: the public functions on arrays that are already on the GPU.

Each result is checked against the peers, then timed with CUDA events beside them and beside the
floor: the bytes that must move, over the copy rate of the same run. Without a GPU the same cases
run on the CPU, smaller, against SciPy.
"""

import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import families
import harness
import numpy as np
from gpu_peers import MIN_SIZE, STEPS, Peers

import gpucurve
from gpucurve.backends import choice

# (images, side)
GPU_SIZES = ((100_000, 42), (1024, 1024), (1, 32768))
CPU_SIZES = ((5000, 42), (8, 1024), (1, 4096))
TINY_SIZES = ((2, 42),)
GPU_CUBE, CPU_CUBE, TINY_CUBE = 512, 128, 16
FAMILIES = ("outlines", "blobs", "mazes", "noise-30", "noise-50", "greys")
# Larger inputs repeat this many distinct pixels, in memory of their own.
DISTINCT_SIDE = 4096
# A peer that takes one image a call is timed on this many, and scaled to the batch.
LOOPED_IMAGES = 32
# Seconds of repeats for each figure.
BUDGET = 0.1


@dataclass
class Case:
    name: str
    ours: Callable[[Any], Any]
    bytes_per_pixel: int
    batched: dict[str, Callable[[Any], Any]]
    looped: dict[str, Callable[[Any], Any]] = field(default_factory=dict)
    steps: int = 1
    # Puts our result in the peers' form, for the check alone.
    as_theirs: Callable[[Any], Any] = lambda result: result


def component_cases(peers: Peers, family: str, ndim: int) -> Iterator[Case]:
    xp = peers.xp

    def through_the_batch(found: Any) -> Any:
        counts = found.count.reshape(-1, 1, 1)
        before = (xp.cumsum(counts).reshape(counts.shape) - counts).astype(np.int32)
        return xp.where(found.labels != 0, found.labels + before, 0)

    theirs = {"label": lambda x: peers.label(x, ndim)[0]}
    yield Case("label", partial(gpucurve.label, ndim=ndim), 5, theirs, as_theirs=through_the_batch)
    theirs = {"label, add.at": partial(peers.clean, ndim=ndim, sizes=peers.sizes_by_scatter)}
    # CUB's histogram gives each block its own bins, which is too much for the labels of noise.
    if not family.startswith("noise"):
        theirs["label, bincount"] = partial(peers.clean, ndim=ndim, sizes=peers.sizes_by_bincount)
    yield Case("clean", partial(gpucurve.clean, min_size=MIN_SIZE, ndim=ndim), 2, theirs)

    def totals(found: Any) -> Any:
        holes = found.holes if ndim == 2 else found.cavities
        return xp.array([int(found.objects.sum()), int(holes.sum())])

    ours = gpucurve.measure if ndim == 2 else gpucurve.measure_volume
    theirs = {"two labellings": partial(peers.betti, ndim=ndim)}
    yield Case("Betti numbers", ours, 1, theirs, as_theirs=totals)


def cases(peers: Peers, family: str) -> Iterator[Case]:
    if family in families.VOLUMES:
        yield from component_cases(peers, family, 3)
        return
    if family == "greys":

        def loop(images: Any) -> Any:
            return peers.xp.stack([gpucurve.euler_number(images > cut) for cut in range(256)], 1)

        theirs = {"our euler_number, 256 times": loop}
        yield Case("euler_curve", lambda x: gpucurve.euler_curve(x).euler, 1, theirs)
        return
    if family in ("blobs", "noise-50"):
        yield Case("bit_quads", gpucurve.bit_quads, 1, {"correlate, bincount": peers.quads})
        theirs = {"correlate, bincount": peers.euler, "slices": peers.euler_by_slices}
        yield Case("euler_number", gpucurve.euler_number, 1, theirs, peers.single_euler)
        yield from component_cases(peers, family, 2)
    if family in ("outlines", "mazes"):
        yield Case("ray", partial(gpucurve.segment, method="ray"), 2, {"cumsum": peers.ray})
    yield Case("fill", gpucurve.segment, 2, {"label": peers.fill})
    if family == "outlines":
        ours = partial(gpucurve.segment, method="coloring", conn=4, region="outside", steps=STEPS)
        theirs = {"binary_dilation": peers.dilations, "shifts": peers.shifts}
        yield Case("coloring, a step", ours, 0, theirs, steps=STEPS)


def make_input(xp: Any, family: str, count: int, side: int, seed: int) -> Any:
    if family in families.VOLUMES:
        return xp.asarray(families.VOLUMES[family](side, seed))
    tile = min(side, DISTINCT_SIDE)
    distinct = families.make(family, tile, min(count, DISTINCT_SIDE**2 // tile**2, 1000), seed)
    return xp.tile(xp.asarray(distinct), (count // len(distinct), side // tile, side // tile))


def event_seconds(work: Callable[[], object]) -> float:
    import cupy

    start, end = cupy.cuda.Event(), cupy.cuda.Event()
    cupy.cuda.Device().synchronize()
    start.record()
    work()
    end.record()
    end.synchronize()
    return cupy.cuda.get_elapsed_time(start, end) / 1e3


def time_case(name: str, case: Case, images: Any, xp: Any, clock: Any) -> tuple[float, dict]:
    ours, peers = case.as_theirs(case.ours(images)), {}
    for peer, work in case.batched.items():
        harness.require_agreement(f"{name}, {peer}", xp.array_equal(ours, work(images)))
        peers[peer] = harness.median_seconds(lambda work=work: work(images), clock, BUDGET)
    some = images[:LOOPED_IMAGES]
    for peer, work in case.looped.items():
        theirs = xp.stack([xp.asarray(work(image)) for image in some])
        harness.require_agreement(f"{name}, {peer}", xp.array_equal(ours[: len(some)], theirs))
        seconds = harness.median_seconds(lambda work=work: list(map(work, some)), clock, BUDGET)
        peers[peer] = seconds * len(images) / len(some)
    seconds = harness.median_seconds(lambda: case.ours(images), clock, BUDGET)
    return seconds / case.steps, {peer: each / case.steps for peer, each in peers.items()}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--emulator", action="store_true", help="run the kernels in the emulator")
    options = parser.parse_args()
    try:
        device, on_gpu = choice.open_gpu().name, not options.emulator
    except choice.NoGpuError as error:
        device, on_gpu = f"cpu ({error})", False
    if options.emulator:
        sys.path.append(str(Path(__file__).parents[1]))
        from gpucurve.backends.cuda import CudaBackend
        from tests.emulator import EmulatedDevice

        device, choice.host_backend = "emulator", CudaBackend(EmulatedDevice())
    if on_gpu:
        query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
        device += ", driver " + subprocess.check_output(query, text=True).split()[0]

    peers, clock = Peers(on_gpu), event_seconds if on_gpu else harness.wall_seconds
    xp = peers.xp
    sizes = TINY_SIZES if options.tiny else GPU_SIZES if on_gpu else CPU_SIZES
    source = make_input(xp, "noise-50", *sizes[-1], options.seed)
    copy = partial(xp.copyto, source.copy(), source)
    copy_rate = 2 * source.nbytes / harness.median_seconds(copy, clock)
    report = harness.Report(options, device=device, copy_GB_per_s=round(copy_rate / 1e9))
    del source, copy

    cube = TINY_CUBE if options.tiny else GPU_CUBE if on_gpu else CPU_CUBE
    inputs = [(each, count, side, f"{count}×{side}²") for count, side in sizes for each in FAMILIES]
    inputs += [(each, 1, cube, f"{cube}³") for each in families.VOLUMES]
    for family, count, side, size in inputs:
        images = cache(partial(make_input, xp, family, count, side, options.seed))
        for case in cases(peers, family):
            if not report.wants(name := f"{case.name}, {family}, {size}"):
                continue
            with report.attempt(name):
                seconds, times = time_case(name, case, images(), xp, clock)
                floor = case.bytes_per_pixel * images().size / copy_rate
                report.add(name, seconds, times, **({"of_floor": floor / seconds} if floor else {}))
    report.finish()


if __name__ == "__main__":
    main()
