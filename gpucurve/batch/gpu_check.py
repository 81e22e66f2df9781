"""No GPU is trusted unchecked: the CPU repeats some of its work as a run goes."""

import dataclasses
import math
import random
from collections.abc import Hashable, Mapping
from time import perf_counter
from typing import Any

import numpy as np

from gpucurve.batch.devices import Device
from gpucurve.batch.job import Answer, Data, Load, Operation, compute
from gpucurve.core.errors import ImageError, RunError

# Once a kind of load is trusted, one item in so many is checked, within this share of the time.
SPOT_CHECK_ITEMS, SPOT_CHECK_SHARE = 100, 0.1
# A GPU's roots, powers and angles may differ from the CPU's in their last bits.
TOLERANCE = 1e-9


class GpuFault(RunError):
    """The GPU has failed. What it gave before is not in doubt."""


class GpuMismatch(GpuFault):
    """The GPU has given a wrong result, so all that it gave is in doubt."""


class GpuCheck:
    """For one GPU, as one thread uses it."""

    def __init__(self) -> None:
        # For each kind that has agreed on an item that is not blank: the seconds of a check.
        self._trusted: dict[Hashable, float] = {}
        self._unchecked, self._started, self._spent = 0, perf_counter(), 0.0

    def first_wrong(
        self, operation: Operation[Data], load: Load[Data], answer: Answer, cpu: Device
    ) -> int | None:
        """The place in the load of an item for which the CPU gives something else, if any."""
        kind = load.kind, answer.originals[0].reading if answer.originals else None
        count, is_trusted = len(answer.which), kind in self._trusted
        if is_trusted:
            due, self._unchecked = divmod(self._unchecked + count, SPOT_CHECK_ITEMS)
            items = random.sample(range(count), min(due, count))
        else:
            # A fault in the order of blocks or of memory spares the first item of a batch.
            items = [count - 1, *range(count - 1)]
        for checked, item in enumerate(items):
            started = perf_counter()
            if is_trusted and not self._has_time_for(kind):
                break
            if not is_trusted and kind in self._trusted and checked > 1:
                break
            place = answer.which[item]
            try:
                expected = list(compute(operation, load.part(slice(place, place + 1)), cpu, True))
            except MemoryError:
                continue
            except ImageError:
                return place
            names = (*operation.columns, *operation.notes)
            if not expected or not _same(_item(answer, item, names), _item(expected[0], 0, names)):
                return place
            if is_trusted:
                self._spent += perf_counter() - started
            if expected[0].content.has_shapes:
                self._trusted[kind] = perf_counter() - started
        return None

    def _has_time_for(self, kind: Hashable) -> bool:
        allowed = SPOT_CHECK_SHARE * (perf_counter() - self._started)
        return self._spent + self._trusted[kind] <= allowed


def _item(answer: Answer, item: int, names: tuple[str, ...]) -> list[Any]:
    """All that a user would see of one item."""
    results, one = answer.results, slice(item, item + 1)
    rows = results.rows_of(item, [name for name in names if name in results.columns])
    outputs = [results.outputs[one], results.previews[one], results.failures.get(item)]
    return [list(rows), list(answer.originals[one]), *outputs]


def _same(one: Any, other: Any) -> bool:
    if hasattr(one, "decoded") and hasattr(other, "decoded"):
        # Each device deflates in its own way.
        try:
            return np.array_equal(one.decoded(), other.decoded())
        except (ValueError, RuntimeError):  # The stream is damaged.
            return False
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        return np.array_equal(one, other, equal_nan=one.dtype.kind == "f")
    if isinstance(one, float) and isinstance(other, float):
        are_nan = math.isnan(one) and math.isnan(other)
        return are_nan or math.isclose(one, other, rel_tol=TOLERANCE, abs_tol=TOLERANCE**2)
    if dataclasses.is_dataclass(one) and type(one) is type(other):
        names = [each.name for each in dataclasses.fields(one)]
        return all(_same(getattr(one, name), getattr(other, name)) for name in names)
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return _same(list(one.items()), list(other.items()))
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    return bool(one == other)
