"""Draw the README's pictures: the examples with their masks, and a chart of measured ratios."""

import argparse
import json
import tempfile
from pathlib import Path

import folders
import matplotlib.pyplot as plt
from PIL import Image

ROOT = Path(__file__).parents[1]
PICTURES = ROOT / "docs" / "pictures"
CHARTED = {
    "segment, 5000×1024² blobs, Pillow": "gpucurve segment, 5,000 PNGs of 1024²",
    "euler, 5000×1024² blobs, Pillow": "gpucurve euler, 5,000 PNGs of 1024²",
    "segment, 30000×256² blobs, Pillow": "gpucurve segment, 30,000 PNGs of 256²",
    "euler, 30000×256² blobs, Pillow": "gpucurve euler, 30,000 PNGs of 256²",
    "segment, blobs, 1024×1024": "segment(), blobs of 1024²",
    "segment, mazes, 1024×1024": "segment(), mazes of 1024²",
    "euler_number, blobs, 1024×1024": "euler_number(), blobs of 1024²",
    "measure, blobs, 1024×1024": "measure(), blobs of 1024²",
}


def draw_examples() -> None:
    inputs = sorted((ROOT / "examples").glob("*.png"))
    figure, axes = plt.subplots(2, len(inputs), figsize=(1.6 * len(inputs), 3.4), layout="tight")
    with tempfile.TemporaryDirectory() as masks:
        folders.run(*folders.GPUCURVE, "segment", ROOT / "examples", "-o", masks)
        for path, (above, below) in zip(inputs, axes.T, strict=True):
            above.set_title(path.name, fontsize=9)
            for panel, file in ((above, path), (below, Path(masks, path.name))):
                panel.imshow(Image.open(file).convert("L"), cmap="gray", interpolation="nearest")
                panel.set(xticks=[], yticks=[])
    axes[0, 0].set_ylabel("input")
    axes[1, 0].set_ylabel("output")
    figure.savefig(PICTURES / "examples.png", dpi=100)


def draw_chart(results: list[Path]) -> None:
    rows = [row for path in results for row in json.loads(path.read_text())["rows"]]
    # Where a load is also timed against slower peers, the fastest counts.
    ratios = {
        label: min(found)
        for name, label in CHARTED.items()
        if (found := [row["ratio"] for row in rows if row["name"] == name])
    }
    figure, axes = plt.subplots(figsize=(8, 0.9 + 0.3 * len(ratios)), layout="tight")
    axes.bar_label(axes.barh(list(ratios), list(ratios.values()), color="#0072b2"), fmt=" %.1f×")
    axes.axvline(1, color="black", linewidth=1)
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.set_xlabel("times as fast as the fastest peer, on the CPU")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(PICTURES / "speed.png", dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "results", nargs="*", type=Path, help="JSON of commands.py and functions.py"
    )
    results = parser.parse_args().results
    draw_examples()
    if results:
        draw_chart(results)


if __name__ == "__main__":
    main()
