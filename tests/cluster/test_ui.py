"""`muster ui` in a real browser, at a phone's width. The reader's process is the real one."""

import io
import itertools
import os
import re
import shlex
import threading
import tomllib
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from playwright.sync_api import expect
from werkzeug.serving import make_server

from muster.scheduler import Client
from muster.scheduler.web.app import create_app
from muster.scheduler.web.site import Site, Workshop
from muster.shared.specs import kinds
from tests.browser import Keyboard, Mouse, assert_accessible, chromium, request
from tests.harness import ROOT, drive_in_process, eventually

TOKEN = "open-sesame"
MARKUP = "<img src=x onerror=alert(1)>"


def tables():
    """Each has a code among its numbers, and so leaves a question."""
    rng = np.random.default_rng(0)
    score = rng.normal(50, 8, 120).round(1)
    staff = pd.DataFrame(
        {
            "team": rng.choice(["North", MARKUP], 120),
            "score": score,
            "months": rng.integers(1, 60, 120),
            "status": rng.choice(["Here", "Quit"], 120),
        }
    )
    staff.loc[:3, "score"] = 999
    rated = staff[["team", "score"]].assign(rating=(score + rng.normal(0, 6, 120)).round(1))
    kpis = pd.DataFrame({"calls": score, "leads": rng.normal(50, 8, 120).round(1)})[:30]
    kpis["sales"] = (kpis["calls"] + kpis["leads"] + rng.normal(0, 3, 30)).round(1)
    kpis.loc[[3, 9], "calls"] = 999
    later = rated.replace(999, -999)
    found = {"staff": staff, "rated": rated, "kpis": kpis, "later": later}
    return {f"{name}.csv": frame.to_csv(index=False) for name, frame in found.items()}


TABLES = tables()
MORE = ("press", "details.card > summary")
LEAVERS = [
    ("choose", "#duration", "months"),
    ("choose", "#event", "status"),
    ("tick", "[name='event.is'][value=Quit]"),
]
COX = [MORE, ("choose", "#model", "cox")]
# The file, what is done to the form, and some of the options that this must give.
JOURNEYS = {
    "survival": (
        "staff.csv",
        [
            *LEAVERS,
            ("press", "[data-key=by] summary"),
            ("tick", "[data-key=by] [value=team]"),
            *COX,
        ],
        {"event": "status=Quit", "by": ["team"], "model": "cox"},
    ),
    "plan": (
        "staff.csv",
        [
            *LEAVERS,
            ("press", "[data-adds]"),
            ("write", "[name='scenarios.new1.name']", "freeze"),
            ("choose", "[name='scenarios.new1.value.hiring']", "none"),
            *COX,
        ],
        {"scenarios": {"freeze": {"hiring": "none"}}},
    ),
    "transmission": (
        "rated.csv",
        [
            ("choose", "#target", "rating"),
            MORE,
            ("write", "#cv_repeats", "0"),
            ("choose", "#model", "key"),
        ],
        {"target": "rating", "cv_repeats": 0},
    ),
    "predict": ("later.csv", [], {}),
    "contribution": ("kpis.csv", [("choose", "#target", "sales")], {"target": "sales"}),
    "simulation": (
        "rated.csv",
        [
            ("choose", "#target", "rating"),
            ("write", "#sample_sizes", "40, 60"),
            ("write", "#base_rates", "0.5"),
            ("write", "#replications", "2"),
            MORE,
            ("write", "#iterations", "100"),
        ],
        {"sample_sizes": [40, 60], "base_rates": [0.5]},
    ),
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Only probe jobs get a pool. The others' units run here, which spares each its imports."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MUSTER_KINDS", "probe=tests.probe:ProbeSpec")
        patch.setenv("PYTHONPATH", str(ROOT))
        for name in ("MUSTER_STORE", "MUSTER_BROKER"):
            patch.delenv(name, raising=False)
        client = Client(home=tmp_path_factory.mktemp("home"), slots=1)
        client.store.create()
        site = Site(client, TOKEN, Workshop(client.settings, tmp_path_factory.mktemp("drafts")))
        in_pool = site.start
        site.start = lambda job: (
            in_pool(job) if job.status().kind == "probe" else drive_in_process(client, job)
        )
        server = make_server("127.0.0.1", 0, create_app(site), threaded=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site.url = f"http://127.0.0.1:{server.port}/?token={TOKEN}"
        yield site
        server.shutdown()


@pytest.fixture(scope="module")
def tab():
    with chromium() as page:
        yield page


@pytest.fixture
def page(tab, site):
    tab.goto(site.url)
    return tab


def downloaded(page, user, selector):
    with page.expect_download() as started:
        user.press(selector)
    return io.BytesIO(started.value.path().read_bytes())


def test_every_kind_has_a_journey():
    assert JOURNEYS.keys() == kinds().keys() - {"probe"}


def journeys():
    """The kinds take turns with the two users. `EVERY_JOURNEY=1` gives each kind both."""
    if os.environ.get("EVERY_JOURNEY"):
        return list(itertools.product(JOURNEYS, [Mouse, Keyboard]))
    return list(zip(JOURNEYS, itertools.cycle([Keyboard, Mouse])))


@pytest.mark.parametrize(("kind", "hands"), journeys())
def test_a_file_goes_through_a_question_to_its_report_and_workbook(page, site, kind, hands):
    user, (file, steps, expected) = hands(page), JOURNEYS[kind]
    if kind == "predict":
        model = site.client.submit(
            "transmission",
            pd.read_csv(io.StringIO(TABLES["rated.csv"]))[4:],
            **{"target": "rating", "model": "key", "cv_repeats": 0, "name": hands.__name__},
        )
        site.start(model)
        steps = [("choose", "#model", f"{hands.__name__} (transmission job {model.id})")]
    # Every kind's pages are made of the same parts, and this one's have the fewest rows.
    check = assert_accessible if kind == "contribution" else lambda page: None
    user.give({file: TABLES[file]})
    expect(page.locator(".columns tbody th").first).to_have_text(TABLES[file].partition(",")[0])
    check(page)
    user.press(f"[data-kind={kind}]")
    for act, *arguments in steps:
        getattr(user, act)(*arguments)
    check(page)
    user.press("[name=run]")
    expect(page.locator(".question, main > .notice.bad:not(:empty)")).to_contain_text("999")
    check(page)
    user.tick(".question [type=radio]")
    user.press("[name=run]")
    expect(page.locator(".state")).to_have_text("done")
    check(page)

    job = site.client.job("last")
    assert (expected | {"data": f"/uploads/{file}"}).items() <= job.options().items()
    workbook = openpyxl.load_workbook(downloaded(page, user, "#answer [href*='results.xlsx']"))
    answer = job.results().summary["headline"][0]
    assert any(answer in row for row in workbook.worksheets[0].values)
    user.press("#answer .main")
    expect(page.locator("body")).to_contain_text(answer)
    assert not page.locator("img[src=x]").count()


def test_the_command_and_the_job_file_give_the_job_and_it_runs_again(page, site, muster):
    user = Mouse(page)
    job_file = 'kind = "contribution"\ndata = "C:/exports/kpis.csv"\nmissing_codes = "keep"\n'
    job_file += f'name = "{MARKUP}"\ngoal = "50"\n[tree]\nsales = ["leads", "calls"]'
    user.give({"kpis.csv": TABLES["kpis.csv"], "mine.toml": job_file})
    user.press("[name=use]")
    user.press("[name=run]")
    expect(page.locator("h1")).to_have_text(MARKUP)
    first = site.client.job("last")
    archive = zipfile.ZipFile(downloaded(page, user, "#answer [href*='results.zip']"))
    assert archive.namelist() == first.results().files
    assert str(site.workshop.folder).encode() not in archive.read("summary.json")

    user.press("#recipe summary")
    saved = tomllib.load(downloaded(page, user, "[data-saves]"))
    assert saved == tomllib.loads(job_file) | {"data": "kpis.csv"}
    (muster.folder / "kpis.csv").write_text(TABLES["kpis.csv"])
    muster.submit(*shlex.split(page.inner_text("#command"))[2:-2])
    assert muster.client().job("last").options() | {"data": ""} == first.options() | {"data": ""}

    user.press("#again button")
    user.write("#pool", "lots")
    user.write("#cap", "1,500")
    user.press("[name=run]")
    expect(page.locator("main > .notice.bad:not(:empty)")).to_have_count(2)
    user.write("#pool", "$9,000")
    user.write("#cap", "")
    user.press("[name=run]")
    expect(page.locator(".state")).to_have_text("done")
    for _ in range(2):
        page.go_back()
        expect(page.locator("h1")).to_have_text("This job has been submitted")
    second = site.client.job("last")
    assert second.options() == first.options() | {"pool": 9000}
    assert second.results().summary["input_sha256"] == first.results().summary["input_sha256"]


def test_a_form_keeps_all_that_a_job_files_scenarios_say(page, site):
    job_file = "kind = 'plan'\nduration = 'months'\nevent = 'status=Quit,Gone'\n[scenarios]\n"
    job_file += "short = 'score * 2'\nlong = {change = 'score + 1', where = 'team = A,B'}"
    user = Mouse(page)
    user.give({"staff.csv": TABLES["staff.csv"], "job.toml": job_file})
    user.press("[name=use]")
    user.press("[name=back]")
    page.wait_for_selector(".kinds")
    assert site.workshop.drafts.unsubmitted()[-1].options["plan"] == {
        "data": "staff.csv",
        "duration": "months",
        "event": "status=Quit,Gone",
        "scenarios": {
            "short": {"change": ["score * 2"]},
            "long": {"change": ["score + 1"], "where": ["team = A,B"]},
        },
    }


def test_the_lists_follow_the_table_and_a_file_that_is_not_used_is_named(page):
    user = Mouse(page)
    user.give({name: TABLES[name] for name in ("staff.csv", "kpis.csv")})
    user.press("[data-kind=contribution]")
    expect(page.locator("#target")).to_contain_text("months")
    user.choose("#data", "kpis.csv")
    user.choose("#target", "sales")
    user.press("[name=run]")
    expect(page.locator("#unused")).to_contain_text("staff.csv")


def test_a_wrong_file_is_explained_and_can_be_replaced(page):
    user = Mouse(page)
    user.give({"photo.csv": "\x89PNG\r\n\x1a\n" + "\0\1" * 200})
    expect(page.locator("main > .notice.bad:not(:empty)")).to_contain_text("Cannot read photo.csv")
    expect(page.locator(".kinds")).to_have_count(0)
    user.press("[name=remove]")
    expect(page.locator(".files")).to_have_text("None yet.")
    user.give({f"staff {year}.csv": f"id,pay\n1,{year}\n2,5\n" for year in (2023, 2024)})
    user.press("summary:has-text('snapshots')")
    user.press("[name=stack]")
    expect(page.locator(".columns")).to_contain_text("file_date")
    user.press("[data-kind=survival]")
    user.choose("#period", "file_date")
    user.press("[name=run]")
    expect(page.locator("main > .notice.bad:not(:empty)")).to_contain_text("needs “Person”")
    expect(page.locator("#period")).to_have_value("file_date")
    expect(page.locator("[data-key=carry]")).to_be_visible()
    user.choose("#id", "id")
    user.press("details.card > summary")
    user.write("#window", "2")
    user.press("[name=run]")
    user.press(".notice a:has-text('Exits recorded from')")
    expect(page.locator("#observed_from")).to_be_focused()


def test_an_option_that_a_result_names_leads_to_its_control(page, site):
    staff = pd.read_csv(io.StringIO(TABLES["staff.csv"]))[4:]
    staff["ExitReason"] = staff["status"].where(staff["status"] == "Quit")
    options = {"duration": "months", "event": "status=Quit", "model": "cox", "name": "Q1/Q2: all"}
    site.start(job := site.client.submit("survival", staff, **options))
    page.click(f"#job-{job.id} .name")
    with page.expect_download() as started:
        page.click("#answer [href*='results.xlsx']")
    assert started.value.suggested_filename == f"Q1_Q2_ all survival {job.id} results.xlsx"
    page.click("#answer .main")
    page.click("li a:has-text('Bring back')")
    expect(page.locator(":target")).to_have_text("Bring back --include")
    page.go_back()
    page.go_back()
    page.click("#trust :text('Bring back')")
    expect(page.locator("#include summary")).to_be_focused()


def test_a_job_outlasts_a_reload_and_can_be_cancelled_retried_and_deleted(page, site, tmp_path):
    user, gate = Mouse(page), tmp_path / "gate"
    gate.touch()
    user.give({"job.toml": f"kind = 'probe'\nfault = 'hang'\nfault_while = '{gate}'"})
    user.press("[name=use]")
    user.press("[name=run]")
    expect(page.locator("#progress")).to_contain_text("2 of 4")
    page.reload()
    expect(page.locator(".state")).to_have_text("running")
    job = site.client.job("last")
    user.press("#cancel button")
    expect(page.locator(".state")).to_have_text("cancelled")
    gate.unlink()
    user.press("#retry button")
    expect(page.locator("#answer")).to_contain_text("The sum is 6")
    user.press("#ask-delete")
    user.press("text=Keep it")
    assert job.status().state == "done"
    user.press("#ask-delete")
    user.press("text=Delete it")
    expect(page.locator("#jobs")).to_be_visible()
    assert job.id not in [each.id for each in site.client.overview().jobs]


def test_old_jobs_are_counted_and_none_vanishes_as_it_ends(page, site):
    old, *others = site.client.sweep("probe", each={"seed": range(33)}).jobs
    for job in others:
        job.cancel()
    expect(page.locator(f"#job-{old.id}")).to_contain_text("nothing is running it")
    old.cancel()
    expect(page.locator(f"#job-{old.id} .state")).to_have_text("cancelled")
    total = len(site.client.overview().jobs)
    expect(page.locator("#more")).to_contain_text(f"{total - 30} more")
    page.click("#more a")
    expect(page.locator("#jobs li")).to_have_count(total)


def test_a_redraw_keeps_the_focus_the_selection_and_a_click(page, site):
    job = site.client.submit("probe", name="kept")
    link = page.locator(f"#job-{job.id} .name")
    link.focus()
    link.evaluate("link => getSelection().selectAllChildren(link)")
    newer = site.client.submit("probe")
    job.cancel()
    expect(page.locator(f"#job-{job.id} .state")).to_have_text("cancelled")
    expect(link).to_be_focused()
    assert page.evaluate("String(getSelection())") == "kept"
    link.hover()
    page.mouse.down()
    newer.delete()  # which would move the row from under the pointer
    for _ in range(2):
        page.wait_for_event("requestfinished")
    page.mouse.up()
    expect(page.locator("h1")).to_have_text("kept")


def test_a_change_needs_the_token_and_the_same_origin(site):
    job, own = site.client.submit("probe"), site.url.partition("/?")[0]
    cancel = f"/jobs/{job.id}/cancel"
    assert request(own, "POST", cancel, Origin=own)[0] == 401
    for headers in ({}, {"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "same-site"}):
        assert request(own, "POST", f"{cancel}?token={TOKEN}", **headers)[0] == 403
    assert request(own, "GET", f"{cancel}?token={TOKEN}")[0] == 405
    assert job.status().state == "queued"
    assert request(own, "POST", f"{cancel}?token={TOKEN}", Origin=own)[0] == 303
    assert job.status().state == "cancelled"


def test_a_form_cannot_name_a_file_that_was_not_dropped(site, tmp_path):
    (tmp_path / "pay.csv").write_text(TABLES["kpis.csv"])
    draft, own = site.workshop.drafts.new(), site.url.partition("/?")[0]
    form = {"data": tmp_path / "pay.csv", "target": "sales", "run": ""}
    path = f"/new/{draft.id}/contribution?token={TOKEN}"
    assert request(own, "POST", path, form, Origin=own)[0] == 303
    text = request(own, "GET", path)[1]
    assert "files that were dropped" in text
    assert "leads" not in text


def test_the_command_takes_a_file_in_pieces_and_keeps_its_address(muster, tab):
    def start():
        process = muster.start("ui", "--no-browser", TMPDIR=str(muster.folder), MUSTER_KINDS="")
        return process, eventually(lambda: re.search(r"http\S+", process.log.read_text()))[0]

    first, url = start()
    assert url in muster("ui", "--no-browser").stdout
    tab.goto(url)
    content = np.random.default_rng(0).bytes(9 << 20)
    (muster.folder / "big.safetensors").write_bytes(content)
    tab.set_input_files("#files", muster.folder / "big.safetensors")
    expect(tab.locator(".files")).to_contain_text("9 MB")
    (copy,) = muster.folder.glob("muster-*/*/files/big.safetensors")
    assert copy.read_bytes() == content
    assert not [each for each in first.memory_maps() if "numpy" in each.path]
    tab.goto(url)
    first.kill()
    expect(tab.locator("#stale")).to_contain_text("not answering")
    eventually(lambda: not copy.exists())
    assert start()[1] == url
    expect(tab.locator("#stale")).to_be_hidden()
