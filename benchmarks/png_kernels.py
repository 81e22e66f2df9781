"""Each stage of the PNG codec, on one CPU core and on a GPU if there is one, in time a file.

The GPU's results are first checked against the CPU's. Its times include the copies and the wait,
and the kernels of `decode` are also timed alone. `size` is its streams' size over ISA-L's.
"""

import io
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2
import families
import harness
import numpy as np
from PIL import Image

from gpucurve.backends import choice
from gpucurve.backends.png.codec import PngBatch
from gpucurve.backends.png.cpu import CpuPngCodec
from gpucurve.backends.png.cuda import CudaPngCodec
from gpucurve.backends.png.tables import FACTS
from gpucurve.core.pixels import Box, Rule
from gpucurve.formats.png_batch import gather

DISTINCT_FILES = 8
# The pixels of a batch on the CPU, and the most of one on the GPU.
CPU_PIXELS, GPU_PIXELS = 2**24, 2**31
ANY_SIZE = 2**40


def by_pillow(samples: np.ndarray, palette: bool = False) -> bytes:
    image, file = Image.fromarray(samples), io.BytesIO()
    if palette:
        image.putpalette(bytes(range(256)) * 3)
    image.save(file, "png")
    return file.getvalue()


def by_opencv(samples: np.ndarray) -> bytes:
    return cv2.imencode(".png", samples)[1].tobytes()


def soft(mask: np.ndarray, dtype: type) -> np.ndarray:
    blurred = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 2)
    return (blurred.clip(0, 1) * np.iinfo(dtype).max).astype(dtype)


def labels(mask: np.ndarray) -> np.ndarray:
    return cv2.connectedComponents(mask.view(np.uint8))[1].astype(np.uint8)


FORMS: dict[str, Callable[[np.ndarray], bytes]] = {
    "8-bit Pillow": lambda mask: by_pillow(mask * np.uint8(255)),
    "8-bit OpenCV": lambda mask: by_opencv(mask * np.uint8(255)),
    "1-bit": by_pillow,
    "palette labels": lambda mask: by_pillow(labels(mask), palette=True),
    "RGB labels": lambda mask: by_pillow(labels(mask)[..., None] * np.uint8([40, 90, 7])),
    "8-bit soft": lambda mask: by_pillow(soft(mask, np.uint8)),
    "16-bit soft": lambda mask: by_opencv(soft(mask, np.uint16)),
}


def made_cases(options: Any) -> Iterator[tuple[str, list[bytes]]]:
    for side in (40,) if options.tiny else (1024, 256, 32):
        for family in ("blobs", "outlines", "vessels", "noise-30"):
            masks = families.make(family, side, 2 if options.tiny else DISTINCT_FILES, options.seed)
            for form in FORMS if family == "blobs" else list(FORMS)[:2]:
                if re.search(options.only, name := f"{side}² {family} {form}"):
                    yield name, [FORMS[form](mask) for mask in masks]


def folder_cases(folder: Path) -> Iterator[tuple[str, list[bytes]]]:
    """The files of the folder's commonest header."""
    files = [path.read_bytes() for path in sorted(folder.rglob("*.png"))[:2000]]
    batches, _ = gather(files, ANY_SIZE)
    if not batches:
        sys.exit(f"{folder} holds no ordinary PNG file")
    commonest = max(batches, key=lambda batch: batch.files)
    yield folder.name, [files[index] for index in commonest.indices]


def repeated(files: list[bytes], count: int) -> list[bytes]:
    return [files[index % len(files)] for index in range(max(count, 1))]


def reading(batch: PngBatch) -> tuple[list[Rule], np.ndarray]:
    return [Rule("nonzero", (Box(first=(1, np.inf)),))], np.zeros(batch.files, int)


def stages(codec: Any, batch: PngBatch) -> dict[str, Callable[[], object]]:
    rules = reading(batch)
    decoded = codec.decode(batch)
    masks, _ = codec.apply(decoded, *rules)
    timed = {
        "both": lambda: codec.apply(codec.decode(batch), *rules),
        "apply": lambda: codec.apply(decoded, *rules),
        "deflate1": lambda: codec.deflate(masks, 1),
        "deflate8": lambda: codec.deflate(masks, 8),
    }
    if isinstance(codec, CudaPngCodec):
        facts = codec.device.empty((batch.files, FACTS), np.int64)
        histograms = codec.device.empty((batch.files, 256), np.int64)
        inflated = codec.inflate(batch, facts)
        timed["inflate"] = lambda: codec.inflate(batch, facts)
        timed["unfilter"] = lambda: codec.unfilter(inflated, batch.layout, facts)
        timed["census"] = lambda: codec.count(decoded.rows, batch.layout, facts, histograms)
    return timed


def microseconds(timed: dict[str, Any], files: int, wait: Callable[[], object]) -> dict[str, float]:
    def time_of(work: Callable[[], object]) -> float:
        work(), wait()
        return harness.median_seconds(lambda: (work(), wait()), budget=0.03)

    return {name: 1e6 * time_of(work) / files for name, work in timed.items()}


def check(name: str, gpu: CudaPngCodec, batch: PngBatch) -> float:
    """Returns the larger of the two depths' ratios of sizes."""
    cpu, rules = CpuPngCodec(), reading(batch)
    ours, theirs = gpu.decode(batch), cpu.decode(batch)
    harness.require_agreement(name, ours.sound.all() and theirs.sound.all())
    harness.require_agreement(name, all(map(np.array_equal, ours.census, theirs.census)))
    masks, expected = gpu.apply(ours, *rules)[0], cpu.apply(theirs, *rules)[0]
    harness.require_agreement(
        name, np.array_equal(gpu.device.download(masks.words), expected.words)
    )
    ratios = []
    for depth in (1, 8):
        streams, isal = gpu.deflate(masks, depth), cpu.deflate(expected, depth)
        pairs = zip(map(zlib.decompress, streams), map(zlib.decompress, isal), strict=True)
        harness.require_agreement(name, all(one == other for one, other in pairs))
        ratios.append(sum(map(len, streams)) / sum(map(len, isal)))
    return max(ratios)


def open_codec(emulator: bool) -> tuple[CudaPngCodec | None, Callable[[], object]]:
    """The GPU's codec, and how to wait for it."""
    if emulator:
        sys.path.insert(0, str(Path(__file__).parents[1]))
        from tests.emulator import EmulatedDevice

        return CudaPngCodec(EmulatedDevice()), lambda: None
    try:
        device = choice.open_gpu().device
    except choice.NoGpuError as error:
        print(f"no GPU: {error}")
        return None, lambda: None
    return CudaPngCodec(device), device.xp.cuda.get_current_stream().synchronize


def measure(
    report: harness.Report, name: str, files: list[bytes], gpu: Any, wait: Any, most: int
) -> None:
    (sample,), _ = gather(files[:1], ANY_SIZE)
    pixels = sample.width * sample.height
    chunk = repeated(files, min(CPU_PIXELS // pixels, most))
    (batch,), _ = gather(chunk, ANY_SIZE)
    timed = {"gather": lambda: gather(chunk, ANY_SIZE), **stages(CpuPngCodec(), batch)}
    on_cpu = microseconds(timed, batch.files, lambda: None)
    cpu_seconds = on_cpu.pop("both") / 1e6
    report.add(f"{name}, cpu", cpu_seconds, {}, bytes=len(files[0]), **on_cpu)
    if gpu:
        size = check(name, gpu, batch)
        (batch,), _ = gather(repeated(files, min(GPU_PIXELS // pixels, most)), ANY_SIZE)
        on_gpu = microseconds(stages(gpu, batch), batch.files, wait)
        seconds = on_gpu.pop("both") / 1e6
        report.add(
            f"{name}, gpu ×{batch.files}", seconds, {"cpu": cpu_seconds}, **on_gpu, size=size
        )


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--folder", type=Path, action="append", help="time these files instead")
    parser.add_argument("--batch", type=int, default=1000, help="the most files in a batch")
    parser.add_argument("--emulator", action="store_true", help="rehearse the GPU's part")
    options = parser.parse_args()
    gpu, wait = open_codec(options.emulator)
    report = harness.Report(options, gpu=gpu.device.name if gpu else None)
    print("Each row gives decode and apply together, and then single stages in µs.")
    for cases in map(folder_cases, options.folder) if options.folder else [made_cases(options)]:
        for name, files in cases:
            measure(report, name, files, gpu, wait, 2 if options.tiny else options.batch)


if __name__ == "__main__":
    main()
