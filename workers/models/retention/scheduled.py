"""Ends that are already fixed happen, and take the place of exits that the model expected."""

from dataclasses import replace

import numpy as np

from ...histories import Histories, Spells
from ...histories.calendar import day_label
from .forecaster import Forecast
from .hazard_model import DECIMALS

_LEAST_UNANNOUNCED = 0.2  # of a period's usual exits come with no notice, however many gave it
_DOUBTED_SHARE = 0.5  # of the room made for known ends, as a standard deviation
_SMALL = 1e-12


def known_horizons(histories: Histories, current: Spells) -> np.ndarray:
    """For each of today's people, the first horizon without them; infinite if none is known."""
    if histories.scheduled is None:
        return np.full(len(current), np.inf)
    return histories.scheduled.horizon[current.person]


def unannounced_shares(stay: np.ndarray, known: np.ndarray) -> np.ndarray:
    """By horizon, the factor on everyone's exit rate that leaves room for the known ends.

    The model's rates count those who give notice too, so without it they would count twice.
    """
    horizons = np.arange(1, stay.shape[1] + 1)
    leaving = -np.diff(stay, axis=1, prepend=1)
    expected = (leaving * (known[:, None] > horizons)).sum(axis=0)
    unforeseen = (stay * (known[:, None] == horizons)).sum(axis=0)
    return np.maximum(1 - unforeseen / np.maximum(expected, _SMALL), _LEAST_UNANNOUNCED)


def unannounced_variance(stay: np.ndarray, known: np.ndarray) -> np.ndarray:
    """By horizon, of the log of the others' exit rate: known ends may come on top of theirs."""
    if not (known <= stay.shape[1]).any():
        return np.zeros(stay.shape[1])
    usual = (-np.diff(stay, axis=1, prepend=1)).sum(axis=0).clip(min=_SMALL)
    share = np.cumsum(usual * unannounced_shares(stay, known)) / np.cumsum(usual)
    return (_DOUBTED_SHARE * np.log(share)) ** 2


def with_scheduled_ends(forecast: Forecast, histories: Histories, current: Spells) -> Forecast:
    """For the forecast of everyone at once. Someone with a known end may still go before it."""
    known, horizons = known_horizons(histories, current), forecast.stay.shape[1]
    if histories.scheduled is None or not (known <= horizons).any():
        return forecast
    rates = -np.diff(np.log(forecast.stay.clip(min=_SMALL)), axis=1, prepend=0)
    stay = np.exp(-np.cumsum(rates * unannounced_shares(forecast.stay, known), axis=1))
    stay = np.where(known[:, None] > np.arange(1, horizons + 1), stay, 0).round(DECIMALS)

    by_cause = np.diff(forecast.leave_by_cause, axis=2, prepend=0).clip(min=_SMALL)
    leaving = -np.diff(stay, axis=1, prepend=1)
    leave_by_cause = np.cumsum(leaving * by_cause / by_cause.sum(axis=0).clip(min=_SMALL), axis=2)
    reasons, days = list(forecast.reasons), histories.scheduled.day[current.person].tolist()
    for place in np.flatnonzero(known <= horizons).tolist():
        reasons[place] = f"leaves on {day_label(days[place])}"
    return replace(forecast, stay=stay, leave_by_cause=leave_by_cause, reasons=reasons)
