"""A few shapes, and the ways in which people save them."""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from PIL import Image, ImageDraw
from scipy import ndimage

from gpucurve.core.bits import Bits, unpack
from gpucurve.core.errors import ImageError
from gpucurve.core.pixels import Rule
from gpucurve.reading import rules
from gpucurve.reading.folder import choose_reading
from gpucurve.reading.images import read_picture_by
from gpucurve.reading.options import ReadingOptions
from gpucurve.sources.read_one import as_labels
from tests import png_writer
from tests.opening import read_picture


def drawn(scale=1, width=0, box=(12, 10, 90, 70)):
    """A disc with a hole and a box, or with `width` the disc's outline."""
    image = Image.new("L", (130 * scale, 90 * scale))
    draw, scaled = ImageDraw.Draw(image), lambda *numbers: [scale * each for each in numbers]
    if width:
        draw.ellipse(scaled(*box), outline=255, width=width)
    else:
        draw.ellipse(scaled(*box), 255)
        draw.ellipse(scaled(40, 30, 55, 45), 0)
        draw.rectangle(scaled(100, 20, 120, 60), 255)
    return np.array(image.reduce(scale))


MASK, OUTLINE = drawn() > 0, drawn(width=1) > 0
SOFT, SOFT_OUTLINE = drawn(4), drawn(4, width=3)
BLURRED = ndimage.gaussian_filter(drawn(), 3)
LABELS = ndimage.label(MASK)[0]
# The labels, with a rim of 255 round them.
VOID = np.where(ndimage.binary_dilation(MASK, iterations=2) & ~MASK, 255, LABELS).astype(np.uint8)
PHOTO = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(90, 130)), 2) * 250 + 128
PHOTO = PHOTO.clip(0, 255).astype(np.uint8)
FRAMED = np.pad(np.hypot(*np.ogrid[-48:48, -48:48]) < 43, 8, constant_values=True)
RAMP = np.repeat(np.arange(255, -1, -1), 3)
VOC = np.zeros((256, 3), np.uint8)
VOC[[1, 2, 3, 255]] = [128, 0, 0], [0, 128, 0], [128, 128, 0], [224, 224, 192]


def tones(off, on, mask=MASK, dtype=np.uint8):
    return np.array([off, on], dtype)[mask.astype(int)]


def save(name, pixels, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(tones(0, 255, pixels) if pixels.dtype == bool else pixels).save(name, **options)
    return name


def indexed(indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(np.ravel(colours).tolist())
    return image


def with_palette(name, indices, colours, **options):
    indexed(indices, colours).save(name, **options)
    return name


def png(*arguments, **options):
    Path("a.png").write_bytes(png_writer.encode(*arguments, **options))
    return "a.png"


def tiff(pixels, **options):
    tifffile.imwrite("a.tif", pixels, **options)
    return "a.tif"


def enlarged(pixels, factor):
    size = round(pixels.shape[1] * factor), round(pixels.shape[0] * factor)
    return np.array(Image.fromarray(pixels).resize(size, Image.Resampling.NEAREST))


def through_jpeg(pixels, quality):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return np.array(Image.open(file))


def save_all(images):
    """Arrays and Pillow images as PNG files in the current folder, or floats as TIFF."""
    paths = []
    for index, image in enumerate(images):
        if isinstance(image, Image.Image):
            image.save(path := f"{index:03}.png")
        else:
            path = save(f"{index:03}.{'tif' if image.dtype.kind == 'f' else 'png'}", image)
        paths.append(path)
    return paths


def outcome(result):
    """A mask's pixels, or the option that an error names."""
    return result.option if isinstance(result, Exception) else unpack(result.bits)[0]


class Mask(NamedTuple):
    bits: Bits
    void: Bits | None
    rule: Rule


def mask_of(picture, folder):
    rule = read_picture_by(picture, folder)[0].rule
    return Mask(*rules.apply(rule, picture), rule)


def general(path, reading):
    """A file's mask or error, by the route that takes any file."""
    try:
        return mask_of(read_picture(path, 2**31), reading)
    except ImageError as error:
        return error


def folder_reading(paths, read=lambda path: read_picture(path, 2**31), **options):
    options["ignore"] = as_labels(options.get("ignore"))
    return choose_reading(paths, ReadingOptions(**options), read)


def read_folder(paths, **options):
    reading = folder_reading(paths, **options)
    return [general(path, reading) for path in paths]


def read(images, **options):
    return list(map(outcome, read_folder(save_all(images), **options)))
