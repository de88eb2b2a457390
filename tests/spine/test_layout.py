import ast
import pkgutil
import re
import subprocess
import sys
import tomllib
from collections import Counter
from functools import cache
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest

from muster.shared import entry_points
from tests.harness import ROOT

TOPS = ["cli", "scheduler", "shared", "workers"]
WORKERS = "runtime kinds estimators models histories people stats report kind"
FLOORS = ["cli", "scheduler", *(f"workers.{floor}" for floor in WORKERS.split()), "shared"]

NUMERICS = {"numpy", "pandas", "scipy", "numba", "torch", "pyarrow", "sklearn", "matplotlib"}


def module_of(path):
    return ".".join(["muster", *path.relative_to(ROOT).with_suffix("").parts]).removesuffix(
        ".__init__"
    )


MODULES = {module_of(path): path for top in TOPS for path in (ROOT / top).rglob("*.py")}


@cache
def tree_of(module):
    return ast.parse(MODULES[module].read_text())


def named_in(module):
    """Every module that this one names, wherever the statement stands."""
    package = module_of(MODULES[module].with_name("__init__.py"))
    for node in ast.walk(tree_of(module)):
        if isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield f"{source}.{alias.name}" if f"{source}.{alias.name}" in MODULES else source
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@cache
def imports():
    return {module: set(named_in(module)) for module in MODULES}


def floor_of(module):
    parts = module.split(".")[1:]
    return ".".join(parts[:2]) if parts[0] == "workers" else parts[0]


@pytest.mark.parametrize("floor", FLOORS)
def test_a_floor_imports_only_from_those_below_it(floor):
    own = [module for module in MODULES if floor_of(module) == floor]
    imported = {floor_of(other) for module in own for other in imports()[module] & MODULES.keys()}
    assert own
    assert imported <= set(FLOORS[FLOORS.index(floor) :])


def test_every_module_is_on_a_floor_and_none_pickles():
    assert set(map(floor_of, MODULES)) == {*FLOORS, "workers"}
    assert not set().union(*imports().values()) & {"pickle", "joblib"}


def test_the_scheduler_knows_the_workers_code_only_by_name():
    # Its `__init__` names the estimators for type checkers too.
    for module in MODULES.keys() - {"muster.scheduler"}:
        if floor_of(module) in ("cli", "scheduler"):
            assert not [other for other in imports()[module] if other.startswith("muster.workers")]


def test_kinds_never_import_each_other():
    def kind_of(module):
        return tuple(module.split(".")[3:4]) if floor_of(module) == "workers.kinds" else ()

    for module in filter(kind_of, MODULES):
        assert set(map(kind_of, imports()[module] & MODULES.keys())) <= {kind_of(module), ()}, (
            module
        )


def test_there_is_no_import_cycle():
    assert set(TopologicalSorter(imports()).static_order()) >= set(MODULES)


def test_strings_name_the_workers_code_in_one_place_and_each_resolves():
    names = re.compile(r"""["'](muster\.workers[\w.:{}]*)""")
    found = {module for module, path in MODULES.items() if names.search(path.read_text())}
    assert found == {entry_points.__name__}
    for constant, value in vars(entry_points).items():
        if constant.isupper():
            for name in value.values() if isinstance(value, dict) else [value]:
                assert pkgutil.resolve_name(name)


def test_a_class_name_has_one_meaning():
    trees = map(tree_of, MODULES)
    counts = Counter(
        node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef)
    )
    # Both are public: what a kind returns, and what the client gives back of that.
    assert {name for name, count in counts.items() if count > 1} == {"Results"}


def test_every_folder_of_code_is_packaged():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent for top in TOPS for path in (ROOT / top).rglob("*.py")}
    assert set(listed) == {".".join(["muster", *f.relative_to(ROOT).parts]) for f in folders}


@pytest.mark.parametrize(
    "arguments", ["--help", "run --help", "submit transmission data.csv --target y", "status"]
)
def test_light_commands_import_no_numerics(muster, arguments):
    (muster.folder / "data.csv").write_text("x,y\n1,2\n")
    command = [sys.executable, "-X", "importtime", "-m", "muster.cli", *arguments.split()]
    done = subprocess.run(
        command,
        env=muster.environment | {"MUSTER_KINDS": ""},
        cwd=muster.folder,
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & NUMERICS
