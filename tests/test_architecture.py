import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import bnpclass

PACKAGE = Path(bnpclass.__file__).parent
# A module may import from its own entry and from earlier ones.
ORDER = [
    *["old_paths", "base", "datasets", "inputs", "likelihoods", "engine", "terms"],
    *["partitions", "additive", "graph", "priors", "inference"],
    *["results", "plots", "report", "horizons", "statements", "predictions", "result"],
    *["fitting", "estimator", "cli", "__main__"],
]
TREES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for path in sorted(PACKAGE.rglob("*.py"))
    if path != PACKAGE / "__init__.py"
}


def rank(module):
    return ORDER.index(module.partition(".")[0])


def imports(module):
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def own_imports(module):
    names = {name[9:] for name in imports(module) if name.startswith("bnpclass.")}
    return {name if name in TREES else name.rpartition(".")[0] for name in names} - {""}


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


@pytest.mark.parametrize("module", TREES)
def test_imports_follow_the_order_of_the_folders(module):
    assert [name for name in own_imports(module) if rank(name) > rank(module)] == []
    libraries = {name.partition(".")[0] for name in imports(module)}
    if rank(module) < rank("graph"):
        assert not libraries & {"pymc", "pytensor"}
    if rank(module) < rank("plots"):
        assert "matplotlib" not in libraries


def test_plots_only_draw():
    samplers = {"infer", "prior_draws", "sensitivity", "crude", "prepare"}
    for module in (name for name in TREES if name.startswith("plots.")):
        calls = (node.func for node in ast.walk(TREES[module]) if isinstance(node, ast.Call))
        assert not samplers & {ast.unparse(call).rpartition(".")[2] for call in calls}, module


def test_there_is_no_import_cycle():
    graph = {module: own_imports(module) for module in TREES}
    assert set(TopologicalSorter(graph).static_order()) == set(TREES)


@pytest.mark.parametrize("module", TREES)
def test_private_names_stay_in_their_module(module):
    nodes = list(ast.walk(TREES[module]))
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    defined |= {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    defined |= {node.id for node in nodes if isinstance(node, ast.Name)}
    defined |= {"_asdict", "_fields", "_make", "_replace"}  # public members of a named tuple
    used = {node.attr for node in attributes} - defined
    used |= {name.rpartition(".")[2] for name in imports(module) if name.startswith("bnpclass.")}
    assert list(filter(is_private, used)) == []
