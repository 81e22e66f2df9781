"""From pixels to foreground. docs/reading.md gives these rules as a table."""

import math

import numpy as np

from gpucurve.backends.cpu import CpuBackend
from gpucurve.bits import Bits
from gpucurve.errors import ImageError
from gpucurve.formats.picture import Picture, TwoTone, bands, remembered
from gpucurve.operations.enclosing import are_thin
from gpucurve.reading.kinds import Kind, classify
from gpucurve.reading.options import Reading
from gpucurve.reading.paper import encloses_more_than_it_covers, is_paper
from gpucurve.reading.rules import Plane, Rule, extent, full_scale
from gpucurve.reading.soft import comparison, cut, is_probability, soft_rule, strongest_plane

_MESSAGES = {
    Kind.UNCLEAR: "it has many levels, and is not clearly a mask; pass --threshold "
    "(for a label map, 0 keeps every label)",
    Kind.MIXED: "it has soft edges, and shapes too faint to cut at a half; pass --threshold",
}


def choose(image: Picture | TwoTone, reading: Reading) -> tuple[Rule, Bits]:
    """The rule for one picture, and the mask that it gives."""
    picture = image.tones if isinstance(image, TwoTone) else image
    white = _white(picture, reading)
    if white is None:
        rule = _rule(picture, reading, False)
        return rule, rule.mask(image)

    whites = white.mask(image)
    if not is_paper(whites):
        rule = _rule(picture, reading, False)
        return rule, whites if rule == white else rule.mask(image)
    rule = _rule(picture, reading, True)
    ink = rule.mask(image)
    if not encloses_more_than_it_covers(ink, reading.repairs):
        raise ImageError(
            "it is white all round or nearly all over, so it may be a black shape or a mask with "
            "holes; pass --foreground dark or --foreground light"
            + ", or segment an outline with --close-gaps"
            * bool(are_thin(CpuBackend(), ink)[0])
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
    if levels == 1 or not high >= 0.75 * full_scale(picture, high):
        return None
    return cut("light", "brightness", low, high, 3 / 4)


@remembered
def _rule(picture: Picture, reading: Reading, is_ink: bool) -> Rule:
    if reading.label is not None:
        return _label_rule(picture, reading.label)
    side = _side(picture, reading.foreground, is_ink)
    plane: Plane = "alpha" if side == "alpha" else "brightness"
    if reading.threshold is not None:
        _require_in_scale(picture, "--threshold", reading.threshold)
        return comparison(side, plane, reading.threshold)

    low, high, levels = extent(picture, plane)
    if not math.isfinite(high - low):
        raise ImageError("some pixels are NaN or infinite; pass --threshold")
    if levels == 1:
        return _one_level_rule(picture, side, plane)
    if levels == 2:
        return comparison(side, plane, low)._replace(reading=side)
    if side != "alpha":
        kind = classify(picture, low, high, high if side == "dark" else low)
        if kind is Kind.LABELS:
            return _labels_rule(picture, side)
        if (strongest := strongest_plane(picture, side)) != plane:
            low, high, _ = extent(picture, strongest)
            channel = Picture(getattr(picture, strongest), picture.white, lossy=picture.lossy)
            # Blurred colours may be a flat mask in their strongest channel, but are never labels.
            kind = classify(channel, low, high, high if side == "dark" else low)
        if kind in _MESSAGES and not is_ink:
            is_scored = reading.always_half and (
                kind is Kind.MIXED or is_probability(picture, plane)
            )
            if not is_scored:
                raise ImageError(_MESSAGES[kind])
    return soft_rule(picture, reading, side, is_ink)


def _side(picture: Picture, foreground: str, is_ink: bool) -> str:
    if foreground == "alpha" and picture.alpha is None:
        raise ImageError("it has no alpha channel, which --foreground alpha needs")
    if foreground != "auto":
        return foreground
    if not _shows_by_alpha(picture):
        return "dark" if is_ink else "light"
    if _opaque_part_is_a_mask(picture):
        raise ImageError(
            "it has both transparency and a picture on black; "
            "pass --foreground alpha, light or dark"
        )
    return "alpha"


def _one_level_rule(picture: Picture, side: str, plane: Plane) -> Rule:
    if plane == "brightness" and (picture.is_colour or picture.palette is not None):
        if picture.palette is not None and extent(picture, "values").levels > 1:
            # A palette that shows nothing leaves the indices.
            return Rule("labels", "values", np.equal if side == "dark" else np.not_equal, 0)
        if (picture.samples != picture.samples[0, 0]).any():
            raise ImageError("its colours are equally bright; pass --label '#rrggbb'")
    # A constant logit below 0, or probability below a half, is as empty as black.
    black = 0.5 if is_probability(picture, plane) else 0
    return comparison(side, plane, black)._replace(reading=side)


def _labels_rule(picture: Picture, side: str) -> Rule:
    low, high, _ = extent(picture, "brightness")
    if side == "dark" and high >= 0.75 * full_scale(picture, high):
        counts = [np.count_nonzero(picture.brightness == level) for level in (low, high)]
        if counts[1] > counts[0]:
            return Rule("dark", "brightness", np.less, high)
    # Palettes go by index, unless black has another index than 0.
    by_index = picture.palette is not None and (
        low > 0 or (not picture.palette[0].any() and extent(picture, "values").low == 0)
    )
    name: Plane = "values" if by_index else "brightness"
    plane = getattr(picture, name)
    if all(plane[band].all() for band in bands(plane)):
        raise ImageError(
            "it looks like a label map with no 0 for the background; pass --label for one label, "
            "or --threshold for all above the background"
        )
    if side == "dark":
        return Rule("dark", name, np.equal, 0)
    return Rule("labels", name, np.not_equal, 0)


def _label_rule(picture: Picture, label: float | str) -> Rule:
    if picture.lossy:
        raise ImageError("JPEG blurs a label into other values; pass --threshold, not --label")
    if isinstance(label, str):
        return Rule(f"label={label.lower()}", "colours", np.equal, int(label[1:], 16))
    if picture.is_colour and picture.brightness.dtype != picture.samples.dtype:
        raise ImageError("its labels are colours; pass --label '#rrggbb'")
    if picture.palette is None:
        _require_in_scale(picture, "--label", label)
    elif not (picture.samples == label).any() and (picture.rgb() == label).all(axis=-1).any():
        grey = f"{int(label):02x}" * 3
        raise ImageError(f"{label} is a grey in it, but no palette index; pass --label '#{grey}'")
    plane: Plane = "brightness" if picture.is_colour else "values"
    return Rule(f"label={label:.15g}", plane, np.equal, label)


def _require_in_scale(picture: Picture, option: str, level: float) -> None:
    """A value meant for deeper files would silently select nothing."""
    if picture.white and level > picture.white:
        raise ImageError(f"its values end at {picture.white}, which is below {option} {level:.15g}")


@remembered
def _shows_by_alpha(picture: Picture) -> bool:
    if picture.alpha is None:
        return False
    low, _, levels = extent(picture, "alpha")
    return low == 0 or (levels > 1 and extent(picture, "brightness").levels == 1)


def _opaque_part_is_a_mask(picture: Picture) -> bool:
    assert picture.alpha is not None
    shown = picture.brightness[picture.alpha >= extent(picture, "alpha").high / 2]
    low, high = shown.min().item(), shown.max().item()
    if low == 0 < high and ((shown == 0).mean() > 1 / 4 or ((shown == 0) | (shown == high)).all()):
        return True
    scale = full_scale(picture, high)
    black, white = (shown <= scale / 6).mean(), (shown >= scale * 5 / 6).mean()
    return bool(black and white and black + white > 2 / 3)
