"""Whole plans on generated Markov workforces, against the exact solution and what then happens."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from tests.harness import run_in_process
from tests.plan.workforces import GRADES, PANEL, Firm, by_grade, sizes_in

from .measure import Row

_YEARS, _HORIZONS, _ORIGIN, _SEQUELS = 8, 3, 2017, 400


def _sequels(
    firm: Firm, sizes: np.ndarray, hires: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """True futures x steps x (grades, total), for hires of futures x steps x grades."""
    chances = np.column_stack([firm.matrix, firm.exits])
    there, found = np.tile(sizes, (len(hires), 1)), []
    for step in range(_HORIZONS):
        there = rng.multinomial(there, chances).sum(axis=1)[:, :3] + hires[:, step]
        found.append(np.column_stack([there, there.sum(axis=1)]))
    return np.stack(found, axis=1)


def _trial(seed: int, folder: Path) -> dict[str, np.ndarray]:
    firm, rng = Firm(), np.random.default_rng([seed, 1])
    panel = firm.panel(_YEARS, seed)
    sizes = sizes_in(panel, _ORIGIN)
    wanted = sizes[:2] + np.arange(1, _HORIZONS + 1)[:, None] * 20
    cells = [
        (g, _ORIGIN + 1 + h, wanted[h, k]) for h in range(_HORIZONS) for k, g in enumerate("AB")
    ]
    pd.DataFrame(cells, columns=["group", "period", "headcount"]).to_csv(
        folder / "t.csv", index=False
    )
    scenarios = {"none": {"hiring": "none"}, "aim": {"target": folder / "t.csv", "hiring": "none"}}
    options = PANEL | {"horizons": _HORIZONS, "seed": seed, "model": "logistic"}
    plan = run_in_process(folder, "plan", panel, **options, scenarios=scenarios)

    there, needed = sizes, np.zeros((_HORIZONS, 3))
    for step in range(_HORIZONS):
        needed[step, :2] = (wanted[step] - (there @ firm.matrix)[:2]).clip(min=0)
        there = there @ firm.matrix + needed[step]
    found = {
        "needed": (
            by_grade(plan["needed"], "hires", "aim").sum(axis=0)[:2] / needed.sum(axis=0)[:2]
        )
        - 1
    }
    for name, hires in {"base": firm.hires, "none": 0 * firm.hires}.items():
        exact = firm.closing(sizes, [hires] * _HORIZONS)
        found[name] = by_grade(plan["plan"], "closing", name)[-1] / exact[-1] - 1
        real = _sequels(firm, sizes, rng.poisson(hires, (_SEQUELS, _HORIZONS, 3)), rng)
        rows = plan["plan"].loc[plan["plan"]["scenario"] == name].set_index(["group", "horizon"])
        low, high = (
            rows[end].unstack("group")[[*GRADES, "all"]].to_numpy() for end in ("low", "high")
        )
        found[f"{name} held"] = ((low <= real) & (real <= high)).mean(axis=0)
    sure = np.cumsum(by_grade(plan["needed"], "hires_sure", "aim"), axis=0).round()
    sure = np.tile(np.diff(sure, axis=0, prepend=0).astype(int), (_SEQUELS, 1, 1))
    found["sure"] = (_sequels(firm, sizes, sure, rng)[..., :2] >= wanted).mean(axis=0)
    return found


def truth_rows(workforces: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        trials = [_trial(seed, Path(folder)) for seed in range(workforces)]
    found = {name: np.array([each[name] for each in trials]) for name in trials[0]}
    errors = {"base": "Closing by grade, hiring as before", "none": "Closing by grade, no hiring"}
    for name, what in (errors | {"needed": "Hires needed in grades A and B"}).items():
        bias, noise = found[name].mean(axis=0), found[name].std(axis=0, ddof=1) / workforces**0.5
        figures = ", ".join(f"{b:+.1%} ± {n:.1%}" for b, n in zip(bias, noise, strict=True))
        yield Row(f"{what}: mean error", "Markov solution", "", figures, None, "0")
    for name, what in {"base": "hiring as before", "none": "no hiring"}.items():
        held = found[f"{name} held"].mean(axis=0)
        figures = f"grades {held[:, :3].mean():.1%}, total {held[:, 3].mean():.1%}"
        yield Row(
            f"90% intervals that held, {what}", "True futures", "", figures, None, "85 to 95%"
        )
    reached = f"{found['sure'].mean():.1%}"
    yield Row("Targets reached with hires_sure", "True futures", "", reached, None, "90%")
