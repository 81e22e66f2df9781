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
from gpucurve.batch.sink import PREVIEW, Sink
from gpucurve.commands.compare.rows import MATCH_COLUMNS, Compare, match_rows
from gpucurve.commands.compare.summary import OVER_CASES, OVER_LABELS, ScoreSummary
from gpucurve.commands.shared import options
from gpucurve.commands.shared.inputs import Inputs, reads_images
from gpucurve.commands.shared.partners import is_one_item, series_of_pairs
from gpucurve.commands.shared.running import run, widest_path
from gpucurve.commands.shared.tables import formatter_for, open_table
from gpucurve.commands.shared.writing import among_inputs, as_folder, made
from gpucurve.core.errors import OptionError
from gpucurve.files.finding import Group, identity
from gpucurve.files.naming import Naming
from gpucurve.files.pairing import Side, pair_by_name, pair_in_order
from gpucurve.files.targets import refusals
from gpucurve.operations.scores.options import SCORES, Scoring
from gpucurve.reading.options import FOREGROUNDS
from gpucurve.reading.questions import Question
from gpucurve.sources.file_source import FileSource
from gpucurve.sources.label_matching import Names, Values
from gpucurve.sources.paired import Paired

Writer = Callable[[Iterable[Row]], object]
# Each group's values, or its colours as "#rrggbb".
NamedGroups = dict[str, list[int | str]]
CLASSES_OR_OBJECTS = Question(
    "it is a label map ({values}), whose values may be classes or numbered objects",
    "pass --per-label for classes, --instances for objects, or --merge-labels for one mask",
    "--per-label",
)


def _parse_groups(ctx: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    groups: NamedGroups = {}
    for text in texts:
        name, _, values = text.partition("=")
        # A spreadsheet would take some other names for numbers or formulas.
        if not name[:1].isalpha() or name in (*groups, OVER_CASES, OVER_LABELS):
            raise click.BadParameter(
                f"{text!r} needs a name of its own, as in core=1,3, that starts with a letter and "
                f"is not {OVER_CASES} or {OVER_LABELS}"
            )
        numbers = [0]
        with suppress(ValueError):
            labels = map(str.strip, values.split(","))
            groups[name] = [each if each[:1] == "#" else int(each) for each in labels]
            numbers = _numbers(groups[name])
        if 0 in numbers:
            raise click.BadParameter(f"{text!r} needs labels other than 0, as in {name}=1,3")
    return groups or None


def _numbers(labels: list[int | str]) -> list[int]:
    return [int(each[1:], 16) if isinstance(each, str) else each for each in labels]


def _parse_penalty(text: str) -> float | str:
    with suppress(ValueError):
        return float(text)
    return text


@click.command()
@click.argument("predicted", type=options.INPUT)
@click.argument("truth", type=options.INPUT)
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
    type=_parse_penalty,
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
@click.option(
    "--matches", "matches_file", type=options.OUTPUT_FILE, help="List each instance in this file."
)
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
@click.option(
    "--truth-foreground",
    type=click.Choice(FOREGROUNDS),
    help="Read the truths so, and leave --foreground and a mask's --label to the predictions.",
)
@options.dataset_of("truth", "a truth's file, if not that of --dataset")
@options.report_file
@click.option(
    "--summary",
    "summary_file",
    type=options.OUTPUT_FILE,
    help="Write each score's mean and standard deviation to this file.",
)
@click.option(
    "--preview",
    type=options.OUTPUT_FOLDER,
    help="Draw each pair into this folder, with what is unmatched marked.",
)
@reads_images
def compare(
    inputs: Inputs,
    predicted: str,
    truth: str,
    conn: int | None,
    scores: tuple[str, ...],
    instances: bool,
    iou: float | None,
    matches_file: str | None,
    groups: NamedGroups | None,
    pair: str,
    predicted_suffix: str,
    truth_suffix: str,
    truth_foreground: str | None,
    truth_dataset: str | None,
    summary_file: str | None,
    preview: str | None,
    **scoring: Any,
) -> int:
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
    if groups and inputs.merge_labels:
        raise OptionError("{group} needs the labels that {merge_labels} would merge; leave one out")
    if groups and inputs.threshold is not None:
        raise OptionError(
            "{group} needs a prediction of labels; beside {threshold}, "
            "name the truth's region with a repeated {label}"
        )
    _require_own_places(inputs.report_file, summary_file, matches_file)
    their_dataset = truth_dataset or inputs.dataset
    # A model's .npy files are volumes if their truths are, and so are its few planes of floats.
    inputs = inputs.by_headers([truth], their_dataset)
    inputs = inputs.by_headers([predicted], inputs.dataset, "f", inputs.channel is not None)
    per_label, has_labels = inputs.per_label, inputs.per_label or bool(groups)
    inputs = replace(inputs, paths=[predicted, truth], per_label=has_labels)
    how = Scoring.checked(
        inputs.conn(conn),
        inputs.ndim,
        scores=",".join(scores) or (),
        iou=0.5 if instances and iou is None else iou,
        per_label=per_label,
        groups={name: _numbers(each) for name, each in groups.items()} if groups else None,
        **scoring,
    )
    source = _source(inputs, instances, truth_foreground, truth_dataset, groups)

    skipped = [preview] if preview else []
    our_side = replace(inputs, paths=[predicted], skip=[truth, *skipped], takes_channels=True)
    their_side = replace(inputs, paths=[truth], skip=[predicted, *skipped], dataset=their_dataset)
    our_walk, their_walk = our_side.walked, their_side.walked
    has_headers = our_side.has_headers or their_side.has_headers
    has_unit = inputs.spacing is not None or (has_headers and bool(how.distances))
    ours = Side.of(our_walk, our_side.stem_of, predicted_suffix, "predicted_suffix")
    theirs = Side.of(their_walk, their_side.stem_of, truth_suffix, "truth_suffix")
    in_order = pair == "order" or (is_one_item(predicted, ours) and is_one_item(truth, theirs))
    matches = pair_in_order(ours, theirs) if in_order else pair_by_name(ours, theirs)

    # Files that a suffix leaves out must not be replaced either.
    found = [group for group in our_walk + their_walk if group.names]
    found += (group for each in inputs.partners.values() for group in each)
    sink, refused, widths = None, {}, {"truth": widest_path(theirs.groups)}
    with ExitStack() as closing:
        if preview is not None:
            sink = _preview_sink(preview, inputs, our_walk + their_walk, how.conn)
            closing.enter_context(made([sink.folder]))
            refused = refusals(ours.groups, [sink.folder], sink.naming.outputs, {}, found)
            widths["output"] = len(sink.folder) + widest_path(ours.groups)
        series = series_of_pairs(matches, ours, theirs, refused)
        if inputs.partners:
            series = inputs.partnered(series, ours.groups, predicted_suffix)
        shown = our_side.shown._replace(unit=has_unit, label=has_labels)
        knows_labels = not (
            inputs.finds_volumes or "nonzero" in (inputs.foreground, truth_foreground)
        )
        operation = Compare(how, shown, bool(sink), matches_file is not None, knows_labels)
        job = Job(source, operation, sink)
        ignores, cuts = bool(set(inputs.ignore) - {"none"}), inputs.threshold is not None
        means = ScoreSummary(how, job.columns, ignores, bool(inputs.labels), cuts)

        def table(path: str | None, flag: str, names: tuple[str, ...]) -> Writer | None:
            if path is None:
                return None
            file = closing.enter_context(open_table(path, found, inputs.overwrite, flag))
            formatter = formatter_for(file, path, inputs.format_name, names, widths)
            file.write(formatter.heading())
            return lambda rows: file.write(formatter.lines(rows))

        first = ("file", "truth", "label") if has_labels else ("file", "truth")
        write_matches = table(matches_file, "--matches", first + MATCH_COLUMNS)

        def watch(rows: list[Row]) -> None:
            means.add(rows)
            if write_matches:
                write_matches(match_rows(rows, job.columns, first))

        write_summary = table(summary_file, "--summary", means.columns)
        is_watched = not inputs.quiet or inputs.ignore or write_summary or write_matches
        summary = run(
            inputs, job, series, read=found, widths=widths, watch=watch if is_watched else None
        )
        if write_summary:
            write_summary(means.rows())
    if means.alarm or not inputs.quiet:
        for line in means.lines():
            click.echo(line, err=True)
    return 1 if means.alarm else summary.status


def _require_own_places(report_file: str | None, *others: str | None) -> None:
    places = [os.path.realpath(path) for path in (report_file or "-", *others) if path]
    if len(set(places)) < len(places):
        raise OptionError(
            "{summary} and {matches} each need a place of their own, other than that of the rows"
        )


def _preview_sink(path: str, inputs: Inputs, walked: list[Group], conn: int) -> Sink:
    """The pictures are the job's outputs, so a sink guards them."""
    folder = as_folder(path, "--preview takes")
    if identity(folder) in map(identity, inputs.paths):
        raise click.UsageError("--preview needs a folder other than PREDICTED and TRUTH")
    return Sink(
        folder=folder,
        naming=Naming(inputs.finds_volumes, may_need_tiff=False, ending=".png"),
        kind=PREVIEW,
        command="compare",
        options=f"conn={conn}",
        columns=("conn",),
        overwrite=inputs.overwrite,
        among_inputs=among_inputs([folder], walked),
    )


def _source(
    inputs: Inputs,
    instances: bool,
    truth_foreground: str | None,
    truth_dataset: str | None,
    groups: NamedGroups | None,
) -> Source[Items]:
    """--threshold is for a model's output. Beside it, --label is for the truth alone."""
    asks: Any = "each" if instances else CLASSES_OR_OBJECTS
    labels = inputs.labels if inputs.threshold is None else ()
    tolerance = inputs.tolerance if labels else None
    files = partial(inputs.files, label_maps=asks, for_instances=instances)

    def side(foreground: str, **reading: Any) -> FileSource:
        if instances and foreground == "nonzero" and not inputs.merge_labels:
            # Each value that is not 0 is an instance, whatever the file looks like.
            reading["per_label"] = True
        return files(foreground=foreground, **reading)

    ours = side(inputs.foreground, labels=labels, tolerance=tolerance)
    if truth_foreground and labels and not inputs.per_label:
        theirs = side(truth_foreground, threshold=None, labels=(), tolerance=None)
    else:
        theirs = side(truth_foreground or inputs.foreground, threshold=None)
    # Within one file, a name that both sides shared would score an array against itself.
    shares = truth_dataset is None and len(set(map(identity, inputs.paths))) > 1
    theirs = theirs.as_partner("truth", inputs.dataset if shares else truth_dataset, shares)
    selection = ours.selection._replace(shares_dataset=shares)
    wanted = ours.wanted
    if not inputs.per_label and inputs.ignore != ("none",):
        void = inputs.ignore if inputs.threshold is None else ()
        wanted = replace(wanted, options=replace(wanted.options, ignore=()), truths_void=void)
    ours = replace(ours, wanted=wanted, role="prediction", selection=selection)
    named = (*labels, *(label for group in (groups or {}).values() for label in group))
    names = _names_in(named, groups) if inputs.per_label or not instances else Names.NONE
    return inputs.source(Paired(ours, theirs, "truth", names=names, sought=named))


def _names_in(named: Values, groups: NamedGroups | None) -> Names:
    if any(isinstance(label, str) for label in named):
        return Names.COLOURS if groups else Names.EITHER
    return Names.NUMBERS if named else Names.EITHER
