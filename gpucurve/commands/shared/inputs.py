"""From a command's paths and options to its items, and to the source that reads them."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, Literal

import click

from gpucurve.batch.entries import Series, series_of
from gpucurve.batch.results import Shown
from gpucurve.commands.shared import options
from gpucurve.core.errors import Failure, OptionError, RunError
from gpucurve.files.finding import Group, walk
from gpucurve.files.volumes import file_names, holds_volume, stated_ndim, walk_volumes
from gpucurve.formats.geometry import Geometry
from gpucurve.formats.names import DICOM_ENDINGS, ONLY_VOLUMES, is_volume_name, stem_of, volume_stem
from gpucurve.formats.opening import DEFAULT_MAX_PIXELS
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
    """A command's images or volumes, and the shared options, by the names of their parameters."""

    workers: int | None = None
    format_name: str | None = None
    quiet: bool = False
    overwrite: bool = False
    device: str = "cpu"
    max_pixels: int = DEFAULT_MAX_PIXELS
    memory: int | None = None
    cluster: str | None = None
    report_file: str | None = None
    foreground: str = "auto"
    threshold: float | Literal["otsu"] | None = None
    labels: tuple[float | str, ...] = ()
    ignore: tuple[float | str, ...] = ()
    tolerance: int | None = None
    within: str | None = None
    per_label: bool = False
    merge_labels: bool = False
    spacing: Geometry | Literal["file"] | None = None
    in_3d: bool = False
    channel: int | None = None
    time: int | None = None
    dataset: str | None = None
    ignore_geometry: bool = False
    # The raw images that go with the items, if any.
    intensity: str | None = None
    intensity_dataset: str | None = None
    within_dataset: str | None = None
    intensity_suffix: str = ""
    within_suffix: str = ""
    # An array's third axis may be channels, as in a prediction or a raw image.
    takes_channels: bool = False
    # Each goes with one item, and so is an image if that is.
    are_partners: bool = False
    paths: Sequence[str] = ()
    # Folders among them that hold no inputs, such as those of the outputs.
    skip: Sequence[str] = ()
    # Whether the command has --3d.
    takes_either: bool = False
    # Whether `in_3d` comes from the files, and not from the user.
    infers_3d: bool = False

    def by_headers(
        self,
        paths: Sequence[str],
        dataset: str | None,
        channel_kinds: str = "",
        has_channel: bool = False,
    ) -> "Inputs":
        """In 3-D if these paths hold only volumes. See `are_flat` in `finding`."""
        if self.in_3d or stated_ndim(paths, dataset, channel_kinds, has_channel) != 3:
            return self
        return replace(self, in_3d=True, infers_3d=True)

    @cached_property
    def are_flat(self) -> bool:
        """Whether the items are images in formats for volumes."""
        kinds = "biuf" if self.takes_channels else ""
        has_channel = self.channel is not None
        return not self.in_3d and stated_ndim(self.paths, self.dataset, kinds, has_channel) == 2

    @property
    def finds_volumes(self) -> bool:
        return self.in_3d or self.are_flat

    def reading(self, **more: Any) -> ReadingOptions:
        if self.per_label and self.merge_labels:
            raise OptionError("{per_label} cannot go with {merge_labels}")
        names = ("foreground", "threshold", "labels", "ignore", "tolerance", "per_label")
        return ReadingOptions(**{name: getattr(self, name) for name in names} | more)

    @property
    def ndim(self) -> int:
        return 3 if self.in_3d else 2

    @property
    def has_headers(self) -> bool:
        """Whether any item's own pixel size is used unasked."""
        named = (path.lower().endswith(ONLY_VOLUMES) for path in self.paths if path[-4:] != ".png")
        return self.finds_volumes or any(named) or any(each.has_headers for each in self.walked)

    @property
    def shown(self) -> Shown:
        """Whether rows show their `label` is settled as the run starts."""
        return Shown(
            label=True, depth=self.in_3d, unit=self.spacing is not None or self.has_headers
        )

    def conn(self, given: int | None) -> int:
        if given is None:
            return 26 if self.in_3d else 8
        if self.in_3d and given in (4, 8):
            raise OptionError("{conn} is 6 or 26 for volumes")
        if not self.in_3d and given in (6, 26):
            raise OptionError("{conn} is 4 or 8 for images; for volumes, pass --3d")
        return given

    def stem_of(self, name: str) -> str:
        return volume_stem(name) if self.finds_volumes else stem_of(name)

    @cached_property
    def walked(self) -> list[Group]:
        """With a group of no names wherever a folder was skipped."""
        skip = [*self.skip, *self._partner_paths.values()]
        if self.finds_volumes:
            previews: list[str] = []
            groups = list(walk_volumes(self.paths, skip, previews.extend))
            self._name_left_out(previews, "previews of the volumes that share their names")
            return groups
        volumes: list[str] = []
        has_channels = self.takes_channels or self.channel is not None
        how: dict[str, Any] = {"dataset": self.dataset, "has_channels": has_channels}
        how["has_series"] = not self.are_partners
        groups = list(walk(self.paths, skip, leave_out=volumes.extend, **how))
        paths = (group.folder + name for group in groups for name in group.names)
        if all(holds_volume(path, has_channels) for path in paths):
            raise RunError(self._why_no_images())
        self._name_left_out(volumes, "not images", self._remedy(volumes))
        return groups

    def _name_left_out(self, paths: list[str], what: str, remedy: str = "") -> None:
        if paths and not self.quiet:
            click.echo(f"left out, as {what}: {len(paths)} ({_listed(paths)}){remedy}", err=True)

    @property
    def groups(self) -> list[Group]:
        return [group for group in self.walked if group.names]

    @cached_property
    def partners(self) -> dict[str, list[Group]]:
        """The files of each option that is paired with the items, by the option's name."""
        own = list(filter(os.path.isdir, self.paths))
        alone = replace(self, skip=own, intensity=None, within=None, are_partners=True)
        return {
            role: replace(
                alone,
                paths=[path],
                takes_channels=role == "intensity",
                dataset=getattr(self, f"{role}_dataset"),
            ).groups
            for role, path in self._partner_paths.items()
        }

    @property
    def read(self) -> list[Group]:
        """All that the run reads, and so must not replace."""
        return [*self.groups, *(group for each in self.partners.values() for group in each)]

    def _why_no_images(self) -> str:
        message = f"no images (PNG, TIFF, BMP, GIF or JPEG) found in {_listed(self.paths)}"
        return message + self._remedy(list(filter(is_volume_name, file_names(self.paths))))

    def _remedy(self, volumes: list[str]) -> str:
        remedy = "; for volumes, " + ("pass --3d" if self.takes_either else "use `gpucurve volume`")
        if any(name.lower().endswith(DICOM_ENDINGS) for name in volumes):
            remedy += "; DICOM files in one folder are a series, unless named, as by FOLDER/*.dcm"
        if any(name.lower().endswith(".npy") for name in volumes):
            remedy += "; for images with channels, pass --channel"
        return remedy if volumes else ""

    def files(
        self,
        kind: Literal["shapes", "greys", "values"] = "shapes",
        label_maps: Literal["each", "merged"] | Question = "each",
        keeps_values: bool = False,
        **reading: Any,
    ) -> FileSource:
        """Without their partners. See `Wanted`. `reading` overrides the reading options."""
        if self.merge_labels and not keeps_values:
            label_maps = "merged"
        wanted = Wanted(self.reading(**reading), kind, label_maps, keeps_values)
        shares_time = self.time is not None and self.intensity is not None
        selection = Selection(self.channel, self.time, self.dataset, shares_time=shares_time)
        spacing = self.spacing
        if isinstance(spacing, Geometry):
            spacing = spacing._replace(spacing=checked_spacing(spacing.spacing, self.ndim))
        files = FileSource(wanted, self.ndim, self.max_pixels, spacing, selection)
        return replace(files, refuses_flat=self.infers_3d)

    def source(self, items: ItemSource | None = None) -> ItemSource:
        """The items, by default as masks or each label alone, with their partners."""
        source, ignores_geometry = items or self.files(), self.ignore_geometry
        if isinstance(source, FileSource) and not self._partner_paths:
            return source
        from gpucurve.sources.paired import Paired

        if isinstance(source, Paired):
            source = replace(source, ignores_geometry=ignores_geometry)
        for role in self._partner_paths:
            wanted = Wanted(ReadingOptions(foreground="light"))
            if role == "intensity":
                wanted = Wanted(ReadingOptions(), "values")
            partners = replace(source.files, wanted=wanted, spacing=None, refuses_flat=False)
            partners = partners.as_partner(role, getattr(self, f"{role}_dataset"))
            source = Paired(source, partners, role, ignores_geometry)
        return source

    def streams(self, files: FileSource | None = None) -> "Streamed":
        from gpucurve.sources.streams import Streamed

        is_watched = not self.quiet and self.cluster is None and sys.stderr.isatty()
        return Streamed(self.source(files), shows_progress=is_watched)

    def series(self, refused: Mapping[str, Failure] | None = None) -> list[Series]:
        """`refused` says, by path, which items fail unread."""
        series = series_of(self.groups, refused or {})
        return self.partnered(series, self.groups) if self.partners else series

    def partnered(self, series: list[Series], items: list[Group], suffix: str = "") -> list[Series]:
        """With the partners that `source` reads. The items pair without their names' `suffix`."""
        from gpucurve.commands.shared.partners import with_partners_of
        from gpucurve.files.pairing import Side

        def stem_of(name: str) -> str:
            return self.stem_of(name).removesuffix(".ome")

        ours = Side.of(items, stem_of, suffix, "")
        suffixes = {"intensity": self.intensity_suffix, "within": self.within_suffix}
        for role, groups in self.partners.items():
            theirs = Side.of(groups, stem_of, suffixes.get(role, ""), f"{role}_suffix")
            path, are_masks = getattr(self, role), self.threshold is None
            series = with_partners_of(f"--{role}", path, series, ours, theirs, are_masks)
        return series

    @property
    def _partner_paths(self) -> dict["Role", str]:
        """The mask to stay within comes last, as it makes void of the others too."""
        paths: dict[Role, str | None] = {"intensity": self.intensity, "within": self.within}
        return {role: path for role, path in paths.items() if path is not None}


def _listed(paths: Sequence[str]) -> str:
    return ", ".join(paths[:3]) + ", ..." * (len(paths) > 3)


def takes_inputs(command: options.Command) -> options.Command:
    """Pass the paths and the shared options as `inputs`, and exit with the status it returns."""

    @wraps(command)
    def gathering(**given: Any) -> None:
        shared = {each.name: given.pop(each.name) for each in fields(Inputs) if each.name in given}
        inputs = Inputs(**shared, takes_either="in_3d" in shared)
        if inputs.takes_either:
            inputs = inputs.by_headers(inputs.paths, inputs.dataset, "", inputs.channel is not None)
        try:
            click.get_current_context().exit(command(inputs, **given))
        except OptionError as error:
            raise click.UsageError(error.with_flags()) from error

    return gathering


reads_greys = options.together(
    options.void, options.parts, options.device, options.running, takes_inputs
)
reads_images = options.together(options.foreground, reads_greys)
