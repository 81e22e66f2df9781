"""Segment each file, and write its mask without losing anything."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

from gpucurve.arrays import Array
from gpucurve.backends.protocol import Backend
from gpucurve.batch.job import Entry, Item, Job, Setting, located, rows_of, uploaded
from gpucurve.bits import Bits, pack, unpack
from gpucurve.errors import ImageError, describe
from gpucurve.files import marks
from gpucurve.files.atomic import discard, temporary_for, write_whole
from gpucurve.formats.opening import ImageFile
from gpucurve.formats.picture import Picture
from gpucurve.formats.writing import encode_labels, encode_mask
from gpucurve.operations import preview
from gpucurve.operations.enclosing import Enclosure, are_thin, enclose
from gpucurve.operations.jordan import explain_faults
from gpucurve.operations.label_filling import fill_labels
from gpucurve.operations.segment import select_region
from gpucurve.reading.options import Reading
from gpucurve.reading.paper import is_paper
from gpucurve.reading.rules import extent, is_partly_transparent

OPEN_STROKES = "thin strokes enclose nothing in {count} ({files}); try --close-gaps or --walls"
RESUMED = "kept from an earlier run: {count}"
SMALLEST_WIDE_STROKE = 100
_KINDS = ("mask", "preview")
# One core's time to advance a pixel by a step, or to pass it through a network.
_PIXEL_SECONDS = {"coloring": 2e-11, "coloring-net": 5e-9, "ray-net": 1e-7}


class _Result(NamedTuple):
    filled: Any
    conn: int
    inside: int
    is_open: bool


@dataclass(frozen=True, kw_only=True)
class SegmentJob(Job):
    """An item's partner is its output's path below `folder`."""

    how: Enclosure
    region: str
    bits: int
    # Both end in a separator.
    folder: str
    preview_folder: str | None
    overwrite: bool
    resume: bool
    run_id: str

    @property
    def result_columns(self) -> tuple[str, ...]:
        return ("conn", "inside", "output")

    @property
    def fills(self) -> bool:
        return self.how.method == "fill"

    @property
    def working_bytes(self) -> int:
        if self.how.method.endswith("-net"):
            return 32
        return super().working_bytes + 2 * bool(self.how.walls) + 24 * bool(self.preview_folder)

    def recurrence_seconds(self, width: int, height: int) -> float | None:
        if self.how.method not in _PIXEL_SECONDS:
            return None
        steps = 1 if self.how.method == "ray-net" else width + height
        steps = steps if self.how.steps is None else min(self.how.steps, steps)
        return width * height * steps * _PIXEL_SECONDS[self.how.method]

    @cached_property
    def _options(self) -> str:
        """All that shapes a mask. Defaults are left out, so later options keep old marks valid."""
        chosen = vars(self.how) | vars(self.reading)
        chosen |= {"region": self.region, "bits": self.bits, "per_label": self.per_label}
        defaults = vars(Enclosure()) | vars(Reading())
        defaults |= {"region": "filled", "bits": 1, "per_label": False}
        # The reading's repairs repeat those of `how`.
        names = sorted(
            name for name in chosen if chosen[name] != defaults[name] and name != "repairs"
        )
        return " ".join(f"{name}={chosen[name]}" for name in names)

    def _targets(self, relative: str | None) -> list[str]:
        return [f"{root}{relative}" for root in (self.folder, self.preview_folder) if root]

    def load(self, entry: Entry, setting: Setting, files: list[ImageFile]) -> None:
        entry.source = files[0].digest()
        if self.resume:
            targets = self._targets(entry.partner)
            found = [
                marks.inspect(located(target, setting), kind).facts
                for target, kind in zip(targets, _KINDS, strict=False)
            ]
            wanted = entry.source, self._options
            if all((facts.get("source"), facts.get("options")) == wanted for facts in found):
                facts = found[0]
                entry.reading = facts["reading"]
                entry.results = [(facts["conn"], facts["inside"], targets[0])]
                entry.notes = (RESUMED, OPEN_STROKES)[: 1 + facts["open"]]
                return
        super().load(entry, setting, files)
        if self.per_label and _is_on_white(entry.data.picture):
            raise ImageError(
                "its background is white, and --per-label needs 0 or transparency there"
            )

    def compute(self, backend: Backend, batch: Any) -> list[_Result | ImageError]:
        if self.per_label:
            return [self._fill_labels(backend, values) for values in batch]
        curves = uploaded(backend, batch)
        filled, diagonal, faults = enclose(backend, curves, self.how)
        inside = backend.area(filled ^ curves)
        counts = rows_of(backend, 8 - 4 * diagonal, inside, self._are_open(backend, curves, filled))
        words = backend.download(filled.words)
        results: list[_Result | ImageError] = [
            _Result(Bits(words[index : index + 1], curves.width), *row)
            for index, row in enumerate(counts)
        ]
        if faults is not None:
            for index, cause in explain_faults(backend, curves, faults).items():
                results[index] = ImageError(f"{cause}; use --method fill")
        return results

    def _are_open(self, backend: Backend, curves: Bits, filled: Bits) -> Array:
        """Whether an image of thin strokes ends with more shapes than it has insides."""
        is_open = are_thin(backend, curves) & (self.how.max_hole is None and self.how.steps is None)
        if is_open.any():
            shapes = backend.euler_number(filled, 8)
            is_open &= shapes > backend.euler_number(filled ^ curves, 4)
            # Small solid spots are narrow too, but short.
            is_long = backend.area(curves) > SMALLEST_WIDE_STROKE * shapes
            is_open &= is_long | are_thin(backend, curves, width=2)
        return is_open

    def _fill_labels(self, backend: Backend, values: Array) -> _Result:
        labels = backend.upload(values)
        filled, conn = fill_labels(backend, labels, self.how)
        inside = (filled != labels).sum().reshape(1)
        is_open = self._are_open(backend, backend.pack(labels[None]), backend.pack(filled[None]))
        return _Result(backend.download(filled), conn, int(inside[0]), bool(is_open[0]))

    def finish(self, entry: Entry, result: _Result, setting: Setting) -> None:
        curves, (filled, conn, inside, is_open) = entry.data, result
        facts: dict[str, Any] = {"kind": "mask", "source": entry.source, "options": self._options}
        facts |= {"reading": entry.reading, "conn": conn, "inside": inside, "open": is_open}
        if self.per_label:
            values, picture = curves
            labels = filled * (values == 0) if self.region == "inside" else filled
            files = [encode_labels(labels, picture.palette, picture.is_colour, facts)]
        else:
            files = [encode_mask(select_region(curves, filled, self.region), self.bits, facts)]
        if self.preview_folder:
            pixels = (
                (curves.values[None] != 0, filled[None] != 0)
                if self.per_label
                else (unpack(curves), unpack(filled))
            )
            indices = preview.preview_indices(*pixels)[0]
            files.append(
                encode_labels(indices, preview.COLOURS, False, facts | {"kind": "preview"})
            )

        targets = self._targets(entry.partner)
        # The mask goes last, so a row with an error has none.
        for target, data, kind in reversed(list(zip(targets, files, _KINDS, strict=False))):
            may_replace = None if self.overwrite else partial(marks.is_replaceable, kind=kind)
            try:
                write_whole(located(target, setting), data, self.run_id, may_replace)
            except FileExistsError as error:
                raise ImageError(
                    f"{target} exists, and is not a {kind} as `segment` wrote it; pass --overwrite"
                ) from error
            except OSError as error:
                raise ImageError(f"cannot write {target}: {describe(error)}") from error
        entry.results = [(conn, inside, targets[0])]
        entry.notes = (OPEN_STROKES,) * is_open

    def abandon(self, item: Item) -> None:
        for target in self._targets(item[1]):
            discard(temporary_for(target, self.run_id))


def _is_on_white(picture: Picture) -> bool:
    """Paper would be one more label, and would fill the ink."""
    if picture.own or is_partly_transparent(picture):
        return False
    # 255 round a grey map is the usual mark for pixels to ignore, unless there is only ink.
    if not picture.is_colour and extent(picture, "brightness").levels != 2:
        return False
    return is_paper(pack(picture.brightness[None] == picture.white))
