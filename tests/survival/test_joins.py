"""A period sees the latest joined row before it, and no joined table gives an exit away."""

import numpy as np
import pandas as pd
import pytest

from muster.shared.errors import UserError
from muster.shared.specs.parsing import parse_spec
from muster.shared.store.parts import pack_tables
from muster.shared.table import read_table
from tests.survival import exports
from tests.survival.cases import joined, prepared_from, questions_of, saved
from tests.survival.exports import MONTH_ENDS, TODAY, days, ratings, rosters, true_spells

SPELLS = true_spells(500)
LEAVERS = SPELLS.drop_duplicates("who", keep="last").dropna()["who"]
RATINGS = ratings(SPELLS, np.random.default_rng(0))
DATES = {"id": "who", "start": "start", "end": "end"}
JOBS = exports.true_jobs(SPELLS, np.random.default_rng(0)).drop(columns="is_last")
SHAPES = {
    "spells": (SPELLS, DATES),
    "jobs": (JOBS, DATES),
    "panel": (
        rosters(SPELLS, MONTH_ENDS[5::6])[["who", "team", "date"]],
        {"id": "who", "period": "date"},
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_period_sees_the_latest_rating_before_it(shape, tmp_path):
    frame, options = SHAPES[shape]
    table, found = joined(
        tmp_path, frame, {"r.csv": RATINGS.sample(frac=1, random_state=0)}, **options
    )
    spells = found.spells
    seen = pd.DataFrame(
        {
            "who": found.id_of(spells),
            "on": spells.anchor.astype("datetime64[D]").astype("datetime64[ns]"),
            "seen": table["rating"].numbers()[spells.row],
        }
    )
    true = pd.merge_asof(seen.sort_values("on"), RATINGS.sort_values("on"), on="on", by="who")
    assert true["seen"].count() > 1000
    np.testing.assert_array_equal(true["seen"], true["rating"])
    current = spells.row[spells.current]
    assert list(frame["who"].iloc[current]) == list(found.id_of(spells.take(spells.current)))


@pytest.mark.parametrize(
    ("periods", "rated", "seen"),
    [
        ([2021, 2022, 2023], 2022, [0, 1, 1]),
        ([2021, 2022, 2023], "2022-06-30", [0, 0, 1]),
        (["2022-11", "2022-12", "2023-01"], 2022, [0, 1, 1]),
        (["2022-11-30", "2022-12-31", "2023-01-31"], 202212, [0, 1, 1]),
        (["2022-11-01", "2022-12-01", "2023-01-01"], "2022-Q4", [0, 0, 1]),
        (["Wave 1", "Wave 2", "Wave 3"], "Wave 2", [0, 1, 1]),
    ],
)
def test_a_rating_of_a_period_counts_once_that_is_over(periods, rated, seen, tmp_path):
    frame = pd.DataFrame({"who": "a", "when": periods})
    rating = pd.DataFrame({"who": ["a"], "when": [rated], "rating": [3]})
    options = {"id": "who", "period": "when", "per_file": ["r.csv:date=when"]}
    table, _ = joined(tmp_path, frame, {"r.csv": rating}, **options)
    assert list(~table["rating"].missing) == seen


@pytest.mark.parametrize("shape", SHAPES)
def test_tables_that_cover_people_by_their_outcome_are_left_out(shape, tmp_path):
    frame, options = SHAPES[shape]
    rng, gone = np.random.default_rng(0), SPELLS.dropna()
    is_leavers = RATINGS["who"].isin(LEAVERS)
    long_gone = gone.loc[gone["end"] < "2023-07", "who"]
    people = SPELLS[["who"]].drop_duplicates()
    joins = {
        "honest.csv": RATINGS,
        "survey.csv": RATINGS.sample(frac=0.3, random_state=0).query("on > '2022'"),
        "facts.csv": people.sample(frac=0.7, random_state=0),
        "interviews.csv": gone[["who"]].assign(on=gone["end"] - days(40)).iloc[::3],
        "leavers.csv": LEAVERS.to_frame().iloc[::4],
        "purged.csv": RATINGS[~is_leavers],
        "aged.csv": RATINGS[~(is_leavers & RATINGS["who"].isin(long_gone))],
        "staff.csv": people[~people["who"].isin(LEAVERS)].iloc[::2],
    }
    joins = {
        name: each.drop(columns="rating", errors="ignore").assign(
            **{name[:-4]: rng.integers(1, 6, len(each))}
        )
        for name, each in joins.items()
    }
    columns = prepared_from(tmp_path, frame, joins, **options).data.encoder.columns
    assert set(columns) - {"team", "grade"} == {"honest", "survey", "facts"}


def test_a_rating_after_the_exit_is_never_seen(tmp_path):
    once = SPELLS.drop_duplicates("who", keep=False)
    late = once.dropna().assign(on=lambda rows: rows["end"] + days(3), rating=0)[list(RATINGS)]
    table, found = joined(tmp_path, once, {"r.csv": pd.concat([RATINGS, late])}, **DATES)
    assert np.nanmin(table["rating"].numbers()[found.spells.row]) == 1


def test_periods_bring_no_hindsight_from_one_row_a_person(tmp_path):
    once, rng = SPELLS.drop_duplicates("who"), np.random.default_rng(0)
    served = (once["end"].fillna(TODAY) - once["start"]).dt.days
    once = once.assign(
        promoted=once["start"] + days((served * rng.random(len(once))).round()),
        due=once["start"] + days(rng.integers(3000, 9000, len(once))),
    )
    for as_of in (None, "2023-12-31"):
        study = prepared_from(tmp_path, once, {"r.csv": RATINGS}, **DATES, as_of=as_of).data
        assert study.encoder.columns == ["team", "due", "rating"]


def test_a_list_of_last_reviews_counts_from_their_dates(tmp_path):
    last = RATINGS.drop_duplicates("who", keep="last")[::2]
    everyone = SPELLS[["who"]].drop_duplicates().merge(last, how="left")
    table, found = joined(tmp_path, JOBS, {"r.csv": everyone}, **DATES)
    seen = ~table["rating"].missing[found.spells.row]
    given = last.set_index("who")["on"].reindex(found.id_of(found.spells))
    assert list(seen) == list(given <= found.spells.anchor.astype("datetime64[D]"))


def test_facts_with_a_date_of_birth_hold_throughout_and_ids_may_lose_their_zeros(tmp_path):
    frame = SPELLS.assign(who=SPELLS["who"].str[1:].str.zfill(5))
    facts = pd.DataFrame({"who": range(510), "team": "x", "score": range(510)})
    facts["born"] = (TODAY - days(9000 + facts["who"])).dt.strftime("%d/%m/%Y")
    table, found = joined(tmp_path, frame, {"facts 2024.csv": facts}, **DATES)
    assert found.layout.shape == "dates"
    np.testing.assert_array_equal(table["score"].numbers(), frame["who"].astype(int))
    assert table.names[-3:] == ["team (facts)", "score", "born"]
    assert "10 of its ids match nothing (rows 502, 503 and 8 more)" in " ".join(table.notes)


def test_each_exit_gives_its_own_spell_a_reason(tmp_path):
    gone = SPELLS.dropna()
    exits = gone[["who", "end"]].assign(why=gone["end"].dt.year)
    frame, options = rosters(SPELLS, MONTH_ENDS)[["who", "date"]], SHAPES["panel"][1]
    exits["why"] = "in " + exits["why"].astype(str)
    table, found = joined(tmp_path, frame, {"exits.csv": exits}, **options, reason="why")
    last = found.spells.last_row[found.spells.exited & (found.spells.time == 1)]
    seen = zip(frame["who"].iloc[last], table["why"].text()[last], strict=True)
    assert sorted(seen) == sorted(zip(exits["who"], exits["why"], strict=True))


def test_a_table_of_exits_says_which_of_a_panels_exits_count(tmp_path):
    exits = SPELLS.dropna()[["who", "end"]]
    exits["how"] = np.where(exits.index % 3, "chose", "had to")
    frame, options = rosters(SPELLS, MONTH_ENDS)[["who", "date", "team"]], SHAPES["panel"][1]
    study = prepared_from(tmp_path, frame, {"x.csv": exits}, **options, event="how=chose").data
    spells = study.histories.spells
    kinds = study.causes.codes[spells.exited & (spells.time == 1)]
    assert list(np.bincount(kinds)) == list(exits["how"].value_counts())
    assert study.encoder.columns == ["team"]


def test_transmission_joins_one_row_a_person(tmp_path):
    rng = np.random.default_rng(0)
    tests = pd.DataFrame({"who": range(100), "score": rng.normal(size=100).round(2)})
    options = {"data": saved(tests[::-1], tmp_path), "id": "who", "target": "score"}
    spec = parse_spec("transmission", {**options, "join": saved(tests, tmp_path, "hr.csv")})
    (tmp_path / "input").write_bytes(b"".join(pack_tables(spec.inputs()["data"])))
    table = read_table(tmp_path / "input", spec, ids=["who"])
    np.testing.assert_array_equal(table["score (hr)"].numbers(), table["score"].numbers())
    saved(pd.concat([tests, tests.assign(score=9)]), tmp_path, "hr.csv")
    (tmp_path / "input").write_bytes(b"".join(pack_tables(spec.inputs()["data"])))
    with pytest.raises(UserError, match="several rows for one id, such as rows 2 and 102"):
        read_table(tmp_path / "input", spec, ids=["who"])


def test_a_last_snapshot_that_lacks_a_quarter_is_asked_about(tmp_path):
    frame = rosters(SPELLS, MONTH_ENDS)[["who", "date"]].reset_index(drop=True)
    frame = frame[(frame["date"] < TODAY) | (frame.index % 4 > 0)]
    (question,) = questions_of(joined, tmp_path, frame, **SHAPES["panel"][1])
    assert [each.options["as_of"] for each in question.answers] == ["2024-11-30", "2024-12-31"]


def test_what_a_join_leaves_in_doubt_is_asked_and_each_answer_settles_it(tmp_path):
    staff, gone = SPELLS.drop(columns="end"), SPELLS.dropna()[["who", "end"]]
    strangers = pd.concat([gone, gone.assign(who="x" + gone["who"])])
    undated = gone.assign(end=gone["end"].mask(gone["who"].isin(LEAVERS[:6])))
    two_dates = RATINGS.assign(closed=RATINGS["on"] + days(400))
    unclear = RATINGS.assign(on=RATINGS["on"].dt.strftime("%m/01/%Y")).drop_duplicates(
        ["who", "on"]
    )
    cases = [
        (staff, strangers),
        (staff, undated),
        (SPELLS, two_dates),
        (SPELLS, unclear),
        (SPELLS, RATINGS.rename(columns={"who": "number"})),
        (SPELLS, pd.concat([RATINGS, RATINGS.assign(rating=9)])),
    ]
    for frame, join in cases:
        (question,) = questions_of(joined, tmp_path, frame, {"j.csv": join}, **DATES)
        for answer in question.answers:
            assert not questions_of(
                joined, tmp_path, frame, {"j.csv": join}, **answer.applied_to(DATES)
            )


def test_a_join_that_cannot_be_placed_is_refused(tmp_path):
    timed = SPELLS.assign(months=5, left=SPELLS["end"].notna())[["who", "months", "left"]]
    with pytest.raises(UserError, match="no calendar"):
        joined(tmp_path, timed, {"r.csv": RATINGS}, id="who", duration="months", event="left")
    with pytest.raises(UserError, match="no column dates them"):
        joined(tmp_path, SPELLS, {"r.csv": RATINGS.drop(columns="on")}, **DATES)
    with pytest.raises(UserError, match="none of the ids"):
        joined(tmp_path, SPELLS, {"r.csv": RATINGS.assign(who="nobody")}, **DATES)
    with pytest.raises(UserError, match="needs --id"):
        joined(tmp_path, SPELLS, {"r.csv": RATINGS}, start="start", end="end")


def test_predict_takes_the_same_joins_as_frames_and_says_what_it_lacks(run_job, tmp_path):
    staff, exits = SPELLS.drop(columns="end"), SPELLS.dropna()[["who", "end"]]
    joins = {"exits": exits, "ratings": RATINGS}
    results = run_job("survival", staff, join=joins, step="quarter", model="cox", **DATES)
    assert results.summary["features"] == ["team", "rating"]
    results.save(tmp_path / "out")
    files = [saved(RATINGS, tmp_path, "newer, final.csv"), exits]
    again = run_job("predict", staff, model=str(tmp_path / "out"), join=files)
    assert again.read("forecast.csv") == results.read("forecast.csv")
    for given, lacking in ((exits, "'rating', .* ratings"), (RATINGS, "'end', .* exits")):
        with pytest.raises(UserError, match=f"{lacking}; give such a table with --join"):
            run_job("predict", staff, model=str(tmp_path / "out"), join=given)
