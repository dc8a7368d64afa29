import ast
from fnmatch import fnmatch
from pathlib import Path

import pytest

import bnpclass

PACKAGE = Path(bnpclass.__file__).parent
FAMILIES = ["jumps", "dyadic", "smooth_jumps", "voronoi", "smooth_voronoi"]
# A module may import its own entry and earlier ones.
ORDER = [
    *["__init__", "datasets", "limits", "records", "files", "kernels", "axis", "outliers"],
    *["columns", "distances", "outcomes", "covariates", "observations"],
    *["family", *(f"{name}*" for name in FAMILIES), "tempering", "transition"],
    *["ops", "distributions", "counts", "terms", "step"],
    *["prior", "line_prior", "metric_prior", *(f"{name}.prior" for name in FAMILIES)],
    *["settings", "chains", "posterior", "inference", "user_models", "storage"],
    *["curves", "diagnostics", "predictive", "loo", "statements*", "plots*", "report*"],
    *["result", "fitting", "estimator", "cli*", "__main__"],
]
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(PACKAGE.rglob("*.py"))
}


def rank(module):
    ranks = [index for index, pattern in enumerate(ORDER) if fnmatch(module, pattern)]
    assert ranks, f"{module} has no place in ORDER"
    return max(ranks)


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


@pytest.mark.parametrize("module", [name for name in MODULES if name != "__init__"])
def test_imports_run_one_way(module):
    names = set(imports(MODULES[module]))
    own = {name.removeprefix("bnpclass.") for name in names if name.startswith("bnpclass.")}
    assert [name for name in own & set(MODULES) if rank(name) > rank(module)] == []
    if rank(module) < rank("ops"):
        assert not {name.split(".")[0] for name in names} & {"pymc", "pytensor", "matplotlib"}
