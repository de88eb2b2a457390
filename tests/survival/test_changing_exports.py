"""Values that come late, columns and groups that stop, and people between or beside the rosters."""

import numpy as np
import pandas as pd
import pytest

from muster.shared.errors import UserError
from muster.shared.table import read_table
from muster.workers.histories import roles_of
from muster.workers.kinds.survival.curves import tenures_of
from muster.workers.kinds.survival.turnover import turnover_table
from muster.workers.models.retention.stints import stints_of
from tests.survival.cases import histories, joined, prepared, questions_of, stored
from tests.survival.exports import MONTH_ENDS, TODAY, YEARLY_RATE, days, rosters, true_spells

ONCE = true_spells(1500).drop_duplicates("who").reset_index(drop=True)
SERVED = (ONCE["end"].fillna(TODAY) - ONCE["start"]).dt.days
DATES = {"id": "who", "start": "start", "end": "end"}
PANEL = {"id": "who", "period": "date"}
HALVES = MONTH_ENDS[5::6]
UNEVEN = pd.to_datetime(["2020-12-31", "2021-05-10", "2022-11-20", "2023-04-02", "2024-12-31"])


def snapshots(spells, dates=HALVES):
    return rosters(spells, dates).drop(columns=["start", "end"]).reset_index(drop=True)


def findings(folder, frame, joins=None, **options):
    table, found = joined(folder, frame, joins, **options)
    spec = stored(folder, frame, joins, **options)[1]
    return roles_of(table, spec, found, training=np.arange(len(found.spells)))


@pytest.mark.parametrize("shape", ["panel", "dated join", "dates", "durations", "window"])
def test_a_value_that_is_filled_in_after_a_year_is_left_out(shape, tmp_path):
    rng = np.random.default_rng(0)
    value = pd.Series(rng.normal(50, 9, len(ONCE)).round(1))
    is_at_risk = rng.random(len(ONCE)) < np.where(ONCE["end"].isna(), 0.2, 0.4)
    people = ONCE.assign(late=value.where(SERVED > 365), risky=value.mask(is_at_risk))
    joins, options = {}, DATES
    if shape == "panel":
        people, options = snapshots(people), PANEL
    elif shape == "dated join":
        joins = {
            "pay.csv": people[["who", "start", "late"]].dropna().rename(columns={"start": "on"})
        }
        joins["pay.csv"] = pd.concat([joins["pay.csv"], joins["pay.csv"].assign(on=TODAY)])
        people, options = people.drop(columns="late"), DATES | {"step": "quarter"}
    elif shape != "dates":
        people = people.assign(days=SERVED, left=ONCE["end"].notna()).drop(columns=["start", "end"])
        options = {"duration": "days", "event": "left"}
    if shape == "window":
        people, options["window"] = people[~(ONCE["end"] < "2023")], "2 years"
    assert findings(tmp_path, people, joins, **options).features == ["team", "risky"]


@pytest.mark.parametrize("step", ["year", "quarter"])
def test_reviews_that_are_written_the_next_spring_are_left_out(step, tmp_path):
    rng, joins = np.random.default_rng(0), {}
    for name, written in (("late", "03-31"), ("prompt", "12-31")):
        rows = rosters(ONCE, pd.to_datetime([f"{year}-{written}" for year in range(2019, 2025)]))
        year = (rows["date"] - days(100)).dt.year
        marks = {name: rng.integers(1, 6, len(rows))}
        joins[f"{name}.csv"] = pd.DataFrame({"who": rows["who"], "year": year, **marks})
    assert findings(tmp_path, ONCE, joins, **DATES, step=step).features == ["team", "prompt"]


def test_blanks_that_newcomers_always_had_or_that_never_told_are_kept(tmp_path):
    rng = np.random.default_rng(0)
    frame = rosters(ONCE.assign(unasked=rng.integers(1, 6, len(ONCE))), HALVES)
    is_new = frame["date"] < frame["start"] + days(365)
    frame["rating"] = pd.Series(rng.integers(1, 6, len(frame)), frame.index).mask(is_new)
    frame["unasked"] = frame["unasked"].mask(
        frame["who"].str.endswith("7") | (frame["start"] > "2024")
    )
    kept = findings(tmp_path, frame.drop(columns=["start", "end"]), **PANEL).features
    assert kept == ["team", "unasked", "rating"]


def test_a_column_that_has_stopped_is_no_feature(tmp_path):
    frame = snapshots(ONCE, MONTH_ENDS[2::3])
    value = pd.Series(np.random.default_rng(0).normal(size=len(frame)).round(2))
    frame["old"] = value.where(frame["date"] < "2023")
    frame["unfinished"] = value.where(frame["date"] < TODAY)
    frame["each_june"] = value.where(frame["date"].dt.month == 6)
    roles = findings(tmp_path, frame, **PANEL)
    assert roles.features == ["team", "unfinished", "each_june"]
    assert "stops after 2022-12" in roles.left_out["old"]


def test_hires_between_uneven_snapshots_are_counted_but_teach_nothing():
    found = histories(snapshots(ONCE, UNEVEN), **PANEL, step="quarter")
    spells, stints = found.spells, stints_of(found)
    flows = turnover_table(stints, {}, spells.person)
    sizes = snapshots(ONCE, UNEVEN).groupby("date").size()
    between = np.interp(
        (pd.to_datetime(flows["period"]) - TODAY).dt.days, (UNEVEN - TODAY).days, sizes
    )
    np.testing.assert_allclose(flows["closing"], between, rtol=0.02)
    assert flows["hires"].between(35, 80).all()  # about 64 were hired each quarter
    assert "estimates" in found.assumed[0]

    first_seen = snapshots(ONCE, UNEVEN).groupby("who")["date"].min()[found.id_of(spells)]
    is_unseen = spells.anchor.astype("datetime64[D]") < first_seen.to_numpy()
    assert is_unseen.sum() > 1000
    assert not spells.time[is_unseen].any()
    assert not spells.exited[is_unseen].any()
    assert not spells.as_known_at(5, panel=True).current[is_unseen].any()
    watched = spells.time > 0
    rate = (spells.exited & (spells.time == 1)).sum() / watched.sum()
    assert 4 * rate == pytest.approx(YEARLY_RATE, rel=0.15)
    tenures = tenures_of(found, stints, {}, np.zeros(spells.last_row.max() + 1, bool))
    assert (tenures.time - tenures.entry.clip(0)).sum() == watched.sum()


def test_snapshots_that_fall_on_the_periods_give_no_estimates():
    found = histories(snapshots(ONCE), **PANEL, step="year")
    assert not found.assumed
    assert not found.spells.is_backdated.any()


@pytest.mark.parametrize("sites", [["Aa, Nord", "Bb", "Cc", "Dd"], [310, 420, 530, 640]])
def test_a_group_that_vanishes_is_named_and_can_be_censored(sites):
    frame = snapshots(ONCE.assign(site=np.resize(np.repeat(sites, [1, 1, 4, 4]), len(ONCE))))
    is_cut = (frame["site"] == sites[0]) & (frame["date"] > "2023")
    is_cut |= (frame["site"] == sites[1]) & (frame["date"] > "2024")
    last = [("2022-12-31", sites[0]), ("2023-12-31", sites[1])]
    one, two = (((frame["date"] == day) & (frame["site"] == site)).sum() for day, site in last)
    options = PANEL | {"leave": "none"}
    assert f"site={sites[1]}" in histories(frame[~is_cut], **options).assumed[-1]
    exits = []
    for unlisted in ([], sites[:2], sites[:1], sites[1:2]):
        named = [f"site={each}" for each in unlisted]
        spells = histories(frame[~is_cut], **options, unlisted=named).spells
        exits.append((spells.exited & (spells.time == 1)).sum())
    assert sorted(exits[0] - np.array(exits)) == sorted([0, one + two, one, two])
    with pytest.raises(UserError, match="a group that vanishes"):
        histories(frame[~is_cut], **options, unlisted=["site=x"])


def test_groups_that_always_go_or_are_renamed_have_not_vanished():
    frame = rosters(ONCE, HALVES[1::2])
    frame["last_year"] = frame["end"].dt.year
    frame["notice"] = np.where(frame["end"] <= frame["date"] + days(365), "given", "none")
    frame["team"] = frame["team"].mask((frame["team"] == "a") & (frame["date"] > "2023"), "z")
    found = prepared(frame.drop(columns=["start", "end"]), **PANEL, include="notice")
    assert not any("last seen" in note for note in found.notes)


@pytest.mark.parametrize("no_end", [None, "", "9999-12-31"])
def test_a_file_of_leavers_joined_to_a_roster_adds_its_people(no_end, tmp_path):
    spells = true_spells(400)
    staff = (
        spells[spells["end"].isna()].drop(columns="end").assign(desk=lambda rows: rows.index % 9)
    )
    if no_end is not None:
        staff["end"] = no_end
    leavers = spells.dropna().assign(why="moved")
    for name in ("start", "end"):
        leavers[name] = leavers[name].dt.strftime("%d/%m/%Y")
    facts = spells[["who"]].drop_duplicates().assign(score=lambda rows: rows.index % 7)
    joins = {"gone 2024.csv": leavers.rename(columns=str.upper), "facts.csv": facts}
    table, found = joined(tmp_path, staff, joins, **DATES)
    whole = histories(spells, **DATES).spells
    assert sorted(found.spells.time) == sorted(whole.time)
    assert found.spells.exited.sum() == len(leavers)
    assert sorted(found.spells.row[found.spells.current]) == list(range(len(staff)))
    assert table.name_rows([len(staff)]) == "row 2 of gone 2024.csv"
    assert sorted(findings(tmp_path, staff, joins, **DATES).features) == ["score", "team"]


def test_blanks_are_counted_in_each_file_s_own_rows(tmp_path):
    reviews = rosters(ONCE[:200], HALVES)[["who", "date"]].assign(mark=lambda rows: rows.index % 5)
    table, _ = joined(tmp_path, ONCE[:200], {"r.csv": reviews}, **DATES)
    missing = {each["name"]: each["missing"] for each in table.describe()["columns"]}
    assert (missing["end"], missing["mark"]) == (ONCE[:200]["end"].isna().sum(), 0)


def test_the_question_about_old_ends_names_one_person_s_two_rows():
    again = ONCE[:100].dropna()[:2].assign(end=pd.NaT)
    (question,) = questions_of(histories, pd.concat([ONCE[:100], again]), **DATES)
    assert question.text.startswith("For 2 people")
    assert any(f"rows {row} and {100 + n}." in question.text for n, row in enumerate(again.index))


def test_a_small_log_of_actions_is_not_taken_for_snapshots():
    people = ONCE[:12]
    hires = people[["who"]].assign(date=people["start"], action="Hire")
    exits = people.dropna()[["who"]].assign(date=people["end"], action="Termination")
    found = histories(pd.concat([hires, exits]), **PANEL, event="action=Termination")
    assert found.spells.current.sum() == people["end"].isna().sum()


def test_comments_are_skipped_and_ids_with_a_hash_are_not(tmp_path):
    rows = [f"#{n},a,{n},x" for n in range(1, 9)]
    comments = ["# By-election", "#new hires, from May", "# Moved,,,", "// to check"]
    path = tmp_path / "t.csv"
    path.write_text("\n".join(["id,team,pay,site", *rows[:4], *comments, "#77,,,", *rows[4:]]))
    table = read_table(path)
    assert len(table) == 9
    assert table.name_rows([4]) == "row 10"
    path.write_text("\n".join(["id,team,pay,site", *rows[:4], "By-election", *rows[4:]]))
    with pytest.raises(UserError, match="if it is a remark"):
        read_table(path)
