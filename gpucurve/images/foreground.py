"""From pixels to foreground. docs/reading.md gives these rules as a table."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gpucurve.arrays import Array
from gpucurve.backends.cpu import CpuBackend
from gpucurve.bits import Bits
from gpucurve.compiling import numba_is_loaded
from gpucurve.images.errors import ImageError
from gpucurve.images.kinds import Kind, classify
from gpucurve.images.picture import Picture, TwoTone, bands, remembered
from gpucurve.images.rules import Rule, extent
from gpucurve.operations.arguments import require_choice
from gpucurve.operations.enclosing import Enclosure, are_thin, enclose

FOREGROUNDS = ("auto", "light", "dark", "alpha")
WHITE_BORDER, WHITE_OVERALL = 0.95, 0.9
_cpu = CpuBackend()


@dataclass(frozen=True)
class Reading:
    """What the user has said about the foreground."""

    foreground: str = "auto"
    threshold: float | None = None
    # A value or palette index, or a colour as "#rrggbb".
    label: float | str | None = None
    # Cut soft masks at a half even where that breaks thin strokes, as published scores do.
    always_half: bool = False
    # The repairs under which dark strokes must enclose something.
    repairs: Enclosure = Enclosure()  # noqa: RUF009

    def __post_init__(self) -> None:
        require_choice("foreground", self.foreground, FOREGROUNDS)
        if self.label is not None and (self.threshold is not None or self.foreground != "auto"):
            raise ValueError("label cannot go with threshold or foreground")
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise ValueError("threshold must be a finite number")
        if isinstance(self.label, str):
            _parse_colour(self.label)

    @property
    def automatic(self) -> bool:
        return self.foreground == "auto" and self.threshold is None and self.label is None


def choose(image: Picture | TwoTone, reading: Reading) -> tuple[Rule, Bits]:
    """The rule for one picture, and the mask that it gives."""
    picture = image.tones if isinstance(image, TwoTone) else image
    white = _white(picture, reading)
    if white is None:
        rule = _rule(picture, reading, reading.foreground)
        return rule, rule.mask(image)

    whites = white.mask(image)
    if not _is_mostly(whites):
        rule = _rule(picture, reading, "auto")
        return rule, whites if rule == white else rule.mask(image)
    rule = _rule(picture, reading, "ink")
    ink = rule.mask(image)
    if not _encloses_more_than_it_covers(ink, reading):
        raise ImageError(
            "it is white all round or nearly all over, so it may be a black shape or a mask with "
            "holes; pass --foreground dark or --foreground light"
            + (", or --close-gaps for an outline with gaps" if are_thin(_cpu, ink)[0] else "")
        )
    return rule, ink


@remembered
def _white(picture: Picture, reading: Reading) -> Rule | None:
    """The pixels that would be paper, if this may be a drawing."""
    if not reading.automatic or picture.own or _shows_by_alpha(picture):
        return None
    low, high, levels = extent(picture, "brightness")
    if levels == 2:
        return Rule("light", "brightness", np.greater, low)
    if levels == 1 or not high >= 0.75 * _full_scale(picture, high):
        return None
    return _cut("light", picture, "brightness", 3 / 4)


@remembered
def _rule(picture: Picture, reading: Reading, foreground: str) -> Rule:
    """`foreground` may also be "ink": dark, on what has been found to be white paper."""
    if reading.label is not None:
        return _label_rule(picture, reading.label)
    if foreground == "auto":
        foreground = "alpha" if _shows_by_alpha(picture) else "light"
        if foreground == "alpha":
            _require_plain_opaque_part(picture)
    if foreground == "alpha" and picture.alpha is None:
        raise ImageError("it has no alpha channel, which --foreground alpha needs")
    side = "dark" if foreground == "ink" else foreground
    plane: Literal["alpha", "brightness"] = "alpha" if side == "alpha" else "brightness"
    test, sign = (np.less_equal, "<=") if side == "dark" else (np.greater, ">")
    if reading.threshold is not None:
        return Rule(f"{side}{sign}{reading.threshold:.15g}", plane, test, reading.threshold)

    low, high, levels = extent(picture, plane)
    if not math.isfinite(high - low):
        raise ImageError("some pixels are NaN or infinite; pass --threshold")
    if levels == 1:
        if plane == "brightness" and picture.palette is not None:
            if extent(picture, "values").levels > 1:
                # A palette that shows nothing leaves the indices.
                return Rule("labels", "values", np.equal if side == "dark" else np.not_equal, 0)
        elif plane == "brightness" and (picture.samples != picture.samples[0, 0]).any():
            raise ImageError("its colours are equally bright; pass --label '#rrggbb'")
        return Rule(side, plane, np.equal if side == "dark" else np.not_equal, 0)
    if levels == 2:
        return Rule(side, plane, test, low)

    if side != "alpha":
        kind = classify(picture, low, high, high if side == "dark" else low)
        if kind is Kind.LABELS:
            return _labels_rule(picture, side)
        if kind is Kind.UNCLEAR and foreground != "ink":
            raise ImageError(
                "it is grey-scale, and not clearly a mask; pass --threshold "
                "(0 keeps every label of a label map)"
            )
    return _soft_rule(picture, reading, foreground, plane)


def _soft_rule(
    picture: Picture, reading: Reading, foreground: str, plane: Literal["alpha", "brightness"]
) -> Rule:
    dark = foreground in ("dark", "ink")
    side = "dark" if dark else foreground
    half, generous = (_cut(side, picture, plane, at) for at in (1 / 2, 3 / 4 if dark else 1 / 4))
    if reading.always_half:
        low, high, _ = extent(picture, plane)
        is_probability = getattr(picture, plane).dtype.kind == "f" and low >= 0 and high <= 1
        return Rule(f"{side}>0.5", plane, np.greater, 0.5) if is_probability and not dark else half
    if foreground == "ink":
        return generous
    strokes = generous.mask(picture)
    cores = _cut(side, picture, plane, 1 / 4 if dark else 3 / 4).mask(picture)
    area, core_area = _cpu.area(strokes)[0], _cpu.area(cores)[0]
    is_thin = area - core_area > area / 3
    return (
        generous if is_thin or (dark and _encloses_more_than_it_covers(strokes, reading)) else half
    )


def _cut(side: str, picture: Picture, plane: Literal["alpha", "brightness"], share: float) -> Rule:
    low, high, _ = extent(picture, plane)
    level = low + share * (high - low)
    level = math.floor(level) if isinstance(low, int) else float(f"{level:.6g}")
    if side == "dark":
        return Rule(f"dark<={level:.15g}", plane, np.less_equal, level)
    return Rule(f"{side}>{level:.15g}", plane, np.greater, level)


def _labels_rule(picture: Picture, side: str) -> Rule:
    low, high, _ = extent(picture, "brightness")
    if side == "dark" and high >= 0.75 * _full_scale(picture, high):
        return Rule("dark", "brightness", np.less, high)
    # Palettes go by index, unless black has another index than 0.
    by_index = picture.palette is not None and (low > 0 or not picture.palette[0].any())
    name: Literal["values", "brightness"] = "values" if by_index else "brightness"
    if by_index and low == 0 and extent(picture, "values").low > 0:
        name = "brightness"
    plane = getattr(picture, name)
    if all(plane[band].all() for band in bands(plane)):
        raise ImageError("it is a label map with no 0 for the background; pass --label")
    return (
        Rule("dark", name, np.equal, 0) if side == "dark" else Rule("labels", name, np.not_equal, 0)
    )


def _label_rule(picture: Picture, label: float | str) -> Rule:
    if isinstance(label, str):
        return Rule(f"label={label.lower()}", "colours", np.equal, _parse_colour(label))
    if picture.is_colour and picture.brightness.dtype != picture.samples.dtype:
        raise ImageError("its labels are colours; pass --label '#rrggbb'")
    plane: Literal["values", "brightness"] = "brightness" if picture.is_colour else "values"
    return Rule(f"label={label:.15g}", plane, np.equal, label)


def _parse_colour(text: str) -> int:
    if len(text) != 7 or text[0] != "#" or text[1:].strip("0123456789abcdefABCDEF"):
        raise ValueError(f"label must be a number or a colour as #rrggbb, not {text!r}")
    return int(text[1:], 16)


def _full_scale(picture: Picture, high: float) -> float:
    return picture.white or (1 if high <= 1 else 255 if high <= 255 else math.inf)


@remembered
def _shows_by_alpha(picture: Picture) -> bool:
    if picture.alpha is None:
        return False
    low, _, levels = extent(picture, "alpha")
    return low == 0 or (levels > 1 and extent(picture, "brightness").levels == 1)


def _require_plain_opaque_part(picture: Picture) -> None:
    assert picture.alpha is not None
    opacity = extent(picture, "alpha").high
    shown = picture.brightness[picture.alpha >= opacity / 2]
    low, high = shown.min().item(), shown.max().item()
    scale = _full_scale(picture, high)
    two_levels = low == 0 < high and not ((shown > low) & (shown < high)).any()
    if two_levels or (low <= scale / 10 and high >= scale * 9 / 10):
        raise ImageError(
            "it has both transparency and a black-and-white picture; "
            "pass --foreground alpha, light or dark"
        )


def _is_mostly(white: Bits) -> bool:
    """Whether white has the border or nearly everything. Most masks are told at a glance."""
    rows, width = white.words[0], white.width
    height, pixels = len(rows), len(rows) * width
    # Python's own popcount is quicker than a NumPy call on a small image.
    most_white = _bit_count(rows) if rows.size <= 256 else 64 * np.count_nonzero(rows)
    if most_white >= WHITE_OVERALL * pixels and _cpu.area(white)[0] >= WHITE_OVERALL * pixels:
        return True
    border = pixels - max(height - 2, 0) * max(width - 2, 0)
    ends = rows[:: max(height - 1, 1)]
    if len(ends) * width - _bit_count(ends) > (1 - WHITE_BORDER) * border + 1:
        return False
    return bool(_cpu.area(white.on_border())[0] >= WHITE_BORDER * border)


def _bit_count(words: Array) -> int:
    return int.from_bytes(words.tobytes()).bit_count()


def _encloses_more_than_it_covers(ink: Bits, reading: Reading) -> bool:
    filled = enclose(CpuBackend(brief=not numba_is_loaded()), ink, reading.repairs).filled
    return bool(_cpu.area(filled)[0] > 2 * _cpu.area(ink)[0])
