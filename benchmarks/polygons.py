"""Whole `rasterize` and `outline` commands against their peers, their memory, and their growth."""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import families
import folders
import harness
import memory
import numpy as np
import real_masks
import runs
from pycocotools import mask

PEERS = (sys.executable, Path(__file__).with_name("polygon_peers.py"))
# COCO's training set has about this many bytes for each image, in 7 objects of 30 vertices or so.
BYTES_AN_IMAGE = 4000


def coco_object(rng: np.random.Generator, height: int, width: int) -> dict[str, object]:
    """Most are small. A tenth are in two parts, 3% cross themselves, and 1% are crowds."""
    polygons = []
    for _ in range(1 + (rng.random() < 0.1)):
        radius = min(rng.lognormal(3.3, 1), 150)
        count = int(12 + radius / 2.5)
        angles = (np.arange(count) + rng.random(count)) * 2 * np.pi / count
        if rng.random() < 0.03:
            angles[[1, 3]] = angles[[3, 1]]
        reach = radius * rng.uniform(0.9, 1.1, (count, 1))
        ring = np.stack([np.cos(angles), np.sin(angles)], axis=1) * reach
        ring += rng.uniform(1.1 * radius, np.subtract((width, height), 1.1 * radius))
        polygons.append(ring.round(2).ravel().tolist())
    merged = mask.merge(mask.frPyObjects(polygons, height, width))
    fields = {"segmentation": polygons, "iscrowd": 0, "category_id": int(rng.integers(1, 91))}
    if rng.random() < 0.01:
        changes = np.flatnonzero(np.diff(mask.decode(merged).ravel("F"), prepend=0))
        counts = np.diff(changes, prepend=0, append=height * width).tolist()
        fields |= {"segmentation": {"counts": counts, "size": [height, width]}, "iscrowd": 1}
    return fields | {"area": float(mask.area(merged)), "bbox": mask.toBbox(merged).tolist()}


def coco_file(count: int, seed: int) -> list[bytes]:
    """Up to 500 distinct images."""
    rng, sizes = np.random.default_rng(seed), [(480, 640), (427, 640), (640, 480), (375, 500)]
    scenes = [
        [coco_object(rng, *sizes[index % 4]) for _ in range(rng.geometric(1 / 7.3))]
        for index in range(min(count, 500))
    ]
    images, annotations = [], []
    for index in range(count):
        height, width = sizes[index % 4]
        images.append({"id": index, "file_name": f"{index:012}.jpg", "height": height})
        images[-1]["width"] = width
        for each in scenes[index % 500]:
            annotations.append(each | {"image_id": index, "id": len(annotations)})
    categories = [{"id": number, "name": f"class {number}"} for number in range(1, 91)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    return [json.dumps(document).encode()]


def repeated_coco(real: Path, count: int) -> list[bytes]:
    """The images of a real file, over and over."""
    document, images, annotations = json.loads(real.read_bytes()), [], []
    for index in range(count):
        image = document["images"][index % len(document["images"])]
        images.append(image | {"id": index, "file_name": f"{index:012}.jpg"})
        for each in document["annotations"]:
            if each["image_id"] == image["id"]:
                annotations.append(each | {"image_id": index, "id": len(annotations)})
    return [json.dumps(document | {"images": images, "annotations": annotations}).encode()]


def coco_path(scratch: folders.Scratch, count: int, real: Path | None = None) -> Path:
    make = partial(repeated_coco, real, count) if real else partial(coco_file, count, scratch.seed)
    return next(scratch.folder(f"coco-{real and real.stem}-{count}", 1, make, ".json").iterdir())


def pngs(make: Callable[[int], np.ndarray], count: int = 1) -> Callable[[], list[bytes]]:
    return lambda: [cv2.imencode(".png", make(index))[1].tobytes() for index in range(count)]


def timed(scratch: folders.Scratch, *command: object) -> tuple[float, Path]:
    """The better of two runs, so that neither side pays for compiling or for a cold disk."""
    outputs = [scratch.output(), scratch.output()]
    return min(
        harness.wall_seconds(partial(runs.call, *command, each)) for each in outputs
    ), outputs[0]


def sample(folder: Path, pattern: str, read: Callable[[Path], object]) -> object:
    paths = sorted(folder.glob(pattern))
    return [path.name for path in paths], [read(path) for path in paths[:: len(paths) // 40 + 1]]


def rasterize(
    report: harness.Report, name: str, scratch: folders.Scratch, count: int, real: Path | None
) -> None:
    path = coco_path(scratch, count, real)
    seconds, ours = timed(scratch, *runs.GPUCURVE, "rasterize", path, "-o")
    peer, theirs = timed(scratch, *PEERS, "pycocotools", path)
    pixels = partial(sample, pattern="*.png", read=lambda png: cv2.imread(png, -1).tobytes())
    harness.require_agreement(name, pixels(ours) == pixels(theirs))
    report.add(name, seconds, {"pycocotools": peer})


def outline(
    report: harness.Report, name: str, scratch: folders.Scratch, count: int, real: Path | None
) -> None:
    def labels(path: Path) -> list[int]:
        """The peers' vertices differ from ours, but their objects do not."""
        features = json.loads(path.read_bytes())["features"]
        return sorted(each["properties"]["label"] for each in features)

    cells = pngs(lambda index: families.cells(1024, 500, scratch.seed + index), min(count, 32))
    if real:
        cells = partial(real_masks.tiled_files, real, 512)
    maps, peers = scratch.folder(f"cells-{real and real.name}", count, cells), {}
    seconds, ours = timed(scratch, *runs.GPUCURVE, "outline", maps, "--device", "cpu", "-o")
    for peer in ("findContours", "rasterio"):
        peers[peer], theirs = timed(scratch, *PEERS, peer, maps)
        agrees = sample(ours, "*.geojson", labels) == sample(theirs, "*.geojson", labels)
        harness.require_agreement(name, agrees)
    report.add(name, seconds, peers)


def large_file(report: harness.Report, name: str, scratch: folders.Scratch, size: int) -> None:
    count, table = size * 10**6 // BYTES_AN_IMAGE, scratch.output() / "rows.csv"
    path = coco_path(scratch, count)
    seconds, peak, _ = memory.watch(table, "rasterize", path, "-o", scratch.output())
    harness.require_agreement(name, len(table.read_bytes().splitlines()) == count + 1)
    report.add(name, seconds, {}, file_MB=path.stat().st_size // 10**6, peak_MB=peak // 10**6)


def one_long_outline(side: int) -> np.ndarray:
    """A comb with toothed teeth, whose one ring has two vertices for every three pixels."""
    y, x = np.ogrid[:side, :side]
    return (x % 2 == 0) & (y % 3 == 1) | (y % 3 == 0) | (x == 0)


def growth(
    report: harness.Report,
    name: str,
    scratch: folders.Scratch,
    make: Callable[[int], np.ndarray],
    side: int,
) -> None:
    """There and back. Time that is linear grows four times from half the side, or less."""
    times = []
    for each in (side // 2, side):
        pixels = make(each) * np.uint8(255)
        image = scratch.folder(f"{name}-{each}", 1, pngs(lambda _, pixels=pixels: pixels))
        there, shapes = timed(scratch, *runs.GPUCURVE, "outline", image, "--device", "cpu", "-o")
        back, maps = timed(scratch, *runs.GPUCURVE, "rasterize", shapes, "--like", image, "-o")
        harness.require_agreement(name, (cv2.imread(maps / "000000.png", -1) == pixels).all())
        times.append((there, back))
    for command, small, large in zip(("outline", "rasterize"), *times, strict=True):
        report.add(f"{command}, {name}", large, {}, times_a_quarter=large / small)


def main() -> None:
    parser = folders.parser(__doc__)
    parser.add_argument("--megabytes", type=int, default=500, help="of the large COCO file")
    parser.add_argument("--coco", type=Path, help="also rasterize the images of this file")
    parser.add_argument("--maps", type=Path, help="also outline this folder's grey label maps")
    options = parser.parse_args()
    report, less = harness.Report(options), 50 if options.tiny else 1
    size = max(options.megabytes // less**2, 1)
    cases = {
        "rasterize, 5000 images of COCO's kind": partial(rasterize, count=5000 // less, real=None),
        "outline, 1000 maps of 500 cells": partial(outline, count=1000 // less, real=None),
        "rasterize, memory for a large COCO file": partial(large_file, size=size),
        "a million objects": partial(growth, make=memory.dots, side=1000 // less),
        "ten million vertices": partial(growth, make=one_long_outline, side=3900 // less),
    }
    for command, real in ((rasterize, options.coco), (outline, options.maps)):
        for count in (10, 5000) if real else ():
            name = f"{command.__name__}, {count} real of {real.name}"
            cases[name] = partial(command, count=count, real=real)
    with folders.scratch(options) as scratch:
        for name, case in cases.items():
            if report.wants(name):
                with report.attempt(name):
                    case(report, name, scratch)
    report.finish()


if __name__ == "__main__":
    main()
