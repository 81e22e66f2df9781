"""Time each Python function beside its peers on one core, once their results agree.

Times are for one image of a batch.
"""

import re
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import families
import harness
import numpy as np
import peers
from PIL import Image
from scipy import ndimage
from skimage import measure

import gpucurve
from gpucurve.bits import unpack
from gpucurve.files.finding import find_images
from gpucurve.formats.picture import Picture
from gpucurve.reading.foreground import choose
from gpucurve.reading.options import Reading

SIZES = (32, 128, 1024, 8192)
BATCH_PIXELS = 2**23
STEPS = 50
# The slowest peers are left out above this side.
SLOW_PEER_SIDE = 1024


class Case(NamedTuple):
    name: str
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    images: int = 1
    # For work whose return values say nothing.
    agree: Callable[[], bool] | None = None


def each(function: Callable[..., Any], *batches: np.ndarray) -> Callable[[], list[Any]]:
    return lambda: list(map(function, *(batch.view(np.uint8) for batch in batches)))


def dilations(image: np.ndarray) -> np.ndarray:
    background = image == 0
    outside = background.copy()
    outside[1:-1, 1:-1] = False
    # Each step visits every pixel, as in a loop of single dilations.
    return ndimage.binary_dilation(outside, np.ones((3, 3)), STEPS, background, brute_force=True)


def image_cases(family: str, images: np.ndarray) -> Iterator[Case]:
    def case(name: str, ours: Callable[[], Any], **theirs: Callable[[], Any]) -> Case:
        if images.shape[1] > SLOW_PEER_SIDE:
            theirs = {key: theirs[key] for key in theirs if key not in ("SciPy", "skimage")}
        # Tracing contours takes quadratic time on these, and never wins.
        if images.shape[1] > 128 and family.startswith(("noise", "mazes")):
            theirs.pop("findContours", None)
        size = f"{images.shape[2]}×{images.shape[1]}"
        return Case(f"{name}, {family}, {size}", ours, theirs, len(images))

    yield case(
        "euler_number",
        partial(gpucurve.euler_number, images),
        findContours=each(peers.contours_euler, images),
        calcHist=each(peers.histogram_euler, images),
        skimage=each(peers.skimage_euler, images),
    )
    fills = {
        "floodFill": peers.flood_fill,
        "fill_voids": peers.voids_fill,
        "SciPy": peers.scipy_fill,
    }
    fills = {name: each(function, images) for name, function in fills.items()}
    yield case(
        "segment",
        partial(gpucurve.segment, images, conn=8 if family == "yours" else "auto"),
        **fills,
    )
    if family in ("outlines", "mazes"):
        yield case("segment ray", partial(gpucurve.segment, images, "ray"), **fills)
        yield case(
            "check", lambda: gpucurve.check(images).jordan, OpenCV=each(peers.jordan, images)
        )
    if family in ("outlines", "mazes", "blobs") and images.shape[1] <= SLOW_PEER_SIDE:
        coloring = partial(gpucurve.segment, images, "coloring", 4, "outside", steps=STEPS)
        yield case("segment coloring", coloring, **{"SciPy loop": each(dilations, images)})
    if family in ("noise-10", "noise-30", "noise-70", "noise-90"):
        return
    # OpenCV's histogram counts in float32.
    if images[0].size < 2**24:
        yield case(
            "bit_quads", partial(gpucurve.bit_quads, images), calcHist=each(peers.histogram, images)
        )
        yield case(
            "measure",
            lambda: np.transpose(gpucurve.measure(images)),
            **{
                name: each(partial(peers.measure, count=count), images)
                for name, count in COUNTERS.items()
            },
        )
    truths = np.ascontiguousarray(images[::-1, ::-1])
    yield case(
        "compare",
        lambda: np.transpose(gpucurve.compare(images, truths)[4:]),
        **{
            name: each(partial(peers.compare, count=count), images, truths)
            for name, count in COUNTERS.items()
        },
    )


COUNTERS = {
    "findContours": peers.contours,
    "connectedComponents": peers.labelled,
    "cc3d": peers.cc3d_counts,
}


def boxes(labels: np.ndarray) -> Iterator[tuple[int, tuple[slice, ...]]]:
    return ((index + 1, box) for index, box in enumerate(ndimage.find_objects(labels)) if box)


def region_properties(labels: np.ndarray) -> list[tuple[float, ...]]:
    return [
        (each.euler_number, each.area, each.perimeter_crofton)
        for each in measure.regionprops(labels)
    ]


def label_errors(predicted: np.ndarray, truth: np.ndarray) -> list[int]:
    """Only the objects error, which is less than we compute."""
    counts = np.zeros((2, max(predicted.max(), truth.max()) + 1), int)
    for side, labels in enumerate((predicted, truth)):
        for label, box in boxes(labels):
            mask = labels[box] == label
            counts[side, label] = ndimage.label(mask, np.ones((3, 3)))[1]
            ndimage.label(np.pad(~mask, 1, constant_values=True))
    return abs(counts[0] - counts[1])[counts.any(axis=0)].tolist()


def fill_boxes(labels: np.ndarray) -> np.ndarray:
    filled = labels != 0
    for label, box in boxes(labels):
        filled[box] |= ndimage.binary_fill_holes(labels[box] == label)
    return filled


def close_gaps(image: np.ndarray) -> np.ndarray:
    disc = (np.hypot(*np.ogrid[-3:4, -3:4]) <= 3).astype(np.uint8)
    grown = cv2.dilate(image, disc)
    return peers.flood_fill(cv2.dilate(peers.flood_fill(grown) ^ grown, disc) | image)


def other_cases(seed: int, tiny: bool) -> Iterator[Case]:
    for side, count in ((128, 20),) if tiny else ((256, 50), (1024, 2000), (4096, 2000)):
        size = f"{count} labels, {side}×{side}"
        cells, rings = (families.cells(side, count, seed, outlines) for outlines in (False, True))
        yield Case(
            f"measure_labels, {size}",
            lambda cells=cells: np.transpose(gpucurve.measure_labels(cells)[3:]),
            {"regionprops": partial(region_properties, cells)},
        )
        pair = cells, np.roll(cells, 2, axis=0)
        yield Case(
            f"compare_labels, {size}",
            lambda pair=pair: gpucurve.compare_labels(*pair)[1].objects_error,
            {"SciPy loop": partial(label_errors, *pair)},
        )
        for name, labels in (("cells", cells), ("outlines", rings)):
            yield Case(
                f"segment_labels, {name}, {size}",
                lambda labels=labels: gpucurve.segment_labels(labels, 8) != 0,
                {"SciPy loop": partial(fill_boxes, labels)},
            )
        outlines = families.make("outlines", side, max(BATCH_PIXELS // side**2, 1), seed)
        yield Case(
            f"segment close_gaps, outlines, {side}×{side}",
            partial(gpucurve.segment, outlines, conn=8, close_gaps=3),
            {"OpenCV": each(close_gaps, outlines)},
            len(outlines),
        )
    for side in (32,) if tiny else (64, 512):
        volume = families.pores(side, seed)
        theirs = {"skimage": partial(peers.skimage_euler, volume)}
        yield Case(
            f"volume_euler_number, {side}³", partial(gpucurve.volume_euler_number, volume), theirs
        )


def file_cases(folder: Path, seed: int, side: int) -> Iterator[Case]:
    mask = families.make("blobs", side, 1, seed)[0]
    grey, size = mask * np.uint8(255), f"{side}×{side}"
    source, ours, theirs = (str(folder / f"{name}.png") for name in ("in", "ours", "theirs"))
    Image.fromarray(grey).save(source)
    readers = {
        "imread": lambda: cv2.imread(source, 0) > 0,
        "Pillow": lambda: np.asarray(Image.open(source)) > 0,
    }
    yield Case(f"read_mask, blobs, {size}", partial(gpucurve.read_mask, source), readers)
    yield Case(
        f"choosing the foreground, against decoding, {size}",
        lambda: choose(Picture(grey, 255), Reading()),
        {"Pillow": lambda: Image.open(source).load()},
        agree=lambda: np.array_equal(unpack(choose(Picture(grey, 255), Reading())[1])[0], mask),
    )
    yield Case(
        f"write_mask, blobs, {size}",
        partial(gpucurve.write_mask, ours, mask),
        {"imwrite": partial(cv2.imwrite, theirs, grey, [cv2.IMWRITE_PNG_BILEVEL, 1])},
        agree=lambda: np.array_equal(Image.open(ours), Image.open(theirs)),
    )


def cases(options: Any) -> Iterator[Case]:
    if options.folder:
        groups = find_images([str(options.folder)])
        masks = [
            gpucurve.read_mask(each.folder + name) for each in groups for name in each.names[:64]
        ]
        yield from image_cases(
            "yours", np.stack([each for each in masks if each.shape == masks[0].shape])
        )
        return
    for side in (32,) if options.tiny else SIZES:
        count = 4 if options.tiny else max(BATCH_PIXELS // side**2, 1)
        for family in families.FAMILIES:
            yield from image_cases(
                family, families.make(family, side, min(count, 2000), options.seed)
            )
    yield from other_cases(options.seed, options.tiny)
    with tempfile.TemporaryDirectory() as folder:
        yield from file_cases(Path(folder), options.seed, 32 if options.tiny else 1024)


def are_same(ours: Any, theirs: Any) -> bool:
    theirs = np.asarray(theirs)
    return (
        np.allclose(ours, theirs, 1e-9) if theirs.dtype == float else np.array_equal(ours, theirs)
    )


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--folder", type=Path, help="use your own masks")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    report = harness.Report(options)
    for case in cases(options):
        if not re.search(options.only, case.name):
            continue
        ours, times = case.ours(), {}
        for peer, work in case.peers.items():
            theirs = work()
            same = case.agree() if case.agree else are_same(ours, theirs)
            harness.require_agreement(f"{case.name}, {peer}", same)
            times[peer] = harness.median_seconds(work, budget=0.15) / case.images
        report.add(case.name, harness.median_seconds(case.ours, budget=0.15) / case.images, times)


if __name__ == "__main__":
    main()
