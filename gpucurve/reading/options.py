"""What the user has said about the foreground."""

import math
import re
from dataclasses import dataclass
from numbers import Real
from typing import Literal

from gpucurve.core.errors import OptionError
from gpucurve.operations.arguments import require_choice
from gpucurve.operations.fill.enclosing import Enclosure

FOREGROUNDS = ("auto", "light", "dark", "alpha", "nonzero")


@dataclass(frozen=True)
class ReadingOptions:
    """The options of docs/reading.md. Raises `OptionError` for those that do not go together."""

    foreground: str = "auto"
    threshold: float | Literal["otsu"] | None = None
    # Values, palette indices, or colours as "#rrggbb".
    labels: tuple[float | str, ...] = ()
    # The same, or "none" alone.
    ignore: tuple[float | str, ...] = ()
    # How far each channel may be from a colour label's, from 0 to 255.
    tolerance: float | None = None
    # Every file is a label map, and `labels` picks from it.
    per_label: bool = False
    # The repairs under which dark strokes must enclose something.
    repairs: Enclosure = Enclosure()  # noqa: RUF009
    # Soft outlines may be cut lower than a half, so that they stay closed.
    for_segment: bool = False
    # Its values number objects, which may leave no background.
    for_instances: bool = False
    # From this share of white on, the side is in doubt. Membranes are 76 to 80% white. Black text,
    # plants and tracings are 85 to 94%.
    most_white: float = 0.85

    def __post_init__(self) -> None:
        require_choice("foreground", self.foreground, FOREGROUNDS)
        if self.threshold not in (None, "otsu") and not _is_number(self.threshold):
            raise OptionError("{threshold} must be a finite number, or otsu")
        if self.threshold is not None and self.foreground == "nonzero":
            raise OptionError("{threshold} cannot go with {foreground} nonzero")
        if self.labels and (self.threshold is not None or self.foreground != "auto"):
            raise OptionError("{label} cannot go with {threshold} or {foreground}")
        for label in self.labels:
            if not _is_value(label):
                raise OptionError(
                    "{label} must be a number or a colour as #rrggbb, not {value!r}", value=label
                )
            if not isinstance(label, str) and abs(label) >= 2**53:
                raise OptionError("{label} cannot tell numbers this large apart; use {per_label}")
        for value in self.ignore:
            if not _is_value(value) and self.ignore != ("none",):
                raise OptionError(
                    "{ignore} must be a number, a colour as #rrggbb, or none alone, not {value!r}",
                    value=value,
                )
            if value in self.labels:
                raise OptionError("{label} and {ignore} cannot name the same value")
        is_cut = self.threshold is not None or self.foreground not in ("auto", "nonzero")
        if self.per_label and is_cut:
            raise OptionError("{per_label} cannot go with {foreground} or {threshold}")
        if self.per_label and 0 in self.labels:
            raise OptionError("0 is the background under {per_label}; give {label} 0 without it")
        if self.tolerance is not None:
            if not _is_number(self.tolerance) or self.tolerance < 0:
                raise OptionError("{tolerance} must be a number of at least 0")
            if not self.labels or not all(isinstance(label, str) for label in self.labels):
                raise OptionError("{tolerance} needs each {label} to be a colour, as #rrggbb")

    @property
    def name_the_values(self) -> bool:
        """Whether they say which values are on, and so leave nothing to the folder."""
        return bool(self.labels) or self.foreground == "nonzero"

    @property
    def automatic(self) -> bool:
        """Whether the side and the values are both left to the files."""
        return self.foreground == "auto" and self.threshold is None and not self.labels


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def _is_value(value: object) -> bool:
    if isinstance(value, str):
        return re.fullmatch("#[0-9a-fA-F]{6}", value) is not None
    return _is_number(value)
