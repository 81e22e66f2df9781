"""The docs cover the product, and their examples run."""

import re
import subprocess
import sys

import click
import pytest

import gpucurve
from gpucurve.commands import COMMANDS, cli
from tests.commands import ENVIRONMENT, ROOT, save

PAGES = {
    path.name: path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}
MANUAL = [
    f"{page}.md"
    for page in (
        "commands",
        "segment",
        "outputs",
        "objects",
        "compare",
        "volumes",
        "polygons",
        "files",
    )
]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_option_is_described(name):
    command = cli.get_command(click.Context(cli), name)
    assert re.search(rf"^## {name}$|^\| [^|]*`{name}`.*\.md", PAGES["commands.md"], re.MULTILINE)
    assert f"gpucurve {name}" in command.help
    for option in command.params:
        if isinstance(option, click.Option):
            assert f"`{option.opts[-1]}" in "".join(map(PAGES.get, MANUAL))


def test_every_function_is_described():
    for name in gpucurve.__all__:
        assert getattr(gpucurve, name).__doc__
        assert f"`{name}" in PAGES["python.md"]


@pytest.mark.parametrize("page", ["README.md", "python.md", "papers.md", "compare.md"])
def test_python_examples_run(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


def test_the_example_of_a_new_command_runs(here):
    (example,) = re.findall(r"```python\n(.*?)```", PAGES["design.md"], re.DOTALL)
    script = f"from gpucurve.commands.euler import *\n{example}area()"
    output = subprocess.check_output([sys.executable, "-c", script, save("a.png")], env=ENVIRONMENT)
    assert output.splitlines() == [b"file,width,height,reading,area,error", b"a.png,7,5,light,12,"]


def without_code(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    """Of its headings, as GitHub spells them."""
    headings = re.findall(r"^#+ (.*)", without_code(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_files_and_headings():
    links = [
        (page, link)
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
        for link in re.findall(r"\]\((?!https?:)(.*?)\)", without_code(page))
    ]
    assert links
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), f"{page.name}: {link}"
        if anchor:
            assert anchor in anchors(target), f"{page.name}: {link}"


def test_files_that_the_docs_name_exist():
    pattern = r"\b(?:gpucurve|tests|benchmarks|kernels)/[\w/]*(?:\.py|\.cuh?|/)(?![\w.])"
    names = set(re.findall(pattern, "\n".join(PAGES.values())))
    assert names
    assert not [name for name in names if not (ROOT / name).exists()]
