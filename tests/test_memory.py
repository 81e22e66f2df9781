"""`--memory` is honest: on its worst image, a command takes about what it asked the budget for."""

import numpy as np
import pytest

from tests.commands import save
from tests.peaks import memory_of, worst_image

pytestmark = pytest.mark.usefixtures("here")
LABELS = "--per-label --foreground nonzero"


def run_on(command, image):
    is_wide = image.dtype == np.int32
    path = save(f"{image.size}.tif" if is_wide else f"{image.size}.png", image)
    side = [] if "--foreground" in command else ["--foreground", "light"]
    return memory_of(*command.split(), *side, path)


def grows_by(command, name, side):
    """The estimate and the peak for each further pixel, which leaves out what is fixed."""
    # The first run loads the loops.
    _, small, large = (run_on(command, worst_image(name, each)) for each in (20, side, 2 * side))
    return [(more - less) / (3 * side * side) for less, more in zip(small, large, strict=True)]


@pytest.mark.parametrize(
    ("command", "name", "side"),
    [
        ("measure", "row", 500),
        ("label --conn 4 --preview look", "checkerboard", 300),
        ("label --conn 4 --min-size 2", "checkerboard", 300),
        ("clean --min-size 2 --max-hole 3 --preview look", "checkerboard", 300),
        ("segment --conn 4", "checkerboard", 500),
        ("segment --max-hole 3", "checkerboard", 300),
        ("segment --preview look", "row", 300),
        ("segment --even-odd", "checkerboard", 300),
        ("segment --instances", "checkerboard", 500),
        ("segment --instances --close-gaps 1", "row", 300),
        ("objects --format jsonl", "dots", 60),
        ("objects --holes --format jsonl", "checkerboard", 50),
        (f"objects {LABELS} --format jsonl", "distinct labels", 36),
        (f"measure {LABELS}", "distinct labels", 100),
        (f"label {LABELS}", "distinct labels", 100),
        (f"clean {LABELS} --keep-largest 2", "distinct labels", 100),
        (f"clean {LABELS} --max-hole all", "label checkerboard", 150),
        (f"segment {LABELS}", "label checkerboard", 150),
        (f"segment {LABELS} --close-gaps 1", "label noise", 150),
        (f"segment {LABELS} --close-gaps 2", "label noise", 150),
    ],
)
def test_the_estimate_covers_the_peak_and_little_more(command, name, side, monkeypatch):
    # Tracing is slow for text, so the tables are short, and so are the parts that they are made in.
    monkeypatch.setattr("gpucurve.batch.rows._LINES_AT_A_TIME", 50)
    monkeypatch.setattr("gpucurve.batch.results.ROWS_AT_A_TIME", 50)
    estimate, peak = grows_by(command, name, side)
    assert peak <= estimate <= 2.5 * peak


def test_nested_labels_take_memory_in_proportion_to_the_pixels():
    assert run_on(f"segment {LABELS}", worst_image("rings", 2000)).peak < 300 * 2**20
