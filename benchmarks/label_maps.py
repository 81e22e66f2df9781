"""Time label maps: functions on batches and with all columns, and commands on folders.

Functions use one core, and their times are for one map. Commands run beside a pool on every core.
"""

import argparse
import io
import statistics
from collections.abc import Callable, Iterator
from functools import cache, partial

import cc3d
import cv2
import families
import folders
import harness
import label_cases
import numpy as np
import peers
import runs
from cases import Case, are_same, our
from functions import batch_of, time_case
from PIL import Image
from skimage.measure import regionprops_table

import gpucurve

MakeMap = Callable[[int], np.ndarray]
COMMANDS = {
    "objects": ["objects_of_labels"],
    f"clean --min-size {peers.MIN_SIZE}": ["clean_labels", "dust"],
}
PROPERTIES = (
    *("area", "intensity_mean", "intensity_std", "intensity_min", "intensity_max", "euler_number"),
    *("perimeter_crofton", "centroid", "bbox", "axis_major_length", "axis_minor_length"),
    *("equivalent_diameter_area", "feret_diameter_max", "solidity", "eccentricity", "orientation"),
)


def batch_cases(name: str, make_map: MakeMap, count: int) -> Iterator[Case]:
    make = cache(lambda: np.stack([make_map(index) for index in range(count)]))

    def case(function: str, rivals: dict, agree: Callable, **options: object) -> Case:
        loops = {peer: partial(_each, work) for peer, work in rivals.items()}
        return Case(f"{function}, {name}", make, our(function, **options), loops, agree, count)

    number = partial(cc3d.connected_components, connectivity=8)
    yield case("label_labels", {"cc3d": number}, lambda ours, theirs: are_same(ours.labels, theirs))
    yield case(
        "objects_labels",
        {"cc3d.statistics": peers.objects_of_labels},
        lambda ours, theirs: are_same(ours.area, np.concatenate(theirs)[:, 0]),
    )
    yield case(
        "measure_labels",
        {"OpenCV on each box": label_cases.measure},
        lambda ours, theirs: are_same(np.transpose(ours[2:]), np.concatenate(theirs)),
    )
    dust = partial(cc3d.dust, threshold=peers.MIN_SIZE, connectivity=8)
    rivals = {"OpenCV on each box": label_cases.clean, "cc3d": peers.clean_labels, "dust": dust}
    yield case("clean_labels", rivals, are_same, min_size=peers.MIN_SIZE)
    yield case(
        "segment_labels",
        {"OpenCV on each box": label_cases.fill},
        lambda ours, theirs: are_same(ours != 0, theirs),
        conn=8,
    )


def _each(work: Callable, maps: np.ndarray) -> list:
    return list(map(work, maps))


def with_opencv(pair: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Rows that start with the area and the mean. There are no neighbours or least widths."""
    rows = []
    for _, box, mask in label_cases.crops(pair[0]):
        raw, moments = pair[1][box], cv2.moments(mask, True)
        mean, deviation = cv2.meanStdDev(raw, mask=mask)
        least, most, _, _ = cv2.minMaxLoc(raw, mask)
        outline = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)[0][0]
        hull = cv2.convexHull(outline)
        shape = cv2.arcLength(outline, True), cv2.contourArea(hull), *cv2.minAreaRect(hull)[1]
        rows.append((moments["m00"], mean[0, 0], deviation[0, 0], least, most, *shape))
    return np.array(rows)


def with_scikit_image(pair: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    return np.column_stack(list(regionprops_table(*pair, properties=PROPERTIES).values()))


def column_cases(side: int, count: int, seed: int) -> Iterator[Case]:
    @cache
    def make() -> tuple[np.ndarray, np.ndarray]:
        # Each part gets a label of its own, so that all measure the same objects.
        labels = gpucurve.label_labels(families.cells(side, count, seed)).labels.astype(np.uint16)
        return labels, np.random.default_rng(seed).integers(0, 4096, labels.shape, np.uint16)

    for peer, work in {"regionprops_table": with_scikit_image, "OpenCV": with_opencv}.items():
        yield Case(
            f"all columns and intensity, {count} cells in {side}², {peer}",
            make,
            lambda pair: gpucurve.objects_labels(pair[0], columns="all", intensity=pair[1]),
            {peer: work},
            lambda ours, rows: are_same(np.c_[ours.area, ours.intensity_mean], rows[:, :2]),
        )


def png_files(make_map: MakeMap, count: int) -> list[bytes]:
    files = [io.BytesIO() for _ in range(count)]
    for index, file in enumerate(files):
        Image.fromarray(make_map(index)).save(file, "PNG")
    return [file.getvalue() for file in files]


def time_commands(
    report: harness.Report, options: argparse.Namespace, name: str, make_map: MakeMap, count: int
) -> None:
    with folders.scratch(options) as scratch:
        files = partial(png_files, make_map, 2 if options.tiny else 64)
        for command, rivals in COMMANDS.items():
            title = f"{command}, {count}×{name}"
            if not report.wants(title):
                continue
            with report.attempt(title):
                inputs = scratch.folder(name, 4 if options.tiny else count, files)
                times: dict[str, list[float]] = {key: [] for key in ("ours", *rivals)}
                # The first round compiles, and is not what is timed.
                for _ in range(1 if options.tiny else 1 + options.repeats):
                    ours = runs.ours(command, inputs, scratch, "--device", "cpu")
                    times["ours"].append(ours.seconds)
                    for peer in rivals:
                        theirs = runs.theirs(command, peer, inputs, scratch, "--reader", "labels")
                        runs.require_same(f"{title}, {peer}", ours, theirs)
                        times[peer].append(theirs.seconds)
                medians = {key: statistics.median(each[1:] or each) for key, each in times.items()}
                report.add(title, medians.pop("ours"), medians)


def main() -> None:
    parser = folders.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="of each command")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    report, seed, tiny = harness.Report(options), options.seed, options.tiny

    def cells(side: int, count: int) -> MakeMap:
        return lambda index: families.cells(side, count, seed + index)

    def classes(index: int) -> np.ndarray:
        return families.classes(256, seed + index)

    for case in (
        *batch_cases("batch of 8 cells in 64²", cells(64, 8), batch_of(64, tiny)),
        *batch_cases("batch of 50 cells in 256²", cells(256, 50), batch_of(256, tiny)),
        *batch_cases("batch of classes in 256²", classes, batch_of(256, tiny)),
        *column_cases(*((128, 10) if tiny else (1024, 500)), seed),
    ):
        if report.wants(case.name):
            with report.attempt(case.name):
                time_case(report, case, 0 if tiny else 0.2)
    time_commands(report, options, "256² classes", classes, 12_000)
    time_commands(report, options, "1024² of 500 cells", cells(1024, 500), 1000)
    report.finish()


if __name__ == "__main__":
    main()
