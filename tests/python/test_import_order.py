"""Imports in the package run one way: from a layer to the layers below it."""

import ast
import graphlib
import importlib.util
from pathlib import Path

import somite

# From the top down. Modules of one layer may not import each other.
LAYERS = [
    {"__main__"},
    {"cli"},
    {"__init__"},
    {"io", "_report", "plot", "metrics", "sklearn"},
    {"_som", "_presentation"},
    {"_analysis"},
    {"_data"},
    {"_atomic", "_counts", "_layers", "_progress", "_sklearn_protocol"},
    {"_core", "_extras", "_types"},
]
DEPTHS = {name: depth for depth, names in enumerate(LAYERS) for name in names}
ROOT = Path(somite.__file__).parent
PATHS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in ROOT.rglob("*.py")
}


def find_imports(module):
    """Yield the package's modules that `module` imports: eagerly, lazily or in a function."""
    package = f"somite.{module}".rpartition(".")[0]
    for node in ast.walk(ast.parse(PATHS[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{base}.{alias.name}" for alias in node.names]
        else:
            continue
        for first, *parts in (name.split(".") for name in names):
            if first == "somite":
                yield find_defining_module(parts)


def find_defining_module(parts):
    for name in ".".join(parts), ".".join([*parts, "__init__"]):
        if name in PATHS or name == "_core":
            return name
    return find_defining_module(parts[:-1])


def test_modules_import_only_their_own_package_and_lower_layers():
    violations = []
    for module in PATHS:
        for imported in find_imports(module):
            source, target = module.partition(".")[0], imported.partition(".")[0]
            if source != target and DEPTHS[target] <= DEPTHS[source]:
                violations.append(f"{module} imports {imported}")
    assert violations == []


def test_import_graph_has_no_cycle():
    graph = {module: set(find_imports(module)) for module in PATHS}
    assert "_data.__init__" in graph["_som"]
    graphlib.TopologicalSorter(graph).prepare()
