"""A generated workforce whose true rates of leaving, promotion and hiring are known."""

import numpy as np
import pandas as pd

JOB = """\
kind = "plan"
data = "data.csv"
id = "employee"
period = "year"
group = ["grade"]
horizons = 3
fte = "fte"
pay = "salary"
replacement_cost = "50%"

[scenarios.freeze]
hiring = "none"

[scenarios.grow]
target = 900

[scenarios."no overtime"]
change = "overtime = No"
where = "department = Sales"
"""

_GRADES = np.array(["1 Junior", "2 Professional", "3 Senior", "4 Lead"])
_EXITS = np.array([0.14, 0.09, 0.06, 0.05])  # a year, by grade
_PROMOTIONS = np.array([0.2, 0.11, 0.05, 0.0])
_HIRES = np.array([62, 24, 7, 0])
_SALARIES = np.array([38_000, 52_000, 70_000, 95_000])


def data() -> pd.DataFrame:
    """People leave more in their first year and with overtime, and the well rated are promoted."""
    rng = np.random.default_rng(0)

    def hire(first: int, counts: np.ndarray) -> pd.DataFrame:
        level, count = np.repeat(np.arange(len(counts)), counts), counts.sum()
        return pd.DataFrame(
            {
                "employee": [f"E{number:04}" for number in range(first, first + count)],
                "level": level,
                "department": rng.choice(["Engineering", "Operations", "Sales"], count),
                "rating": rng.integers(1, 6, count),
                "overtime": rng.choice(["No", "Yes"], count, p=[0.65, 0.35]),
                "fte": rng.choice([1, 0.8, 0.5], count, p=[0.82, 0.12, 0.06]),
                "worth": rng.lognormal(0, 0.08, count),
                "is_new": first > 0,
            }
        )

    staff, rows = hire(0, np.array([210, 230, 160, 80])), []
    hired = len(staff)
    for year in range(2018, 2026):
        level = staff["level"].to_numpy()
        salary = (_SALARIES[level] * staff["worth"]).round(-2)
        rows.append(staff.assign(year=year, grade=_GRADES[level], salary=salary))
        risk = np.where(staff["overtime"] == "Yes", 2.0, 0.75) * np.where(staff["is_new"], 1.6, 1)
        stays = rng.random(len(staff)) > _EXITS[level] * risk
        promoted = rng.random(len(staff)) < _PROMOTIONS[level] * staff["rating"] ** 2 / 11
        new = hire(hired, rng.poisson(_HIRES))
        staff = staff.assign(level=level + promoted, is_new=False).loc[stays]
        staff, hired = pd.concat([staff, new], ignore_index=True), hired + len(new)
    columns = ["employee", "year", "grade", "department", "rating", "overtime", "fte", "salary"]
    return pd.concat(rows).sort_values(["employee", "year"], ignore_index=True).loc[:, columns]
