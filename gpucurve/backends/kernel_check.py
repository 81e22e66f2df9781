"""Hold every kernel against its CPU twin, and time it.

Each primitive runs on both devices from the same arguments, and the work goes on with the CPU's
result. So a fault shows in the kernels of its own primitive, and hides no other.
"""

import math
import re
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from gpucurve.backends.cpu import CpuBackend
from gpucurve.backends.cuda import CudaBackend
from gpucurve.backends.cuda.device import KERNELS, Launcher
from gpucurve.backends.png.choice import codec_of
from gpucurve.backends.png.codec import PngBatch
from gpucurve.core.arrays import Array
from gpucurve.core.backend import KEY_STEP, Backend
from gpucurve.core.bits import Bits
from gpucurve.core.components import Components
from gpucurve.core.connectivity import Connectivity
from gpucurve.core.errors import describe
from gpucurve.core.label_gaps import joined_gaps
from gpucurve.core.label_planes import Planes, fill_holes
from gpucurve.core.pixels import Box, Rule
from gpucurve.core.runs import Runs

# Thousands of blocks, and more runs than threads. Rows end within a word.
SHAPE = (8, 1024, 1061)
_KERNEL = re.compile(r"__global__ void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)")


@dataclass
class Finding:
    """What is wrong with a kernel, or "", and the seconds of each launch."""

    fault: str = ""
    seconds: list[float] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        return self.fault or ("ok" if self.seconds else "never launched")


def check_kernels(device: Launcher) -> dict[str, Finding]:
    """A finding for each kernel of kernels/, by a name such as "fill/join_runs"."""
    rng, maps = np.random.default_rng(0), np.empty(SHAPE, np.uint8)
    for image, grain in enumerate(np.resize([1, 2, 5, 16], len(maps))):
        coarse = rng.choice(4, np.array(SHAPE[1:]) // grain + 1, p=(0.3, 0.55, 0.1, 0.05))
        maps[image] = coarse.repeat(grain, 0).repeat(grain, 1)[: SHAPE[1], : SHAPE[2]]
    twins = _Twins(device)
    _use_primitives(twins, maps)
    twins.hold(partial(_read_pngs, maps))
    for depth in (1, 8):
        twins.hold(partial(_write_pngs, depth), CpuBackend.pack(maps))
    return twins.findings


def _use_primitives(backend: Any, maps: Array) -> None:
    bits = backend.pack(maps)
    backend.unpack(backend.pack(np.asfortranarray(maps)))
    backend.first_fault(bits)
    # Squares of three pixels a side are Jordan curves, which the ray method needs.
    y, x = (np.arange(side) % 4 + 4 * (np.arange(side) >= side // 4 * 4) for side in SHAPE[1:])
    squares = np.maximum.outer(abs(y - 1), abs(x - 1)) == 1
    backend.ray(backend.pack(np.stack([squares] * len(maps))))
    for number, source in product((4, 8, 6, 26), (bits, maps)):
        parts = Components.of(backend, source, Connectivity.of(number))
        for tally in (parts.faces, parts.boxes, parts.moments, parts.outlines):
            tally()
        parts.paint(parts.largest(parts.sizes(), 50) ^ parts.overlaps(CpuBackend.pack(maps == 2)))
        parts.paint_values(parts.numbers())
        if number in (4, 8):
            backend.sum_products(source)
            backend.euler_number(source, number)
    for conn in map(Connectivity.of, (4, 8, 6, 26)):
        volumes = maps[:, None] if conn.ndim == 2 else maps[None]
        backend.sum_levels(volumes, 4, conn)
        slots = np.arange(maps.size, dtype=np.int32).reshape(volumes.shape)
        keys = slots.ravel() + (maps.ravel() != 0) * np.int64(maps.size * KEY_STEP)
        backend.spread(slots, np.flatnonzero(maps), keys)
        planes = Planes.of(backend, maps, conn.ndim, None)
        gaps, _ = joined_gaps(backend, planes.runs, conn)
        fill_holes(maps.copy(), planes.placed(gaps), gaps.at_most(500), gaps.sizes())
        if conn.ndim == 2:
            backend.color(~bits, conn, 70)
            backend.fill(bits, conn)
            backend.count_holes(bits, conn)
    nodes = np.flatnonzero(maps == 3)
    backend.join_pairs(maps.size, nodes, nodes * 7 % maps.size)


def _read_pngs(maps: Array, backend: Backend) -> Any:
    # Any bytes are a sound file, if each row starts with the number of a filter.
    rows = np.insert(maps * 67, 0, np.arange(SHAPE[1]) % 5, axis=2)
    streams = [zlib.compress(each, (1, 0, 6, 9)[file % 4]) for file, each in enumerate(rows)]
    return _decoded(backend, streams, 8)


def _write_pngs(depth: int, backend: Backend, masks: Any) -> Any:
    """The two codecs give different bytes, so the CPU reads them back."""
    return _decoded(CpuBackend(), codec_of(backend).deflate(masks, depth), depth)


def _decoded(backend: Backend, streams: list[Any], depth: int) -> Any:
    codec, (files, height, width), first = codec_of(backend), SHAPE, np.zeros(SHAPE[0], np.int64)
    stored = np.frombuffer(b"".join(streams), np.uint8).copy(), np.cumsum([0, *map(len, streams)])
    batch = PngBatch(width, height, depth, 0, 1, np.arange(files), *stored, [], first)
    decoded = codec.decode(batch)
    rule = Rule("", (Box((1, 150)),), void=(Box((9, 40)),))
    return decoded.sound, decoded.census, codec.apply(decoded, [rule], first)


class _Twins:
    """A backend on the host that repeats each primitive on a GPU, and that GPU's timed launcher."""

    def __init__(self, device: Launcher) -> None:
        self.device, self.name, self.xp = device, device.name, device.xp
        self.empty, self.upload, self.download = device.empty, device.upload, device.download
        self.launched: list[tuple[str, float]] = []
        self.findings = {
            f"{path.stem}/{kernel}": Finding()
            for path in sorted(KERNELS.glob("*.cu"))
            for kernel in _KERNEL.findall(path.read_text("utf-8"))
        }

    def __getattr__(self, primitive: str) -> Callable[..., Any]:
        return partial(self.hold, lambda backend, *given: getattr(backend, primitive)(*given))

    def hold(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Judge the kernels that `work` launches, by its result and by the arguments it changes."""
        before = _moved(arguments, np.copy)
        result = work(CpuBackend(), *arguments)
        # The first time compiles the kernels, so the second is the one that is timed.
        for _ in range(2):
            self.launched = []
            try:
                given = _moved(before, self._upload_as_it_lies)
                found = _moved((work(CudaBackend(self), *given), given), self._on_host)
                fault = "" if _are_equal(found, (result, arguments)) else "differs from the CPU"
            except Exception as error:  # The driver, NVRTC and CuPy each have errors of their own.
                fault = describe(error)
            for name, _ in self.launched:
                self.findings[name].fault = self.findings[name].fault or fault
        for name, seconds in self.launched:
            self.findings[name].seconds.append(seconds)
        return result

    def launch(self, source: str, kernel: str, blocks: int, threads: int, *args: Any) -> None:
        self.launched.append((f"{source}/{kernel}", math.inf))
        # A download waits for all that came before it.
        self.download(byte := self.empty(1, np.uint8))
        start = time.perf_counter()
        self.device.launch(source, kernel, blocks, threads, *args)
        self.download(byte)
        self.launched[-1] = f"{source}/{kernel}", time.perf_counter() - start

    def _on_host(self, array: Array) -> Array:
        is_on_host = isinstance(array, np.ndarray)
        return array if is_on_host else self.download(self.xp.ascontiguousarray(array))

    def _upload_as_it_lies(self, array: Array) -> Array:
        return self.upload(array) if array.flags.c_contiguous else self.upload(array.T).T


def _moved(value: Any, move: Callable[[Array], Any]) -> Any:
    """With each array moved, however deep it lies in tuples, `Bits` and `Runs`."""
    if isinstance(value, Bits | Runs):
        return type(value)(*(_moved(getattr(value, each.name), move) for each in fields(value)))
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(_moved(each, move) for each in value)
    return move(value) if hasattr(value, "ndim") and value.ndim else value


def _are_equal(ours: Any, theirs: Any) -> bool:
    arrays: tuple[list[Any], list[Any]] = [], []
    for value, found in zip((ours, theirs), arrays, strict=True):
        _moved(value, found.append)
    # Sums of floats depend on their order.
    return all(
        a.shape == b.shape and (np.allclose if a.dtype.kind == "f" else np.array_equal)(a, b)
        for a, b in zip(*arrays, strict=True)
    )
