"""How often the 90% interval for a year's stayers holds, on generated workforces of 600 people."""

import argparse

import numpy as np
import pandas as pd

from tests.survival.calendars import TODAY, YEARS, log_factors, quick_forecast, staffing

KINDS = ["steady", "drifting", "shifting", "seasonal"]
_FUTURES = 400


def trial(kind: str, seed: int) -> dict[str, object]:
    """For each shape of export, the share of true futures that its interval held."""
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    logs = log_factors(kind, rng)
    truth, ahead = staffing(logs, rng), logs[12 * YEARS :]
    stay = np.exp(-0.01 * np.exp(truth.there(TODAY)["x"].to_numpy() / 2) * np.exp(ahead).sum())
    stayers = (rng.random((_FUTURES, len(stay))) < stay).sum(axis=1)
    found: dict[str, object] = {"kind": kind, "is_unseen": not logs[: 12 * YEARS].any()}
    for shape, (frame, options), horizons in [
        ("dates", truth.dates(), 12),
        ("panel", truth.panel(12), 1),
    ]:
        model, headcount = quick_forecast(frame, options | {"horizons": horizons}, rng)
        year = headcount.iloc[-1]
        assert model.calendar
        found[shape] = ((year.low <= stayers) & (stayers <= year.high)).mean()
        found.setdefault("season", bool(model.calendar.peak_month))
    return found


def _row(name: str, trials: pd.DataFrame) -> str:
    held = [f"{trials[each].mean():.1%} ± {trials[each].sem():.1%}" for each in ("dates", "panel")]
    return f"| {name} | {len(trials)} | {' | '.join(held)} | {trials['season'].mean():.0%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workforces", type=int, default=100, help="of each kind")
    count = parser.parse_args().workforces
    trials = pd.DataFrame([trial(kind, seed) for kind in KINDS for seed in range(count)])
    print("| Exit rate | Workforces | Held, with dates | Held, in a yearly panel | Season found |")
    print("| --- | --- | --- | --- | --- |")
    for kind in KINDS:
        print(_row(kind.capitalize(), trials.loc[trials["kind"] == kind]))
    print(_row("All", trials))
    shifting = trials.loc[trials["kind"] == "shifting"]
    print(_row("Shifting, within the records", shifting.loc[~shifting["is_unseen"]]))
    print(_row("Shifting, only after they end", shifting.loc[shifting["is_unseen"]]))


if __name__ == "__main__":
    main()
