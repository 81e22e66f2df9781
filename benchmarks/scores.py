"""`compare` against Betti-Matching-3D, StarDist, Cellpose, MONAI, surface-distance and others.

All but the folders run on one core, and results must agree before they are timed. The peers may
live in an environment of their own:

    pip install ".[score-peers]"
    pip install --no-deps topolosses
    python benchmarks/scores.py --peer-python peers/bin/python --pair predicted.nii.gz truth.nii.gz

`--organs` and `--cells` take two label maps of your own.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from csv import DictReader
from functools import partial
from pathlib import Path

import cv2
import families
import harness
import nibabel
import numpy as np
import tifffile
from scipy import ndimage

import gpucurve

PEERS = Path(__file__).with_name("score_peers.py")
# A command's time is the median of the runs that fit in this many seconds.
COMMAND_SECONDS = 30


def output_of(*command):
    return json.loads(subprocess.check_output(list(map(str, command))).splitlines()[-1])


def vessels(shape, random):
    """A prediction and its truth: thin lines or tubes, where smooth random fields are near 0."""
    masks = np.ones((2, *shape), bool)
    for _ in range(len(shape) - 1):
        field, error = (ndimage.gaussian_filter(random.normal(size=shape), 8) for _ in range(2))
        masks &= abs(np.stack([field + 0.1 * error, field])) < 0.15 * field.std()
    return masks


def framed(pairs):
    """A margin, and an object in its corner. The library's first objects then rightly match."""
    ndim = pairs.ndim - 2
    pairs = np.pad(pairs, [(0, 0)] * 2 + [(2, 1)] * ndim)
    pairs[(..., *[0] * ndim)] = True
    return pairs


def matching(name, pairs, options, report, folder, timed=True):
    """`pairs` has shape (pairs, 2, ...). Each is one call, on both sides."""
    if not re.search(options.only, name):
        return
    pairs, ndim = framed(pairs), pairs.ndim - 2
    np.save(folder / "pairs.npy", pairs)
    peer = output_of(options.peer_python, PEERS, "matching", folder / "pairs.npy")

    def errors():
        results = (
            gpucurve.compare(*pair, 2 * ndim, scores="matching", ndim=ndim) for pair in pairs
        )
        enclosed = "holes_matching_error" if ndim == 2 else "cavities_matching_error"
        return [[each.objects_matching_error, getattr(each, enclosed)] for each in results]

    harness.require_agreement(name, errors() == peer["errors"])
    if timed:
        peers = {"Betti-Matching-3D": peer["seconds"] / len(pairs)}
        report.add(name, harness.median_seconds(errors) / len(pairs), peers)
    else:
        print(f"{name}: all {len(pairs)} pairs agree", flush=True)


def segmented(truth, random):
    """A prediction: shifted, with some cells missed, and some merged with a neighbour."""
    predicted, count = np.roll(truth, (1, 2), (0, 1)), int(truth.max())
    numbers = np.arange(count + 1)
    numbers[random.integers(1, count, count // 20)] = 0
    left, right = predicted[:, :-4], predicted[:, 4:]
    meet = (left != right) & (left > 0) & (right > 0)
    chosen = random.choice(meet.sum(), min(count // 20, meet.sum()), replace=False)
    numbers[left[meet][chosen]] = right[meet][chosen]
    return np.unique(numbers, return_inverse=True)[1].astype(truth.dtype)[predicted]


def organs(shape, count, random):
    """Ellipsoids of many sizes. Each prediction is off by a voxel or two."""
    pair, axes = np.zeros((2, *shape), np.uint8), np.ogrid[tuple(map(slice, shape))]
    for label, size in enumerate(np.geomspace(0.2, 0.04, count), 1):
        centre = random.uniform(0.15, 0.85, 3) * shape
        radii = size * random.uniform(0.6, 1.4, 3) * shape + 1
        for side, error in zip(pair, (1, 0), strict=True):
            places = zip(axes, centre + error * random.normal(size=3), radii, strict=True)
            side[sum(((axis - at) / radius) ** 2 for axis, at, radius in places) < 1] = label
    return pair


def instances(name, pair, options, report, folder):
    if not report.wants(name):
        return
    np.save(folder / "pair.npy", pair)
    peer = output_of(options.peer_python, PEERS, "instances", folder / "pair.npy")
    ours = partial(gpucurve.compare_instances, *pair, ndim=pair[0].ndim)
    harness.require_agreement(name, agree(ours()._asdict(), peer["scores"]))
    report.add(name, harness.median_seconds(partial(ours, instances_only=True)), peer["seconds"])
    report.add(f"{name}, with holes", harness.median_seconds(ours), peer["with holes"])


def distances(name, pair, spacing, options, report, folder):
    if not report.wants(name):
        return
    np.save(folder / "pair.npy", pair)
    arguments = folder / "pair.npy", ",".join(map(str, spacing))
    peer = output_of(options.peer_python, PEERS, "distances", *arguments)
    ours = partial(gpucurve.compare_labels, *pair, spacing=spacing, ndim=3)
    labels, table = ours(scores="overlap,hd95,hd,assd,nsd")
    for label, expected in peer["scores"].items():
        at = labels.tolist().index(int(label))
        row = {score: getattr(table, score)[at] for score in expected}
        harness.require_agreement(name, agree(row, expected))
    four, one = (
        harness.median_seconds(partial(ours, scores=scores))
        for scores in ("hd95,hd,assd,nsd", "hd95")
    )
    report.add(name, four, peer["seconds"], four_over_one=four / one)


def scattered(side, report, random):
    """Each label has specks all over the image. Time for a pixel should hardly grow with `side`."""
    name = f"all scores, {side**2 // 1024} scattered labels in {side}²"
    if report.wants(name):
        labels = random.integers(1, side**2 // 1024 + 1, (side // 8,) * 2, np.int32)
        truth = np.kron(labels, np.pad(np.ones((4, 4), np.int32), 2))
        ours = partial(gpucurve.compare_labels, np.roll(truth, 1, 0), truth, scores="all")
        ours()
        seconds = harness.median_seconds(ours)
        report.add(name, seconds, {}, ns_a_pixel=1e9 * seconds / side**2)


def agree(row, expected):
    # MONAI and StarDist compute in 32 bits.
    return all(np.isclose(row[key], expected[key], rtol=1e-5) for key in expected)


def commands(name, paths, options, report):
    """Whole processes, with their start-up."""
    ours = [sys.executable, "-m", "gpucurve", "compare", *paths, "--device", "cpu"]
    for title, scores, task, peer in (
        ("Dice and Betti errors", [], "betti", "nibabel, cc3d and scikit-image"),
        ("with clDice and HD95", ["--scores", "cldice,hd95"], "all", "the same with MONAI"),
    ):
        case = f"{name}, {title}"
        if not re.search(options.only, case):
            continue
        runs = (
            partial(output_of, *ours, *scores, "--format", "jsonl", "--quiet"),
            partial(output_of, options.peer_python, PEERS, task, *paths),
        )
        row, expected = (run() for run in runs)
        harness.require_agreement(case, agree(row, expected))
        budget = 0 if options.tiny else COMMAND_SECONDS
        seconds, peer_seconds = (harness.median_seconds(run, budget=budget) for run in runs)
        report.add(case, seconds, {peer: peer_seconds})


def class_pair(seed):
    truth = families.classes(256, seed)
    return np.roll(truth, 2, 0), truth


def cell_pair(seed):
    truth = families.cells(1024, 500, seed)
    return segmented(truth, np.random.default_rng(seed)), truth


# What each peer's task is on, our option for it, and the columns that must agree.
FOLDERS = {
    "classes": ("class maps of 256²", class_pair, "--per-label", "objects_error holes_error dice"),
    "cells": ("maps of 500 cells", cell_pair, "--instances", "matched merges ap holes dice"),
}


def folders_of_maps(task, count, options, report):
    """The whole command on all cores, against a pool."""
    title, make_pair, flag, names = FOLDERS[task]
    name = f"{flag}, {count} pairs of {title}"
    if not report.wants(name):
        return
    with tempfile.TemporaryDirectory() as temporary:
        folders = [Path(temporary, side) for side in ("predicted", "truth")]
        pairs = [make_pair(options.seed + at) for at in range(min(count, 64))]
        for folder, maps in zip(folders, zip(*pairs, strict=True), strict=True):
            folder.mkdir()
            files = [cv2.imencode(".png", each)[1].tobytes() for each in maps]
            for index in range(count):
                (folder / f"{index:06}.png").write_bytes(files[index % len(files)])
        ours = [sys.executable, "-m", "gpucurve", "compare", *folders, flag]
        ours += "--device", "cpu", "--summary", Path(temporary, "table.csv"), "--quiet"
        runs = (
            partial(subprocess.check_output, ours, text=True),
            partial(output_of, sys.executable, PEERS, task, *folders),
        )
        table = DictReader(runs[0]().splitlines())
        rows = [[float(row[key]) for key in names.split()] for row in table]
        harness.require_agreement(name, np.allclose(rows, runs[1]()))
        budget = 0 if options.tiny else COMMAND_SECONDS
        seconds, peer_seconds = (harness.median_seconds(run, budget=budget) for run in runs)
        report.add(name, seconds, {"OpenCV pool": peer_seconds})


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--peer-python", default=sys.executable, help="the Python with the peers")
    parser.add_argument(
        "--pair",
        nargs=2,
        action="append",
        default=[],
        type=Path,
        metavar=("PREDICTED", "TRUTH"),
        help="also two images, for matching, or two NIfTI files, for the command; may be repeated",
    )
    for name, kind in (("--organs", "NIfTI file"), ("--cells", "TIFF file")):
        parser.add_argument(name, nargs=2, type=Path, help=f"also a predicted and a true {kind}")
    options = parser.parse_args()
    report, random = harness.Report(options), np.random.default_rng(options.seed)
    for task, count in (("classes", 12_000), ("cells", 1_000)):
        folders_of_maps(task, 8 if options.tiny else count, options, report)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        match = partial(matching, options=options, report=report, folder=folder)
        count = 40 if options.tiny else 500
        for shape in ((14, 15), (6, 7, 8)):
            densities = random.random((count, 2, *[1] * len(shape)))
            noise = random.random((count, 2, *shape)) < densities
            match(f"matching, noise in {len(shape)}-D", noise, timed=False)
        # The larger is the size of DRIVE's retinas.
        shape = (60, 50) if options.tiny else (584, 565)
        lines = np.stack([vessels(shape, random) for _ in range(4)])
        match("matching, vessels {}×{}".format(*shape), lines)

        shape = (30, 40, 50) if options.tiny else (192, 256, 256)
        paths = folder / "predicted.nii.gz", folder / "truth.nii.gz"
        for path, mask in zip(paths, vessels(shape, random), strict=True):
            nibabel.save(
                nibabel.Nifti1Image(mask.T.astype(np.uint8), np.diag([0.7, 0.7, 1, 1])), path
            )
        commands("vessels {}×{}×{}".format(*shape), paths, options, report)

        for side, count in ((128, 12),) if options.tiny else ((1024, 500), (4096, 20_000)):
            truth = families.cells(side, count, options.seed)
            pair = np.stack([segmented(truth, random), truth])
            instances(f"instances, {count} cells in {side}²", pair, options, report, folder)
        if options.cells:
            pair = np.stack(list(map(tifffile.imread, options.cells)))
            instances(f"instances, {options.cells[1].name}", pair, options, report, folder)

        shape, count = ((20, 30, 30), 4) if options.tiny else ((160, 256, 256), 40)
        name = "distances, {} organs in {}×{}×{}".format(count, *shape)
        distances(name, organs(shape, count, random), (1.5, 0.8, 0.8), options, report, folder)
        if options.organs:
            scans = list(map(nibabel.load, options.organs))
            pair = np.stack([np.asanyarray(scan.dataobj).T for scan in scans])
            spacing = [float(size) for size in reversed(scans[1].header.get_zooms())]
            distances(
                f"distances, {options.organs[1].name}", pair, spacing, options, report, folder
            )
        for side in (64, 128) if options.tiny else (256, 1024, 2048):
            scattered(side, report, random)

        for paths in options.pair:
            if paths[0].name.endswith((".nii", ".nii.gz")):
                commands(paths[0].name, paths, options, report)
            else:
                match(
                    f"matching, {paths[0].name}", np.array([list(map(gpucurve.read_mask, paths))])
                )


if __name__ == "__main__":
    main()
