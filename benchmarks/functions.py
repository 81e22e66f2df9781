"""Time each Python function beside its peers on one core, once their results agree.

Times are for one image of a batch. PYTHONPATH may name another checkout, and functions that it
lacks are left out.
"""

import argparse
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import cv2
import families
import folders
import harness
import image_cases
import real_masks
import volume_cases
from cases import Case
from label_cases import label_cases

SIDES = (32, 128, 1024)
FAMILIES = ("outlines", "blobs", "vessels", "mazes", "noise-10", "noise-50", "noise-90")
BATCH_PIXELS, MOST_IMAGES = 2**23, 1000
# (side, labels)
LABEL_MAPS = ((64, 8), (256, 50), (1024, 2000), (4096, 2000))


def batch_of(side: int, tiny: bool) -> int:
    return 4 if tiny else min(max(BATCH_PIXELS // side**2, 1), MOST_IMAGES)


def real_cases(options: argparse.Namespace) -> Iterator[Case]:
    side, count = options.side, batch_of(options.side, options.tiny)
    for folder in options.folder:
        make = cache(partial(real_masks.masks, folder, side, count))
        yield from image_cases.mask_cases(f"real {folder.resolve().name}", side, count, make)
    for path in options.volume:
        make = cache(partial(volume_cases.read, path))
        yield from volume_cases.volume_cases(f"real {path.name}, 3-D", make)


def made_cases(options: argparse.Namespace, scratch: folders.Scratch) -> Iterator[Case]:
    seed, tiny = options.seed, options.tiny
    inputs = [(family, side) for side in ((32,) if tiny else SIDES) for family in FAMILIES]
    if not tiny:
        inputs += [("outlines", 8192), ("blobs", 8192)]
    for family, side in inputs:
        count = batch_of(side, tiny)
        make = cache(partial(families.make, family, side, count, seed))
        yield from image_cases.mask_cases(family, side, count, make)
    yield from image_cases.single_calls(seed)
    side = 128 if tiny else 1024
    yield from image_cases.drawing_cases(side, batch_of(side, tiny), seed)
    yield from image_cases.file_cases(scratch, side, 4 if tiny else 128)
    for side, labels in LABEL_MAPS[:2] if tiny else LABEL_MAPS:
        yield from label_cases(side, labels, seed)
    for side in (32,) if tiny else (64, 256):
        for family, make_volume in families.VOLUMES.items():
            make = cache(partial(make_volume, side, seed))
            yield from volume_cases.volume_cases(f"{family}, {side}³", make)


def time_case(report: harness.Report, case: Case, budget: float) -> None:
    data = case.make()
    ours = case.ours(data)
    for peer, work in case.peers.items():
        harness.require_agreement(f"{case.name}, {peer}", case.agree(ours, work(data)))
    times = {
        name: harness.median_seconds(partial(work, data), budget=budget) / case.images
        for name, work in {"ours": case.ours, **case.peers}.items()
    }
    report.add(case.name, times.pop("ours"), times)


def main() -> None:
    parser = folders.parser(__doc__)
    parser.add_argument("--budget", type=float, default=0.06, help="seconds of repeats a figure")
    real = parser.add_argument_group("real masks, in place of the made ones")
    real.add_argument("--folder", type=Path, action="append", default=[], help="of PNG files")
    real.add_argument("--side", type=int, default=1024, help="tile each folder's files to this")
    real.add_argument("--volume", type=Path, action="append", default=[], help="NIfTI, NRRD, TIFF")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    report = harness.Report(options)
    with folders.scratch(options) as scratch:
        is_real = options.folder or options.volume
        for case in real_cases(options) if is_real else made_cases(options, scratch):
            if case.ours and report.wants(case.name):
                with report.attempt(case.name):
                    time_case(report, case, 0 if options.tiny else options.budget)
    report.finish()


if __name__ == "__main__":
    main()
