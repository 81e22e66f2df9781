"""`compare` against the Betti-Matching-3D library, and against nibabel, cc3d, scikit-image, MONAI.

Everything runs on one core, and results must agree before they are timed. The peers may live in an
environment of their own:

    pip install torch monai nibabel connected-components-3d scikit-image
    pip install --no-deps topolosses
    python benchmarks/scores.py --peer-python peers/bin/python --pair predicted.nii.gz truth.nii.gz
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import harness
import nibabel
import numpy as np
from scipy import ndimage

import gpucurve

PEERS = Path(__file__).with_name("score_peers.py")
# A command's time is the median of the runs that fit in this many seconds.
COMMAND_SECONDS = 10


def output_of(*command):
    return json.loads(subprocess.check_output(list(map(str, command))))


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
        # MONAI computes in 32 bits.
        agrees = all(np.isclose(row[key], expected[key], rtol=1e-5) for key in expected)
        harness.require_agreement(case, agrees)
        budget = 0 if options.tiny else COMMAND_SECONDS
        seconds, peer_seconds = (harness.median_seconds(run, budget=budget) for run in runs)
        report.add(case, seconds, {peer: peer_seconds})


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
    options = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    report, random = harness.Report(options), np.random.default_rng(options.seed)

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

        for paths in options.pair:
            if paths[0].name.endswith((".nii", ".nii.gz")):
                commands(paths[0].name, paths, options, report)
            else:
                match(
                    f"matching, {paths[0].name}", np.array([list(map(gpucurve.read_mask, paths))])
                )


if __name__ == "__main__":
    main()
