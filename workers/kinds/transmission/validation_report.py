"""The validation study's part of the report."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ....shared.specs.transmission import TransmissionSpec
from ...models.selection.audit import (
    THE_RULE,
    ImpactAudit,
    ScoreEnd,
    at_end,
    by_class,
    predicted_name,
    reported_ends,
)
from ...people.impact import ImpactVerdict, shown_p, shown_ratio
from ...people.label_order import in_reading_order
from ...report import Block, Grid, Section
from ...report.wording import P_VALUE, listed, part_shown
from . import plots
from . import validation_findings as findings
from .cuts import TOTAL
from .guidelines import guidelines_section
from .proxies import STANDS_IN_FROM
from .scores import score_name
from .study import TransmissionStudy

_MOST_ROWS, _MOST_PROXIES, _MOST_CLASSES, _MOST_IN_HEADLINE = 200, 12, 4, 2
_MOST_NAMES = 4
_HEADINGS = {
    "n": "people",
    "selection_ratio": "selection ratio",
    "selection_rate": "pass",
    "impact_ratio": "lowest impact ratio",
    "p_value": "p",
    "intercept_p": "intercept p",
    "slope_p": "slope p",
    "above_average": "above average",
    "training_auroc": "searched AUROC",
    "auroc": "held-out AUROC",
    "in_model": "in the model",
    "on_frontier": "on the frontier",
    "spread_ratio": "spread ratio",
    "size": "items",
}
_FORMATS = {
    **dict.fromkeys(["selection ratio", "pass", "above average"], ".0%"),
    **dict.fromkeys(["p", "intercept p", "slope p"], P_VALUE),
    **dict.fromkeys(["lowest impact ratio", "d", "validity", "score", "low", "high"], ".2f"),
    **dict.fromkeys(["searched AUROC", "held-out AUROC", "spread ratio", "reliability"], ".2f"),
    **dict.fromkeys(["cut", "from", "to"], ",.12g"),
}
_WORST_FIRST = [ImpactVerdict.FAILS, ImpactVerdict.TOO_FEW, ImpactVerdict.PASSES]


@dataclass(frozen=True)
class ValidationReport:
    """`tables` are the job's, with the study's among them."""

    study: TransmissionStudy
    spec: TransmissionSpec
    tables: dict[str, pd.DataFrame]

    def answer(self) -> list[str]:
        """For a manager: who would be held back."""
        tables, target = self.tables, self.study.target
        if "impact" not in tables:
            return self._among_applicants()
        answer = [*self._audit.sentences(tables["impact"]), *self._among_applicants()]
        if self._failing_ends:
            answer.append(THE_RULE)
            if len(reported_ends(target)) > 1:
                answer[-1] += " To see only the end that you would take, set --lower-is-better."
        return answer + findings.unequal_lines(tables["fairness"], target)[:_MOST_IN_HEADLINE]

    def statistics(self) -> list[str]:
        tables, target = self.tables, self.study.target
        found = findings.corrected_validity(tables["validity"]) if "validity" in tables else []
        if "impact" not in tables:
            return found
        found += findings.across_cuts(tables["cuts"], target, only_clear=True)[:1]
        if failing := self._failing_ends:
            found += findings.stand_ins(tables["proxies"])[:_MOST_IN_HEADLINE]
        if failing and "alternatives" in tables:
            found += findings.better_forms(tables["alternatives"], target, failing[0])
        return found

    def sections(self) -> list[Section]:
        found = [self._corrections(), self._expectancy()]
        if "impact" in self.tables:
            impact = self._audit.section(self.tables["impact"], self.study.protected_features)
            found.append(Section(impact.title, [*impact.blocks, self._whose_impact()]))
        if "applicant_impact" in self.tables:
            audit = self._audit.section(
                self.tables["applicant_impact"], self.study.protected_features
            )
            found.append(Section(f"{audit.title} among all applicants", audit.blocks))
        found.append(self._cuts())
        if "impact" in self.tables:
            found += [self._fairness(), self._alternatives()]
        return found

    def guidelines(self) -> Section:
        return guidelines_section(self.study, self.spec, self.tables)

    @property
    def _audit(self) -> ImpactAudit:
        return ImpactAudit(self.study.target, self.spec.selection_ratio)

    @property
    def _failing_ends(self) -> list[ScoreEnd]:
        return [
            end
            for end in reported_ends(self.study.target)
            if (at_end(self.tables["impact"], end)["verdict"] == ImpactVerdict.FAILS).any()
        ]

    @property
    def _outcome_format(self) -> str:
        return ",.4g" if self.study.target.form == "number" else ".1%"

    def _among_applicants(self) -> list[str]:
        if "applicant_impact" not in self.tables:
            return []
        sentences = self._audit.sentences(self.tables["applicant_impact"])
        return [f"Among all applicants: {sentence}" for sentence in sentences]

    def _whose_impact(self) -> str:
        scorer = "a model that did not see them" if self.study.cv_repeats else "the saved model"
        return (
            f"These are all {self.study.everyone.head_count:,} people of the study, scored by "
            f"{scorer}. If they were hired, the impact on applicants is often larger; "
            "--applicants, with the protected columns, measures that."
        )

    def _corrections(self) -> Section:
        if "validity" not in self.tables:
            return Section("Corrected validity", [])
        text = (
            "The first row is what was measured. The others are estimates, which hold only as far "
            "as their premises do."
        )
        if self.study.cv_repeats:
            text += " All are from the first repeat of the cross-validation."
        if self.spec.criterion_reliability is not None:
            text += " The reliability is the one that you gave, and its own error is not counted."
        if (applicants := self.study.applicants) is not None:
            basis = applicants.hired_on.name if applicants.hired_on else "the model's score"
            text += (
                f" The spread ratio is the standard deviation of {basis} among "
                f"{applicants.count:,} applicants, over that among the people hired. The "
                f"correction takes them to have been hired on {basis}, and the regression to hold "
                "for those who were not."
            )
            if applicants.beyond is not None and (is_beyond := applicants.beyond.any(axis=1)).any():
                text += (
                    f" Of the applicants, {is_beyond.mean():.0%} have a value outside the range of "
                    "those hired. The correction extends the score to it, but the saved model "
                    "reads it as the nearest that it knows."
                )
        caption = "The correlation of predictions with outcomes, and its 90% interval."
        table = self.tables["validity"].dropna(axis=1, how="all")
        return Section("Corrected validity", [text, _grid(table, caption)])

    def _expectancy(self) -> Section:
        target, blocks = self.study.target, []
        formats = dict.fromkeys(["predicted", "actual", "low", "high"], self._outcome_format)
        for label, rows in by_class(self.tables["expectancy"])[:_MOST_CLASSES]:
            caption = (
                f"Bands of predicted {predicted_name(target, label)}, from the highest down, among "
                f"{rows['n'].sum():,} people whom the model did not see. Low and high bound the "
                "90% interval of the actual outcome."
            )
            blocks.append(_grid(rows.drop(columns="class", errors="ignore"), caption, formats))
        return Section("What to expect at each score", blocks + self._other_classes("expectancy"))

    def _other_classes(self, table: str) -> list[Block]:
        count = len(by_class(self.tables[table]))
        rest = part_shown(_MOST_CLASSES, count, "labels", f"{table}.csv").strip()
        return [rest] if rest else []

    def _cuts(self) -> Section:
        target = self.study.target
        blocks: list[Block] = [
            "Everyone at or beyond a cut passes, so where people tie, more may pass than the "
            "selection ratio asks. The outcome is the mean of those who pass. These are people "
            "whom the model did not see; cuts.csv has the full table.",
            *findings.across_cuts(self.tables["cuts"], target),
        ]
        if self.study.cv_repeats:
            blocks.append(
                "Their scores are from cross-validation, so with the saved model a cut will pass "
                "about the same share, and not exactly."
            )
        for label, own in by_class(self.tables["cuts"])[:_MOST_CLASSES]:
            panels = {}
            for end in reported_ends(target):
                rows = at_end(own, end)
                title = f"Taking the {end.name} predicted {predicted_name(target, label)}"
                caption = ""
                if len(findings.judged_groups(rows)):
                    caption = "The group is the one that fares worst, and p is Fisher's."
                if (rows["verdict"] == ImpactVerdict.FAILS).any():
                    panels[f"Taking the {end.name}"] = rows
                formats = {"outcome": self._outcome_format}
                blocks.append(_grid(_by_cut(rows), caption, formats, title))
            if panels and not label:
                blocks.append(plots.impact_by_cut(panels))
        return Section("Cut scores", blocks + self._other_classes("cuts"))

    def _fairness(self) -> Section:
        table, target = self.tables["fairness"], self.study.target
        columns = ["column", "group", "n", "predicted", "actual", "d", "validity", "low", "high"]
        shown = table.loc[:, [*columns, *table.columns.intersection(["class"])]].assign(
            intercept_p=shown_p(table["intercept_p"]), slope_p=shown_p(table["slope_p"])
        )
        caption = (
            "d is the gap in predictions to the column's largest group, in standard deviations. "
            f"Validity is the {'correlation' if target.form == 'number' else 'AUROC'} within the "
            "group, with its 90% interval. The p's test whether the group's regression of outcome "
            "on prediction has another intercept or slope than the largest group's; that one is "
            "tested against all others. The text above corrects for the number of tests."
        )
        formats = dict.fromkeys(["predicted", "actual"], self._outcome_format)
        text = " ".join(findings.fairness_summary(table, target))
        caption += part_shown(_MOST_ROWS, len(shown), "rows", "fairness.csv")
        grid = _grid(in_reading_order(shown, "group", "column").head(_MOST_ROWS), caption, formats)
        return Section("Does it predict alike for every group?", [text, grid])

    def _alternatives(self) -> Section:
        target, blocks = self.study.target, []
        if (table := self.tables.get("alternatives")) is not None:
            blocks.append(
                "Other forms were drawn up, fitted as keys and compared among "
                "the searched people. The figures are from the held-out ones, taking "
                f"{100 * self.spec.selection_ratio:.4g}%. No other form reads a column that is "
                "recognised as protected. To use one, run the job again with --model key, and with "
                "its columns from alternatives.csv in --features."
            )
            ends = reported_ends(target)
            for end in ends:
                everyone = self.study.everyone.head_count
                blocks += findings.two_ratios(table, self.tables["impact"], end, everyone)
                blocks += [" ".join(findings.better_forms(table, target, end)), self._forms(end)]
            panels = {f"Taking the {end.name}": at_end(table, end) for end in self._failing_ends}
            if panels:
                blocks.append(plots.frontier(panels, score_name(target.form)))
        elif target.form == "labels":
            blocks.append("Other forms are compared for one label: give --target COLUMN=VALUE.")
        return Section("Less discriminatory alternatives", [*blocks, self._proxies()])

    def _forms(self, end: ScoreEnd) -> Grid:
        rows = at_end(self.tables["alternatives"], end)
        rows = rows.assign(form=rows.index + 1, impact_ratio=shown_ratio(rows["impact_ratio"]))
        for name in ("dropped", "added"):
            rows[name] = [listed(each.split(" + "), _MOST_NAMES) for each in rows[name]]
        ends = zip(shown_ratio(rows["impact_low"]), shown_ratio(rows["impact_high"]), strict=True)
        rows["its 90% interval"] = ["" if np.isnan(a) else f"{a:.2f} to {b:.2f}" for a, b in ends]
        count = len(rows)
        rows = rows.loc[rows["on_frontier"] | (rows["proposed"] != "") | (rows["form"] == 1)]
        columns = ["form", "size", "dropped", "added", "score", "impact_ratio", "its 90% interval"]
        caption = f"Among {rows['n'].iloc[0]:,} held-out people. Form 1 is the saved model."
        caption += part_shown(len(rows), count, "forms", "alternatives.csv")
        shown = rows.loc[:, [*columns, "on_frontier", "chosen"]].sort_values("impact_ratio")
        return _grid(
            shown.loc[:, (shown != "").any()], caption, {"score": ".3f"}, f"Taking the {end.name}"
        )

    def _proxies(self) -> str | Grid:
        table = self.tables["proxies"]
        if not table["stands_in"].to_numpy().any():
            tested = listed(table["column"].unique())
            if not tested:
                return "The groups are too small to tell whether a feature stands in for one."
            return f"No single feature was found to stand in for {tested}."
        columns = ["feature", "column", "group", "training_auroc", "auroc", "in_model"]
        caption = (
            "Features that can stand in for a protected group: each tells it from the others with "
            f"an AUROC of {STANDS_IN_FROM} or more among the searched people, and beyond chance "
            "among the held-out ones."
        )
        caption += part_shown(_MOST_PROXIES, table["stands_in"].sum(), "such pairs", "proxies.csv")
        return _grid(table.loc[table["stands_in"], columns].head(_MOST_PROXIES), caption)


def _by_cut(cuts: pd.DataFrame) -> pd.DataFrame:
    """A row a cut, with the group that fares worst."""
    totals = cuts.loc[(cuts["column"] == TOTAL) & (cuts["group"] == TOTAL)]
    table = totals.loc[:, ["selection_ratio", "cut", "selection_rate", "outcome"]]
    if (groups := findings.judged_groups(cuts)).empty:
        return table
    worst = groups.assign(order=groups["verdict"].map(_WORST_FIRST.index))
    worst = worst.sort_values(["order", "impact_ratio"]).drop_duplicates("selection_ratio")
    worst = worst.assign(
        group=findings.group_names(worst),
        impact_ratio=shown_ratio(worst["impact_ratio"]),
        p_value=shown_p(worst["p_value"]),
    )
    columns = ["selection_ratio", "group", "impact_ratio", "p_value", "verdict"]
    return table.merge(worst.loc[:, columns], how="left")


def _grid(
    frame: pd.DataFrame, caption: str, formats: dict[str, str] | None = None, title: str = ""
) -> Grid:
    return Grid(frame.rename(columns=_HEADINGS), caption, _FORMATS | (formats or {}), title)
