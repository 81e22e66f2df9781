"""The kinds of image that the benchmarks use, seeded."""

from itertools import islice

import cv2
import numpy as np

import gpucurve
from gpucurve.curves import iter_curves

NOISE = tuple(f"noise-{percent}" for percent in (10, 30, 50, 70, 90))
FAMILIES = ("outlines", "blobs", "vessels", "mazes", *NOISE)


def make(family: str, size: int, count: int, seed: int) -> np.ndarray:
    """Distinct images of shape (count, size, size). They are bool, but "greys" are uint8."""
    if family == "mixed":
        halves = [make(each, size, (count + 1) // 2, seed) for each in ("blobs", "outlines")]
        return np.stack(halves, axis=1).reshape(-1, size, size)[:count]
    if family in ("outlines", "mazes"):
        kind = "polar" if family == "outlines" else "maze"
        # Peers fill the pocket of a curve that touches itself at a corner, so leave those out.
        curves = (curve for curve, _ in iter_curves(kind, size, seed))
        apart = (each for each in curves if not gpucurve.bit_quads(each)[[0b0110, 0b1001]].any())
        return np.stack(list(islice(apart, count)))
    rng = np.random.default_rng(seed)
    if family.startswith("noise-"):
        return rng.integers(0, 100, (count, size, size), np.uint8) < int(family[6:])
    images = []
    for _ in range(count):
        coarse = rng.standard_normal((12, 12) if family == "blobs" else (20, 20), np.float32)
        field = cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC)
        if family == "blobs":
            images.append(field > 0.2)
        elif family == "greys":
            grain = rng.standard_normal(field.shape, np.float32)
            images.append((128 + 40 * field + 4 * grain).clip(0, 255).astype(np.uint8))
        else:
            # The field's zero crossings are winding lines, two pixels wide.
            sides = (field > 0).view(np.uint8)
            images.append(cv2.morphologyEx(sides, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0)
    return np.stack(images)


def cells(size: int, labels: int, seed: int, outlines: bool = False) -> np.ndarray:
    """A 16-bit label map of overlapping ellipses, solid or as outlines."""
    rng, canvas = np.random.default_rng(seed), np.zeros((size, size), np.uint16)
    radius = max(int(0.4 * size / labels**0.5), 3)
    for label in range(1, labels + 1):
        centre, axes = rng.integers(0, size, 2), rng.integers(radius // 2, radius + 1, 2)
        angle, thickness = int(rng.integers(180)), 1 if outlines else -1
        cv2.ellipse(canvas, centre.tolist(), axes.tolist(), angle, 0, 360, label, thickness)
    return canvas


def classes(size: int, seed: int) -> np.ndarray:
    """An 8-bit map of six winding classes with a few stray pixels, as a network predicts."""
    rng = np.random.default_rng(seed)
    coarse = rng.standard_normal((6, 6, 6), np.float32)
    fields = [cv2.resize(each, (size, size), interpolation=cv2.INTER_CUBIC) for each in coarse]
    labels = np.argmax(fields, axis=0).astype(np.uint8)
    labels[tuple(rng.integers(0, size, (2, 20)))] = rng.integers(0, 6, 20)
    return labels


def pores(size: int, seed: int) -> np.ndarray:
    """A bool cube of smooth, winding pores, as in a micro-CT scan."""
    coarse = np.random.default_rng(seed).standard_normal((size // 16 + 1,) * 3, np.float32)
    keys = [cv2.resize(plane, (size, size), interpolation=cv2.INTER_CUBIC) for plane in coarse]
    blend = [(z // 16, z % 16 / 16) for z in range(size)]
    return np.stack([keys[key] * (1 - part) + keys[key + 1] * part > 0.3 for key, part in blend])


def tree(size: int, seed: int) -> np.ndarray:
    """A bool cube that is nearly empty: branching tubes and a few specks, as an airway mask is."""
    rng, volume = np.random.default_rng(seed), np.zeros((size,) * 3, np.uint8)
    tips = [np.array([0, size / 2, size / 2])]
    for generation in range(7):
        radius, length = max(int(size / 36 * 0.7**generation), 1), size / 4 * 0.8**generation
        starts, tips = tips * 2, []
        for start in starts:
            end = (start + length * rng.uniform((0.3, -1, -1), 1)).clip(0, size - 1)
            for z, y, x in np.linspace(start, end, int(length) + 2).astype(int).tolist():
                cv2.circle(volume[z], (x, y), radius, 1, -1)
            tips.append(end)
    volume[tuple(rng.integers(0, size, (3, 50)))] ^= 1
    return volume.view(bool)


VOLUMES = {"sparse": tree, "dense": pores}
