"""What a device does with PNG files, a batch at a time: decode, apply a reading, and encode."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from isal import isal_zlib

from gpucurve.core.arrays import Array, ceil_div
from gpucurve.core.bits import Bits
from gpucurve.core.pixels import Census, Rule

# For fewer bytes, building codes of their own takes longer than all else, and saves no disk block.
FEWEST_CODED_BYTES = 2**14


def compress_rows(filtered: Array | memoryview) -> bytes:
    """A file's rows, on the CPU."""
    return isal_zlib.compress(filtered, 0 if filtered.nbytes < FEWEST_CODED_BYTES else 1)


class PngForm(NamedTuple):
    """What a file says about its samples, besides its header."""

    # The bodies of its PLTE and tRNS chunks, or b"". Only files of indices have a palette.
    palette: bytes
    transparency: bytes
    # Whether gpucurve wrote it.
    marked: bool
    # What its mark says about reading it.
    read_as: str = ""


class PngLayout(NamedTuple):
    """How the pixels of a file lie in its inflated stream."""

    width: int
    height: int
    # The bits of a sample, and the samples of a pixel, alpha included.
    depth: int
    channels: int

    @property
    def row_bytes(self) -> int:
        """Without the byte that names the row's filter."""
        return ceil_div(self.width * self.depth * self.channels, 8)

    @property
    def inflated_bytes(self) -> int:
        return self.height * (1 + self.row_bytes)


class PngBatch(NamedTuple):
    """Files that share a header, whose chunks have been checked. It is never empty."""

    width: int
    height: int
    depth: int
    colour_type: int
    channels: int
    # (files,): where each one stood in the list that was gathered, in rising order.
    indices: Array
    # The zlib streams, joined. That of file i is `streams[offsets[i] : offsets[i + 1]]`.
    streams: Array
    offsets: Array
    # File i has `forms[form_of[i]]`. A part keeps all the forms of its batch.
    forms: list[PngForm]
    form_of: Array

    @property
    def files(self) -> int:
        return len(self.indices)

    @property
    def layout(self) -> PngLayout:
        return PngLayout(self.width, self.height, self.depth, self.channels)

    def part(self, files: slice) -> PngBatch:
        """Some neighbouring files, without a copy of their streams."""
        start, stop, _ = files.indices(self.files)
        offsets = self.offsets[start : stop + 1]
        return self._replace(
            indices=self.indices[start:stop],
            streams=self.streams[offsets[0] : offsets[-1]],
            offsets=offsets - offsets[0],
            form_of=self.form_of[start:stop],
        )


@dataclass(frozen=True)
class Decoded:
    """A batch's pixels, and what they show. Drop it soon: its codec then reuses the memory."""

    layout: PngLayout
    # (files,), on the host. A file that is not sound is for the general reader, and counts here as
    # one tone of zeros.
    sound: Array
    # On the host. Its numbers are int64.
    census: Census
    # On the device, and laid out as its codec likes: the table of `tables.FACTS`, the rows,
    # and for files of two levels a bit a pixel, set where it is not the first tone.
    facts: Array
    rows: Array
    others: Array


class PngCodec(Protocol):
    """One codec serves one thread."""

    def decode(self, batch: PngBatch) -> Decoded:
        """Inflate the files, undo their filters, and take their census."""

    def apply(
        self, decoded: Decoded, rules: Sequence[Rule], which: Array
    ) -> tuple[Bits, Bits | None]:
        """What is on and what is void in every file, on the device, as `Rule.apply` defines it.

        File i is read by `rules[which[i]]`, and `which` is on the host. The file is blank if that
        is -1, or if it is not sound. Void is None unless some rule has any.
        """

    def rows(self, decoded: Decoded, files: Array) -> Array:
        """(files, height, row bytes): the stored samples of some files of three levels or more."""

    def deflate(self, masks: Bits, depth: int) -> list[bytes | memoryview]:
        """Each mask's zlib stream for a grey PNG of 1 or 8 bits, on the host. On is white."""

    def bytes_needed(self, batch: PngBatch) -> int:
        """The device's memory that one file takes in `decode` and `apply`, with both masks."""
