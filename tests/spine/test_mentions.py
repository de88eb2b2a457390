"""Messages mark the options that they name, so that a page can show each by its label."""

import ast
import re

import pytest

from muster.scheduler import UserError
from muster.shared.entry_points import KIND_CODE
from muster.shared.specs import spec_class
from muster.shared.specs.mentions import labels_of, pieces, with_labels
from muster.shared.specs.parsing import parse_spec
from tests.harness import ROOT

SURVIVAL = spec_class("survival")
# These speak only to a terminal, or to a Python program.
NOT_FOR_PAGES = ("shared/errors.py", "shared/system.py", "workers/runtime", "workers/estimators")
NOT_MESSAGES = ("example.py", "searches.py")


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("--period needs --id too", "“Period” needs “Person” too"),
        ("give a later --as-of.", "give a later “Forecast from”."),
        ("--repeats keep counts every row", "“Repeated rows: keep” counts every row"),
        ("as in --event action=Exit, or", "as in “Who has left: action=Exit”, or"),
        ("(--per-file 'a b.csv:use=no')", "(“Options for one file: a b.csv:use=no”)"),
        ("`horizons` cannot be 0", "“Periods ahead” cannot be 0"),
        ("no column '--id', a--id, --idle or `cut`", "no column '--id', a--id, --idle or `cut`"),
    ],
)
def test_an_option_reads_as_its_label_and_all_else_stays(message, shown):
    assert with_labels(message, SURVIVAL) == shown


def test_a_switch_that_is_off():
    found = pieces("give --no-lower-is-better 2 times", spec_class("transmission"))
    assert [each for each in found if each.option] == [("“Lower is better: no”", "lower_is_better")]


@pytest.mark.parametrize("kind", KIND_CODE)
def test_no_two_controls_share_a_label(kind):
    labels = list(labels_of(spec_class(kind)).values())
    assert len(set(labels)) == len(labels)


def sentences(path):
    tree = ast.parse(path.read_text(encoding="utf-8"))
    skipped = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.keyword) and node.arg == "description":
            skipped.update(map(id, ast.walk(node)))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "FormHints":
            skipped.update(map(id, ast.walk(node)))
    for node in ast.walk(tree):
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
        if is_text and id(node) not in skipped and node.value.count(" ") > 1:
            yield node.value


def test_no_message_names_an_option_in_a_way_that_a_page_would_miss():
    specs = [spec_class(kind) for kind in KIND_CODE]
    keys = {name for spec in specs for name in spec.model_fields if "_" in name}
    unmarked = re.compile(rf"(?<!\w)--[a-z]|\b({'|'.join(keys)})\b")
    missed = []
    for path in [*ROOT.glob("workers/**/*.py"), *ROOT.glob("shared/**/*.py")]:
        if path.relative_to(ROOT).as_posix().startswith(NOT_FOR_PAGES) or path.name in NOT_MESSAGES:
            continue
        for text in filter(unmarked.search, sentences(path)):
            for spec in specs:
                text = "".join(each.text for each in pieces(text, spec) if not each.option)
            if unmarked.search(text):
                missed.append((path.name, text))
    assert not missed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizons": "a year"}, "`horizons` cannot be 'a year': it must be a whole number"),
        ({"horizons": 0}, "`horizons` cannot be 0: it must be at least 1"),
        ({"futures": 10**6}, "`futures` cannot be 1000000: it must be at most 100,000"),
        ({"hours": "nan"}, "`hours` cannot be 'nan': it must be a number"),
        ({"today": "soon"}, "`today` cannot be 'soon': it must be a date such as 2024-12-31"),
        ({"overlaps": "x"}, "`overlaps` cannot be 'x': it must be 'merge' or 'latest'"),
        ({"scenarios": {"a": {"backfill_after": -1}}}, "cannot be -1: it must be at least 0"),
    ],
)
def test_a_wrong_value_is_explained_in_plain_words(options, message):
    with pytest.raises(UserError) as refusal:
        parse_spec("plan", {"data": "a.csv", "id": "id", "period": "year", **options})
    assert str(refusal.value).endswith(message)


def test_a_dry_run_shows_the_columns_to_choose_options_from(muster):
    (muster.folder / "staff.csv").write_text("badge;joined\n1;2020-01-05\n2;2021-03-01\n")
    done = muster("run", "plan", "staff.csv", "--separator", "semicolon", "--dry-run", status=2)
    assert re.search(r"joined +date", done.stdout)
    assert "--start and --end" in done.stderr
