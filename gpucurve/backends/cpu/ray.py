"""The twin of kernels/ray.cu."""

import numpy as np

from gpucurve.backends.cpu.blocks import Block, blocks
from gpucurve.core.arrays import Array
from gpucurve.core.backend import NO_FAULT
from gpucurve.core.bits import Bits, last_word_mask, left_of, right_of

SAMPLED_ROWS = 16


def _faults(rows: Array) -> Array:
    """The bad pixels of all but the first and last row."""
    up, here, down = rows[:-2], rows[1:-1], rows[2:]
    left, right = left_of(here), right_of(rows)
    right, corner = right[1:-1], right[2:]
    # Two neighbours are one across and one along, or neither, with left and up unlike.
    faults: Array = left ^ up
    left ^= right
    faults |= left
    np.invert(faults, out=faults)
    left ^= up
    left ^= down
    faults |= left
    np.bitwise_and(right, down, out=left)
    left &= corner
    faults |= left
    faults &= here
    return faults


def _record_faults(block: Block, width: int, first: Array) -> None:
    faults = block.trimmed(_faults(block.padded))
    if not faults.max():
        return
    flat = faults.reshape(len(faults), -1)
    at = (flat != 0).argmax(axis=1)
    word = flat[np.arange(len(flat)), at]
    y, x = np.divmod(at, faults.shape[-1])
    pixel = (block.rows.start + y) * width + 64 * x + np.bitwise_count(~word & (word - 1))
    known = first[block.images]
    first[block.images] = np.where((known == NO_FAULT) & (word != 0), pixel, known)


def first_fault(curves: Bits) -> Array:
    first = np.full(len(curves), NO_FAULT, np.int64)
    for block in blocks(curves.words):
        if NO_FAULT in first[block.images]:
            _record_faults(block, curves.width, first)
    return first


def has_fault(curves: Bits) -> Array:
    words = curves.words
    if words.size <= 2**10:
        faulty: Array = first_fault(curves) != NO_FAULT
        return faulty
    # Nearly every other kind of image shows a fault within a few rows.
    step = max(curves.height // SAMPLED_ROWS, 8)
    rows = (np.arange(0, curves.height - 2, step)[:, None] + np.arange(3)).ravel()
    # With the rows' axis first, each middle row has its true neighbours.
    sample = np.ascontiguousarray(words[:, rows].swapaxes(0, 1))
    faulty = np.asarray(_faults(sample)[::3].any(axis=(0, 2)))
    if not faulty.all():
        unsure = ~faulty
        faulty[unsure] = first_fault(curves[unsure] if faulty.any() else curves) != NO_FAULT
    return faulty


def ray(curves: Bits) -> tuple[Bits, Array]:
    first = np.full(len(curves), NO_FAULT, np.int64)
    filled = np.empty_like(curves.words)
    for block in blocks(curves.words):
        _record_faults(block, curves.width, first)
        here, down = block.padded[1:-1], block.padded[2:]
        filled[block.images, block.rows] = block.trimmed(here | _prefix_xor(here & down))
    filled[..., -1] &= last_word_mask(curves.width)
    return Bits(filled, curves.width), first


def _prefix_xor(words: Array) -> Array:
    for distance in (1, 2, 4, 8, 16, 32):
        words ^= words << distance
    if words.shape[-1] > 1:
        odd = (words.view(np.int64) >> 63).view(np.uint64)
        # One scan over the block, less its value where each row starts, beats a scan a row.
        before = np.bitwise_xor.accumulate(odd.reshape(-1)).reshape(odd.shape) ^ odd
        words ^= before ^ before[..., :1]
    return words
