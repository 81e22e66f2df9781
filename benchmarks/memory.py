"""Peak memory of whole commands, for many small files and for huge ones. Also the parent's time.

Memory is the proportional set size of the command with all its workers, sampled every 10 ms.
"""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import families
import folders
import harness
import numpy as np
import psutil
from PIL import Image


def watch(*arguments: object) -> tuple[float, int, float]:
    """Seconds, peak bytes, and the parent's processor seconds."""
    start, peak, parent_seconds = time.perf_counter(), 0, 0.0
    command = [*folders.GPUCURVE, *map(str, arguments), "-q", "--device", "cpu"]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children()]
            peak = max(peak, sum(each.memory_full_info().pss for each in family))
            parent_seconds = sum(process.cpu_times()[:2])
        time.sleep(0.01)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed")
    return time.perf_counter() - start, peak, parent_seconds


def cases(scratch: Path, seed: int, tiny: bool) -> Iterator[tuple[str, str, Path, int, int]]:
    """A name, a command, its input, the files, and the pixels of one."""
    for count in (20, 200) if tiny else (20_000, 200_000):
        inputs = folders.write_folder(scratch / str(count), "blobs", 64, count, "Pillow", seed)
        for command in ("euler", "segment"):
            yield f"{command}, {count}×64²", command, inputs, count, 0

    side = 300 if tiny else 30_000
    tile = families.make("blobs", side // 10, 1, seed)[0] * np.uint8(255)
    inputs = scratch / "huge"
    inputs.mkdir()
    Image.fromarray(np.tile(tile, (10, 10))).save(inputs / "0.png", compress_level=1)
    for count in (1, 4):
        for index in range(1, count):
            (inputs / f"{index}.png").hardlink_to(inputs / "0.png")
        for command in ("euler", "segment"):
            yield f"{command}, {count}×{side}²", command, inputs, count, side**2

    for depth in (8, 16) if tiny else (512, 8192):
        inputs = folders.write_folder(scratch / f"z{depth}", "blobs", 512, depth, "Pillow", seed)
        yield f"volume, {depth}×512²", "volume", inputs, depth, 0


def main() -> None:
    options = harness.parser(__doc__).parse_args()
    report = harness.Report(options)
    with tempfile.TemporaryDirectory() as scratch:
        for name, command, inputs, count, pixels in cases(
            Path(scratch), options.seed, options.tiny
        ):
            if not re.search(options.only, name):
                continue
            output = ["-o", tempfile.mkdtemp(dir=scratch)] if command == "segment" else []
            folders.settle(inputs)
            seconds, peak, parent = watch(command, inputs, *output)
            more = (
                {"bytes_a_pixel": peak / pixels}
                if pixels
                else {"parent_µs_a_file": parent / count * 1e6}
            )
            report.add(name, seconds, {}, peak_MB=round(peak / 1e6), **more)


if __name__ == "__main__":
    main()
