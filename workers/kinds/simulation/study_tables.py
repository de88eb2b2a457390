"""The tables of a planned study."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ....shared.specs.simulation import SimulationSpec
from . import planning
from .battery import Battery
from .moments import Moments
from .study import SCORE_MEASURES, SELECTION_MEASURES, StudySummary, models_of

UNFITTED = ("unit_weights", "ceiling")


def study_tables(
    battery: Battery, spec: SimulationSpec, by_size: Mapping[int, StudySummary]
) -> dict[str, pd.DataFrame]:
    validity = _validity(battery, by_size)
    tables = {
        "validity": validity,
        "selection": _selection(battery, spec, by_size),
        "sample_size": _sample_sizes(battery, spec, validity),
        "population": _population(battery),
    }
    return {name: table.round(12) for name, table in tables.items()}


def _long(
    levels: dict[str, Sequence[Any]], moments: list[Moments], measures: Sequence[str]
) -> pd.DataFrame:
    table = pd.DataFrame(list(product(*levels.values())), columns=pd.Index(list(levels)))
    means = np.reshape([each.estimate for each in moments], (len(table), -1))
    variances = np.reshape([each.error_variance for each in moments], (len(table), -1))
    for place, name in enumerate(measures):
        table[name], table[f"{name}_se"] = means[:, place], np.sqrt(variances[:, place])
    return table


def _validity(battery: Battery, by_size: Mapping[int, StudySummary]) -> pd.DataFrame:
    levels = {"sample_size": list(by_size), "model": models_of(battery)}
    table = _long(levels, [each.scores for each in by_size.values()], SCORE_MEASURES)
    attenuation = math.sqrt(1 - battery.criterion_error)
    table.insert(4, "operational_validity", table["validity"] / attenuation)
    table.insert(5, "operational_validity_se", table["validity_se"] / attenuation)
    is_unit, is_ols = table["model"] == "unit_weights", table["model"] == "ols"
    squared = [
        planning.browne(battery.linear_share, battery.count, n) for n in table["sample_size"]
    ]
    theory = np.where(is_ols, np.sqrt(squared), np.nan)
    table["validity_theory"] = np.where(is_unit, battery.validity_of(battery.unit_weights), theory)
    if not battery.has_groups:
        return table.drop(columns=["d", "d_se"])
    table["d_theory"] = np.where(is_unit, battery.difference_of(battery.unit_weights), np.nan)
    return table


def _selection(
    battery: Battery, spec: SimulationSpec, by_size: Mapping[int, StudySummary]
) -> pd.DataFrame:
    levels = {
        "sample_size": list(by_size),
        "model": models_of(battery),
        "base_rate": spec.base_rates,
        "selection_ratio": spec.selection_ratios,
    }
    table = _long(levels, [each.selections for each in by_size.values()], SELECTION_MEASURES)
    if not battery.has_groups:
        return table.drop(columns=list(table.filter(like="selection_rate").columns))
    minority, majority = table["minority_selection_rate"], table["majority_selection_rate"]
    majority = majority.where(majority > 0)
    # A place that one group gains the other loses, so the two rates' errors add.
    error = table["minority_selection_rate_se"]
    error = error + minority / majority * table["majority_selection_rate_se"]
    table.insert(6, "impact_ratio", minority / majority)
    table.insert(7, "impact_ratio_se", error / majority)
    return table


def _sample_sizes(battery: Battery, spec: SimulationSpec, validity: pd.DataFrame) -> pd.DataFrame:
    """A row for each goal and subject. The size is empty where none reaches the goal."""
    curves = validity.pivot(index="sample_size", columns="model", values="validity")
    linear, count = battery.linear_share, battery.count
    best = math.sqrt(linear + battery.interaction_share)
    unit = battery.validity_of(battery.unit_weights)
    goals = {
        "validity_goal": (spec.validity_goal * best, spec.validity_goal * curves["ceiling"]),
        "beats_unit_weights": (max(unit, 0), curves["unit_weights"]),
    }
    rows: list[tuple[str, str, str, int | None]] = []
    for goal, (exact, simulated) in goals.items():
        can_be_met = exact**2 < linear - 1e-12
        size = planning.size_for_validity(linear, count, exact) if can_be_met else None
        rows.append((goal, "ols", "formula", size))
        for model in models_of(battery):
            if model not in UNFITTED:
                size = _crossing(curves[model] - simulated) if best else None
                rows.append((goal, model, "simulation", size))

    def powered(subject: str, gain: float, total: float, tested: int, terms: int) -> None:
        size = planning.size_for_power(gain / (1 - total), tested, terms, spec.power)
        rows.append(("power", subject, "formula", size))

    powered("all predictors", linear, linear, count, count)
    for name, r in zip(battery.names[:-1], battery.overall[:-1, -1], strict=True):
        powered(name, r**2, r**2, 1, 1)
    # What each product adds to the others is its weight squared, times its unshared variance.
    gains = battery.pair_weights**2 / np.diag(np.linalg.inv(battery.product_covariance))
    for (first, second), gain in zip(battery.pairs, gains, strict=True):
        name = f"{battery.names[first]}:{battery.names[second]}"
        powered(name, gain, best**2, 1, count + len(gains))
    table = pd.DataFrame(rows, columns=pd.Index(["goal", "subject", "basis", "sample_size"]))
    return table.astype({"sample_size": "Int64"})


def _crossing(surplus: pd.Series) -> int | None:
    """The size from which the surplus stays above zero. Validity is near to linear in 1 / size."""
    sizes, values = surplus.index.to_numpy(), surplus.to_numpy().round(12)
    short = np.flatnonzero(values <= 0)
    if not len(short):
        return int(sizes[0])
    if short[-1] == len(sizes) - 1:
        return None
    around = slice(short[-1], short[-1] + 2)
    return math.ceil(1 / np.interp(0, values[around], 1 / sizes[around]))


def _population(battery: Battery) -> pd.DataFrame:
    """Each pair's correlation of observed scores, as simulated."""
    first, second = np.triu_indices(len(battery.names), 1)
    names, spread = np.array(battery.names), np.sqrt(np.diag(battery.within))
    table = pd.DataFrame({"first": names[first], "second": names[second]})
    table["overall"] = battery.overall[first, second]
    if battery.has_groups:
        table["within_groups"] = (battery.within / np.outer(spread, spread))[first, second]
        table["d_first"], table["d_second"] = battery.differences[[first, second],]
    return table
