"""Draw the README's picture of `rasterize` and `outlines`, from shapes that are made here."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap

import gpucurve

SIDE = 44
# From Okabe and Ito's palette for colour-blind eyes.
COLOURS = ["#ffffff", "#0072b2", "#e69f00", "#009e73", "#cc79a7"]


def blob(x: float, y: float, radius: float, corners: int, seed: int) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False) + seed
    reach = radius * np.random.default_rng(seed).uniform(0.85, 1.15, corners)
    return np.stack([x + reach * np.cos(angles), y + reach * np.sin(angles)], axis=1)


def draw_rings(axes: plt.Axes, shapes: list, marker: str) -> None:
    for colour, polygons in zip(COLOURS[1:], shapes, strict=True):
        for ring in (ring for polygon in polygons for ring in polygon):
            axes.plot(*np.vstack([ring, ring[:1]]).T, color=colour, marker=marker, linewidth=1.4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--into", type=Path, default=Path(__file__).parents[1] / "docs/pictures")
    shapes = [
        [[blob(16, 17, 13.5, 11, 1), blob(16, 17, 8, 8, 2)]],
        [[blob(16, 17, 3.5, 5, 3)]],
        [[blob(31, 32, 10, 9, 4), blob(34, 29, 2.6, 4, 5), blob(30, 36, 3, 5, 6)]],
        [[blob(37, 9, 5, 6, 7)]],
    ]
    labels = gpucurve.rasterize(shapes, (SIDE, SIDE))
    traced = gpucurve.outlines_labels(labels)
    assert (gpucurve.rasterize(traced.polygons, labels.shape, traced.label) == labels).all()

    figure, panels = plt.subplots(1, 3, figsize=(11, 3.4), gridspec_kw={"wspace": 0.42})
    draw_rings(panels[0], shapes, ".")
    draw_rings(panels[2], [traced.polygons[each] for each in np.argsort(traced.label)], "")
    titles = ("COCO, labelme, GeoJSON, YOLO", "A label map", "GeoJSON, COCO, YOLO: holes kept")
    for axes, title, alpha in zip(panels, titles, (0, 1, 0.15), strict=True):
        axes.imshow(labels, ListedColormap(COLOURS), alpha=alpha, extent=(0, SIDE, SIDE, 0))
        axes.set(xticks=[], yticks=[])
        axes.set_title(title, fontsize=10)
    for axes, command in zip(panels, ("rasterize", "outline"), strict=False):
        arrow = {"arrowstyle": "-|>", "color": "black"}
        axes.annotate("", (1.38, 0.48), (1.04, 0.48), "axes fraction", arrowprops=arrow)
        axes.text(1.21, 0.52, command, ha="center", family="monospace", transform=axes.transAxes)
    figure.savefig(parser.parse_args().into / "polygons.png", dpi=100, bbox_inches="tight")


if __name__ == "__main__":
    main()
