"""Whether a GPU's answer for its first decoded files is the CPU's."""

from collections.abc import Sequence
from itertools import islice

import imagecodecs
import numpy as np

from gpucurve.batch.job import Answer
from gpucurve.batch.results import Output

CHECKED_FILES = 2


def answers_agree(answer: Answer, expected: Answer, columns: Sequence[str]) -> bool:
    """`expected` is for the first `CHECKED_FILES` alone. Masks, rows and outputs all count."""
    assert answer.readings is not None
    if answer.readings[:CHECKED_FILES] != expected.readings or answer.proof != expected.proof:
        return False
    ours, theirs = answer.results, expected.results
    if ours is None or theirs is None:
        return True
    if theirs.owners is None:
        same_rows = list(islice(ours.one_row_each(columns), theirs.items)) == list(
            theirs.one_row_each(columns)
        )
    else:
        pairs = zip(ours.rows_by_item(columns), theirs.rows_by_item(columns), strict=False)
        same_rows = all(list(one) == list(other) for one, other in pairs)
    return same_rows and all(map(_show_the_same, ours.outputs, theirs.outputs))


def _show_the_same(one: Output, other: Output) -> bool:
    try:
        return np.array_equal(*(imagecodecs.imread(each.encode({})[0][1]) for each in (one, other)))
    except (ValueError, RuntimeError):  # The stream is damaged.
        return False
