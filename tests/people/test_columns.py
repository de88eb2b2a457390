import numpy as np
import pandas as pd
import pytest

from muster.shared.errors import UserError
from muster.shared.specs.base import PeopleSpec
from muster.shared.table import table_from_frame
from muster.workers.people.findings import Finding, Role
from muster.workers.people.identity import identify
from muster.workers.people.roles import assign_roles
from muster.workers.people.vocabulary import is_named_for_age, protected_attribute, says_gone

ROWS = 60
random = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "EmpID": random.choice(10**6, ROWS, replace=False),
        "seq": random.permutation(ROWS),
        "Employee_Name": [f"P{number}" for number in range(ROWS)],
        "ticket": [f"T-{number}" for number in range(ROWS)],
        "salary": random.choice(10**5, ROWS, replace=False),
        "score": random.normal(size=ROWS),
        "DeptID": random.integers(1, 5, ROWS),
        "ticked": random.choice(["x", ""], ROWS),
        "Gender": random.choice(["F", "M"], ROWS),
        "age": random.integers(20, 60, ROWS),
        "hours": 40,
        "notes": "",
        "status": random.choice(["Active", "Left"], ROWS),
    }
)
TABLE = table_from_frame(FRAME)


def score_leaks(column):
    return Finding(Role.LEAK) if column.name == "score" else None


def choose(rules=(), **options):
    spec = PeopleSpec(data="data", **options)
    return assign_roles(TABLE, spec, reserved=["STATUS=Left", None], rules=rules)


def test_defaults():
    chosen = choose()
    assert chosen.features == ["salary", "score", "DeptID", "ticked", "age"]
    assert chosen.protected == ["Gender"]
    assert chosen.left_out == {
        "EmpID": "id-like",
        "seq": "id-like: it numbers the rows",
        "Employee_Name": "a person's name",
        "ticket": "id-like",
        "Gender": "protected: named for sex",
        "hours": "constant",
        "notes": "empty",
    }


def test_include_all_never_brings_back_the_protected_or_the_excluded():
    chosen = choose(include=["*"], protected=["AGE"], exclude=["sal*"], rules=[score_leaks])
    assert chosen.left_out == {
        "salary": "excluded",
        "age": "protected",
        "hours": "constant",
        "notes": "empty",
    }
    assert (chosen.protected, chosen.protected_features) == (["age", "Gender"], ["Gender"])
    assert {"Gender", "score"} <= set(chosen.features)


def test_features_narrow_the_choice_but_not_the_audit():
    chosen = choose(features=["s*", "ticket"], include=["age"], by=["deptid"])
    assert chosen.features == ["ticket", "salary", "score", "age"]
    assert list(chosen.left_out) == ["seq"]
    assert (chosen.by, chosen.protected) == (["DeptID"], ["Gender"])
    assert choose(features=["gender", "age"]).features == ["age"]


def test_a_kind_adds_its_own_reasons():
    assert choose([score_leaks]).findings["score"] == Finding(Role.LEAK, rule="score_leaks")
    assert "score" in choose([score_leaks], include=["score"]).features


@pytest.mark.parametrize("option", ["features", "exclude", "include", "by", "protected"])
def test_an_unknown_column_is_refused(option):
    with pytest.raises(UserError, match="did you mean 'salary'"):
        choose(**{option: ["salry"]})


def test_a_feature_in_doubt_stops_the_job_unless_it_is_excluded():
    table = table_from_frame(pd.DataFrame({"a": [*"1234", "five"], "b": [1, 2, 1, 2, 1]}))
    with pytest.raises(UserError, match=r"(?s)'five' in row 4.*--exclude") as raised:
        assign_roles(table, PeopleSpec(data="data"))
    assert [question.about for question in raised.value.questions] == ["a"]
    assert assign_roles(table, PeopleSpec(data="data", exclude=["a"])).features == ["b"]


def test_in_a_panel_an_id_repeats_but_is_not_shared():
    people = np.repeat(np.arange(20), 5)
    frame = pd.DataFrame(
        {
            "login": [f"u{person}" for person in people],
            "job": [f"j{job}" for job in np.random.default_rng(1).integers(0, 30, 100)],
            "start_pay": 30_000 + 137 * people,
        }
    )
    chosen = assign_roles(table_from_frame(frame), PeopleSpec(data="data"), people=people)
    assert chosen.left_out == {"login": "id-like"}


@pytest.mark.parametrize(
    ("attribute", "names"),
    [
        ("sex", ["Sex", "GenderID", "gender_short", "EMPGENDER", "isFemale", "sexatbirth"]),
        ("race", ["RaceDesc", "HispanicLatino", "hispaniclatino", "Race/Ethnicity", "EEO_RACE2"]),
        ("religion", ["Religion", "religious affiliation"]),
        ("disability", ["has_disability", "Disabled?"]),
        ("marital status", ["Maritalstatus", "MarriedID", "civil_status"]),
        (None, ["Essex", "trace", "grace_period", "Middlesex", "embrace", "racer", "agenda", "ID"]),
    ],
)
def test_protected_names(attribute, names):
    assert {name: protected_attribute(name) for name in names} == dict.fromkeys(names, attribute)


def test_an_age_may_be_run_together_with_whose_it_is():
    assert all(map(is_named_for_age, ["ppage", "respage", "CANDIDATEAGE"]))
    assert not any(map(is_named_for_age, ["page", "stoppage", "wage"]))


def test_parts_of_a_name_are_no_features_but_a_managers_is():
    names = ["first_name_NS", "LastNameClean", "middle_initial2", "Nachname", "FIRST_NME"]
    names += ["EmpLstNm", "emp_nm", "Last", "Given names", "manager_last_name"]
    frame = pd.DataFrame({name: np.resize(["Ana", "Bo", "Cy"], ROWS) for name in names})
    assert assign_roles(table_from_frame(frame), PeopleSpec(data="data")).features == names[-1:]


def test_a_stray_word_does_not_turn_pay_into_an_id():
    pay = [str(50_000 + 137 * row) for row in range(60)] + ["about 52000"]
    table = table_from_frame(pd.DataFrame({"salary": pay, "team": ["a", "b"] * 30 + ["a"]}))
    with pytest.raises(UserError, match="about 52000"):
        assign_roles(table, PeopleSpec(data="data"))


def test_the_id_that_repeats_names_people_and_a_first_code_only_may():
    frame = pd.DataFrame({"response_id": np.arange(ROWS), "employee_id": np.arange(ROWS) // 2})
    people = identify(table_from_frame(frame), None)
    assert (people.column.name, people.is_sure) == ("employee_id", True)
    assert people.codes.tolist() == (2 * frame["employee_id"]).tolist()
    stores = identify(table_from_frame(pd.DataFrame({"store_id": np.arange(ROWS) // 2})), None)
    assert (stores.column.name, stores.is_sure) == ("store_id", False)


@pytest.mark.parametrize("label", ["Exempt", "Executive", "External", "Expat", "Exceeds"])
def test_a_word_that_only_begins_with_ex_is_no_leavers(label):
    assert not says_gone(label)
    assert all(map(says_gone, ["Ex-employee", "ExEmployee", "exstaff", "EX MITARBEITER"]))
