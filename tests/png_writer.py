"""PNG written from the specification, in the forms and with the filters that libraries avoid."""

import struct
import zlib

import numpy as np

# Which pass holds each pixel of an 8×8 tile.
PASSES = np.array(
    [
        list(map(int, row))
        for row in ["16462646", "7" * 8, "56" * 4, "7" * 8, "3646" * 2, "7" * 8, "56" * 4, "7" * 8]
    ]
)
CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
FORMS = [(0, 1), (0, 2), (0, 4), (3, 1), (3, 2), (3, 4), (3, 8)]
FORMS += [(colour_type, depth) for colour_type in (0, 2, 4, 6) for depth in (8, 16)]


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def filtered(samples, depth, filters):
    bits = samples[..., None].astype(int) >> np.arange(depth)[::-1] & 1
    rows = np.packbits(bits.reshape(len(samples), -1), axis=1).astype(int)
    step = max(depth * samples.shape[2] // 8, 1)
    padded = np.pad(rows, ((1, 0), (step, 0)))
    left, up, corner = padded[1:, :-step], padded[:-1, step:], padded[:-1, :-step]
    neighbours = np.stack([left, up, corner])
    paeth = np.choose(abs(left + up - corner - neighbours).argmin(axis=0), neighbours)
    kinds = np.resize(filters, (len(rows), 1))
    predicted = np.choose(kinds, [0, left, up, (left + up) // 2, paeth])
    return np.hstack([kinds, rows - predicted]).astype(np.uint8).tobytes()


def encode(samples, colour_type, depth, filters=(0,), interlaced=False, extra=b"", tamper=bytes):
    """`tamper` changes the filtered rows, under checksums that are right."""
    samples = samples.reshape(*samples.shape[:2], -1)
    height, width, channels = samples.shape
    parts = [samples]
    if interlaced:
        passes = np.tile(PASSES, (height // 8 + 1, width // 8 + 1))[:height, :width]
        chosen = [passes == number for number in range(1, 8)]
        parts = [
            samples[each].reshape(each.any(axis=1).sum(), -1, channels)
            for each in chosen
            if each.any()
        ]
    data = zlib.compress(tamper(b"".join(filtered(part, depth, filters) for part in parts)))
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, interlaced)
    pixels = chunk(b"IDAT", data[:5]) + chunk(b"IDAT", data[5:])
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + extra + pixels + chunk(b"IEND", b"")
