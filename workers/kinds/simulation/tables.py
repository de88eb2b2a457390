"""The job's CSV tables."""

from itertools import product

import numpy as np
import pandas as pd

from . import payoff
from .design import FACTORS, OF_MANY_PREDICTORS, REGRESSIONS
from .estimates import Estimates
from .measures import DECISIONS, utility
from .sampling import Group, count_of
from .selection import selected_count
from .theory import criterion_gain, taylor_russell

MODELS = ("ols", "network", "ceiling", "logistic", "quadratic")

_FIRST_COLUMNS = [
    *FACTORS,
    *("replications", "hit_rate_ols", "hit_rate_network", "hit_rate_ceiling", "correlation_ols"),
    *("correlation_network", "difference", "difference_se", "network_wins", "ols_wins"),
]
_COUNTS = ("network_wins", "ols_wins", "one_class")
_FITTED = [model for model in MODELS if model != "ceiling"]
_CELL_MEASURES = [
    *(f"{name}_{model}" for name in ("hit_rate", "success_ratio", "utility") for model in MODELS),
    *(
        f"{name}_{model}"
        for name in ("correlation", "development_correlation")
        for model in _FITTED
    ),
    *(f"gain_over_{model}" for model in REGRESSIONS),
    *("difference", "utility_gain", "network_alone_right", "ols_alone_right", "mean_p_value"),
    "achieved_base_rate",
    *_COUNTS,
]
_OWN_MEASURES = [
    f"{name}_{model}"
    for name in (
        *("hit_rate", "success_ratio", "utility"),
        *("correlation", "development_correlation", "gain_over"),
    )
    for model in OF_MANY_PREDICTORS
]
_ACHIEVED = ["achieved_validity", "predictor_correlation"]


def make_tables(estimates: Estimates, groups: list[Group]) -> dict[str, pd.DataFrame]:
    cell_gains = payoff.gains(estimates, FACTORS)
    tables = {
        "cells": cells(estimates),
        "decisions": _decisions(estimates),
        "factors": factors(estimates),
        "gains": payoff.gains(estimates, ["validity", "hidden", "iterations"]),
        "payoff": payoff.pays_from(cell_gains),
        "replications": _replications(estimates),
    }
    if groups:
        from .group_table import group_table  # slow to import, and seldom needed

        tables["groups"] = group_table(estimates, groups)
    return {name: _tidy(table) for name, table in tables.items()}


def cells(estimates: Estimates) -> pd.DataFrame:
    design, spec = estimates.design, estimates.design.spec
    names = _CELL_MEASURES + (_ACHIEVED if design.is_generated else _OWN_MEASURES)
    table = estimates.key_columns(FACTORS) | estimates.columns(FACTORS, names)
    for name in _COUNTS:
        table[name] = np.rint(table[name] * spec.replications).astype(int)
        table[f"{name}_se"] *= spec.replications
    size, split, validity, rate, ratio = (
        table[name].tolist()
        for name in ("sample_size", "split", "validity", "base_rate", "selection_ratio")
    )
    applicants = np.subtract(size, list(map(count_of, split, size)))
    selected = np.array(list(map(selected_count, ratio, applicants.tolist())))
    table |= {"replications": spec.replications, "applicants": applicants, "selected": selected}
    order = list(table)
    if design.is_generated:
        is_linear = table["form"] == "linear"
        success = list(map(taylor_russell, validity, rate, ratio))
        gain = np.array(list(map(criterion_gain, validity, ratio)))
        table["taylor_russell"] = np.where(is_linear, success, np.nan)
        table["utility_theory"] = np.where(is_linear, utility(spec, gain, np.array(ratio)), np.nan)
        order.insert(order.index("success_ratio_ols"), "taylor_russell")
        order.insert(order.index("utility_ols"), "utility_theory")
    return pd.DataFrame({name: table[name] for name in [*_FIRST_COLUMNS, *order]})


def factors(estimates: Estimates) -> pd.DataFrame:
    """Each level of each factor, averaged over the others."""
    design = estimates.design
    names = [f"{name}_{model}" for name in ("hit_rate", "success_ratio") for model in design.models]
    names += ["correlation_ols", "correlation_network", "difference"]
    shown = FACTORS[1 if design.is_generated else 2 :]
    keys = [
        (form, factor, float(level))
        for factor in shown
        for form, level in product(design.levels["form"], design.levels[factor])
    ]
    labels = dict(zip(("form", "factor", "level"), map(list, zip(*keys, strict=True)), strict=True))
    parts = [estimates.columns([factor], names) for factor in shown]
    figures = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return pd.DataFrame(labels | figures)


def _decisions(estimates: Estimates) -> pd.DataFrame:
    design = estimates.design
    columns = estimates.key_columns(FACTORS, repeats=len(design.models))
    columns["model"] = np.take(design.models, np.tile(range(len(design.models)), design.cells))
    for name in DECISIONS:
        found = estimates.columns(FACTORS, [f"{name}_{model}" for model in design.models])
        for end in ("", "_se"):
            by_model = [found[f"{name}_{model}{end}"] for model in design.models]
            columns[name + end] = np.column_stack(by_model).ravel()
    return pd.DataFrame(columns)


def _replications(estimates: Estimates) -> pd.DataFrame:
    spec = estimates.design.spec
    by, wins = ("form", "sample_size"), estimates.wins.reshape(-1, 2)
    numbers, places = np.divmod(np.arange(len(wins)), len(wins) // spec.replications)
    keys = {name: column.take(places) for name, column in estimates.key_columns(by).items()}
    counts = {"network_wins": wins[:, 0], "ols_wins": wins[:, 1]}
    return pd.DataFrame({"replication": spec.first_replication + numbers} | keys | counts)


def _tidy(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the last digits, which are only the rounding of sums. Adding zero drops a minus zero."""
    figures = table.select_dtypes(float).drop(columns=list(FACTORS), errors="ignore")
    rounded = pd.DataFrame(figures.to_numpy().round(12) + 0.0, table.index, figures.columns)
    return pd.concat([table.drop(columns=list(figures.columns)), rounded], axis=1).loc[
        :, table.columns
    ]
