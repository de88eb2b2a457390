"""Numbers in options, as people type them on the command line."""

import pytest

from muster.cli.options import given_options
from muster.shared.errors import UserError
from muster.shared.specs import spec_class
from muster.shared.specs.parsing import parse_spec

PANEL = {"data": "staff.csv", "id": "id", "period": "year", "pay": "salary"}


@pytest.mark.parametrize(
    ("kind", "options", "advice"),
    [
        ("simulation", {"sd_y": "15.000"}, "write 15000 or 15.00$"),
        ("simulation", {"cost": "1,250"}, "write 1250 or 1.25$"),
        ("plan", PANEL | {"replacement_cost": "1.125"}, "write 1125 or 1.1250$"),
    ],
)
def test_money_with_three_decimals_may_be_thousands(kind, options, advice):
    with pytest.raises(UserError, match=advice):
        parse_spec(kind, options)


@pytest.mark.parametrize("cost", ["1.1250", 1.125])
def test_the_advice_and_a_job_files_number_are_taken(cost):
    assert parse_spec("plan", PANEL | {"replacement_cost": cost}).replacement_cost == 1.125


def test_a_comma_within_a_number_ends_no_pair():
    given = given_options(spec_class("contribution"), {"goal": ("sales=1,000,calls=20,2nd=3",)})
    assert given == {"goal": {"sales": "1,000", "calls": "20", "2nd": "3"}}
