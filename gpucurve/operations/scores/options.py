"""What a comparison is asked for, and the columns that it then has."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from numbers import Real
from typing import Any, Literal, Self, TypeAlias

from gpucurve.core.errors import OptionError
from gpucurve.operations.arguments import checked_conn, require_choice, require_count
from gpucurve.operations.scores.betti import BETTI_NUMBERS
from gpucurve.operations.scores.shapes import ShapeColumns

OVERLAP = ("iou", "precision", "recall")
# Those that are in the spacing's unit, and take the penalty.
DISTANCES = ("hd95", "hd", "assd")
OF_INSTANCES = ("matched", "missed", "extra", "splits", "merges", "f1", "sq", "pq", "ap")
_OF_SHAPES = ShapeColumns.names()
SCORES = ("matching", "overlap", *_OF_SHAPES)

Penalty: TypeAlias = float | Literal["diagonal", "none"] | None
Groups: TypeAlias = Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class Scoring:
    """Options that have been checked."""

    conn: int
    ndim: int
    tile: int | None = None
    scores: tuple[str, ...] = ()
    # None is the diagonal, and NaN no distance at all.
    penalty: float | None = None
    nsd_distance: float = 1.0
    # The least IoU of a match, if instances are scored.
    iou: float | None = None
    # A pair of label maps has a row for each label, and for each union of labels, as these ask.
    per_label: bool = False
    groups: Groups | None = None

    @classmethod
    def checked(
        cls,
        conn: int | None,
        ndim: int,
        scores: str | Iterable[str] = (),
        penalty: Penalty = "diagonal",
        groups: Groups | None = None,
        **others: Any,
    ) -> Self:
        """Raises OptionError, or ImportError if a score's library is missing."""
        return cls(
            checked_conn(conn, ndim),
            ndim,
            scores=_checked_scores(scores),
            penalty=_checked_penalty(penalty),
            groups=None if groups is None else _checked_groups(groups),
            **others,
        )

    def __post_init__(self) -> None:
        if self.tile is not None:
            require_count("tile", self.tile, 1)
        if self.tile is not None and self.iou is not None:
            raise OptionError("{tile} would cut {instances} in parts; leave one out")
        if not _is_within(self.nsd_distance, math.inf):
            template = "{nsd_distance} must be a distance of at least 0, not {value!r}"
            raise OptionError(template, value=self.nsd_distance)
        if self.iou is not None and not _is_within(self.iou, 1):
            raise OptionError("{iou} must be from 0 to 1, not {value!r}", value=self.iou)
        for name in self.of_shapes:
            _require_library(name, "skimage" if name == "cldice" else "scipy")
        if self.iou is not None and self.iou < 0.5:
            _require_library("an IoU under 0.5", "scipy")

    @property
    def has_labels(self) -> bool:
        return self.per_label or bool(self.groups)

    @property
    def of_shapes(self) -> list[str]:
        return [name for name in self.scores if name in _OF_SHAPES]

    @property
    def matching_errors(self) -> tuple[str, ...]:
        return "objects_matching_error", f"{BETTI_NUMBERS[self.ndim][-1]}_matching_error"

    @property
    def averaged(self) -> tuple[str, ...]:
        """The columns that say how good a prediction is."""
        names = [f"{name}_error" for name in (*BETTI_NUMBERS[self.ndim], "euler")] + ["dice"]
        several = {"matching": self.matching_errors, "overlap": OVERLAP}
        for score in self.scores:
            names += several.get(score, [score])
        if self.iou is not None:
            names += OF_INSTANCES
        return tuple(names)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        counts = [name + side for name in BETTI_NUMBERS[self.ndim] for side in ("", "_truth")]
        return (*counts, *self.averaged)

    @cached_property
    def pooled(self) -> tuple[str, ...]:
        """The columns that a summary also gives over all pairs' pixels or instances."""
        of_pixels = ("dice", *OVERLAP) if "overlap" in self.scores else ()
        return of_pixels + (() if self.iou is None else OF_INSTANCES)

    @property
    def penalises(self) -> bool:
        return self.penalty is None or not math.isnan(self.penalty)

    @cached_property
    def distances(self) -> tuple[str, ...]:
        """The columns that depend on the spacing."""
        return tuple(name for name in self.scores if name in (*DISTANCES, "nsd"))


def _checked_scores(scores: str | Iterable[str]) -> tuple[str, ...]:
    """From names, or one text with commas."""
    if isinstance(scores, str):
        scores = [name.strip().lower() for name in scores.split(",")]
    names = list(scores)
    for name in names:
        require_choice("scores", name, (*SCORES, "all"))
    return tuple(name for name in SCORES if name in names or "all" in names)


def _checked_penalty(penalty: Penalty) -> float | None:
    if penalty == "diagonal":
        return None
    if penalty is None or penalty == "none":
        return math.nan
    if not _is_within(penalty, math.inf):
        template = "{penalty} must be a distance of at least 0, 'diagonal' or 'none', not {value!r}"
        raise OptionError(template, value=penalty)
    return float(penalty)


def _checked_groups(groups: Groups) -> Groups:
    members = list(groups.values()) if isinstance(groups, Mapping) else []
    are_labels = (
        isinstance(labels, Iterable)
        and all(isinstance(label, Real) and label != 0 for label in list(labels) or [0])
        for labels in members
    )
    if not members or not all(are_labels):
        template = "{groups} must map each name to a list of labels other than 0, not {value!r}"
        raise OptionError(template, value=groups)
    return {name: tuple(labels) for name, labels in groups.items()}


def _is_within(value: object, most: float) -> bool:
    return isinstance(value, Real) and math.isfinite(value) and 0 <= float(value) <= most


def _require_library(purpose: str, module: str) -> None:
    if find_spec(module) is None:
        package = {"scipy": "SciPy", "skimage": "scikit-image"}[module]
        raise ImportError(
            f'{purpose} needs {package}; in gpucurve\'s folder, run `pip install ".[scores]"`'
        )
