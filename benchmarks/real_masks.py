"""Real masks, tiled or cropped to one size. Each keeps its depth, colours and palette."""

import io
import itertools
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import gpucurve

MOST_FILES = 64


def tiled_files(folder: Path, side: int) -> list[bytes]:
    paths = sorted(folder.glob("*.png"))
    if not paths:
        raise FileNotFoundError(f"{folder} holds no PNG file")
    return [_tiled(path, side) for path in paths[:: len(paths) // (MOST_FILES + 1) + 1]]


def _tiled(path: Path, side: int) -> bytes:
    with Image.open(path) as image:
        # A crop keeps the mode and the palette. A larger image gives its middle.
        left, top = (min((side - each) // 2, 0) for each in image.size)
        canvas = image.crop((0, 0, side, side))
        for corner in itertools.product(
            range(left, side, image.width), range(top, side, image.height)
        ):
            canvas.paste(image, corner)
    file = io.BytesIO()
    canvas.save(file, "PNG")
    return file.getvalue()


def read(paths: list[Path]) -> np.ndarray:
    """As the commands of this checkout read them."""
    if hasattr(gpucurve, "read_masks"):
        return gpucurve.read_masks(paths)
    return np.stack([gpucurve.read_mask(path) for path in paths])


def masks(folder: Path, side: int, count: int) -> np.ndarray:
    """Bools of shape (count, side, side)."""
    with tempfile.TemporaryDirectory() as scratch:
        for index, data in enumerate(tiled_files(folder, side)):
            Path(scratch, f"{index:06}.png").write_bytes(data)
        distinct = read(sorted(Path(scratch).iterdir()))
    return distinct[np.arange(count) % len(distinct)]
