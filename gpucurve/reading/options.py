"""What the user has said about the foreground."""

import math
import re
from dataclasses import dataclass

from gpucurve.operations.arguments import require_choice
from gpucurve.operations.enclosing import Enclosure

FOREGROUNDS = ("auto", "light", "dark", "alpha")


@dataclass(frozen=True)
class Reading:
    foreground: str = "auto"
    threshold: float | None = None
    # A value or palette index, or a colour as "#rrggbb".
    label: float | str | None = None
    # Cut soft masks at half of full scale, as published scores do, even if thin strokes break.
    always_half: bool = False
    # The repairs under which dark strokes must enclose something.
    repairs: Enclosure = Enclosure()  # noqa: RUF009

    def __post_init__(self) -> None:
        require_choice("foreground", self.foreground, FOREGROUNDS)
        if self.label is not None and (self.threshold is not None or self.foreground != "auto"):
            raise ValueError("label cannot go with threshold or foreground")
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise ValueError("threshold must be a finite number")
        if isinstance(self.label, str) and not re.fullmatch("#[0-9a-fA-F]{6}", self.label):
            raise ValueError(f"label must be a number or a colour as #rrggbb, not {self.label!r}")

    @property
    def automatic(self) -> bool:
        return self.foreground == "auto" and self.threshold is None and self.label is None
