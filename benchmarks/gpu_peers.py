"""What one would write without gpucurve for a batch on the GPU. It also runs on NumPy and SciPy."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np

STEPS, MIN_SIZE = 32, 50


def neighbours(ndim: int, corners: bool) -> np.ndarray:
    """For an array of three axes. With `ndim` 2 the first is a batch, which one call labels."""
    steps = np.abs(np.mgrid[-1:2, -1:2, -1:2])
    near = steps.sum(axis=0) <= (3 if corners else 1)
    return near if ndim == 3 else near & (steps[0] == 0)


class Peers:
    def __init__(self, on_gpu: bool) -> None:
        if on_gpu:
            import cupy as xp
            from cupyx.scipy import ndimage
        else:
            from scipy import ndimage

            xp = np
        self.xp, self.ndimage, self.on_gpu = xp, ndimage, on_gpu
        self.single_euler = {}
        if on_gpu and find_spec("cucim"):
            from cucim.skimage.measure import euler_number

            self.single_euler = {"cuCIM euler_number": lambda image: euler_number(image, 2)}

    def quads(self, images: Any) -> Any:
        xp = self.xp
        padded = xp.pad(images.view(xp.uint8), ((0, 0), (0, 1), (0, 1)))
        codes = self.ndimage.correlate(padded, xp.array([[[8, 4], [2, 1]]]), mode="constant")
        if len(images) > 1:
            codes = codes + 16 * xp.arange(len(images), dtype=xp.int32)[:, None, None]
        return xp.bincount(codes.ravel(), minlength=16 * len(images)).reshape(-1, 16)

    def euler(self, images: Any) -> Any:
        bins = self.quads(images)
        return bins[:, 0b1000] - bins[:, 0b1110] - bins[:, 0b0110]

    def euler_by_slices(self, images: Any) -> Any:
        """Only the three windows that count, with no histogram."""
        on = self.xp.pad(images, ((0, 0), (1, 1), (1, 1)))
        a, b, c, d = on[:, :-1, :-1], on[:, :-1, 1:], on[:, 1:, :-1], on[:, 1:, 1:]
        terms = (a & ~(b | c | d)).view(np.int8) - (b & c & ~d).view(np.int8)
        # CuPy's sums are quickest over the last axis of a contiguous array.
        return terms.sum(axis=2, dtype=np.int32).sum(axis=1)

    def ray(self, images: Any) -> Any:
        edges = self.xp.zeros_like(images)
        self.xp.bitwise_and(images[:, :-1], images[:, 1:], out=edges[:, :-1])
        return images | (self.xp.cumsum(edges, axis=2, dtype=self.xp.uint8) % 2).view(bool)

    def label(self, images: Any, ndim: int) -> tuple[Any, int]:
        """Numbers run on through the batch, which spares the peer some work."""
        return self.ndimage.label(images, neighbours(ndim, corners=True))

    def label_background(self, images: Any, ndim: int) -> tuple[Any, int]:
        margins = ((1, 1) if ndim == 3 else (0, 0), (1, 1), (1, 1))
        background = self.xp.pad(~images, margins, constant_values=True)
        return self.ndimage.label(background, neighbours(ndim, corners=False))

    def fill(self, images: Any) -> Any:
        labels, _ = self.label_background(images, 2)
        return labels[:, 1:-1, 1:-1] != labels[:, :1, :1]

    def betti(self, images: Any, ndim: int) -> Any:
        """The whole batch's objects, and its holes or cavities: two labellings and nothing else."""
        outsides = len(images) if ndim == 2 else 1
        objects, parts = self.label(images, ndim)[1], self.label_background(images, ndim)[1]
        return self.xp.array([int(objects), int(parts) - outsides])

    def sizes_by_bincount(self, labels: Any, count: int) -> Any:
        return self.xp.bincount(labels.ravel(), minlength=count + 1)

    def sizes_by_scatter(self, labels: Any, count: int) -> Any:
        """The background is left out, as its one counter would make every thread queue."""
        sizes = self.xp.zeros(count + 1, np.int32)
        self.xp.add.at(sizes, labels[labels != 0], 1)
        return sizes

    def clean(self, images: Any, ndim: int, sizes: Callable[[Any, int], Any]) -> Any:
        labels, count = self.label(images, ndim)
        kept = sizes(labels, int(count)) >= MIN_SIZE
        kept[0] = False
        return kept.take(labels)

    def _start(self, images: Any) -> tuple[Any, Any, Any]:
        background = ~images
        outside = background.copy()
        outside[:, 1:-1, 1:-1] = False
        return background, outside, self.xp.ones((1, 3, 3), bool)

    def dilations(self, images: Any) -> Any:
        """cupyx iterates only by brute force. SciPy's default, which is quicker, does not."""
        background, outside, square = self._start(images)
        return self.ndimage.binary_dilation(
            outside, square, STEPS, background, brute_force=self.on_gpu
        )

    def shifts(self, images: Any) -> Any:
        """The square is separable, and this never waits to ask whether anything changed."""
        background, outside, _ = self._start(images)
        for _ in range(STEPS):
            across = outside.copy()
            across[:, :, 1:] |= outside[:, :, :-1]
            across[:, :, :-1] |= outside[:, :, 1:]
            outside = across.copy()
            outside[:, 1:] |= across[:, :-1]
            outside[:, :-1] |= across[:, 1:]
            outside &= background
        return outside
