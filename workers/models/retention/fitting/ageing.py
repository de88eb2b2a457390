"""Which numbers advance with time alone, as age and service do."""

from dataclasses import replace

import numpy as np

from ....histories import Histories, Spells
from ....histories.calendar import DAYS_A_YEAR
from ...hazards import Ageing, Features, TimeGrid
from ..calendar_model import CalendarAxis
from ..encoding import Encoder, Source, own_values
from ..hazard_model import HazardModel
from ..retirement import fit_retirement
from .study import SurvivalStudy

_MOST_PAIRS = 5000
_TOLERANCE = 0.05  # of a year's gain, which leap days and rounding disturb
_LEAST_SHARE = 0.9  # of the values, that must agree
_STRAYS = 0.01  # the share of dates that may be mistakes


def ageing_of(
    histories: Histories, encoder: Encoder, features: Features, grid: TimeGrid
) -> Ageing | None:
    """A rule such as retiring at 65 is about the age attained, whatever it was at time 0."""
    if histories.layout.shape == "durations":
        return None
    axis = CalendarAxis.of(histories)
    if histories.layout.shape == "panel":
        columns = [each.numbers[0] for each in encoder.sources if each.code is None]
        paces = _steady_paces(histories.spells, features.numbers, columns, round(axis.a_year))
        times = grid.knots[:-1]
    else:
        columns = [
            each.numbers[-1] for each in encoder.sources if _is_years_at_hire(each, features)
        ]
        paces = dict.fromkeys(columns, axis.step / DAYS_A_YEAR)
        times = (grid.knots[:-1] + grid.knots[1:]) / 2
    if not paces:
        return None
    return Ageing(np.array(list(paces)), np.outer(list(paces.values()), times).astype(np.float32))


def with_retirement(
    hazards: HazardModel, study: SurvivalStudy, known: Spells, now: float, rng: np.random.Generator
) -> HazardModel:
    """A panel's models need no such rule, since their intervals are the forecast's own steps."""
    if study.is_panel or study.ageing is None:
        return hazards
    grid, ensemble = hazards.grid, hazards.ensemble
    kind = study.causes.codes if study.causes else np.zeros(len(known), np.intp)
    found = fit_retirement(known, now, study.features, study.ageing, grid, ensemble, kind, rng)
    return replace(hazards, retirement=found)


def _is_years_at_hire(source: Source, features: Features) -> bool:
    """A date after the hire was not known then, and the time since it would tell who stayed."""
    if source.form != "years before":
        return source.is_age
    return bool((own_values(source, features) < 0).mean() <= _STRAYS)


def _steady_paces(
    spells: Spells, numbers: np.ndarray, columns: list[int], a_year: int
) -> dict[int, float]:
    """The rise in a step, of each column that rises alike for everyone over a year."""
    lag = max(a_year, 1)
    is_pair = spells.person[lag:] == spells.person[:-lag]
    firsts = np.flatnonzero(is_pair & (spells.origin[lag:] - spells.origin[:-lag] == lag))
    firsts = firsts[:: len(firsts) // _MOST_PAIRS + 1]
    paces = {}
    for column in columns:
        change = numbers[firsts + lag, column] - numbers[firsts, column]
        change = change[~np.isnan(change)]
        usual = float(np.median(change)) if len(change) else 0.0
        if usual > 0 and (np.abs(change - usual) <= _TOLERANCE * usual).mean() >= _LEAST_SHARE:
            paces[column] = usual / lag
    return paces
