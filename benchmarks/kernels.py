"""The benchmark for CUDA hardware: the public functions on arrays that are already on the GPU.

Each result is checked against the peers, then timed with CUDA events beside them and beside the
floor: the bytes that must move, over the copy rate of the same run. Without a GPU the same cases
run on the CPU, smaller, against SciPy and scikit-image.
"""

import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import families
import harness
import numpy as np

import gpucurve
from gpucurve.backends import choice

# (images, side)
GPU_SIZES = ((100_000, 42), (1024, 1024), (1, 32768))
CPU_SIZES = ((5000, 42), (8, 1024), (1, 4096))
TINY_SIZES = ((4, 42), (1, 128))
# Larger inputs repeat this many distinct pixels, in memory of their own.
DISTINCT_SIDE = 4096
# A peer that takes one image a call is timed on this many, and scaled to the batch.
LOOPED_IMAGES = 32
STEPS = 32


@dataclass
class Case:
    name: str
    ours: Callable[[Any], Any]
    bytes_per_pixel: int
    batched: dict[str, Callable[[Any], Any]]
    looped: dict[str, Callable[[Any], Any]] = field(default_factory=dict)
    steps: int = 1


class Peers:
    """What one would write with CuPy, or with NumPy and SciPy."""

    def __init__(self, on_gpu: bool) -> None:
        if on_gpu:
            import cupy as xp
            from cupyx.scipy import ndimage
        else:
            from scipy import ndimage

            xp = np
        self.xp, self.ndimage = xp, ndimage
        self.single_euler = {}
        if on_gpu and find_spec("cucim"):
            from cucim.skimage.measure import euler_number

            self.single_euler = {"cuCIM euler_number": lambda image: euler_number(image, 2)}
        elif not on_gpu:
            from skimage.measure import euler_number

            self.single_euler = {"scikit-image": lambda image: euler_number(image, 2)}

    def quads(self, images: Any) -> Any:
        xp = self.xp
        padded = xp.pad(images.view(xp.uint8), ((0, 0), (0, 1), (0, 1)))
        codes = self.ndimage.correlate(padded, xp.array([[[8, 4], [2, 1]]]), mode="constant")
        if len(images) > 1:
            codes = codes + 16 * xp.arange(len(images), dtype=xp.int32)[:, None, None]
        return xp.bincount(codes.ravel(), minlength=16 * len(images)).reshape(-1, 16)

    def euler(self, images: Any) -> Any:
        bins = self.quads(images)
        return bins[:, 0b1000] - bins[:, 0b1110] - bins[:, 0b0110]

    def ray(self, images: Any) -> Any:
        edges = self.xp.zeros_like(images)
        self.xp.bitwise_and(images[:, :-1], images[:, 1:], out=edges[:, :-1])
        return images | (self.xp.cumsum(edges, axis=2, dtype=self.xp.uint8) % 2).view(bool)

    def label_fill(self, images: Any) -> Any:
        in_plane = np.zeros((3, 3, 3), bool)
        in_plane[1, 1] = in_plane[1, :, 1] = True
        background = self.xp.pad(~images, ((0, 0), (1, 1), (1, 1)), constant_values=True)
        labels, _ = self.ndimage.label(background, in_plane)
        return labels[:, 1:-1, 1:-1] != labels[:, :1, :1]

    def dilations(self, images: Any) -> Any:
        background, square = ~images, self.xp.ones((1, 3, 3), bool)
        outside = background.copy()
        outside[:, 1:-1, 1:-1] = False
        return self.ndimage.binary_dilation(outside, square, STEPS, background, brute_force=True)

    def cases(self, family: str) -> Iterator[Case]:
        if family in ("blobs", "noise-50"):
            yield Case("bit_quads", gpucurve.bit_quads, 1, {"correlate, bincount": self.quads})
            peers = {"correlate, bincount": self.euler}
            yield Case("euler_number", gpucurve.euler_number, 1, peers, self.single_euler)
        if family in ("outlines", "mazes"):
            yield Case("ray", lambda x: gpucurve.segment(x, "ray"), 2, {"cumsum": self.ray})
        looped = {"binary_fill_holes": self.ndimage.binary_fill_holes}
        yield Case("fill", gpucurve.segment, 2, {"label": self.label_fill}, looped)
        if family == "outlines":
            yield Case(
                "coloring, a step",
                lambda x: gpucurve.segment(x, "coloring", 4, "outside", steps=STEPS),
                0,
                {"binary_dilation": self.dilations},
                steps=STEPS,
            )


def make_input(xp: Any, family: str, count: int, side: int, seed: int) -> Any:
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
    ours, peers = case.ours(images), {}
    for peer, work in case.batched.items():
        harness.require_agreement(f"{name}, {peer}", xp.array_equal(ours, work(images)))
        peers[peer] = harness.median_seconds(lambda work=work: work(images), clock)
    some = images[:LOOPED_IMAGES]
    for peer, work in case.looped.items():
        theirs = xp.stack([xp.asarray(work(image)) for image in some])
        harness.require_agreement(f"{name}, {peer}", xp.array_equal(ours[: len(some)], theirs))
        seconds = harness.median_seconds(lambda work=work: list(map(work, some)), clock)
        peers[peer] = seconds * len(images) / len(some)
    seconds = harness.median_seconds(lambda: case.ours(images), clock)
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
    target = source.copy()
    copy_rate = 2 * source.nbytes / harness.median_seconds(lambda: xp.copyto(target, source), clock)
    report = harness.Report(options, device=device, copy_GB_per_s=round(copy_rate / 1e9))

    for count, side in sizes:
        for family in ("outlines", "blobs", "mazes", "noise-30", "noise-50"):
            images = None
            for case in peers.cases(family):
                name = f"{case.name}, {family}, {count}×{side}²"
                if not re.search(options.only, name):
                    continue
                if images is None:
                    images = make_input(xp, family, count, side, options.seed)
                seconds, times = time_case(name, case, images, xp, clock)
                floor = case.bytes_per_pixel * images.size / copy_rate
                report.add(name, seconds, times, **({"of_floor": floor / seconds} if floor else {}))


if __name__ == "__main__":
    main()
