"""What a planned study shows, in sentences and in its report."""

import math
from typing import Any

import pandas as pd

from ....shared.specs.simulation import SimulationSpec
from ...kind import JobContext, Results
from ...people.impact import FOUR_FIFTHS
from ...report import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    RED,
    Axis,
    Block,
    Grid,
    LineChart,
    LinePanel,
    Report,
    Section,
    Trace,
)
from ...report.wording import counted
from .battery import StatedBattery
from .conclusions import repeated
from .plots import level_axis
from .report import money_format, short_grid
from .study import StudySummary, applicant_count, describe, run_studies
from .study_tables import study_tables

_MODELS = {
    "unit_weights": ("unit weights", GREEN),
    "ols": ("OLS", ORANGE),
    "ridge": ("ridge", PURPLE),
    "moderated": ("OLS with the products", RED),
    "network": ("the network", BLUE),
    "ceiling": ("the ceiling", GREY),
}
_NAMES = {model: name for model, (name, _) in _MODELS.items()}
_USUAL_RATIO, _USUAL_BASE_RATE = 0.25, 0.5


def study_results(job: JobContext[SimulationSpec]) -> Results:
    stated, by_size = job.prepared_as(StatedBattery), {}
    for size in sorted(job.spec.sample_sizes):
        first, *rest = job.results_of(run_studies, size=size)
        by_size[size] = StudySummary(
            sum((each.scores for each in rest), first.scores),
            sum((each.selections for each in rest), first.selections),
        )
    tables = study_tables(stated.battery, job.spec, by_size)
    findings = StudyFindings(stated, job.spec, tables)
    return Results(tables, findings.report(), findings.figures())


class StudyFindings:
    def __init__(
        self, stated: StatedBattery, spec: SimulationSpec, tables: dict[str, pd.DataFrame]
    ) -> None:
        self.battery, self.reading = stated.battery, stated.reading
        self.spec, self.tables = spec, tables
        self.curves = tables["validity"].pivot(
            index="sample_size", columns="model", values="validity"
        )
        sizes = tables["sample_size"]
        self.needed = {
            (goal, subject, basis): None if pd.isna(size) else int(size)
            for goal, subject, basis, size in sizes.itertuples(index=False, name=None)
        }
        # Selection is shown at the first size tried that meets the goal, if any does.
        reached = sizes.loc[(sizes["goal"] == "validity_goal") & (sizes["basis"] == "simulation")]
        enough = min(reached["sample_size"].dropna(), default=max(spec.sample_sizes))
        self.size = min(
            (n for n in spec.sample_sizes if n >= enough), default=max(spec.sample_sizes)
        )
        self.base_rate = min(spec.base_rates, key=lambda rate: abs(rate - _USUAL_BASE_RATE))
        selection = tables["selection"]
        is_shown = selection["base_rate"] == self.base_rate
        self.shown = selection.loc[is_shown & (selection["sample_size"] == self.size)]

    def figures(self) -> dict[str, Any]:
        battery = self.battery
        figures = {
            "features": battery.names[:-1],
            "replications": self.spec.replications,
            "multiple_correlation": math.sqrt(battery.linear_share),
            "unit_weights_validity": battery.validity_of(battery.unit_weights),
            "sample_size_needed": self.needed["validity_goal", "ols", "formula"],
            "sample_size_for_power": self.needed["power", "all predictors", "formula"],
        }
        if battery.has_groups:
            figures["unit_weights_d"] = battery.difference_of(battery.unit_weights)
        return figures

    def report(self) -> Report:
        answer = [*self._study_in_short(), *self._selection()]
        statistics = [self._validity(), *self._sample_needed(), *self.reading]
        sections = [
            Section("Validity by sample size", [self._validity_chart(), self._validity_grid()]),
            Section("The sample needed", [self._needed_grid()]),
            Section("Utility and impact" if self.battery.has_groups else "Utility", self._trade()),
            Section("The population", [describe(self.battery, self.spec), self._population()]),
        ]
        title, unused = "What will this battery give?", self.spec.unused_options()
        return Report(title, answer, self._trust(), sections, statistics, unused, self._method())

    def _study_in_short(self) -> list[str]:
        battery, needed = self.battery, self.needed
        if (power := needed["power", "all predictors", "formula"]) is None:
            return [f"Added up, the predictors tell next to nothing about {battery.names[-1]}."]
        goal = f"the battery predicts {battery.names[-1]}"
        sentences = [f"A study of {power:,} people is likely to show that {goal}."]
        if size := needed["validity_goal", "ols", "formula"]:
            sentences.append(f"It takes {size:,} to learn weights that are close to the best.")
        if size := needed["beats_unit_weights", "ols", "formula"]:
            sentences.append(
                f"With fewer than {size:,}, giving each predictor the same weight does better."
            )
        else:
            sentences.append("Giving each predictor the same weight does as well, with no study.")
        return [" ".join(sentences)]

    def _validity(self) -> str:
        battery, figures = self.battery, self.figures()
        sentence = (
            f"With the best weights, {counted(battery.count, 'predictor')} would correlate "
            f"{figures['multiple_correlation']:.3f} with observed {battery.names[-1]}"
        )
        if battery.interaction_share:
            total = math.sqrt(battery.linear_share + battery.interaction_share)
            sentence += f", or {total:.3f} with the interactions"
        return f"{sentence}. Unit weights give {figures['unit_weights_validity']:.3f}."

    def _sample_needed(self) -> list[str]:
        power = self.needed["power", "all predictors", "formula"]
        if power is None and not self.battery.interaction_share:
            return ["No study could show validity, since there is next to none."]
        goal = f"{self.spec.validity_goal:.0%} of the best validity"
        if size := self.needed["validity_goal", "ols", "formula"]:
            sentence = f"To reach {goal}, OLS needs a study of {size:,} people by Browne's formula"
            simulated = self.needed["validity_goal", "ols", "simulation"]
            if simulated and simulated > min(self.spec.sample_sizes):
                sentence += f", and {simulated:,} by simulation"
            sentences = [f"{sentence}."]
        else:
            sentences = [f"No sample lets OLS on the predictors alone reach {goal}."]
        if size := self.needed.get(("validity_goal", "moderated", "simulation")):
            sentences.append(f"With the products as terms, {size:,} are enough.")
        if size := self.needed["beats_unit_weights", "ols", "formula"]:
            sentences.append(f"OLS beats unit weights from about {size:,} people.")
        else:
            sentences.append("OLS does not beat unit weights at any size.")
        if power:
            sentences.append(
                f"To show that the battery predicts at all, with {self.spec.power:.0%} power at "
                f"p < .05, takes {power:,}."
            )
        return [" ".join(sentences)]

    @property
    def _best_fitted(self) -> str:
        return self.curves.loc[self.size].drop(["unit_weights", "ceiling"]).idxmax()

    def _selection(self) -> list[str]:
        ratio = min(self.spec.selection_ratios, key=lambda each: abs(each - _USUAL_RATIO))
        rows = self.shown.loc[self.shown["selection_ratio"] == ratio].set_index("model")
        fitted = self._best_fitted
        unit = (
            ""
            if self.spec.is_changed("sd_y")
            else f" standard deviations of {self.battery.names[-1]}"
        )
        sentences = []
        for model in (fitted, "unit_weights"):
            row = rows.loc[model]
            worth = f"{row['utility']:{money_format(self.spec)}}{unit}"
            if model == fitted:
                sentence = (
                    f"Taking {100 * ratio:.3g}% of applicants, with weights learnt from "
                    f"{self.size:,} people, a hire is worth {worth} more than "
                    "a random one"
                )
            else:
                sentence = f"With equal weights a hire is worth {worth} more"
            if self.battery.has_groups:
                sentence += f", and {_impact(row['impact_ratio'])}"
            sentences.append(f"{sentence}.")
        return [" ".join(sentences)]

    def _trust(self) -> list[str]:
        return [
            "Everything follows from the correlations that you gave, which are taken as exact. If "
            "they come from people who were already selected, both the gain and any gap between "
            "groups are likely to be larger than shown.",
            f"{repeated(self.spec.replications)} One real study may do better or worse.",
            f"It takes the best of {applicant_count(self.battery, self.spec):,} applicants, who "
            "all accept. With few applicants, results vary widely around these.",
        ]

    def _method(self) -> list[str]:
        errors = self.tables["validity"]["validity_se"]
        sampling = "This is one replication, so it has no Monte Carlo errors."
        if self.spec.replications > 1:
            sampling = (
                f"Simulated figures are means of {self.spec.replications:,} replications. The "
                f"Monte Carlo standard error of a validity is at most {errors.max():.4f}."
            )
        return [
            "The matrix is taken as that of applicants: nothing corrects for range restriction.",
            sampling,
            "Scores are normal within groups, and selection is from the top down.",
            f"The learnt weights in the answer are those of {_NAMES[self._best_fitted]}.",
            "Unit weights take each predictor's direction from the matrix, so they need no study.",
        ]

    def _validity_chart(self) -> LineChart:
        places = range(len(self.curves))
        traces = [
            Trace(
                places,
                self.curves[model],
                name,
                colour,
                "dashes" if model == "ceiling" else "joined",
            )
            for model, (name, colour) in _MODELS.items()
            if model in self.curves
        ]
        sizes = level_axis("People in the study", self.curves.index.to_series())
        panel = LinePanel(traces, sizes, Axis("Validity among new applicants"))
        return LineChart("The ceiling knows the population, but not a person's group.", [panel])

    def _validity_grid(self) -> Grid:
        frame = self.curves.filter(list(_MODELS))
        frame = frame.rename(columns=_NAMES).rename_axis("Sample size").reset_index()
        caption = (
            "The correlation with the observed criterion. validity.csv also has it with the true "
            "criterion, and in the study's own sample."
        )
        return short_grid(frame, caption, dict.fromkeys(_NAMES.values(), ".3f"))

    def _needed_grid(self) -> Grid:
        goals = {
            "validity_goal": f"{self.spec.validity_goal:.0%} of the best validity",
            "beats_unit_weights": "More validity than unit weights",
            "power": f"{self.spec.power:.0%} power at p < .05",
        }
        rows = []
        for (goal, subject, basis), size in self.needed.items():
            people = "none is enough" if size is None else f"{size:,}"
            if basis == "simulation" and size is None:
                people = f"not by {max(self.spec.sample_sizes):,}"
            elif basis == "simulation" and size == min(self.spec.sample_sizes):
                people += " or fewer"
            rows.append(
                [goals[goal], subject if goal == "power" else _NAMES[subject], people, basis]
            )
        frame = pd.DataFrame(rows, columns=pd.Index(["Goal", "For", "People", "By"]))
        caption = "Simulated sizes are interpolated between those tried."
        return short_grid(frame, caption, {})

    def _trade(self) -> list[Block]:
        titles = {"selection_ratio": "Selection ratio", "model": "Model", "utility": "Utility"}
        titles |= {"impact_ratio": "Impact ratio", "success_ratio": "Success ratio"}
        titles |= {f"{g}_selection_rate": f"{g.title()} selected" for g in ("minority", "majority")}
        rows = self.shown.sort_values("selection_ratio", kind="stable")
        frame = rows.filter(list(titles)).replace({"model": _NAMES}).rename(columns=titles)
        formats = {"Utility": money_format(self.spec), "Impact ratio": ".3f"}
        formats |= dict.fromkeys(["Success ratio", "Minority selected", "Majority selected"], ".1%")
        caption = (
            f"After a study of {self.size:,}, at a base rate of {self.base_rate:g}. Utility is "
            "what a hire is worth above a random one. selection.csv has every size."
        )
        grid = short_grid(frame, caption, formats)
        if not self.battery.has_groups:
            return [grid]
        traces = [
            Trace(own["utility"], own["impact_ratio"], *_MODELS[str(model)], "joined")
            for model, own in rows.loc[rows["model"] != "ceiling"].groupby("model", sort=False)
        ]
        panel = LinePanel(traces, Axis("Utility of a hire"), Axis("Impact ratio", rule=FOUR_FIFTHS))
        caption = (
            "The minority's selection rate over the majority's. A point is a selection ratio, and "
            "the dashed line is four fifths."
        )
        return [LineChart(caption, [panel]), grid]

    def _population(self) -> Grid:
        battery = self.battery
        frame = pd.DataFrame({"Variable": battery.names, "Validity": battery.overall[-1]})
        frame["Best weight"] = pd.Series(battery.best_weights)
        frame["Unit weight"] = ["+" if each > 0 else "−" for each in battery.unit_weights] + [""]
        if battery.has_groups:
            frame["d"] = battery.differences
        caption = (
            "Observed scores among all applicants, with the criterion turned so that more is "
            "better. population.csv has every correlation."
        )
        return short_grid(frame, caption, dict.fromkeys(["Validity", "Best weight", "d"], "z.3f"))


def _impact(ratio: float) -> str:
    if pd.isna(ratio):
        return "only the minority is selected"
    fails = ratio < FOUR_FIFTHS or ratio > 1 / FOUR_FIFTHS
    # A ratio just under the bar must not be rounded up to it.
    shown = math.floor(100 * ratio) / 100 if round(ratio, 2) == FOUR_FIFTHS else ratio
    verdict = "fails" if fails else "passes"
    whose = " for the majority" if ratio > 1 / FOUR_FIFTHS else ""
    return (
        f"the minority is selected at {shown:.2f} of the majority's rate, which {verdict} the "
        f"four-fifths rule{whose}"
    )
