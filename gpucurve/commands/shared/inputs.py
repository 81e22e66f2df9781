"""From a command's paths and options to its items, and to the source that reads them."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from gpucurve.batch.entries import Series, series_of, with_partners
from gpucurve.batch.job import Job
from gpucurve.batch.rows import printable
from gpucurve.batch.summary import Summary
from gpucurve.commands.shared.columns import Shown
from gpucurve.commands.shared.options import Common
from gpucurve.commands.shared.partners import is_one_item, partners_by_name
from gpucurve.commands.shared.running import CannotRun, run_job
from gpucurve.core.errors import Failure, OptionError
from gpucurve.files.finding import Group, walk
from gpucurve.files.pairing import Side
from gpucurve.files.volumes import file_names, holds_only_volumes, holds_volume, walk_volumes
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.names import is_volume_name, stem_of, volume_stem
from gpucurve.formats.volume import Selection
from gpucurve.operations.arguments import checked_spacing
from gpucurve.reading.options import ReadingOptions
from gpucurve.reading.questions import Question
from gpucurve.sources.file_source import FileSource, ItemSource
from gpucurve.sources.pictures import Wanted

if TYPE_CHECKING:
    from gpucurve.sources.paired import Role
    from gpucurve.sources.streams import Streamed


@dataclass(frozen=True)
class Inputs:
    """Images or volumes, with the options that follow from which."""

    common: Common
    paths: Sequence[str]
    # Whether the command has --3d.
    takes_either: bool = False
    # The raw images that go with the items, if any.
    intensity: str | None = None

    @classmethod
    def of(cls, common: Common, paths: Sequence[str], intensity: str | None = None) -> "Inputs":
        """For a command that takes either."""
        if not common.in_3d and holds_only_volumes(paths):
            common = replace(common, in_3d=True)
        return cls(common, paths, True, intensity)

    @property
    def in_3d(self) -> bool:
        return self.common.in_3d

    @property
    def ndim(self) -> int:
        return 3 if self.in_3d else 2

    @property
    def shown(self) -> Shown:
        """Whether rows show their `label` is settled as the run starts."""
        has_unit = self.in_3d or self.common.spacing is not None
        return Shown(label=True, depth=self.in_3d, unit=has_unit)

    @property
    def spacing(self) -> Geometry | Literal["file"] | None:
        given = self.common.spacing
        if not isinstance(given, Geometry):
            return given
        return given._replace(spacing=checked_spacing(given.spacing, self.ndim))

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
        skip = [*skip, *self._partners.values()]
        groups = list(walk_volumes(self.paths, skip) if self.in_3d else walk(self.paths, skip))
        paths = (group.folder + name for group in groups for name in group.names)
        if not self.in_3d and all(map(self._is_volume, paths)):
            raise CannotRun(printable(self._why_no_images()))
        return groups

    def _is_volume(self, path: str) -> bool:
        """An array may be an image, or have one as a channel."""
        has_channel = self.common.channel is not None and path.lower().endswith((".npy", ".npz"))
        return not has_channel and holds_volume(path)

    def _why_no_images(self) -> str:
        message = f"no images (PNG, TIFF, BMP, GIF or JPEG) found in {', '.join(self.paths[:3])}"
        if len(self.paths) > 3:
            message += ", ..."
        if any(map(is_volume_name, file_names(self.paths))):
            remedy = "pass --3d" if self.takes_either else "use `gpucurve volume`"
            return f"{message}; for volumes, {remedy}"
        return message

    def find(self, skip: Sequence[str] = ()) -> list[Group]:
        return [group for group in self.walk(skip) if group.names]

    def files(
        self,
        kind: Literal["shapes", "greys", "values"] = "shapes",
        label_maps: Literal["each", "merged"] | Question = "each",
        keeps_values: bool = False,
        **reading: Any,
    ) -> FileSource:
        """Without their partners. See `Wanted`. `reading` overrides the reading options."""
        common = self.common
        if common.merge_labels and not keeps_values:
            label_maps = "merged"
        wanted = Wanted(common.reading(**reading), kind, label_maps, keeps_values)
        selection = Selection(common.channel, common.time, common.dataset)
        return FileSource(wanted, self.ndim, common.max_pixels, self.spacing, selection)

    def source(self, items: ItemSource | None = None) -> ItemSource:
        """The items, by default as masks or each label alone, with their partners."""
        source, ignores_geometry = items or self.files(), self.common.ignore_geometry
        if isinstance(source, FileSource) and not self._partners:
            return source
        from gpucurve.sources.paired import Paired

        if isinstance(source, Paired):
            source = replace(source, ignores_geometry=ignores_geometry)
        for role in self._partners:
            wanted = Wanted(ReadingOptions(foreground="light"))
            if role == "intensity":
                wanted = Wanted(ReadingOptions(), "values")
            partners = replace(source.files, wanted=wanted, role="partner", spacing=None)
            source = Paired(source, partners, role, ignores_geometry)
        return source

    def streams(self, files: FileSource | None = None) -> "Streamed":
        from gpucurve.sources.streams import Streamed

        is_watched = not self.common.quiet and self.common.cluster is None and sys.stderr.isatty()
        return Streamed(self.source(files), shows_progress=is_watched)

    def series(
        self, groups: Sequence[Group], refused: Mapping[str, Failure] | None = None
    ) -> list[Series]:
        """`refused` says, by path, which items fail unread."""
        series = series_of(groups, refused or {})
        return (
            self.partnered(series, Side.of(groups, self.stem_of, "", ""))
            if self._partners
            else series
        )

    def partnered(self, series: list[Series], ours: Side) -> list[Series]:
        """With the partners that `source` reads."""
        for role, path in self._partners.items():
            theirs = Side.of(self._partner_groups[role], self.stem_of, "", "")
            serves_all = is_one_item(path, theirs) and (role == "within" or len(ours.keys) == 1)
            series = with_partners(series, partners_by_name(ours, theirs, f"--{role}", serves_all))
        return series

    def with_partners(self, groups: Sequence[Group]) -> list[Group]:
        """All that the run reads, and so must not replace."""
        return [*groups, *(group for each in self._partner_groups.values() for group in each)]

    def run(self, job: Job[Any], groups: Sequence[Group] | None = None, **more: Any) -> Summary:
        """`groups` are those of `find`. The rest is as for `run_job`."""
        groups = groups or self.find()
        return run_job(job, self.common, self.with_partners(groups), self.series(groups), **more)

    @property
    def _partners(self) -> dict["Role", str]:
        """The mask to stay within comes last, as it makes void of the others too."""
        paths: dict[Role, str | None] = {"intensity": self.intensity, "within": self.common.within}
        return {role: path for role, path in paths.items() if path is not None}

    @cached_property
    def _partner_groups(self) -> dict["Role", list[Group]]:
        common, own = replace(self.common, within=None), list(filter(os.path.isdir, self.paths))
        return {
            role: Inputs(common, [path], self.takes_either).find(skip=own)
            for role, path in self._partners.items()
        }
