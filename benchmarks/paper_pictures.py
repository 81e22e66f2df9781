"""Draw the pictures of docs/papers.md from the product's own output.

python benchmarks/paper_pictures.py
"""

from itertools import islice
from pathlib import Path

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from PIL import Image

import gpucurve
from gpucurve.curves import KINDS, generate
from gpucurve.discovery import discover
from gpucurve.networks import ColoringNetwork, RayNetwork, coloring_outside

PICTURES = Path(__file__).parent.parent / "docs" / "pictures"
# Blank, marked, curve.
COLOURS = ListedColormap(["#f2f2f2", "#6baed6", "#202020"])
BLANK = np.zeros((1, 1), bool)


def panels(rows, columns, height):
    figure = Figure(figsize=(8, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def show(axes, title, curve=BLANK, marked=BLANK):
    axes.imshow(np.where(curve, 2, marked), cmap=COLOURS, vmin=0, vmax=2, interpolation="nearest")
    axes.set_title(title, fontsize=9)
    axes.set_axis_off()


def families():
    figure, grid = panels(2, 2 * len(KINDS), 2.4)
    for kind, block in zip(KINDS, np.hsplit(grid, len(KINDS)), strict=True):
        for axes, curve, inside in zip(block.flat, *generate(kind, block.size, 42), strict=True):
            show(axes, kind if axes in block[0] else "", curve, inside)
    return figure


def ray():
    curves = generate("spiral", 1, 42).curves
    layers = RayNetwork.for_curves(curves).activations(curves)
    figure, (row,) = panels(1, 4, 2.2)
    show(row[0], "input", curves[0])
    show(row[1], "layer 1: vertical edges", marked=layers.edges[0])
    show(row[2], "layer 2: edges to the right")
    row[2].imshow(layers.hinges[1, 0], cmap="Blues", interpolation="nearest")
    show(row[3], "layer 3: odd is inside", curves[0], layers.output[0])
    return figure


def coloring():
    curves = generate("maze", 1, 42).curves
    figure, (row,) = panels(1, 5, 1.8)
    for axes, step in zip(row, (0, 5, 15, 25), strict=False):
        layers = next(islice(ColoringNetwork().activations(curves), step, None))
        show(axes, f"step {step}", curves[0], layers.outside[0])
    show(row[-1], "fixed point", curves[0], coloring_outside(curves)[0])
    return figure


def quads():
    curves, inside = generate("polar", 1, 16)
    image = curves[0] | (inside[0] & (np.indices((16, 16)).sum(axis=0) % 6 < 2))
    figure = Figure(figsize=(8, 2), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=[1, 3])
    show(left.subplots(), f"E = {gpucurve.euler_number(image)}", image)
    counts = gpucurve.bit_quads(image)
    for index, axes in enumerate(right.subplots(2, 8).flat):
        pattern = np.unpackbits(np.uint8(index))[4:].reshape(2, 2)
        show(axes, f"{index:04b}: {counts[index]}", pattern)
    return figure


def discovery():
    figure, (row,) = panels(1, 2, 2.2)
    for axes, conn in zip(row, (4, 8), strict=True):
        found = discover(conn)
        axes.bar(found.patterns, found.weights, color=COLOURS(1))
        axes.set_title(f"conn {conn}: {found.formula}", fontsize=9)
        axes.tick_params(labelsize=8)
        axes.tick_params("x", rotation=90)
    return figure


def octos():
    figure, (row,) = panels(1, 2, 3.2)
    for axes, conn in zip(row, (6, 26), strict=True):
        weights = discover(conn).rounded[:-1].reshape(16, 16)
        shades = axes.imshow(weights, cmap="RdBu", vmin=-2, vmax=2)
        axes.set(title=f"conn {conn}", xlabel="second slice's quad", ylabel="first slice's quad")
        axes.set(xticks=range(0, 16, 4), yticks=range(0, 16, 4))
    figure.colorbar(shades, ax=row, ticks=range(-2, 3), label="weight")
    return figure


def main():
    PICTURES.mkdir(exist_ok=True)
    for draw in (families, ray, coloring, quads, discovery, octos):
        path = PICTURES / f"papers-{draw.__name__}.png"
        draw().savefig(path, dpi=100)
        Image.open(path).convert("RGB").quantize(64).save(path, optimize=True)


if __name__ == "__main__":
    main()
