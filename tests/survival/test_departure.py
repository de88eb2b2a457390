import pytest

from muster.workers.models.retention.departure import departure_of

PAST = [0.131, 0.136, 0.133]


@pytest.mark.parametrize(("share", "is_above"), [(0.19, True), (0.08, False)])
def test_a_forecast_far_from_every_recent_year_is_remarked(share, is_above):
    assert departure_of(share, 1200, PAST, 1.0).is_above == is_above


@pytest.mark.parametrize(
    ("share", "people", "past", "calendar"),
    [
        (0.16, 100_000, PAST, 1.0),  # near enough
        (0.19, 100, PAST, 1.0),  # chance
        (0.19, 1200, PAST, 1.3),  # a rising level
        (0.08, 1200, PAST, 0.6),  # a falling one
        (0.19, 1200, PAST[:1], 1.0),  # one year is no habit
    ],
)
def test_one_that_is_explained_is_not(share, people, past, calendar):
    assert departure_of(share, people, past, calendar) is None


def test_set_end_dates_explain_a_high_forecast_and_cause_no_low_one():
    assert departure_of(0.19, 1200, PAST, 1.0, known=60) is None
    assert departure_of(0.13, 1200, PAST, 1.0, known=100) is None
