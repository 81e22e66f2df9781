import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import click

from gpucurve.batch.entries import Row
from gpucurve.batch.items import Items
from gpucurve.batch.job import Job, Source
from gpucurve.commands.compare.previews import preview_sink
from gpucurve.commands.compare.rows import MATCH_COLUMNS, Compare, match_rows
from gpucurve.commands.compare.summary import OVER_CASES, OVER_LABELS, ScoreSummary
from gpucurve.commands.shared import options
from gpucurve.commands.shared.inputs import Inputs
from gpucurve.commands.shared.options import Common
from gpucurve.commands.shared.partners import is_one_item, series_of_pairs
from gpucurve.commands.shared.running import CannotRun, exit_with, run_job, widest_path
from gpucurve.commands.shared.tables import formatter_for, open_table
from gpucurve.commands.shared.writing import made
from gpucurve.core.errors import OptionError
from gpucurve.files.pairing import Side, pair_by_name, pair_in_order
from gpucurve.files.targets import refusals
from gpucurve.files.volumes import holds_only_volumes
from gpucurve.operations.scores.options import SCORES, Groups, Scoring
from gpucurve.reading import questions
from gpucurve.sources.paired import Paired

Writer = Callable[[Iterable[Row]], object]
_TABLE = click.Path(dir_okay=False, readable=False)


def _parse_groups(ctx: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    groups: dict[str, list[int]] = {}
    for text in texts:
        name, _, values = text.partition("=")
        # A spreadsheet would take some other names for numbers or formulas.
        if not name[:1].isalpha() or name in (*groups, OVER_CASES, OVER_LABELS):
            raise click.BadParameter(
                f"{text!r} needs a name of its own, as in core=1,3, that starts with a letter and "
                f"is not {OVER_CASES} or {OVER_LABELS}"
            )
        groups[name] = [0]
        with suppress(ValueError):
            labels = map(str.strip, values.split(","))
            groups[name] = [int(each[1:], 16) if each[:1] == "#" else int(each) for each in labels]
        if 0 in groups[name]:
            raise click.BadParameter(f"{text!r} needs labels other than 0, as in {name}=1,3")
    return groups or None


def _parse_penalty(ctx: click.Context, option: click.Parameter, text: str) -> float | str:
    with suppress(ValueError):
        return float(text)
    return text


@click.command()
@click.argument("predicted", type=click.Path(readable=False), callback=options.require_present)
@click.argument("truth", type=click.Path(readable=False), callback=options.require_present)
@options.any_conn
@click.option(
    "--scores",
    metavar="NAMES",
    multiple=True,
    help=f"Also these, with commas between them: {', '.join(SCORES)}, or all.",
)
@click.option(
    "--penalty",
    metavar="D|none",
    default="diagonal",
    callback=_parse_penalty,
    help="The distances where just one side is empty.",
)
@click.option(
    "--nsd-distance",
    type=float,
    metavar="D",
    default=1.0,
    help="How near a boundary counts for nsd, in the spacing's unit.",
)
@click.option("--instances", is_flag=True, help="Match numbered objects, or connected parts.")
@click.option("--iou", type=float, metavar="T", help="The least IoU of a match. By default, 0.5.")
@click.option("--matches", "matches_file", type=_TABLE, help="List each instance in this file.")
@click.option(
    "--group",
    "groups",
    metavar="NAME=1,3",
    multiple=True,
    callback=_parse_groups,
    help="Give this union of labels a row, beside any of --per-label. May be repeated.",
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
    type=_TABLE,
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
    instances: bool,
    iou: float | None,
    matches_file: str | None,
    groups: Groups | None,
    pair: str,
    predicted_suffix: str,
    truth_suffix: str,
    summary_file: str | None,
    preview: str | None,
    **scoring: Any,
) -> None:
    """Score predictions: overlap, distances, topology and instances.

    PREDICTED and TRUTH are two folders or two files. Soft masks are cut at a half, and
    --threshold applies to PREDICTED alone.

    \b
      gpucurve compare predictions/ labels/ --scores matching,cldice,hd95
      gpucurve compare predictions/ labels/ --per-label --summary table.csv
      gpucurve compare predictions/ nuclei/ --instances --matches objects.csv
    """
    if not instances and (iou is not None or matches_file is not None):
        raise OptionError("{iou} and {matches} need {instances}")
    if groups and common.merge_labels:
        raise OptionError("{group} needs the labels that {merge_labels} would merge; leave one out")
    _require_own_places(common.report_file, summary_file, matches_file)
    # A model's .npy files are volumes if their truths are.
    in_3d = common.in_3d or holds_only_volumes([truth]) or holds_only_volumes([predicted])
    has_labels = common.per_label or bool(groups)
    inputs = Inputs.of(replace(common, in_3d=in_3d, per_label=has_labels), [predicted, truth])
    try:
        how = Scoring.checked(
            inputs.conn(conn),
            inputs.ndim,
            scores=",".join(scores) or (),
            iou=0.5 if instances and iou is None else iou,
            per_label=common.per_label,
            groups=groups,
            **scoring,
        )
    except ImportError as error:
        raise CannotRun(str(error)) from error
    source = _source(inputs, instances)
    has_unit = common.spacing is not None or (in_3d and bool(how.distances))

    skipped = [preview] if preview else []
    our_walk = Inputs(inputs.common, [predicted]).walk([truth, *skipped])
    their_walk = Inputs(inputs.common, [truth]).walk([predicted, *skipped])
    ours = Side.of(our_walk, inputs.stem_of, predicted_suffix, "predicted_suffix")
    theirs = Side.of(their_walk, inputs.stem_of, truth_suffix, "truth_suffix")
    in_order = pair == "order" or (is_one_item(predicted, ours) and is_one_item(truth, theirs))
    matches = pair_in_order(ours, theirs) if in_order else pair_by_name(ours, theirs)

    # Files that a suffix leaves out must not be replaced either.
    found = inputs.with_partners([group for group in our_walk + their_walk if group.names])
    sink, refused, widths = None, {}, {"truth": widest_path(theirs.groups)}
    with ExitStack() as closing:
        if preview is not None:
            sink = preview_sink(preview, inputs, our_walk + their_walk, how.conn)
            closing.enter_context(made([sink.folder]))
            refused = refusals(ours.groups, [sink.folder], sink.naming.outputs, {}, found)
            widths["output"] = len(sink.folder) + widest_path(ours.groups)
        series = inputs.partnered(series_of_pairs(matches, ours, theirs, refused), ours)
        shown = inputs.shown._replace(unit=has_unit, label=has_labels)
        job = Job(source, Compare(how, shown, bool(sink), matches_file is not None), sink)
        means = ScoreSummary(how, job.columns, bool(set(common.ignore) - {"none"}))

        def table(path: str | None, flag: str, names: tuple[str, ...]) -> Writer | None:
            if path is None:
                return None
            file = closing.enter_context(open_table(path, found, common.overwrite, flag))
            formatter = formatter_for(file, path, common.format_name, names, widths)
            file.write(formatter.heading())
            return lambda rows: file.write(formatter.lines(rows))

        first = ("file", "truth", "label") if has_labels else ("file", "truth")
        write_matches = table(matches_file, "--matches", first + MATCH_COLUMNS)

        def watch(rows: list[Row]) -> None:
            means.add(rows)
            if write_matches:
                write_matches(match_rows(rows, job.columns, first))

        write_summary = table(summary_file, "--summary", means.columns)
        is_watched = not common.quiet or common.ignore or write_summary or write_matches
        summary = run_job(
            job, common, found, series, widths=widths, watch=watch if is_watched else None
        )
        if write_summary:
            write_summary(means.rows())
    if means.alarm or not common.quiet:
        for line in means.lines():
            click.echo(line, err=True)
    exit_with(summary, also_failed=bool(means.alarm))


def _require_own_places(report_file: str | None, *others: str | None) -> None:
    places = [os.path.realpath(path) for path in (report_file or "-", *others) if path]
    if len(set(places)) < len(places):
        raise OptionError(
            "{summary} and {matches} each need a place of their own, other than that of the rows"
        )


def _source(inputs: Inputs, instances: bool) -> Source[Items]:
    """--threshold is for a model's output. Beside it, --label is for the truth alone."""
    common = inputs.common
    asks: Any = "each" if instances else questions.CLASSES_OR_OBJECTS
    labels = common.labels if common.threshold is None else ()
    tolerance = common.tolerance if labels else None
    files = partial(inputs.files, label_maps=asks, for_instances=instances)
    ours, theirs = files(labels=labels, tolerance=tolerance), files(threshold=None)
    pairs = Paired(replace(ours, role="prediction"), replace(theirs, role="partner"), "truth")
    return inputs.source(pairs)
