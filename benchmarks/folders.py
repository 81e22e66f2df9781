"""Folders of PNGs in the forms that people have."""

import argparse
import io
import tempfile
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import cv2
import families
import harness
import numpy as np
from PIL import Image

DISTINCT_PIXELS = 2**25
# Each pass of an interlaced PNG: its first row, its step down, its first column, its step across.
ADAM7 = ((0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2))
ADAM7 += ((1, 2, 0, 1),)


def encode(mask: np.ndarray, form: str) -> bytes:
    grey = mask if form == "grey" else mask * np.uint8(255)
    if form == "OpenCV":
        return cv2.imencode(".png", grey)[1].tobytes()
    if form == "interlaced":
        return _interlaced(grey)
    if form in ("labels", "palette labels"):
        grey = np.where(mask, cv2.connectedComponents(grey)[1] % 20 + 1, 0).astype(np.uint8)
    if form == "soft":
        grey = cv2.GaussianBlur(grey, (5, 5), 0)
    if form == "16-bit soft":
        grey = cv2.GaussianBlur(mask * np.uint16(65535), (0, 0), 2)
    image = Image.fromarray({"1-bit": mask, "16-bit": mask * np.uint16(65535)}.get(form, grey))
    if form.startswith("palette"):
        image.putpalette([0, 0, 0, *np.random.default_rng(0).integers(30, 190, 765).tolist()])
    file = io.BytesIO()
    (image.convert(form) if form in ("RGB", "RGBA") else image).save(file, "PNG")
    return file.getvalue()


def _interlaced(grey: np.ndarray) -> bytes:
    """Neither Pillow nor OpenCV writes these."""
    passes = (grey[top::down, left::across] for top, down, left, across in ADAM7)
    raw = b"".join(np.pad(each, ((0, 0), (1, 0))).tobytes() for each in passes)
    header = grey.shape[1].to_bytes(4) + grey.shape[0].to_bytes(4) + bytes([8, 0, 0, 0, 1])
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(raw), b"IEND")
    framed = ((len(each) - 4).to_bytes(4) + each + zlib.crc32(each).to_bytes(4) for each in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def made_files(family: str, side: int, count: int, form: str, seed: int) -> list[bytes]:
    """Up to 256 distinct images."""
    distinct = min(count, max(DISTINCT_PIXELS // side**2, 2), 256)
    with ThreadPoolExecutor(harness.cores()) as pool:
        masks = families.make(family, side, distinct, seed)
        return list(pool.map(partial(encode, form=form), masks))


class Scratch:
    """Makes each input folder once. Outputs stay until the end, as ext4 is slow after deleting."""

    def __init__(self, inputs: Path, outputs: Path, seed: int) -> None:
        self.inputs, self.outputs, self.seed = inputs, outputs, seed

    def output(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.outputs))

    def made(self, family: str, side: int, count: int, form: str = "Pillow") -> Path:
        files = partial(made_files, family, side, count, form, self.seed)
        return self.folder(f"{family}-{side}-{form}", count, files)

    def folder(
        self, name: str, count: int, make: Callable[[], list[bytes]], suffix: str = ".png"
    ) -> Path:
        """What `make` gives, repeated as `count` files of their own, all in the page cache."""
        folder = self.inputs / f"{name}-{count}-seed{self.seed}".replace(" ", "-")
        threads = harness.cores()
        if folder.exists():
            for path in folder.iterdir():
                path.read_bytes()
            return folder

        files, unfinished = make(), self.output()

        def write(first: int) -> None:
            for index in range(first, count, threads):
                with open(f"{unfinished}/{index:06}{suffix}", "wb") as file:
                    file.write(files[index % len(files)])

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(write, range(threads)))
        return unfinished.rename(folder)


def parser(description: str | None) -> argparse.ArgumentParser:
    common = harness.parser(description)
    common.add_argument("--scratch", type=Path, help="keep the input folders here between runs")
    return common


@contextmanager
def scratch(options: argparse.Namespace) -> Iterator[Scratch]:
    if options.scratch:
        options.scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.scratch) as outputs:
        yield Scratch(options.scratch or Path(outputs), Path(outputs), options.seed)
