"""The package's modules import in one direction, and use only what scikit-learn makes public."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import monolayer

MODULES = {
    path.stem: ast.parse(path.read_text("utf-8")) for path in Path(monolayer.__file__).parent.glob("*.py")
}


def imports(module):
    """Every ``from … import``, those inside functions too."""
    return [node for node in ast.walk(module) if isinstance(node, ast.ImportFrom)]


def test_no_modules_import_each_other_in_a_circle():
    graph = {
        name: {node.module or alias.name for node in imports(module) if node.level for alias in node.names}
        for name, module in MODULES.items()
    }
    assert "_cluster" in list(TopologicalSorter(graph).static_order())
    assert "_dask" in graph["_base"], "an import inside a function"


def test_nothing_private_is_imported_from_another_package():
    names = [
        f"{node.module}.{alias.name}"
        for module in MODULES.values()
        for node in imports(module)
        if not node.level
        for alias in node.names
    ]
    assert "sklearn.base.BaseEstimator" in names
    assert [name for name in names if "._" in name] == []
