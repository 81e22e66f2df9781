"""Whether a stream is lossy, for the codecs inside TIFF that can be either.

Each function takes the stream's first few hundred bytes.
"""


def is_lossy_webp(start: bytes) -> bool:
    return b"VP8L" not in start


def is_lossy_jpeg_2000(start: bytes) -> bool:
    """The COD segment names the wavelet, which is 1 for the reversible one."""
    at = start.find(b"\xff\x52", start.find(b"\xff\x4f\xff\x51"))
    return at < 0 or start[at + 13 : at + 14] != b"\1"


def is_lossy_jpeg_xl(start: bytes) -> bool:
    """Lossy streams are in the XYB colour space. A header with unusual fields counts as lossy."""
    bits = _Bits(start[start.find(b"\xff\x0a") + 2 :])
    is_small = bits.take(1)
    size_bits = (5, 5, 5, 5) if is_small else (9, 13, 18, 30)
    bits.take(size_bits[0 if is_small else bits.take(2)])
    has_ratio = bits.take(3)
    if not has_ratio:
        bits.take(size_bits[0 if is_small else bits.take(2)])

    if bits.take(1) or bits.take(1):  # All is default, or there are further fields.
        return True
    is_float = bits.take(1)
    if bits.take(2) == 3:  # The depth is spelt out.
        bits.take(6)
    bits.take(5 if is_float else 1)  # Any exponent, and whether 16 bits suffice.
    extra_channels = bits.take(2)
    if extra_channels > 1 or (extra_channels and not bits.take(1)):
        return True
    return bool(bits.take(1))


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._left = int.from_bytes(data, "little")

    def take(self, count: int) -> int:
        self._left, taken = divmod(self._left, 2**count)
        return int(taken)
