"""Imports go the one way that docs/design.md gives."""

import ast
import tomllib
from collections import Counter, defaultdict
from graphlib import TopologicalSorter

from tests.commands import ROOT

# A module may import from its own layer and from later ones. What is not named is in the last.
LAYERS = [
    {"__main__", "__init__", "api"},
    {"commands"},
    {"sources"},
    {"batch"},
    {"reading"},
    {"files"},
    {"formats"},
    {"curves", "discovery"},
    {"operations"},
    {"networks"},
    {"backends"},
]


def layer_of(module):
    part = module.split(".")[1]
    return next((index for index, parts in enumerate(LAYERS) if part in parts), len(LAYERS))


def imports():
    """Each `from gpucurve... import name`, also within functions: (importer, full name)."""
    for path in ROOT.glob("gpucurve/**/*.py"):
        importer = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("gpucurve"):
                yield from ((importer, f"{node.module}.{alias.name}") for alias in node.names)


def test_no_module_imports_from_an_earlier_layer():
    found = list(imports())
    assert ("gpucurve.core.bits", "gpucurve.core.arrays.Array") in found
    assert not [(importer, name) for importer, name in found if layer_of(name) < layer_of(importer)]


def test_there_is_no_import_circle():
    graph = defaultdict(set)
    for importer, name in imports():
        # The name is a module, or something in one.
        module = importer.removesuffix(".__init__")
        graph[module] |= {name, name.rpartition(".")[0]} - {module}
    TopologicalSorter(graph).prepare()  # Raises CycleError, which names the circle.


def test_no_private_name_is_imported():
    assert not [name for _, name in imports() if "._" in name and not name.endswith("__")]


def test_each_class_name_has_one_meaning():
    trees = (ast.parse(path.read_text("utf-8")) for path in ROOT.glob("gpucurve/**/*.py"))
    names = Counter(
        node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_every_package_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {path.parent.relative_to(ROOT) for path in ROOT.glob("gpucurve/**/*.py")}
    assert set(listed) == {".".join(path.parts) for path in found} | {"gpucurve.kernels"}
