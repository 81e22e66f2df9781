"""Peak memory of whole commands: many small files, huge ones, and awkward ones.

Memory is the proportional set size of the command with all its workers, sampled every 10 ms.
"""

import csv
import subprocess
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import families
import folders
import harness
import numpy as np
import psutil
import runs


class Case(NamedTuple):
    name: str
    command: str
    folder: Callable[[], Path]
    rows: int
    # A column, and what it must add up to.
    total: tuple[str, Callable[[], int]] | None = None


def watch(table: Path, *arguments: object) -> tuple[float, int, float]:
    """Seconds, peak bytes, and the parent's processor seconds."""
    start, peak, parent_seconds = time.perf_counter(), 0, 0.0
    # Polygons are painted on the CPU alone, so that command has no such option.
    device = [] if arguments[0] == "rasterize" else ["--device", "cpu"]
    command = [*runs.GPUCURVE, *map(str, arguments), *device]
    with table.open("w") as file:
        process = psutil.Popen(command, stdout=file, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children()]
            peak = max(peak, sum(each.memory_full_info().pss for each in family))
            parent_seconds = sum(process.cpu_times()[:2])
        time.sleep(0.01)
    if process.returncode:
        raise RuntimeError(f"{' '.join(command)} failed")
    return time.perf_counter() - start, peak, parent_seconds


def dots(across: int) -> np.ndarray:
    return np.tile(np.array([[1, 0], [0, 0]], bool), (across, across))


def rings(count: int) -> np.ndarray:
    """Squares within squares, whose boxes add up to far more than the image."""
    offsets = np.abs(np.arange(-2 * count, 2 * count + 1, dtype=np.int16))
    return np.maximum.outer(offsets, offsets) % 2 == 1


def tiled_store(
    scratch: folders.Scratch,
    name: str,
    write: Callable[[Path, np.ndarray, int], None],
    block: Callable[[], np.ndarray],
    side: int,
) -> Path:
    """A cube whose chunks are all one block, which is compressed only once."""
    path = scratch.output() / name
    write(path, block().astype(np.uint8), side)
    return path


def write_zarr(path: Path, block: np.ndarray, side: int) -> None:
    import zarr

    array = zarr.create_array(path, shape=(side,) * 3, chunks=block.shape, dtype=block.dtype)
    array.blocks[0, 0, 0] = block
    for place in list(np.ndindex(array.cdata_shape))[1:]:
        chunk = path.joinpath("c", *map(str, place))
        chunk.parent.mkdir(parents=True, exist_ok=True)
        chunk.hardlink_to(path / "c/0/0/0")


def write_hdf5(path: Path, block: np.ndarray, side: int) -> None:
    import h5py

    packed = zlib.compress(block.tobytes(), 1)
    with h5py.File(path, "w") as file:
        array = file.create_dataset("rock", (side,) * 3, "u1", chunks=block.shape, compression=1)
        for corner in product(range(0, side, len(block)), repeat=3):
            array.id.write_direct_chunk(corner, packed)


def cases(scratch: folders.Scratch, tiny: bool) -> Iterator[Case]:
    def one_image(name: str, make: Callable[[], np.ndarray], copies: int = 1) -> Callable[[], Path]:
        return partial(scratch.folder, name, copies, lambda: [folders.encode(make(), "OpenCV")])

    for count in (20,) if tiny else (20_000, 200_000):
        for command in ("euler", "segment"):
            yield Case(f"{count}×32²", command, partial(scratch.made, "blobs", 32, count), count)

    side = 300 if tiny else 30_000
    tile = families.make("blobs", side // 10, 1, scratch.seed)[0]
    for count in (1, 4):
        huge = one_image(f"huge-{side}", partial(np.tile, tile, (10, 10)), count)
        for command in ("euler", "segment"):
            yield Case(f"{count}×{side}²", command, huge, count)

    across = 30 if tiny else 1000
    many = one_image(f"dots-{across}", partial(dots, across))
    name, objects = f"{across**2} objects in one image", lambda: across**2
    yield Case(name, "objects", many, across**2, ("area", objects))
    yield Case(name, "label", many, 1, ("objects", objects))
    yield Case(name, "clean --min-size 2", many, 1, ("objects_removed", objects))
    nested, name = (
        one_image(f"rings-{across}", partial(rings, across)),
        f"{across} concentric rings",
    )
    yield Case(name, "objects --foreground light", nested, across, ("holes", lambda: across))
    for option in ("--even-odd", "--instances"):
        yield Case(name, f"segment --foreground light {option}", nested, 1)

    side, block = (64, 32) if tiny else (2048, 256)
    rock = cache(partial(families.pores, block, scratch.seed))

    def slices() -> list[bytes]:
        return [folders.encode(np.tile(each, (side // block,) * 2), "1-bit") for each in rock()]

    def voxels(depth: int) -> int:
        return int(rock().sum()) * (side // block) ** 2 * depth // block

    for depth in (block, side):
        folder = partial(scratch.folder, f"slices-{side}", depth, slices)
        yield Case(
            f"{depth}×{side}×{side}", "volume", folder, 1, ("voxels", partial(voxels, depth))
        )
    for name, write in (("rock.zarr", write_zarr), ("rock.h5", write_hdf5)):
        store = partial(tiled_store, scratch, name, write, rock, side)
        yield Case(f"{side}³ in {name}", "volume", store, 1, ("voxels", partial(voxels, side)))


def measure(report: harness.Report, name: str, case: Case, scratch: folders.Scratch) -> None:
    command, *options = case.command.split()
    if command in runs.WRITERS:
        options += ["-o", scratch.output()]
    table = scratch.output() / "rows.csv"
    seconds, peak, parent = watch(table, command, case.folder(), *options)
    column, expected = case.total or ("file", None)
    with table.open() as file:
        values = [row[column] for row in csv.DictReader(file)]
    harness.require_agreement(name, len(values) == case.rows)
    if expected:
        harness.require_agreement(name, sum(map(int, values)) == expected())
    report.add(name, seconds, {}, peak_MB=round(peak / 1e6), parent_seconds=parent)


def main() -> None:
    options = folders.parser(__doc__).parse_args()
    report = harness.Report(options)
    with folders.scratch(options) as scratch:
        for case in cases(scratch, options.tiny):
            if report.wants(name := f"{case.command}, {case.name}"):
                with report.attempt(name):
                    measure(report, name, case, scratch)
    report.finish()


if __name__ == "__main__":
    main()
