"""Each function waits for the GPU no more often than the table in docs/python.md says."""

import inspect
import re

import numpy as np
import pytest

import gpucurve
from tests import oracles
from tests.commands import ROOT

TABLE = (ROOT / "docs/python.md").read_text("utf-8").partition("| Waits |")[2].partition("\n\n")[0]
# The first cell of the row, and then a call such as `segment` or `segment(method="ray")`.
CALLS = [
    pytest.param(waits, name, options, id=f"{name}({options})")
    for waits, calls in re.findall(r"^\| (.+?) \| (.+) \|$", TABLE, re.MULTILINE)
    for name, options in re.findall(r"`(\w+)(?:\((.*?)\))?`", calls)
]
# The operations that take no array on a GPU.
HOST_ONLY = {"rasterize"}
CURVES = gpucurve.generate("polar", 3, 24).curves
NOISE = oracles.noise((20, 70), [0.4, 0.5, 0.6])
LABELS = NOISE * (1 + np.arange(70, dtype=np.uint8) // 20)


def test_every_function_on_arrays_is_in_the_table():
    public = (getattr(gpucurve, name) for name in gpucurve.__all__)
    operations = [each for each in public if each.__module__.startswith("gpucurve.operations")]
    on_arrays = {each.__name__ for each in operations} - HOST_ONLY
    assert {call.values[1] for call in CALLS} == on_arrays


def waits_of(counting, name, options, images):
    function = getattr(gpucurve, name)
    parameters = inspect.signature(function).parameters.values()
    arrays = [images for each in parameters if each.default is each.empty]
    with counting() as counts:
        function(*arrays, **eval(f"dict({options})"))
    assert counts.launches > 0
    return counts.waits


@pytest.mark.gpu
@pytest.mark.parametrize(("stated", "name", "options"), CALLS)
def test_waits_are_as_stated(cupy, counting, stated, name, options):
    needs_curves = "method=" in options
    images = LABELS if "label" in name else CURVES if needs_curves else NOISE
    waits = waits_of(counting, name, options, cupy.asarray(images))
    if stated == "None":
        assert waits == 0
    elif stated.startswith("Up to "):
        assert 0 < waits <= int(stated.removeprefix("Up to "))
    else:
        assert stated.startswith("More")
        assert waits > 0


@pytest.mark.gpu
@pytest.mark.parametrize(("name", "arrays"), [("segment", 1), ("compare", 2)])
def test_each_array_of_floats_adds_a_wait(cupy, counting, name, arrays):
    assert waits_of(counting, name, "", cupy.asarray(NOISE, np.float32)) == arrays
