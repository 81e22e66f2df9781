"""The functions on batches of masks, on one small mask a call, and on files."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import cc3d
import cv2
import families
import fill_voids
import folders
import numba  # noqa: F401
import numpy as np
import peers
from cases import Case, Work, are_same, each, fields, our
from PIL import Image
from runs import in_first_pixels_order
from scipy import ndimage

import gpucurve
from gpucurve.backends.cpu import CpuBackend

STEPS = 50
MEASURES = fields("objects", "holes", "euler", "area", "perimeter")
ERRORS = fields("objects_error", "holes_error", "euler_error", "dice")


def dilations(image: np.ndarray) -> np.ndarray:
    background = image == 0
    outside = background.copy()
    outside[1:-1, 1:-1] = False
    return ndimage.binary_dilation(outside, np.ones((3, 3)), STEPS, background)


def labellers(function: Callable[..., Any], are_few: bool) -> dict[str, Work]:
    """OpenCV's two block algorithms. 16-bit labels overflow on large noise."""
    chosen = {"Spaghetti, 32-bit": (cv2.CV_32S, cv2.CCL_SPAGHETTI)}
    chosen["BBDT"] = (cv2.CV_16U if are_few else cv2.CV_32S, cv2.CCL_BBDT)
    if are_few:
        chosen["Spaghetti, 16-bit"] = (cv2.CV_16U, cv2.CCL_SPAGHETTI)
    return {
        f"OpenCV {name}": each(partial(function, kind=kind, algorithm=algorithm))
        for name, (kind, algorithm) in chosen.items()
    }


def same_labels(ours: Any, theirs: list[np.ndarray]) -> bool:
    return are_same(ours, list(map(in_first_pixels_order, theirs)))


def same_objects(ours: Any, theirs: list[np.ndarray]) -> bool:
    sides = (ours.bottom - ours.top, ours.right - ours.left)
    table = np.transpose([ours.area, *sides, ours.top, ours.left, ours.column, ours.row])
    tables = np.split(table, np.searchsorted(ours.image, range(1, len(theirs))))
    return all(
        are_same(one[np.lexsort(one.T[:5])], other[np.lexsort(other.T[:5])])
        for one, other in zip(tables, theirs, strict=True)
    )


def mask_cases(family: str, side: int, count: int, make: Callable[[], Any]) -> Iterator[Case]:
    def case(name: str, ours: Work | None, theirs: dict[str, Work], **more: Any) -> Case:
        return Case(f"{name}, {family}, {side}²", make, ours, theirs, images=count, **more)

    is_noise, is_curve = family.startswith("noise"), family in ("outlines", "mazes")
    counters = {"connectedComponents": peers.labelled}
    eulers = {"countNonZero": each(peers.cells_euler)}
    # Tracing contours takes quadratic time on large noise and mazes, and never wins.
    if side <= 128 or not (is_noise or family == "mazes"):
        counters["findContours"] = peers.contours
        eulers["findContours"] = each(peers.contours_euler)
    yield case("euler_number", our("euler_number"), eulers)
    # This module has loaded Numba, which a script that only counts does not do.
    plain = partial(CpuBackend(use_numba=False).euler_number, conn=8)
    yield case("euler_number without Numba", plain, eulers)
    fills = {"floodFill": each(peers.flood_fill), "fill_voids": each(fill_voids.fill)}
    yield case("segment", our("segment", conn=8 if family.startswith("real") else "auto"), fills)
    if is_curve:
        yield case("segment ray", our("segment", method="ray"), fills)
        yield case("check", lambda x: gpucurve.check(x).jordan, {"OpenCV": each(peers.jordan)})
    if is_curve and side <= 1024:
        coloring = our("segment", method="coloring", conn=4, region="outside", steps=STEPS)
        yield case("segment coloring", coloring, {"binary_dilation": each(dilations)})

    # OpenCV's histogram counts in float32.
    if side < 4096:
        yield case("bit_quads", our("bit_quads"), {"calcHist": each(peers.histogram)})
        theirs = {key: each(partial(peers.measure, count=counters[key])) for key in counters}
        yield case("measure", our("measure"), theirs, agree=MEASURES)

    def pairs() -> tuple[np.ndarray, np.ndarray]:
        return make().view(np.uint8), np.ascontiguousarray(make()[::-1, ::-1]).view(np.uint8)

    theirs = {
        name: lambda pair, counter=counter: list(map(partial(peers.compare, count=counter), *pair))
        for name, counter in counters.items()
    }
    yield case("compare", lambda pair: gpucurve.compare(*pair), theirs, agree=ERRORS)._replace(
        make=pairs
    )
    if is_curve:
        return

    are_few = side <= 256 or not is_noise
    theirs = labellers(peers.label, are_few)
    theirs["cc3d"] = each(partial(cc3d.connected_components, connectivity=8, binary_image=True))
    yield case("label", our("label"), theirs, agree=lambda a, b: same_labels(a.labels, b))
    yield case("objects", our("objects"), labellers(peers.objects, are_few), agree=same_objects)
    yield case("clean", our("clean", min_size=peers.MIN_SIZE), labellers(peers.clean, are_few))


def drawing_cases(side: int, count: int, seed: int) -> Iterator[Case]:
    make = cache(partial(families.make, "vessels", side, count, seed))
    case = partial(Case, make=make, images=count)
    regions, size = {"floodFill, connectedComponents": each(peers.regions)}, f"vessels, {side}²"
    inside = our("instances", conn=8, region="inside")
    yield case(f"instances inside, {size}", ours=inside, peers=regions, agree=same_labels)

    def same_inside(ours: Any, theirs: Any) -> bool:
        return same_labels(np.where(make(), 0, ours), theirs)

    regions = {"the regions alone, not grown": each(peers.regions)}
    yield case(
        f"instances, {size}", ours=our("instances", conn=8), peers=regions, agree=same_inside
    )
    ours = our("segment", conn=8, even_odd=True)
    yield case(f"segment even_odd, {size}", ours=ours, peers={"contours": each(peers.even_odd)})

    def loop(images: np.ndarray) -> np.ndarray:
        return np.transpose([gpucurve.euler_number(images > level) for level in range(256)])

    make_greys = cache(partial(families.make, "greys", side, count, seed))
    for name, peer in (("our own loop", loop), ("calcHist", each(peers.euler_curve))):
        yield Case(
            f"euler_curve against {name}, greys, {side}²",
            make_greys,
            our("euler_curve"),
            {name: peer},
            lambda ours, theirs: are_same(ours.euler, theirs),
            count,
        )
    yield Case(
        f"euler_curve with the perimeter, greys, {side}²",
        make_greys,
        our("euler_curve", columns=["perimeter"]),
        {"ours without": our("euler_curve")},
        lambda ours, without: are_same(ours.euler, without.euler),
        count,
    )


def single_calls(seed: int) -> Iterator[Case]:
    """Both sides loop over the images, so each pays its fixed cost for every one."""
    count = 200
    make = cache(partial(families.make, "outlines", 42, count, seed))

    def case(name: str, theirs: dict[str, Work], agree: Any = are_same, **options: Any) -> Case:
        ours = our(name, **options)
        loops = {key: each(peer) for key, peer in theirs.items()}
        name = f"{name}, one call an image, outlines, 42²"
        return Case(name, make, ours and each(ours), loops, agree, count)

    eulers = {"findContours": peers.contours_euler, "countNonZero": peers.cells_euler}
    yield case("euler_number", eulers)
    yield case("segment", {"floodFill": peers.flood_fill})
    yield case("measure", {"findContours": peers.measure})
    yield case("label", {"OpenCV": peers.label}, lambda a, b: same_labels([x[0] for x in a], b))
    yield case("clean", {"OpenCV": peers.clean}, min_size=peers.MIN_SIZE)


def file_cases(scratch: folders.Scratch, side: int, count: int) -> Iterator[Case]:
    folder, size = cache(partial(scratch.made, "blobs", side, count)), f"blobs, {side}²"

    def imread(path: Path) -> np.ndarray:
        return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) != 0

    def paths() -> list[Path]:
        return sorted(folder().iterdir())

    yield Case(f"read_mask, {size}", lambda: paths()[0], our("read_mask"), {"imread": imread})
    loop = {"imread": lambda some: list(map(imread, some))}
    yield Case(f"read_masks, {size}", paths, our("read_masks"), loop, images=count)

    written = scratch.output()

    def write_mask(grey: np.ndarray) -> Path:
        gpucurve.write_mask(written / "ours.png", grey)
        return written / "ours.png"

    def imwrite(grey: np.ndarray, settings: tuple[int, ...]) -> Path:
        cv2.imwrite(str(written / "theirs.png"), grey, settings)
        return written / "theirs.png"

    settings = {"1-bit unfiltered": peers.BILEVEL, "1-bit": peers.BILEVEL[:2]}
    settings |= {"8-bit unfiltered": peers.BILEVEL[2:], "8-bit": ()}
    yield Case(
        f"write_mask, {size}",
        lambda: imread(paths()[0]) * np.uint8(255),
        write_mask,
        {f"imwrite {name}": partial(imwrite, settings=settings[name]) for name in settings},
        lambda *files: are_same(*(Image.open(file).convert("L") for file in files)),
    )
