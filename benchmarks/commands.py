"""Time whole commands, start-up included, beside scripts that use every core.

Files are in the page cache, and each run writes to a new folder. The results must agree.
PYTHONPATH may name another checkout, and commands that it lacks are left out.
"""

import argparse
import gzip
import re
import statistics
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import families
import folders
import harness
import nibabel
import numpy as np
import peers
import real_masks
import runs

from gpucurve.curves import KINDS

CLEAN = f"clean --min-size {peers.MIN_SIZE}"
# Each command's functions of peers.py. The quickest counts.
OPENCV = {"euler": ["contours_euler", "cells_euler"], "segment": ["flood_fill"]}
OPENCV |= {"measure": ["measure"], "compare": ["compare"], "check": ["jordan"]}
OPENCV |= {"objects": ["objects"], "label": ["label"], CLEAN: ["clean"], "sweep": ["euler_curve"]}
CC3D = {"volume": ["betti"], "label": ["label"], CLEAN: ["clean"]}
BOTH = ("euler", "segment")
OTHER_FORMS = (
    "OpenCV",
    "1-bit",
    "16-bit",
    "palette",
    "RGB",
    "RGBA",
    "interlaced",
    "palette labels",
)
# A slower peer shows itself on this share of a large folder, and is spared the rest.
TRIAL_SHARE, FEWEST_FOR_TRIAL = 10, 10_000


class Load(NamedTuple):
    name: str
    count: int
    # Makes a folder of so many files.
    folder: Callable[[int], Path]
    peers: dict[str, list[str]]


def made_loads(scratch: folders.Scratch, options: argparse.Namespace) -> Iterator[Load]:
    def load(family: str, side: int, count: int, *commands: str, form: str = "Pillow") -> Load:
        name = f"{count}×{side}² {family}, {form}"
        side, count = (min(side, 256), 40) if options.tiny else (side, count)
        chosen = {command: OPENCV[command] for command in commands or BOTH}
        if family in ("mazes", "noise-50"):
            # Tracing contours takes quadratic time on these, and never wins.
            chosen["euler"] = ["cells_euler"]
        return Load(name, count, partial(scratch.made, family, side, form=form), chosen)

    yield load("mixed", 32, 100_000)
    yield load("mixed", 256, 30_000)
    yield load("mixed", 1024, 10_000)
    for form in ("soft", "16-bit soft"):
        yield load("blobs", 256, 10_000, form=form)
    yield load("mixed", 1024, 2000, "measure", "compare", "objects", "label", CLEAN)
    yield load("greys", 512, 1000, "sweep", form="grey")
    yield load("mixed", 256, 10)
    side, count = (32, 2) if options.tiny else (256, 32)
    for family in families.VOLUMES:
        files = partial(nifti_files, family, side, options.seed)
        folder = partial(scratch.folder, f"{family}-{side}", make=files, suffix=".nii.gz")
        yield Load(f"{count}×{side}³ {family}, .nii.gz", count, folder, CC3D)
    if options.all:
        yield load("blobs", 256, 30_000, "measure", "compare", "objects", "label", CLEAN)
        yield load("outlines", 1024, 5000, *BOTH, "check")
        yield load("blobs", 8192, 100)
        for family in ("vessels", "mazes", "noise-50"):
            yield load(family, 1024, 2000)
        for form in OTHER_FORMS:
            yield load("blobs", 1024, 4000, form=form)


def nifti_files(family: str, side: int, seed: int) -> list[bytes]:
    volumes = (families.VOLUMES[family](side, seed + index).view(np.uint8) for index in range(2))
    return [gzip.compress(nibabel.Nifti1Image(each.T, np.eye(4)).to_bytes(), 6) for each in volumes]


def real_loads(scratch: folders.Scratch, options: argparse.Namespace) -> Iterator[Load]:
    side, count = options.side, 2 * real_masks.MOST_FILES if options.tiny else options.count
    chosen = {each: OPENCV[each] for each in OPENCV if each.split()[0] in options.commands}
    for source in map(Path.resolve, options.folder):
        files = partial(real_masks.tiled_files, source, side)
        folder = partial(scratch.folder, f"{source.parent.name}-{source.name}-{side}", make=files)
        yield Load(f"{count}×{side}² real {source.name}", count, folder, chosen)


def quickest_reader(folder: Path) -> str:
    """The peer is told how the folder should be read, and thresholds only where it must."""
    paths = sorted(folder.glob("*.png"))[: real_masks.MOST_FILES]
    masks = real_masks.read(paths)
    for name, read in peers.READERS.items():
        images = zip(map(read, map(str, paths)), masks, strict=True)
        if all(np.array_equal(im != 0, mask) and peers.OUTSIDE not in im for im, mask in images):
            return name
    raise RuntimeError(f"no reader of peers.py gives our masks of {folder}")


def time_command(
    report: harness.Report,
    name: str,
    command: str,
    load: Load,
    scratch: folders.Scratch,
    options: argparse.Namespace,
) -> None:
    inputs, rivals, reader = load.folder(load.count), load.peers[command], "as it is"
    if load.peers is not CC3D and command != "sweep":
        reader = quickest_reader(inputs)

    def theirs(folder: Path, peer: str) -> runs.Run:
        return runs.theirs(command, peer, folder, scratch, "--reader", reader)

    if len(rivals) > 1 and load.count >= FEWEST_FOR_TRIAL:
        trial = load.folder(load.count // TRIAL_SHARE)
        rivals = [min(rivals, key=lambda peer: theirs(trial, peer).seconds)]
    times: dict[str, list[float]] = {key: [] for key in ("ours", *rivals)}
    floors = []
    for _ in range(options.repeats):
        if options.floors and load.peers is not CC3D:
            floors.append(runs.floor_seconds(command, inputs, scratch))
        ours = runs.ours(command, inputs, scratch, "--device", "cpu")
        times["ours"].append(ours.seconds)
        for peer in rivals:
            run = theirs(inputs, peer)
            runs.require_same(f"{name}, {peer}", ours, run)
            times[peer].append(run.seconds)
    medians = {key: statistics.median(each) for key, each in times.items()}
    more = {"floor_seconds": statistics.median(floors)} if floors else {}
    report.add(name, medians.pop("ours"), medians, peer_reads=reader, **more)


def time_peerless(report: harness.Report, scratch: folders.Scratch, count: int) -> None:
    commands = {"discover": ("discover",), "discover --conn 26": ("discover", "--conn", 26)}
    for kind in KINDS:
        arguments = ("generate", scratch.output() / kind, "--kind", kind, "--count", count)
        commands[f"generate, {count}×42² {kind}"] = arguments
    for name in filter(report.wants, commands):
        run = partial(runs.call, *runs.GPUCURVE, *commands[name], "--seed", scratch.seed)
        report.add(name, harness.wall_seconds(run), {})


def main() -> None:
    parser = folders.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="report the median of this many")
    parser.add_argument("--floors", action="store_true", help="also only read, inflate and write")
    parser.add_argument("--all", action="store_true", help="more families, forms and commands")
    parser.add_argument("--folder", type=Path, action="append", help="time these PNGs instead")
    parser.add_argument("--side", type=int, default=256, help="tile each folder's files to this")
    parser.add_argument("--count", type=int, default=30_000, help="and repeat them to this many")
    parser.add_argument("--commands", nargs="+", default=BOTH, help="and run these on them")
    options = parser.parse_args()
    report, warm = harness.Report(options), set()
    offered = re.findall(r"^  (\w+)  ", runs.call(*runs.GPUCURVE, "--help").stdout, re.MULTILINE)

    with folders.scratch(options) as scratch:
        for load in (real_loads if options.folder else made_loads)(scratch, options):
            load = load._replace(folder=cache(load.folder))
            for command in load.peers:
                name, in_3d = f"{command}, {load.name}", load.peers is CC3D
                # Volume files came with `label`.
                needs = "label" if in_3d else command.split()[0]
                if not report.wants(name) or needs not in offered:
                    continue
                with report.attempt(name):
                    if (command, in_3d) not in warm and not options.tiny:
                        # The first run on a machine compiles, and is not what is timed.
                        some = load.folder(max(load.count // TRIAL_SHARE, 1))
                        runs.ours(command, some, scratch, "--device", "cpu")
                        warm.add((command, in_3d))
                    time_command(report, name, command, load, scratch, options)
        if options.all:
            time_peerless(report, scratch, 10 if options.tiny else 100_000)
    report.finish()


if __name__ == "__main__":
    main()
