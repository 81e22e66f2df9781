"""Draw the README's pictures: results on real files, and the measured ratios."""

import argparse
import json
import re
import shlex
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import runs
from PIL import Image

ROOT = Path(__file__).parents[1]
BLUE = "#0072b2"
# Each bar spans every row whose name matches: all families, forms and sizes that were measured.
CHARTED = {
    **{
        f"gpucurve {command}": rf"{command}( --min-size \d+)?, \d{{3,}}×\d+² "
        for command in ("euler", "segment", "measure", "compare", "objects", "label", "clean")
    },
    "commands on .nii.gz volumes": r".*\.nii\.gz$",
    **{
        f"{function}()": rf"{function}( without Numba)?, (?!one call)[^,]+, \d+²$"
        for function in (
            "euler_number",
            "segment",
            "measure",
            "compare",
            "objects",
            "label",
            "clean",
        )
    },
    "functions on volumes": r"(label|clean|segment|measure_volume), [^,]+, (\d+³|3-D)$",
    "one call on one small image": r"\w+, one call an image",
}


def draw_results(pictures: Path, panels: list[list[str]]) -> None:
    """Each file above the preview that its command writes."""
    size = (2.8 * len(panels), 5.8)
    figure, axes = plt.subplots(2, len(panels), figsize=size, layout="tight", squeeze=False)
    for (title, file, command), (above, below) in zip(panels, axes.T, strict=True):
        with tempfile.TemporaryDirectory() as scratch:
            outputs, previews = Path(scratch, "outputs"), Path(scratch, "previews")
            runs.call(
                *runs.GPUCURVE, *shlex.split(command), file, "-o", outputs, "--preview", previews
            )
            (preview,) = previews.iterdir()
            for panel, path in ((above, file), (below, preview)):
                panel.imshow(Image.open(path).convert("RGBA"))
                panel.set(xticks=[], yticks=[])
        above.set_title(title, fontsize=10)
        below.set_xlabel(command.replace(" --", "\n--"), fontsize=9, family="monospace")
    figure.savefig(pictures / "results.png", dpi=100)


def draw_chart(pictures: Path, results: list[Path]) -> None:
    rows = [row for path in results for row in json.loads(path.read_text())["rows"]]
    spans = {}
    for label, pattern in CHARTED.items():
        if ratios := [row["ratio"] for row in rows if re.match(pattern, row["name"])]:
            spans[label] = sorted(ratios)
    figure, axes = plt.subplots(figsize=(8, 0.9 + 0.3 * len(spans)), layout="tight")
    for place, ratios in enumerate(spans.values()):
        axes.plot(ratios, [place] * len(ratios), "o-", color=BLUE, markersize=4)
        text = f"{ratios[0]:.1f} to {ratios[-1]:.1f}×" if len(ratios) > 1 else f"{ratios[0]:.1f}×"
        axes.text(ratios[-1] * 1.1, place, text, verticalalignment="center", fontsize=9)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_yticks(range(len(spans)), list(spans))
    axes.invert_yaxis()
    axes.margins(x=0.25)
    axes.set_xlabel("times as fast as the fastest peer, on the CPU; a dot for each input")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(pictures / "speed.png", dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="*", type=Path, help="JSON of commands.py, functions.py")
    parser.add_argument(
        "--panel",
        nargs=3,
        action="append",
        metavar=("TITLE", "FILE", "COMMAND"),
        help="a column of results.png, as in: Cells membranes.png 'segment --instances'",
    )
    parser.add_argument("--into", type=Path, default=ROOT / "docs" / "pictures")
    options = parser.parse_args()
    if options.panel:
        draw_results(options.into, options.panel)
    if options.results:
        draw_chart(options.into, options.results)


if __name__ == "__main__":
    main()
