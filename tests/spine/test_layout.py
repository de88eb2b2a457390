import ast
import subprocess
import sys
import tomllib
from importlib.util import resolve_name

import pytest

from tests.harness import ROOT

MAY_IMPORT = {
    "cli": {"cli", "scheduler", "shared"},
    "scheduler": {"scheduler", "shared"},
    "workers": {"workers", "shared"},
    "shared": {"shared"},
}
NUMERICS = {"numpy", "pandas", "scipy", "numba", "torch", "pyarrow", "sklearn", "matplotlib"}


def imports_of(path):
    package = ".".join(["muster", *path.relative_to(ROOT).parent.parts])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield resolve_name("." * node.level + (node.module or ""), package)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("top", MAY_IMPORT)
def test_imports_run_one_way(top):
    modules = {module for path in (ROOT / top).rglob("*.py") for module in imports_of(path)}
    assert {name.split(".")[1] for name in modules if name.startswith("muster.")} <= MAY_IMPORT[top]
    assert not modules & {"pickle", "joblib"}


def test_every_folder_of_code_is_packaged():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent for top in MAY_IMPORT for path in (ROOT / top).rglob("*.py")}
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
