import pytest

from muster.workers.kinds.survival.tables import _years_labels


@pytest.mark.parametrize(
    ("cuts", "is_panel", "expected"),
    [
        (
            [-2.04, -0.6324, 0.9993],
            False,
            "over 2 years after hire|0.6 to 2 years after hire|"
            "0.6 years after hire to 1 before hire|1 or more years before hire",
        ),
        ([0.51, 0.54], True, "under 0.51 years ago|0.51 to 0.54 years ago|0.54 or more years ago"),
        ([-3], True, "over 3 years ahead|3 years ahead or earlier"),
    ],
)
def test_a_dates_bands_have_no_negative_years(cuts, is_panel, expected):
    assert _years_labels(cuts, is_panel=is_panel) == expected.split("|")
