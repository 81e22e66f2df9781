"""Every public name explains its parameters, and every example in a docstring runs."""

import doctest
import importlib
import inspect
import re

import pytest

from tests.commands import ROOT

PACKAGES = ["gpucurve", "gpucurve.networks", "gpucurve.curves", "gpucurve.discovery"]


def public_functions_and_classes():
    for package in map(importlib.import_module, PACKAGES):
        for name in package.__all__:
            value = getattr(package, name)
            if inspect.isfunction(value) or inspect.isclass(value):
                yield pytest.param(value, id=f"{package.__name__}.{name}")


def modules_with_examples():
    for path in sorted(ROOT.glob("gpucurve/**/*.py")):
        if ">>> " in path.read_text("utf-8"):
            yield ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


@pytest.mark.parametrize("value", list(public_functions_and_classes()))
def test_a_public_name_explains_its_parameters_and_has_an_example(value):
    prose, _, example = value.__doc__.partition(">>> ")
    assert example
    # A parameter heads an entry under "Parameters", or is quoted in a sentence.
    headings = re.findall(r"^(\w+(?:, \w+)*)\n    \S", inspect.cleandoc(prose), re.MULTILINE)
    explained = {*", ".join(headings).split(", "), *re.findall(r"`(\w+)", prose)}
    assert set(inspect.signature(value).parameters) <= explained


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize("name", list(modules_with_examples()))
def test_examples_run(name):
    result = doctest.testmod(importlib.import_module(name))
    assert result.attempted
    assert not result.failed
