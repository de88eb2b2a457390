"""How often the 90% interval for a year's stayers holds, on generated workforces of 600 people."""

import argparse

import numpy as np

from tests.survival.calendars import log_factors, quick_forecast, staffing

KINDS = ["steady", "drifting", "shifting", "seasonal"]


def trial(kind: str, seed: int) -> list[tuple[bool, bool]]:
    """For each shape of export, whether the interval held and whether a season was found."""
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    truth, found = staffing(log_factors(kind, rng), rng), []
    for (frame, options), horizons in ((truth.dates(), 12), (truth.panel(12), 1)):
        model, headcount = quick_forecast(frame, options | {"horizons": horizons}, rng)
        year = headcount.iloc[-1]
        assert model.calendar
        found.append((year.low <= truth.stayers() <= year.high, bool(model.calendar.peak_month)))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workforces", type=int, default=100, help="of each kind")
    count = parser.parse_args().workforces
    print("| Exit rate | Held, with dates | Held, in a yearly panel | Season found, with dates |")
    print("| --- | --- | --- | --- |")
    for kind in KINDS:
        (dates, season), (panel, _) = np.mean([trial(kind, seed) for seed in range(count)], axis=0)
        print(f"| {kind.capitalize()} | {dates:.0%} | {panel:.0%} | {season:.0%} |", flush=True)


if __name__ == "__main__":
    main()
