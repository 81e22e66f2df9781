import math
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import click
import numpy as np

from gpucurve.batch.devices import Device
from gpucurve.batch.items import Items
from gpucurve.batch.job import Job, Operation, Source
from gpucurve.batch.results import Files, Results
from gpucurve.commands.shared import options
from gpucurve.commands.shared.columns import Shown, results_for
from gpucurve.commands.shared.compare_previews import preview_sink, with_places
from gpucurve.commands.shared.compare_summary import ScoreSummary
from gpucurve.commands.shared.inputs import Inputs
from gpucurve.commands.shared.options import Common
from gpucurve.commands.shared.partners import is_one_item, series_of_pairs
from gpucurve.commands.shared.running import CannotRun, exit_with, run_job, widest_path
from gpucurve.commands.shared.tables import formatter_for, open_table
from gpucurve.commands.shared.writing import made
from gpucurve.core.arrays import Array
from gpucurve.core.bits import Bits
from gpucurve.core.errors import OptionError
from gpucurve.files.pairing import Side, pair_by_name, pair_in_order
from gpucurve.files.volumes import holds_only_volumes
from gpucurve.formats.writing import encode_labels
from gpucurve.operations.scores import pair_preview
from gpucurve.operations.scores.scoring import Scoring, checked_scores
from gpucurve.operations.scores.sides import LabelSides, MaskSides
from gpucurve.reading import questions
from gpucurve.reading.original import Original
from gpucurve.sources.paired import Paired


@dataclass(frozen=True)
class Compare(Operation[Items]):
    """Its outputs, if any, are the previews."""

    how: Scoring
    shown: Shown
    previews: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return self.shown.around(["tile", *self.how.counts, *self.how.averaged])

    def working_bytes(self, has_labels: bool) -> float:
        if has_labels:
            return 300
        if self.how.scores or self.previews:
            return 60
        return 20 if self.how.tile or self.how.ndim == 3 else 2

    def compute(self, device: Device, data: Items) -> Results:
        backend, how, truth = device.backend, self.how, data.beside["truth"]
        ours, theirs = data.pixels, truth.pixels
        sides: MaskSides | LabelSides
        if isinstance(ours, Bits):
            assert isinstance(theirs, Bits)
            bits = ours if truth.void is None else ours & ~truth.void
            sides = MaskSides(backend, bits, theirs, how.conn, None)
            columns = how.of_masks(sides, data.spacing)
        else:
            assert not isinstance(theirs, Bits)
            if truth.void is not None:
                ours = ours * backend.unpack(~truth.void)
            sides = LabelSides(backend, ours, theirs, how.conn, None)
            columns = how.of_labels(sides, data.spacing)
            columns |= {"image": sides.image, "label": sides.label}
        results = results_for(device, data, conn=how.conn, tile=how.tile, **columns)
        if "hd95" in columns:
            distances = results.columns["hd95"].tolist()
            results.columns["hd95"] = [None if math.isnan(each) else each for each in distances]
        if self.previews:
            results.outputs = _previews(device, sides, data.count)
        return results


@dataclass(frozen=True)
class PairPreview:
    """An image. For a volume, its middle slice beside its projection, which has the marks."""

    # The prediction, the truth, and where their labels differ, on the host.
    predicted: Bits
    truth: Bits
    differing: Bits | None
    marks: list[pair_preview.Marks]

    def encode(self, original: Original, facts: dict[str, Any]) -> Files:
        return [(".png", encode_labels(self._indices(), pair_preview.PAIR_COLOURS, False, facts))]

    def _indices(self) -> Array:
        if len(self.truth) == 1:
            return pair_preview.pair_indices(self.predicted, self.truth, self.differing, self.marks)
        middle = slice(len(self.truth) // 2, len(self.truth) // 2 + 1)
        differing = None if self.differing is None else self.differing[middle]
        cut = pair_preview.overlap_indices(self.predicted[middle], self.truth[middle], differing)
        ours, theirs = (
            Bits(np.bitwise_or.reduce(side.words, keepdims=True), side.width)
            for side in (self.predicted, self.truth)
        )
        divider = np.full((len(cut), 1), pair_preview.DIVIDER, np.uint8)
        return np.hstack([cut, divider, pair_preview.pair_indices(ours, theirs, None, self.marks)])


def _previews(device: Device, sides: MaskSides | LabelSides, items: int) -> list[PairPreview]:
    marks = pair_preview.marks_of(sides)
    if isinstance(sides, LabelSides):
        ours, theirs = sides.maps
        layers = [
            device.download(device.backend.pack(each)) for each in (ours, theirs, ours != theirs)
        ]
    else:
        layers = list(map(device.download, sides.masks))
    previews, depth = [], len(layers[0]) // items
    for item in range(items):
        own, own_marks = (
            slice(item * depth, (item + 1) * depth),
            [each.of_item(item) for each in marks],
        )
        differing = layers[2][own] if len(layers) > 2 else None
        previews.append(PairPreview(layers[0][own], layers[1][own], differing, own_marks))
    return previews


@click.command()
@click.argument("predicted", type=click.Path(readable=False), callback=options.require_present)
@click.argument("truth", type=click.Path(readable=False), callback=options.require_present)
@options.any_conn
@click.option(
    "--scores",
    metavar="NAMES",
    multiple=True,
    help="Also these, with commas between them: matching, cldice, hd95.",
)
@options.spacing
@click.option(
    "--tile",
    type=click.IntRange(1),
    metavar="N",
    help="Average the counts and errors over tiles of N pixels a side.",
)
@options.label_maps
@options.also_volumes
@click.option(
    "--pair",
    type=click.Choice(["name", "order"]),
    default="name",
    help="By relative path without the extension, or first with first.",
)
@click.option(
    "--predicted-suffix",
    metavar="TEXT",
    default="",
    help="Take only the predictions whose names end in this, and pair by the rest.",
)
@click.option("--truth-suffix", metavar="TEXT", default="", help="The same for the truths.")
@options.report_file
@click.option(
    "--summary",
    "summary_file",
    type=click.Path(dir_okay=False, readable=False),
    help="Write each score's mean and standard deviation to this file.",
)
@click.option(
    "--preview",
    type=click.Path(file_okay=False, readable=False),
    help="Draw each pair into this folder, with what is unmatched marked.",
)
@options.reads_images
def compare(
    common: Common,
    predicted: str,
    truth: str,
    conn: int | None,
    scores: tuple[str, ...],
    tile: int | None,
    pair: str,
    predicted_suffix: str,
    truth_suffix: str,
    summary_file: str | None,
    preview: str | None,
) -> None:
    """Score predictions: Dice, Betti errors and matching, clDice, HD95.

    PREDICTED and TRUTH are two folders or two files. Soft masks are cut at a half, and
    --threshold applies to PREDICTED alone.

    \b
      gpucurve compare predictions/ labels/ --scores matching,cldice,hd95
      gpucurve compare predictions/ labels/ --per-label --summary table.csv
    """
    # A model's .npy files are volumes if their truths are.
    in_3d = common.in_3d or holds_only_volumes([truth]) or holds_only_volumes([predicted])
    inputs = Inputs.of(replace(common, in_3d=in_3d), [predicted, truth])
    how = Scoring(inputs.conn(conn), inputs.ndim, tile, _checked_scores(scores))
    source, has_unit = (
        _source(inputs),
        common.spacing is not None or (in_3d and "hd95" in how.scores),
    )
    _require_own_place(summary_file, common.report_file)

    skipped = [preview] if preview else []
    our_walk = Inputs(inputs.common, [predicted]).walk([truth, *skipped])
    their_walk = Inputs(inputs.common, [truth]).walk([predicted, *skipped])
    ours = Side.of(our_walk, inputs.stem_of, predicted_suffix, "predicted_suffix")
    theirs = Side.of(their_walk, inputs.stem_of, truth_suffix, "truth_suffix")
    in_order = pair == "order" or (is_one_item(predicted, ours) and is_one_item(truth, theirs))
    matches = pair_in_order(ours, theirs) if in_order else pair_by_name(ours, theirs)
    series = inputs.partnered(series_of_pairs(matches, ours, theirs), ours)

    # Files that a suffix leaves out must not be replaced either.
    found = inputs.with_partners([group for group in our_walk + their_walk if group.names])
    sink, widths = None, {"truth": widest_path(theirs.groups)}
    with ExitStack() as closing:
        if preview is not None:
            sink = preview_sink(preview, inputs, our_walk + their_walk, how.conn)
            closing.enter_context(made([sink.folder]))
            series = with_places(series, sink, ours.groups, found)
            widths["output"] = len(sink.folder) + widest_path(ours.groups)
        operation = Compare(
            how,
            inputs.shown._replace(unit=has_unit, label=common.per_label),
            previews=sink is not None,
        )
        job = Job(source, operation, sink)
        means = ScoreSummary(how, job.columns)
        if summary_file is not None:
            file = closing.enter_context(
                open_table(summary_file, found, common.overwrite, "--summary")
            )
        watch = None if common.quiet and summary_file is None else means.add
        summary = run_job(job, common, found, series, widths=widths, watch=watch)
        if summary_file is not None:
            table = formatter_for(file, summary_file, common.format_name, means.columns, {})
            file.write(table.heading() + table.lines(means.rows()))
    if not common.quiet:
        for line in means.lines():
            click.echo(line, err=True)
    exit_with(summary)


def _checked_scores(texts: Sequence[str]) -> tuple[str, ...]:
    try:
        return checked_scores(",".join(texts)) if texts else ()
    except ImportError as error:
        raise CannotRun(str(error)) from error


def _require_own_place(summary_file: str | None, report_file: str | None) -> None:
    if summary_file and os.path.realpath(summary_file) == os.path.realpath(report_file or "-"):
        raise OptionError("{summary} needs a place other than that of the rows; see -o")


def _source(inputs: Inputs) -> Source[Items]:
    """--threshold is for a model's output. Beside it, --label is for the truth alone."""
    common, asks = inputs.common, questions.CLASSES_OR_OBJECTS
    labels = common.labels if common.threshold is None else ()
    tolerance = common.tolerance if labels else None
    ours = inputs.files(label_maps=asks, labels=labels, tolerance=tolerance)
    theirs = inputs.files(label_maps=asks, threshold=None)
    pairs = Paired(replace(ours, role="prediction"), replace(theirs, role="partner"), "truth")
    return inputs.source(pairs)
