"""The simulation's report."""

import numpy as np
import pandas as pd

from ....shared.specs.simulation import SimulationSpec
from ...report import Grid, Report, Section
from ...report.wording import listed
from . import payoff
from .conclusions import NAMES, PAPER_COUNTS, Conclusions, short_name, standard_error
from .plots import factor_charts, gain_chart

_MOST_ROWS = 60


def make_report(conclusions: Conclusions) -> Report:
    sections = [
        _when_it_pays(conclusions),
        _hit_rates(conclusions),
        _significant_cells(conclusions),
        _networks(conclusions),
        _theory(conclusions),
        _groups(conclusions),
        _method(conclusions),
    ]
    title = "Does a network select better than regression?"
    return Report(
        title,
        conclusions.answer(),
        conclusions.trust(),
        [each for each in sections if each],
        conclusions.statistics(),
        conclusions.spec.unused_options(),
        conclusions.method(),
    )


def _when_it_pays(conclusions: Conclusions) -> Section:
    gains = payoff.gains(conclusions.estimates, ["validity"])
    largest = max(conclusions.spec.sample_sizes)
    last = gains.loc[gains["sample_size"] == largest].reset_index(drop=True)
    first = payoff.pays_from(gains)
    columns = {}
    if conclusions.design.is_generated:
        achieved = conclusions.estimates.table(["validity"], ["achieved_validity"])
        columns = {
            "Form": last["form"],
            "Validity": last["validity"],
            "Achieved": achieved["achieved_validity"],
        }
    for rival, name in (("ols", "OLS"), ("best", "the best")):
        columns[f"Gain over {name}"] = _per_hundred(last, f"gain_over_{rival}")
        sizes = first[f"pays_over_{rival}_from"]
        columns[f"Beats {name} from"] = ["–" if pd.isna(size) else f"{size:,}" for size in sizes]
    columns["Best regression"] = last["best_regression"].map(short_name)
    caption = (
        f"OLS is plain regression. Gains are successes per 100 hires at {largest:,} cases, ± one "
        "standard error. A dash means no clear gain there. gains.csv has every size."
    )
    if conclusions.design.is_generated:
        caption += " Achieved is the correlation of the criterion with its true function."
    table = short_grid(pd.DataFrame(columns), caption, {"Achieved": ".3f"})
    return Section("When the network pays", [gain_chart(conclusions), table])


def _hit_rates(conclusions: Conclusions) -> Section:
    models, largest = conclusions.design.models, max(conclusions.spec.sample_sizes)
    measures = {"Hit rate": "hit_rate", "Success ratio": "success_ratio", "Utility": "utility"}
    measures |= {"r in development": "development_correlation", "r in evaluation": "correlation"}
    names = [f"{name}_{model}" for name in measures.values() for model in models]
    table = conclusions.estimates.table(["sample_size"], names)
    last = table.loc[table["sample_size"] == largest]
    parts = [
        pd.DataFrame({"Form": last["form"], "Model": NAMES[model]}).assign(
            **{title: last[f"{name}_{model}"] for title, name in measures.items()}
        )
        for model in models
    ]
    frame = pd.concat(parts).sort_index(kind="stable")
    unit = "in the units of `sd_y`" if conclusions.spec.is_changed("sd_y") else "in criterion SDs"
    caption = (
        f"At {largest:,} cases. Utility is what a hire is worth above a random one, {unit}; r is "
        "the correlation of prediction and success."
    )
    formats = {**dict.fromkeys(measures, ".3f"), "Utility": money_format(conclusions.spec)}
    caption += _error_bound(last, names, conclusions)
    grid = Grid(frame.iloc[:, 0 if conclusions.design.is_generated else 1 :], caption, formats)
    return Section("Hit rates", [*factor_charts(conclusions), grid])


def _significant_cells(conclusions: Conclusions) -> Section:
    design, wins = conclusions.design, conclusions.estimates.wins
    keys = conclusions.estimates.keys(["form", "sample_size"])
    by_row = wins.reshape(len(wins), len(keys), 2)
    by_row = np.concatenate([by_row, by_row.sum(axis=1, keepdims=True)], axis=1)
    counts = by_row.sum(axis=2)
    low, high = np.quantile(counts, [0.05, 0.95], axis=0, method="nearest")
    paper = [PAPER_COUNTS.get(key, 0) for key in keys.itertuples(index=False, name=None)]
    frame = pd.DataFrame(
        {
            "Form": [*keys["form"], "all"],
            "Sample size": [*keys["sample_size"], np.nan],
            "Cells": [design.cells // len(keys)] * len(keys) + [design.cells],
            "The paper": [*paper, sum(paper)],
            "This run": counts.mean(axis=0),
            "Standard error": [standard_error(column) for column in counts.T],
            "90% of studies": [f"{a:,} to {b:,}" for a, b in zip(low, high, strict=True)],
            "Won by OLS": by_row[..., 1].mean(axis=0),
        }
    )
    formats = dict.fromkeys(["This run", "Standard error", "Won by OLS"], ",.2f")
    text = (
        "As in the paper, each cell of each replication compares the network's decisions with "
        "those of OLS, at p < .001. The paper ran 1,440 cells once and found 62 significant: 56 at "
        "5,000 cases, 6 at 500, none at 100 and none that was linear. OLS won one of them."
    )
    if not design.is_the_papers:
        frame = frame.drop(columns="The paper")
        text += " This run's design is another, so the counts are not comparable."
    caption = "Significant cells in one replication. replications.csv has each one's count."
    grid = short_grid(frame, caption, {**formats, "Sample size": ",.0f"})
    return Section("Significant differences", [text, grid])


def _networks(conclusions: Conclusions) -> Section | None:
    if conclusions.design.shape("hidden", "iterations") == (1, 1):
        return None
    by = ["form", "sample_size", "hidden"]
    table = conclusions.estimates.table(
        [*by, "iterations"], ["correlation_network", "correlation_ols"]
    )
    lengths = conclusions.spec.iterations
    frame = table.iloc[:: len(lengths)][[*by, "correlation_ols"]].reset_index(drop=True)
    frame.columns = ["Form", "Sample size", "Hidden nodes", "OLS"]
    networks = table["correlation_network"].to_numpy().reshape(-1, len(lengths))
    titles = [f"{length:,}" for length in lengths]
    frame[titles] = networks
    caption = "The cross-validated correlation, by the number of iterations."
    if conclusions.spec.replications > 1:
        caption += f" Standard errors are at most {table['correlation_network_se'].max():.3f}."
    grid = short_grid(frame, caption, dict.fromkeys(["OLS", *titles], ".3f"))
    return Section("Network size and training time", [grid])


def _theory(conclusions: Conclusions) -> Section | None:
    if "linear" not in conclusions.design.levels["form"]:
        return None
    largest, cells = max(conclusions.spec.sample_sizes), conclusions.cells
    names = ["success_ratio_ols", "success_ratio_network", "utility_ols", "utility_network"]
    table = conclusions.estimates.table(["validity", "sample_size"], names)
    table, cells = (
        each.loc[(each["form"] == "linear") & (each["sample_size"] == largest)]
        for each in (table, cells)
    )
    theory = cells.groupby("validity", sort=False)[["taylor_russell", "utility_theory"]].mean()
    ratios = {
        "Taylor-Russell": theory["taylor_russell"].to_numpy(),
        "Success ratio, OLS": table["success_ratio_ols"],
        "Success ratio, network": table["success_ratio_network"],
    }
    utilities = {
        "Utility in theory": theory["utility_theory"].to_numpy(),
        "Utility, OLS": table["utility_ols"],
        "Utility, network": table["utility_network"],
    }
    frame = pd.DataFrame({"Validity": table["validity"], **ratios, **utilities})
    caption = (
        f"Linear cells at {largest:,} cases. Theory knows the predictor's direction; a model "
        "must learn it, and with low validity sometimes learns it wrongly."
    ) + _error_bound(table, names, conclusions)
    formats = dict.fromkeys(ratios, ".3f") | dict.fromkeys(
        utilities, money_format(conclusions.spec)
    )
    return Section("Beside theory", [short_grid(frame, caption, formats)])


def _groups(conclusions: Conclusions) -> Section | None:
    if "groups" not in conclusions.tables:
        return None
    audit = conclusions.audit
    ols, network = (audit.loc[audit["model"] == model] for model in ("ols", "network"))
    columns = {"Column": ols["by"], "Group": ols["group"], "Share": ols["share"]}
    for name, title in (("selection_rate", "Selected"), ("impact_ratio", "Impact ratio")):
        columns |= {f"{title}, OLS": ols[name], f"{title}, network": network[name].to_numpy()}
    frame = pd.DataFrame(columns)
    caption = (
        f"At {ols['sample_size'].iloc[0]:,} cases and a selection ratio of "
        f"{ols['selection_ratio'].iloc[0]:g}. The impact ratio is a group's selection rate over "
        "the highest. A small group's rate reflects its few members. groups.csv has every cell."
    )
    formats = {name: ".2f" if name.startswith("Impact") else ".1%" for name in frame.columns[2:]}
    return Section("Who is selected", [short_grid(frame, caption, formats)])


def _method(conclusions: Conclusions) -> Section:
    training, design = conclusions.training, conclusions.design
    inputs = "z-scores" if training.scaling == "standard" else "scaled from -1 to 1"
    rate = "falling evenly to zero" if training.schedule == "falling" else "held constant"
    paragraphs = [
        f"{design.describe()} Each sample is split into matched development and evaluation parts. "
        "Models learn success or failure from the first, and select from the top of the second.",
        f"Networks have {training.activation} hidden nodes, a sigmoid output and "
        f"{training.loss.replace('squared', 'squared-error')} loss. Inputs are {inputs}, weights "
        f"start within ±{training.initial_weights:g}, momentum is {training.momentum:g}, and the "
        f"learning rate is {training.learning_rate:g}, {rate}.",
    ]
    if conclusions.own:
        paragraphs.append(f"Predictors: {listed(conclusions.own.features, _MOST_ROWS)}.")
    return Section("Method", paragraphs)


def short_grid(frame: pd.DataFrame, caption: str, formats: dict[str, str]) -> Grid:
    if len(frame) > _MOST_ROWS:
        caption += f" These are the first {_MOST_ROWS} of {len(frame):,} rows."
    return Grid(frame.head(_MOST_ROWS), caption, formats)


def _per_hundred(table: pd.DataFrame, name: str) -> list[str]:
    pairs = zip(100 * table[name], 100 * table[f"{name}_se"], strict=True)
    return [
        f"{mean:+z.2f}" if pd.isna(error) else f"{mean:+z.2f}\u00a0±\u00a0{error:.2f}"
        for mean, error in pairs
    ]


def money_format(spec: SimulationSpec) -> str:
    return ",.0f" if spec.sd_y >= 100 else ".3f"


def _error_bound(table: pd.DataFrame, names: list[str], conclusions: Conclusions) -> str:
    if conclusions.spec.replications == 1:
        return ""
    errors = table[[f"{name}_se" for name in names]].max()
    is_money = errors.index.str.startswith("utility")
    money = money_format(conclusions.spec)
    return (
        f" Standard errors are at most {errors[is_money].max():{money}} for utility "
        f"and {errors[~is_money].max():.4f} for the rest."
    )
