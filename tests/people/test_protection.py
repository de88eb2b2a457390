"""Protected columns, by their names and by their values."""

import numpy as np
import pandas as pd
import pytest

from muster.shared.specs.base import PeopleSpec
from muster.shared.table import table_from_frame
from muster.workers.people.protection import protected_columns
from muster.workers.people.roles import assign_roles

ROWS = 240


def roles_of(columns, protect_age=True):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.choice(values, ROWS) for name, values in columns.items()})
    table = table_from_frame(frame.assign(test=rng.normal(size=ROWS)))
    return assign_roles(table, PeopleSpec(data="data"), protect_age=protect_age)


PROTECTED_NAMES = (
    "black,white,Asian,is_black,Black or African American,URM,EEO_code,national_origin,nationality,"
    "CountryOfBirth,birthplace,foreign_born,Staatsangehörigkeit,veteran,VetStatus,over_40,Over40,"
    "Age,AgeGroup,birth_year,DOB,muslim,hisp,afam,afr_am,amind,natam,fem,ell,disab,eth,"
    "birthState,religimp,lrelig,bornagain,churchatd,prayerfreq,church_attendance"
)
OTHER_NAMES = (
    "black_belt,white_collar,asian_market_sales,blacklisted,over_40_hours,account_age,manager,"
    "average,wage,national_sales,lead_generation,country,vetted,foreign_travel,eth_price,"
    "fem_analysis,ell_curve,histogram,method,user_eligible,car_elig,churchill,spray_hours"
)


def test_names():
    roles = roles_of(dict.fromkeys(f"{PROTECTED_NAMES},{OTHER_NAMES}".split(","), (0, 1)))
    assert roles.protected == PROTECTED_NAMES.split(",")
    assert roles.features == [*OTHER_NAMES.split(","), "test"]


@pytest.mark.parametrize(
    ("attribute", "values"),
    [
        ("race", ["White", "Black", "Asian"]),
        ("race", ["white", "black", "Other", "Prefer not to say"]),
        ("sex", ["M", "F"]),
        ("sex", ["weiblich", "männlich", "divers"]),
        ("religion", ["Christian", "Muslim", "None", "Jain"]),
        ("marital status", ["Single", "Married"]),
        ("veteran status", ["I am a protected veteran", "I am not a protected veteran"]),
        ("national origin", ["Mexican", "German", "Indian"]),
        ("age", ["18-24", "25-34", "35-49", "50+"]),
        (None, ["White", "Black", "Green", "Yellow"]),
        (None, ["White collar", "Blue collar"]),
        (None, ["S", "M", "L", "X"]),
        (None, ["German", "French", "English"]),
        (None, ["0-5", "6-20", "21-60"]),
    ],
)
def test_values(attribute, values):
    assert roles_of({"Q7": values}).findings["Q7"].evidence.get("attribute") == attribute


def test_age_is_protected_only_where_people_are_chosen():
    columns = {"age": range(18, 75), "born": pd.date_range("1960", "2000").astype(str)}
    assert roles_of(columns).protected == ["age", "born"]
    assert roles_of(columns, protect_age=False).protected == []


@pytest.mark.parametrize("prefix", ["", "race_", "Q7_"])
def test_a_set_of_dummies_is_one_attribute(prefix):
    rng = np.random.default_rng(0)
    race = rng.choice(["white", "black", "asian"], ROWS)
    frame = pd.DataFrame({prefix + each: 1 * (race == each) for each in ("black", "asian")})
    frame = frame.assign(urm=race == "black", belt_black=race == "x", belt_green=race == "y")
    table = table_from_frame(frame)
    groups = assign_roles(table, PeopleSpec(data="data")).protected_groups(table, np.arange(ROWS))
    assert list(groups) == ["urm", "race"]
    expected = [prefix + each if each != "white" else "(none of these)" for each in race]
    assert np.array(groups["race"].labels)[groups["race"].codes].tolist() == expected


@pytest.mark.parametrize("given", [[], ["g3"]])
def test_a_column_that_excludes_an_attributes_dummies_is_one_of_them(given):
    rng = np.random.default_rng(0)
    group = rng.choice(["asian", "g3", "black", "(none of these)"], 900, p=[0.1, 0.1, 0.1, 0.7])
    frame = pd.DataFrame({name: group == name for name in ("asian", "g3", "black")})
    frame["night"] = rng.random(900) < 0.3
    frame["rare"] = (group == "(none of these)") & (np.arange(900) < 8)  # apart only by luck
    table = table_from_frame(frame.astype(int))
    roles = assign_roles(table, PeopleSpec(data="data", protected=given))
    assert roles.features == ["night", "rare"]
    (race,) = roles.protected_groups(table, np.arange(900)).values()
    assert np.array(race.labels)[race.codes].tolist() == group.tolist()


def test_what_only_one_sex_does_is_protected_but_is_no_third_sex():
    male = np.arange(ROWS) % 2
    table = table_from_frame(pd.DataFrame({"male": male, "q9": np.arange(ROWS) % 8 == 0}))
    roles = assign_roles(table, PeopleSpec(data="data"))
    assert list(roles.protected_groups(table, np.arange(ROWS))) == ["male", "q9"]


def test_one_persons_many_rows_are_no_evidence_of_exclusion():
    people = np.repeat(np.arange(20), 50)
    table = table_from_frame(pd.DataFrame({"female": people % 2, "chief": people == 0}))
    assert list(protected_columns(table, with_age=False, people=people)) == ["female"]
