"""Folders of PNGs in the forms that people have, and commands run on them."""

import io
import os
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import cv2
import families
import numpy as np
from PIL import Image

GPUCURVE = (sys.executable, "-m", "gpucurve")
DISTINCT_PIXELS = 2**25
# Taken now, as starting a Dask cluster changes how malloc works in every later child.
ENVIRONMENT = dict(os.environ)


def encode(mask: np.ndarray, form: str) -> bytes:
    grey = mask * np.uint8(255)
    if form == "OpenCV":
        return cv2.imencode(".png", grey)[1].tobytes()
    if form == "interlaced":
        return _interlaced(grey)
    if form in ("labels", "palette labels"):
        grey = np.where(mask, cv2.connectedComponents(grey)[1] % 20 + 1, 0).astype(np.uint8)
    if form == "soft":
        grey = cv2.GaussianBlur(grey, (5, 5), 0)
    image = Image.fromarray({"1-bit": mask, "16-bit": mask * np.uint16(65535)}.get(form, grey))
    if form.startswith("palette"):
        image.putpalette([0, 0, 0, *np.random.default_rng(0).integers(30, 190, 765).tolist()])
    file = io.BytesIO()
    (image.convert(form) if form in ("RGB", "RGBA") else image).save(file, "PNG")
    return file.getvalue()


def _interlaced(grey: np.ndarray) -> bytes:
    """Neither Pillow nor OpenCV writes these."""
    from gpucurve.formats.png import ADAM7

    passes = (grey[top::down, left::across] for top, down, left, across in ADAM7)
    raw = b"".join(np.pad(each, ((0, 0), (1, 0))).tobytes() for each in passes)
    header = grey.shape[1].to_bytes(4) + grey.shape[0].to_bytes(4) + bytes([8, 0, 0, 0, 1])
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(raw), b"IEND")
    framed = ((len(each) - 4).to_bytes(4) + each + zlib.crc32(each).to_bytes(4) for each in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def write_folder(folder: Path, family: str, side: int, count: int, form: str, seed: int) -> Path:
    """Up to 256 distinct images, repeated as files of their own."""
    distinct = min(count, max(DISTINCT_PIXELS // side**2, 2), 256)
    files = [encode(mask, form) for mask in families.make(family, side, distinct, seed)]
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for index in range(count):
        (folder / f"{index:06}.png").write_bytes(files[index % distinct])
    return folder


def run(*command: object) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=ENVIRONMENT
    )
    if result.returncode:
        sys.exit(f"{' '.join(result.args)} failed:\n{result.stderr}")
    return result


def settle(inputs: Path) -> None:
    """Let the next run find its files cached, and no earlier writes pending."""
    for path in inputs.iterdir():
        path.read_bytes()
    os.sync()
