"""From a command's paths and options to its items, and to the source that reads them."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from gpucurve.batch.job import Source
from gpucurve.batch.rows import printable
from gpucurve.commands.shared.columns import Shown
from gpucurve.commands.shared.options import Common
from gpucurve.commands.shared.running import CannotRun
from gpucurve.core.errors import ImageError, OptionError, describe
from gpucurve.files.finding import Group, stem_of, walk
from gpucurve.files.volume_names import is_volume_name, volume_stem
from gpucurve.files.volumes import file_names, holds_only_volumes, walk_volumes
from gpucurve.operations.arguments import checked_spacing
from gpucurve.sources.data import LabelMap, Masks
from gpucurve.sources.images import Spacing
from gpucurve.sources.labels import LabelSource
from gpucurve.sources.masks import MaskSource

if TYPE_CHECKING:
    from gpucurve.sources.streams import VolumeStreams


@dataclass(frozen=True)
class Inputs:
    """Images or volumes, with the options that follow from which."""

    common: Common
    paths: Sequence[str]
    # Whether the command has --3d.
    takes_either: bool = False

    @classmethod
    def of(cls, common: Common, paths: Sequence[str]) -> "Inputs":
        """For a command that takes either."""
        if not common.in_3d and holds_only_volumes(paths):
            common = replace(common, in_3d=True)
        if not common.in_3d and (common.channel is not None or common.time is not None):
            raise OptionError("{channel} and {time} are for volumes; pass --3d")
        return cls(common, paths, takes_either=True)

    @property
    def in_3d(self) -> bool:
        return self.common.in_3d

    @property
    def ndim(self) -> int:
        return 3 if self.in_3d else 2

    @property
    def shown(self) -> Shown:
        has_unit = self.in_3d or self.common.spacing is not None
        return Shown(self.common.per_label, self.in_3d, has_unit)

    @property
    def spacing(self) -> Spacing:
        given = self.common.spacing
        if given is None or given == "file":
            return given
        return checked_spacing(given[0] if len(given) == 1 else given, self.ndim)

    def conn(self, given: int | None) -> int:
        if given is None:
            return 26 if self.in_3d else 8
        if self.in_3d and given in (4, 8):
            raise OptionError("{conn} is 6 or 26 for volumes")
        if not self.in_3d and given in (6, 26):
            raise OptionError("{conn} is 4 or 8 for images; for volumes, pass --3d")
        return given

    def stem_of(self, name: str) -> str:
        return volume_stem(name) if self.in_3d else stem_of(name)

    def walk(self, skip: Sequence[str] = ()) -> list[Group]:
        """With a group of no names wherever a folder was skipped."""
        groups = list(walk_volumes(self.paths, skip) if self.in_3d else walk(self.paths, skip))
        if not self.in_3d and all(is_volume_name(name) for each in groups for name in each.names):
            raise CannotRun(printable(self._why_no_images()))
        return groups

    def _why_no_images(self) -> str:
        from gpucurve.formats.volumes.unread import refuse_known_folder

        message = f"no images (PNG, TIFF, BMP, GIF or JPEG) found in {', '.join(self.paths[:3])}"
        if len(self.paths) > 3:
            message += ", ..."
        if any(map(is_volume_name, file_names(self.paths))):
            remedy = "pass --3d" if self.takes_either else "use `gpucurve volume`"
            return f"{message}; for NIfTI, NRRD, MRC and NumPy files, {remedy}"
        try:
            refuse_known_folder(self.paths[0])
        except ImageError as error:
            return f"{message}: {describe(error)}"
        return message

    def find(self, skip: Sequence[str] = ()) -> list[Group]:
        return [group for group in self.walk(skip) if group.names]

    def masks(self, keeps_values: bool = False, **reading: Any) -> MaskSource:
        """Of images."""
        options = self.common.reading(**reading)
        return MaskSource(options, self.common.max_pixels, self.spacing, keeps_values)

    def labels(self) -> LabelSource:
        """Of images."""
        return LabelSource(self.common.reading(), self.common.max_pixels, self.spacing)

    def of_volumes(self) -> dict[str, Any]:
        """What every `VolumeSource` takes."""
        common = self.common
        options = {"options": common.reading(), "max_pixels": common.max_pixels}
        return options | {"spacing": self.spacing, "channel": common.channel, "time": common.time}

    def streams(self) -> "VolumeStreams":
        from gpucurve.sources.streams import VolumeStreams

        is_watched = not self.common.quiet and self.common.cluster is None and sys.stderr.isatty()
        return VolumeStreams(**self.of_volumes(), shows_progress=is_watched)

    def masks_or_labels(
        self, keeps_values: bool = False, **reading: Any
    ) -> Source[Masks | LabelMap]:
        if not self.in_3d:
            return self.labels() if self.common.per_label else self.masks(keeps_values, **reading)
        from gpucurve.sources.volumes import VolumeLabels, VolumeMasks

        if self.common.per_label:
            return VolumeLabels(**self.of_volumes())
        return VolumeMasks(**self.of_volumes(), keeps_values=keeps_values)
