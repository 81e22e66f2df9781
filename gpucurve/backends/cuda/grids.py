"""Launch shapes. Grids have one dimension, as the other two stop at 65,535."""

from gpucurve.backends.cuda.device import Launcher
from gpucurve.core.arrays import Array, ceil_div
from gpucurve.core.bits import Bits

BLOCK = 256


def launch_threads(
    device: Launcher, source: str, kernel: str, threads: int, *args: Array | int
) -> None:
    device.launch(source, kernel, ceil_div(threads, BLOCK), BLOCK, *args)


def launch_row_teams(
    device: Launcher, source: str, kernel: str, bits: Bits, *args: Array | int
) -> None:
    """Give each row a `RowTeam`: a lane a word, up to a warp."""
    images, height, stride = bits.words.shape
    rows, log2_team = images * height, min((stride - 1).bit_length(), 5)
    layout = (bits.words, rows, height, bits.width, log2_team)
    launch_threads(device, source, kernel, rows << log2_team, *layout, *args)


def launch_tall_tiles(
    device: Launcher, source: str, kernel: str, bits: Bits, *args: Array | int
) -> None:
    """Give each word a thread, in blocks that are at most four words wide."""
    images, height, stride = bits.words.shape
    rows, log2_tile = images * height, min((stride - 1).bit_length(), 2)
    blocks = ceil_div(rows, BLOCK >> log2_tile) * ceil_div(stride, 1 << log2_tile)
    layout = (bits.words, rows, height, bits.width, log2_tile)
    device.launch(source, kernel, blocks, BLOCK, *layout, *args)
