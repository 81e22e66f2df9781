"""The docs cover the product, and their examples run."""

import re

import click
import pytest

import gpucurve
from gpucurve.cli import COMMANDS, cli
from tests.commands import ROOT

PAGES = {
    path.name: path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_option_is_described(name):
    command = cli.get_command(click.Context(cli), name)
    assert f"## {name}\n" in PAGES["commands.md"]
    assert f"gpucurve {name}" in command.help
    for option in command.params:
        if isinstance(option, click.Option):
            assert f"`{option.opts[-1]}" in PAGES["commands.md"] + PAGES["segment.md"]


def test_every_function_is_described():
    for name in gpucurve.__all__:
        assert getattr(gpucurve, name).__doc__
        assert f"`{name}" in PAGES["python.md"]


@pytest.mark.parametrize("page", ["README.md", "python.md", "papers.md"])
def test_python_examples_run(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL)
    assert examples
    exec("\n".join(examples), {})
