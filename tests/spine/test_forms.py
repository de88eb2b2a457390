"""Forms from specs, and what keeps a page to the files that were dropped on it."""

import io
from pathlib import Path

import pytest
from werkzeug.datastructures import MultiDict

from muster.scheduler import Client, UserError
from muster.scheduler.web.again import fill_from
from muster.scheduler.web.amounts import as_typed
from muster.scheduler.web.checking import checked_options
from muster.scheduler.web.controls import Holds, form_of
from muster.scheduler.web.drafting import starting_options
from muster.scheduler.web.drafts import Drafts
from muster.scheduler.web.filled import options_from
from muster.scheduler.web.reading import columns, number
from muster.scheduler.web.recipe import recipe_of
from muster.shared.specs import kinds, spec_class
from muster.shared.specs.base import Spec
from muster.shared.table.limits import MAX_TEXT_BYTES

PANEL = {"data": "a.csv", "id": "id", "period": "year"}
# For each option that takes a file, a job that gives it one.
WITH_FILE = {
    "data": lambda file: ("survival", PANEL | {"data": file}),
    "join": lambda file: ("survival", PANEL | {"join": [file]}),
    "hires": lambda file: ("plan", PANEL | {"hires": file}),
    "target": lambda file: ("plan", PANEL | {"scenarios": {"more": {"target": file}}}),
    "model": lambda file: ("predict", {"data": "a.csv", "model": file}),
    "correlations": lambda file: ("simulation", {"correlations": file}),
    "applicants": lambda file: (
        "transmission",
        {"data": "a.csv", "target": "y", "applicants": file},
    ),
}


class CarelessSpec(Spec):
    kind = "careless"
    table: Path

    def inputs(self):
        return {"table": self.table}


@pytest.fixture
def draft(tmp_path):
    draft = Drafts(tmp_path / "drafts").new()
    for name in ("a.csv", "b.csv"):
        draft.receive(name, io.BytesIO(b"x\n1\n"), 0, 4)
    return draft


@pytest.mark.parametrize("kind", kinds())
def test_a_form_has_every_option_and_its_hints_name_only_options(kind):
    spec, form = spec_class(kind), form_of(kind)
    assert form.controls.keys() == spec.model_fields.keys() - {"query"}
    hints = spec.hints
    named = [*hints.columns.split(), *hints.marks.split(), *hints.money]
    named += [name for labels in hints.sections.values() for name in labels]
    assert set(named) <= spec.model_fields.keys()
    folded = [each for section in form.sections if section.is_folded for each in section.controls]
    assert not any(each.is_required for each in folded)


def test_the_options_that_take_files_are_found_whatever_their_type():
    controls = [each for kind in kinds() for each in form_of(kind).controls.values()]
    files = {each.name for each in controls if each.holds in (Holds.FILE, Holds.FILE_OR_NUMBER)}
    assert files >= WITH_FILE.keys()
    assert form_of("survival").controls["model"].holds is Holds.CHOICE
    assert form_of("transmission").controls["target"].holds is Holds.MARK


@pytest.mark.parametrize("option", WITH_FILE)
def test_no_option_reaches_past_the_dropped_files(draft, tmp_path, option):
    draft.spec(*WITH_FILE[option]("b.csv"))
    (other := tmp_path / "other.csv").write_text("x\n1\n")
    paths = [str(other), "../../../other.csv", "..", "~", "..\\b.csv", "C:b.csv"]
    for path in [*paths, f"sqlite:///{other}"]:
        with pytest.raises(UserError):
            draft.spec(*WITH_FILE[option](path))


def test_nor_does_a_kind_that_takes_a_bare_path(draft, tmp_path, monkeypatch):
    monkeypatch.setattr("muster.shared.specs.parsing.spec_class", lambda kind: CarelessSpec)
    for path in (tmp_path, draft.folder / ".." / ".."):
        with pytest.raises(UserError, match="only the files dropped"):
            draft.spec("careless", {"table": str(path)})


def test_a_file_counts_only_once_it_is_whole_and_under_a_plain_name(draft):
    draft.receive("../-c:d.csv", io.BytesIO(b"12"), 0, 4)
    assert draft.names() == ["a.csv", "b.csv"]
    with pytest.raises(UserError, match="went missing"):
        draft.receive("../-c:d.csv", io.BytesIO(b"4"), 3, 4)
    draft.receive("../-c:d.csv", io.BytesIO(b"34"), 2, 4)
    assert (draft.folder / "file" / "c_d.csv").read_bytes() == b"1234"
    with pytest.raises(UserError, match="past the limit"):
        draft.receive("huge.csv", io.BytesIO(b"1"), 0, MAX_TEXT_BYTES + 1)


@pytest.mark.parametrize("start", [b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff\xe0"])
def test_a_picture_is_called_one_whatever_its_name(tmp_path, start):
    (tmp_path / "staff.csv").write_bytes(start + bytes(range(256)))
    with pytest.raises(UserError, match="it is a picture"):
        columns(str(tmp_path / "staff.csv"), {})


def test_a_form_gives_options_as_a_job_file_has_them():
    form = MultiDict([("levels", "team"), ("levels", "a, b"), ("pool", "0"), ("cap", "")])
    form.update({"goal": "0", "goal.0.name": "", "goal.0.value": "budget"})
    form.update({"missing_values": "n/a, really\r\n\r\n-9\r\n"})
    options = options_from(form, form_of("contribution").controls.values())
    assert options == {
        "levels": ["team", "a, b"],
        "pool": 0,
        "goal": "budget",
        "missing_values": ["n/a, really", "-9"],
    }
    # No flag can carry those commas.
    assert recipe_of("contribution", options).command == "muster run job.toml --out results"


def typed(draft, kind, **texts):
    needed = {"plan": PANEL | {"pay": "pay"}, "contribution": {"data": "a.csv", "target": "y"}}
    form = MultiDict(needed.get(kind, {}) | texts)
    draft.options[kind] = options_from(form, form_of(kind).controls.values())
    return checked_options(draft, kind, number)


@pytest.mark.parametrize(
    ("kind", "option", "text", "meant"),
    [
        *(("plan", "target", text, 1000) for text in ("1,000", "1.000", "1 000", "1k")),
        ("plan", "target", "b.csv", "b.csv"),
        *(("plan", "replacement_cost", text, 15_000) for text in ("15,000", "$15,000", "15.000 €")),
        ("plan", "replacement_cost", "£1,500", 1500),
        ("plan", "replacement_cost", "0,5", 0.5),
        ("plan", "replacement_cost", "50 %", "50%"),
        ("plan", "pay_rise", "3,5%", "3.5%"),
        ("plan", "hours", "37.125", 37.125),
        ("contribution", "pool", "10.000", 10_000),
        ("contribution", "pool", "1.234,50", 1234.5),
        ("contribution", "floor", "7%", 0.07),
        ("contribution", "cap", as_typed(1.125), 1.125),
        ("simulation", "sample_sizes", "500, 1,000; 2.500", [500, 1000, 2500]),
        ("simulation", "sample_sizes", "40,60", [40, 60]),
        ("simulation", "base_rates", "0,5; 25%, 0.1,0.2", [0.5, 0.25, 0.1, 0.2]),
    ],
)
def test_an_amount_is_read_as_it_is_typed(draft, kind, option, text, meant):
    assert typed(draft, kind, **{option: text})[option] == meant


@pytest.mark.parametrize(
    ("kind", "option", "text", "advice"),
    [
        ("plan", "replacement_cost", "1,500", "write 1500 or 1.5"),
        ("plan", "replacement_cost", "USD 3", "must be above 5"),
        ("plan", "replacement_cost", "600%", "the most is 500%"),
        ("plan", "futures", "2h", "a whole number"),
        ("contribution", "pool", "10%", "a number"),
        ("contribution", "cap", "1.125", "write 1125 or 1.1250"),
        ("simulation", "sample_sizes", "100,200", "100200 for one number, or 100, 200"),
    ],
)
def test_an_amount_in_doubt_is_not_guessed(draft, kind, option, text, advice):
    with pytest.raises(UserError, match=advice):
        typed(draft, kind, **{option: text})


def test_a_forms_faults_come_together(draft):
    texts = {"target": "lots", "replacement_cost": "1.000", "horizons": "0", "futures": "x"}
    twins = {"scenarios": ["0", "1"], "scenarios.0.name": "a", "scenarios.1.name": "a"}
    with pytest.raises(UserError) as refusal:
        typed(draft, "plan", id="", **texts, **twins)
    assert refusal.value.by_option.keys() == {*texts, "scenarios", ""}
    assert refusal.value.by_option[""] == "--period needs --id too"


def test_another_kind_starts_from_the_options_that_mean_the_same(draft):
    shared = PANEL | {"carry": ["name"], "include": ["pay"], "old_ends": "left", "sheet": "2"}
    draft.options["survival"] = shared | {"by": ["team"], "name": "mine"}
    assert starting_options(draft, form_of("plan"), None) == shared
    assert starting_options(draft, form_of("plan"), "b.csv") == {"data": "b.csv"}
    draft.options = {"plan": shared | {"target": 900, "model": "cox"}}
    found = starting_options(draft, form_of("transmission"), None)
    assert found == {"data": "a.csv", "id": "id", "sheet": "2"}


def test_a_job_is_run_again_from_the_stores_copies(tmp_path):
    files = {"years/2023.csv": "1", "years/2024.csv": "2", "x/more.csv": "3", "y/more.csv": "4"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    client = Client(home=tmp_path / "home")
    more = {"join": tmp_path / "x/more.csv", "hires": tmp_path / "y/more.csv"}
    job = client.submit("plan", tmp_path / "years", id="id", period="file_date", **more)
    for name in files:
        (tmp_path / name).write_text("changed since")
    draft = Drafts(tmp_path / "drafts").new()
    fill_from(draft, client.store.job(job.id), job.status().submitted)
    spec = draft.spec("plan", draft.options["plan"])
    copies = [spec.data / "2023.csv", spec.data / "2024.csv", *spec.join, spec.hires]
    assert [copy.read_text() for copy in copies] == list(files.values())
    assert spec.today is None
