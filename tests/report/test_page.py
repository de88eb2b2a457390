"""The page, with awkward content of every sort of block."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from muster.workers.report import (
    Axis,
    ChartRow,
    Grid,
    LineChart,
    LinePanel,
    Plot,
    Report,
    RowChart,
    Section,
    Trace,
)
from muster.workers.report.drawing import draw_lines, draw_rows
from muster.workers.report.page import render
from muster.workers.report.scale import AxisScale
from muster.workers.report.wording import formatted
from tests.browser import assert_accessible, chromium

LABELS = [
    "Strongly agree that my manager supports my development",
    "Strongly agree that my manager does not support my development",
    "Betriebszugehörigkeitsdauer_beim_vorherigen_Arbeitgeber_in_Jahren",
    '</style></svg><b class="mine">R&D',
    "人事部",
]
SUMMARY = {
    "id": "abc",
    "kind": "probe",
    "spec": {"seed": 0, "data": '/hr/staff "<2024>".csv'},
    "input_sha256": {"data": "0" * 64},
    "versions": {"muster": "0"},
    "reading": None,
    "notes": [],
    "left_out": {},
    "files": [],
}
# The smallest text, and whatever is off screen or outside its figure.
MEASURE = """() => {
    const walk = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    const sizes = [], outside = [], range = document.createRange();
    while (walk.nextNode()) {
        const node = walk.currentNode, parent = node.parentElement;
        if (!node.data.trim() || !parent.checkVisibility()) continue;
        range.selectNode(node);
        const box = range.getBoundingClientRect();
        sizes.push(parseFloat(getComputedStyle(parent).fontSize));
        if (box.left < 0 || box.right > innerWidth) outside.push(node.data);
    }
    return [Math.min(...sizes), outside];
}"""


def page_of(*blocks):
    sections = [Section(f"Part {n}", [block]) for n, block in enumerate(blocks)]
    return render(Report(LABELS[2], LABELS, ["Few."], sections, ["p = .04"]), SUMMARY)


@pytest.fixture(scope="module")
def awkward():
    rng = np.random.default_rng(0)
    days = Axis(LABELS[0], labels=[f"2024-01-{day:02}" for day in range(1, 31)])
    traces = [Trace(range(30), 1e7 * rng.random(30), label) for label in LABELS]
    panels = [LinePanel(traces, days, Axis(LABELS[2]), title) for title in LABELS[:3]]
    rows = [ChartRow(label, n / 7, n / 8, n / 6) for n, label in enumerate(LABELS)]
    wide = pd.DataFrame(1e6 * rng.normal(size=(6, 14))).add_prefix("figure ")
    wide.insert(0, "team", [*LABELS, "last"])
    wide.insert(0, "site", ["north"] * 3 + ["south"] * 3)
    heat = pd.DataFrame([["a", 0.1, 0.9]], columns=["row", *LABELS[:2]])
    return page_of(
        LineChart("Lines.", panels),
        RowChart("Rows.", dict.fromkeys(LABELS[1:3], rows), Axis(format="%"), ".0%"),
        Grid(wide, "Wide."),
        Grid(wide.iloc[:, :5], "Middling."),
        Grid(heat, shades=np.array([[0, -1, 1]])),
        Grid(wide.iloc[:0]),
    )


@pytest.fixture(scope="module")
def browser():
    with chromium() as page:
        yield page


@pytest.mark.parametrize(("width", "scheme"), [(390, "dark"), (1280, "light")])
def test_everything_can_be_read(browser, awkward, width, scheme):
    browser.set_viewport_size({"width": width, "height": 800})
    browser.emulate_media(media="screen", color_scheme=scheme)
    browser.set_content(awkward)
    smallest, outside = browser.evaluate(MEASURE)
    assert smallest >= 12 and outside == []
    for figure in browser.locator("figure").all()[:4]:
        assert all(label in figure.inner_text() for label in LABELS)
    assert browser.locator(".mine").count() == 0
    paper = browser.evaluate("getComputedStyle(document.documentElement).backgroundColor")
    assert (paper == "rgb(255, 255, 255)") == (scheme == "light")
    assert_accessible(browser)


def test_on_paper_each_row_names_its_group_and_each_page_its_data(browser, awkward):
    browser.set_viewport_size({"width": 680, "height": 800})
    browser.emulate_media(media="print", color_scheme="dark")
    browser.set_content(awkward)
    assert browser.evaluate(MEASURE)[1] == []
    assert (
        browser.locator(".grid").nth(1).locator("tr").last.inner_text().startswith("south / last")
    )
    assert browser.evaluate("getComputedStyle(document.body).color") == "rgb(29, 35, 43)"
    assert 'staff "<2024>".csv' in browser.locator("header").inner_text()
    rules = browser.evaluate("[...document.styleSheets[0].cssRules].map(rule => rule.cssText)")
    assert r"staff \"<2024>\".csv" in next(rule for rule in rules if rule.startswith("@page"))


def test_marks_stand_where_their_values_are():
    x, y = Axis(low=0, high=4), Axis(low=0, high=10)
    line = Trace([0, 1, 2, 3, 4], [0, 5, np.nan, 10, np.inf])
    steps = Trace([0, 2], [10, 5], mark="steps", low=[9, 4], high=[10, 6])
    [panel] = draw_lines(LineChart("", [LinePanel([line, steps], x, y)])).panels
    assert panel.traces[0].line == "M0 100L25 50M75 0" and panel.traces[0].dots == [(75, 0, "")]
    assert panel.traces[1].line == "M0 0L50 0L50 50"
    assert panel.traces[1].band == "M0 10L50 60L50 40L0 0"
    [row] = draw_rows(RowChart("", {"": [ChartRow("a", 1, 0.5, 3)]}, x)).panels[""]
    assert (row.place, row.interval, row.figure) == (25, (12.5, 75), "1")


@pytest.mark.parametrize(
    "values", [[0, 1], [-3e-9, 4e-9], [1e9, 1e9 + 7], [0.3, 0.3], [0, 0], [np.nan], [], [-5, -2]]
)
def test_any_values_get_ticks_that_are_true_and_distinct(values):
    scale = AxisScale.of(Axis(), [values])
    ticks = scale.ticks(6)
    assert 2 <= len({tick.label for tick in ticks}) == len(ticks) <= 7
    for tick in ticks:
        assert scale.place(float(tick.label.replace(",", ""))) == pytest.approx(tick.place, abs=0.1)


def test_numbers_are_written_for_people():
    found = [formatted(*each) for each in [(123456.7, ",.4g"), (-1e-4, ".1%"), (-0.5, ".1f")]]
    assert found == ["123,457", "0.0%", "-0.5"]


def test_matplotlib_is_only_for_a_plot():
    code = "import sys, muster.workers.runtime.archive; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    page = page_of(Plot(lambda figure: figure.text(0, 0, "$1 <and> $2"), "A picture."))
    assert re.search(r"<svg.*\$1 &lt;and&gt; \$2", page, re.DOTALL)


def test_an_axis_with_little_room_still_has_two_ticks():
    rng = np.random.default_rng(0)
    for _ in range(300):
        low, width = rng.normal() * 10 ** rng.uniform(-2, 5), 10 ** rng.uniform(-2, 5)
        ticks = AxisScale.of(Axis(), [[low, low + width]]).ticks_within(17)
        assert len({tick.label for tick in ticks}) > 1


def test_a_report_names_its_data_without_the_folder():
    page = page_of()
    assert "2024" in page
    assert "/hr/" not in page
