"""The order of the layers in docs/architecture.md holds, and no modules import each other."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "pyro_survlda"


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


SOURCES = {module_name(path): ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")}


def imports(module):
    """The package's modules that one imports anywhere, inside functions and for typing too."""
    for node in ast.walk(SOURCES[module]):
        if isinstance(node, ast.ImportFrom) and node.module in SOURCES:
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                yield name if name in SOURCES else node.module


def test_each_layer_imports_only_from_those_above_it():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    table = page.split("## Layers")[1].split("\n## ")[0]
    layers = re.findall(r"^\| `(\w+)(?:/|\.py)`", table, re.MULTILINE)
    inner = [name for name in SOURCES if "." in name and not name.endswith("__main__")]
    assert {name.split(".")[1] for name in inner} == set(layers)
    upward = [
        (module, other)
        for module in inner
        for other in imports(module)
        if layers.index([*other.split("."), "estimator"][1]) > layers.index(module.split(".")[1])
    ]
    assert upward == []


def test_there_is_no_import_cycle():
    order = TopologicalSorter({module: set(imports(module)) for module in SOURCES}).static_order()
    assert set(order) == set(SOURCES)


def test_only_one_module_reaches_into_private_parts_of_other_libraries():
    own = {
        getattr(node, "name", None) or getattr(node, "attr", None) or node.id
        for tree in SOURCES.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef) or isinstance(getattr(node, "ctx", None), ast.Store)
        if isinstance(node, ast.FunctionDef | ast.Attribute | ast.Name)
    }
    foreign = {
        (module, node.attr)
        for module, tree in SOURCES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr)
        if node.attr not in own - {"_get_trace"} and node.attr != "_getframe"
    }
    assert foreign == {("pyro_survlda.pyro_internals", "_get_trace")}
