"""A marker in names, free text and a lone label reaches nothing but the lists of people."""

import re

import numpy as np
import pandas as pd
import pytest

MARKER, PAY, BONUS, ROWS = "zqxmarker", 98_765, 7_654_321, 300
LISTS_OF_PEOPLE = {"forecast", "holdout"}
QUICK = {"order": 2, "max_order": 2, "permutations": 19, "sizes": [4]}
DESIGN = {"sample_sizes": [100], "splits": [0.5], "selection_ratios": [0.25], "iterations": [100]}


@pytest.fixture(scope="module", params=[1, 6], ids=["one row", "six rows"])
def staff(request):
    """The first person is the only chief, has the top pay, and may be on many rows."""
    rng = np.random.default_rng(0)
    a, b = rng.integers(2, size=(2, ROWS))
    frame = pd.DataFrame(
        {
            "employee_id": np.arange(ROWS),
            "name": [f"{MARKER} {row}" for row in range(ROWS)],
            "comment": [f"told {MARKER} about case {row}" for row in range(ROWS)],
            "religion": rng.choice(["Christian", "Muslim"], ROWS),
            "title": np.array(["clerk", "analyst"], object)[a],
            "site": np.array(["north", "south"], object)[b],
            "bonus": 1000 * rng.integers(3, size=ROWS),
            "pay": rng.integers(30_000, 50_000, ROWS) + 9000 * a + 15_000 * (a ^ b),
        }
    )
    frame["pay"] += 3 * frame["bonus"]
    frame.loc[0, ["religion", "title", "site", "bonus"]] = [MARKER, MARKER, MARKER, BONUS]
    frame.loc[0, "pay"] = PAY
    return frame.loc[[0] * request.param + [*range(1, ROWS)]].reset_index(drop=True)


def assert_private(results, log):
    texts = {"log": log, "summary": str(results.summary)}
    texts["report"] = results.read("report.html").decode()
    for name, table in dict(results).items():
        if name not in LISTS_OF_PEOPLE:
            texts[name] = table.to_csv()
            assert "n" not in table or (table["n"] >= 5).all(), name
    for name, text in texts.items():
        assert MARKER not in text.lower(), name
        assert not re.search(rf"(?<![\d.])({PAY}|{BONUS})\b", re.sub(r",(?=\d{3}\b)", "", text)), (
            name
        )


def test_transmission_and_predict(run_job, staff, tmp_path, capsys):
    trained = run_job("transmission", staff, target="pay", by=["site", "bonus"], **QUICK)
    assert {"title", "bonus"} <= set(trained["effects"]["feature"]) and len(trained["cells"])
    assert_private(trained, capsys.readouterr().out)
    scored = run_job("predict", staff, model=trained.save(tmp_path).parent)
    assert_private(scored, capsys.readouterr().out)
    reasons = scored["forecast"].filter(like="reasons")
    assert MARKER not in reasons.to_csv()
    assert str(BONUS) not in reasons[staff["bonus"] != BONUS].to_csv()  # only in their own rows


def test_simulation(run_job, staff, capsys):
    options = {"by": ["site", "bonus"], "base_rates": [0.003, 0.5], "replications": 2, **DESIGN}
    results = run_job("simulation", staff, target="pay", **options)
    assert set(results["groups"]["by"]) == {"religion", "site", "bonus"}
    assert_private(results, capsys.readouterr().out)
