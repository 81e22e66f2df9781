import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import click

from gpucurve.batch.items import series_of_pairs
from gpucurve.batch.job import Job, Source
from gpucurve.cli import options
from gpucurve.cli.compare_previews import preview_sink, with_places
from gpucurve.cli.compare_summary import ScoreSummary
from gpucurve.cli.inputs import Inputs
from gpucurve.cli.options import Common
from gpucurve.cli.running import CannotRun, exit_with, run_job, widest_path
from gpucurve.cli.tables import formatter_for, open_table
from gpucurve.cli.writing import made
from gpucurve.errors import OptionError
from gpucurve.files.finding import identity
from gpucurve.files.pairing import Side, pair_by_name, pair_in_order
from gpucurve.files.volumes import holds_only_volumes
from gpucurve.jobs.compare import Compare
from gpucurve.operations.scoring import Scoring, checked_scores
from gpucurve.sources.data import LabelMap, Masks, Pair
from gpucurve.sources.pairs import LabelPairs, MaskPairs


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
@options.per_label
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
    in_order = pair == "order" or (_is_one_item(predicted, ours) and _is_one_item(truth, theirs))
    matches = pair_in_order(ours, theirs) if in_order else pair_by_name(ours, theirs)
    series = series_of_pairs(matches, ours.groups, theirs.groups)

    # Files that a suffix leaves out must not be replaced either.
    found = [group for group in our_walk + their_walk if group.names]
    sink, widths = None, {"truth": widest_path(theirs.groups)}
    with ExitStack() as closing:
        if preview is not None:
            sink = preview_sink(preview, inputs, our_walk + their_walk, how.conn)
            closing.enter_context(made([sink.folder]))
            series = with_places(series, sink, ours.groups, found)
            widths["output"] = len(sink.folder) + widest_path(ours.groups)
        operation = Compare(how, inputs.shown._replace(unit=has_unit), previews=sink is not None)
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


def _is_one_item(path: str, side: Side) -> bool:
    """A file, or a folder of slices."""
    first = side.groups[0]
    return not os.path.isdir(path) or identity(first.folder + first.names[0]) == identity(path)


def _source(inputs: Inputs) -> Source[Pair[Masks] | Pair[LabelMap]]:
    if not inputs.in_3d:
        return LabelPairs(inputs.labels()) if inputs.common.per_label else MaskPairs(inputs.masks())
    from gpucurve.sources.volume_pairs import VolumeLabelPairs, VolumeMaskPairs

    if inputs.common.per_label:
        return VolumeLabelPairs(**inputs.of_volumes())
    return VolumeMaskPairs(**inputs.of_volumes())
