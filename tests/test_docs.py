"""The manual says what the product does: its commands run, and its tables come from the specs."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from docs.option_tables import with_tables
from muster.shared.specs import kinds, spec_class
from tests.harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    """Blocks marked `sh` and `python` are run. Those that cannot run here are marked `console`."""
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_commands_run(page, muster):
    (muster.folder / "examples").symlink_to(ROOT / "examples")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = muster.environment | {"PATH": path, "MUSTER_KINDS": ""}
    for language, command in (("sh", ["sh", "-ec"]), ("python", [sys.executable, "-c"])):
        if script := "\n".join(blocks(page, language)):
            done = subprocess.run(
                [*command, script],
                cwd=muster.folder,
                env=environment,
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_option_tables_are_current_and_links_lead_somewhere(page):
    text = page.read_text()
    assert text == with_tables(text), "run: make docs"
    for target in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", text):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("kind", kinds())
def test_every_kind_has_help_and_a_table(kind, muster):
    assert any(f"<!-- options: {kind} -->" in page.read_text() for page in PAGES)
    assert all(field.description for field in spec_class(kind).model_fields.values())
    assert f"muster run {kind}" in muster("run", kind, "--help").stdout.partition("Example:")[2]
