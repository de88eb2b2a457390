"""What a finished simulation shows, in figures and in sentences."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...report.wording import counted
from . import payoff
from .design import OWN_FORM
from .estimates import Estimates
from .network import Backpropagation
from .sampling import ApplicantFile

# The paper's significant cells, by form and sample size. OLS won one of them.
PAPER_COUNTS = {("curvilinear", 500): 6, ("curvilinear", 5000): 56}

NAMES = {
    "ols": "OLS",
    "network": "network",
    "logistic": "logistic regression",
    "quadratic": "quadratic regression",
    "ridge": "ridge regression",
    "unit_weights": "unit weights",
    "ceiling": "ceiling",
}
_SETTINGS = {
    "linear": "Where a higher score is always better (a straight line)",
    "curvilinear": "Where a middling score is best (an inverted U)",
    OWN_FORM: "Among your applicants",
}
_OLS = "plain regression"  # in the answer, which is for a manager
_NETWORK = (
    "The network is the paper's: it trains for a fixed time, with no tuning or early stopping. The "
    "paper gives no learning rate, momentum or scaling, so those are assumptions, and the count of "
    "significant cells depends on them."
)
_FEW_REPLICATIONS = 20
_WEAK_VALIDITY = 3  # standard errors of a correlation


class Conclusions:
    def __init__(
        self, estimates: Estimates, tables: dict[str, pd.DataFrame], own: ApplicantFile | None
    ) -> None:
        self.estimates, self.tables, self.own = estimates, tables, own
        self.design, self.spec = estimates.design, estimates.design.spec
        self.cells = tables["cells"]
        self.training = Backpropagation.of(self.spec)

    @cached_property
    def gains(self) -> pd.DataFrame:
        return payoff.gains(self.estimates, []).sort_values("sample_size", kind="stable")

    @cached_property
    def pays_from(self) -> dict[str, dict[str, int | None]]:
        """By form, and then by rival."""
        return {
            row["form"]: {
                rival: None if pd.isna(size := row[f"pays_over_{rival}_from"]) else int(size)
                for rival in ("ols", "best")
            }
            for row in payoff.pays_from(self.gains).to_dict("records")
        }

    @cached_property
    def significant(self) -> np.ndarray:
        """How many cells each replication found significant."""
        return self.estimates.wins.sum(axis=(1, 2, 3))

    @cached_property
    def audit(self) -> pd.DataFrame:
        """Groups at the largest size and the selection ratio nearest .25, over the other cells."""
        groups = self.tables["groups"]
        ratio = min(self.spec.selection_ratios, key=lambda ratio: abs(ratio - 0.25))
        is_shown = groups["sample_size"] == max(self.spec.sample_sizes)
        shown = groups.loc[is_shown & (groups["selection_ratio"] == ratio)]
        keys = ["sample_size", "selection_ratio", "by", "group", "share", "model"]
        rates = ["selection_rate", "success_ratio", "impact_ratio"]
        return shown.groupby(keys, sort=False)[rates].mean().reset_index()

    def figures(self) -> dict[str, Any]:
        wins = self.estimates.wins.sum(axis=(1, 2)).mean(axis=0)
        return {
            "cells": self.design.cells,
            "replications": self.spec.replications,
            "significant_cells": self.significant.mean(),
            "significant_cells_se": standard_error(self.significant),
            "network_wins": wins[0],
            "ols_wins": wins[1],
            "pays_from": self.pays_from,
            "training": vars(self.training),
            **({"features": self.own.features} if self.own else {}),
        }

    def answer(self) -> list[str]:
        sentences = [self._verdict(form) for form in self.design.levels["form"]]
        if self.own:
            sentences.append(self.own.success)
        return [*sentences, *self._adverse_impact()]

    def statistics(self) -> list[str]:
        return [*self._best_network(), self._significance()]

    def _verdict(self, form: str) -> str:
        rows = self.gains.loc[self.gains["form"] == form].to_dict("records")
        setting, first, last = _SETTINGS[form], self.pays_from[form], rows[-1]
        largest = f"{last['sample_size']:,}"
        gap = f"in a study of {largest} people, {_per_hundred(last['gain_over_ols'])} succeed"
        if self.spec.replications == 1:
            return f"{setting}, with the network in place of {_OLS} {gap}."
        if first["ols"] is None:
            if clear := [f"{row['sample_size']:,}" for row in rows if row["clear_of_ols"]]:
                sizes = " and ".join(clear)
                return f"{setting}, the network beats {_OLS} only with {sizes} people; {gap}."
            return f"{setting}, the network does not clearly beat {_OLS} at any size tried: {gap}."
        start = f"{first['ols']:,}"
        if first["ols"] == rows[0]["sample_size"] and len(rows) > 1:
            start += ", the smallest tried"
        best = f"the best regression ({short_name(last['best_regression'])})"
        against = (
            f"It does not clearly beat {best}"
            if first["best"] is None
            else f"It beats {best} from {first['best']:,}"
        )
        return (
            f"{setting}, the network beats {_OLS} from a sample of {start}: {gap}. "
            f"{against}: at {largest}, {_per_hundred(last['gain_over_best'])} succeed."
        )

    def _best_network(self) -> list[str]:
        table = self.estimates.table(["hidden", "iterations"], ["correlation_network"])
        means = table.groupby(["hidden", "iterations"])["correlation_network"].mean().reset_index()
        if len(means) == 1:
            return []
        ranked = means.sort_values("correlation_network", kind="stable").to_dict("records")
        best, worst = (
            f"{row['correlation_network']:.3f} with {counted(row['hidden'], 'hidden node')} and "
            f"{counted(row['iterations'], 'iteration')}"
            for row in (ranked[-1], ranked[0])
        )
        return [
            f"That averages over {len(means)} networks, whose cross-validated correlation runs "
            f"from {worst} to {best}."
        ]

    def _significance(self) -> str:
        count, cells = self.significant.mean(), counted(self.design.cells, "cell")
        if not count:
            return f"No replication found a significant difference (p < .001) in its {cells}."
        share = self.estimates.wins[..., 0].sum() / self.significant.sum()
        found = f"{count:,.0f}" if count >= 10 else f"{count:.2g}"
        average = " on average" if self.spec.replications > 1 else ""
        paper = ""
        if self.design.is_the_papers:
            paper = " The paper found 62, of which the network won 61."
        won = f"{share:.1%}" if 0.99 < share < 1 else f"{share:.0%}"
        return (
            f"One study finds a significant difference in hit rate (p < .001) in {found} of its "
            f"{cells}{average}, and the network wins {won} of those.{paper}"
        )

    def _adverse_impact(self) -> list[str]:
        if not (self.own and self.own.protected):
            return []
        from .group_table import below_four_fifths

        low = below_four_fifths(self.audit)
        watched = low.loc[
            low["by"].isin(self.own.protected) & low["model"].isin(["ols", "network"])
        ]
        if watched.empty:
            return []
        row = watched.loc[watched["impact_ratio"].idxmin()]
        model = _OLS if row["model"] == "ols" else "the network"
        return [
            f"Selection can fall below the four-fifths rule: when it takes "
            f"{row['selection_ratio']:.0%} of applicants, {model} selects {row['by']} = "
            f"{row['group']} at {row['impact_ratio']:.2f} of the highest group's rate."
        ]

    def trust(self) -> list[str]:
        """For a manager. `method` has the figures."""
        sentences = [repeated(self.spec.replications)]
        if self.spec.replications < _FEW_REPLICATIONS:
            sentences[0] += " That is few, so a real gain may be missed; raise --replications."
        if self.design.cells > np.prod(self.design.shape("form", "sample_size")):
            sentences.append(
                "The answer is an average over many situations, such as taking few applicants or "
                "most. payoff.csv has each one."
            )
        if self.own:
            sentences.append(
                f"It holds for these {self.own.applicants.people:,} people. Other applicants "
                "would give somewhat different figures."
            )
            if max(self.spec.sample_sizes) > self.own.applicants.people:
                sentences[-1] += " Larger samples repeat people, so more applicants may do better."
        else:
            sentences.append(
                "The applicants are made up. To learn about your own, give their table."
            )
        if self._flatters_the_network:
            sentences.append(
                "The paper's way of drawing small samples flatters the network. For ordinary "
                "samples, give --no-exact-validity."
            )
        return [*sentences, "The network is a simple one, and was not tuned to these data."]

    def method(self) -> list[str]:
        return [self._error(), _NETWORK, *self._population(), *self._rules()]

    def _error(self) -> str:
        count = self.spec.replications
        if count == 1:
            return (
                "This is one replication, like the paper, so it has no Monte Carlo errors and no "
                "gain can be called clear."
            )
        errors = self.cells["difference_se"]
        return (
            f"Each figure is a mean of {count:,} replications. The Monte Carlo standard error of a "
            f"cell's difference in hit rate averages {errors.mean():.4f} and is at most "
            f"{errors.max():.4f}. A gain is called clear when it "
            "passes a one-sided test at p < .001."
        )

    def _population(self) -> list[str]:
        spec = self.spec
        if self.own:
            people = self.own.applicants.people
            sentences = [
                f"The errors are those of resampling these {people:,} people. Another file of "
                "applicants would differ by more, and if these were themselves selected, "
                "prediction among all applicants is likely to be better."
            ]
            if max(spec.sample_sizes) > people:
                sentences.append(
                    f"Samples above {people:,} repeat people, so they show what this whole file "
                    "gives, not what more applicants would. Significance counts each person once."
                )
            return sentences
        sentences = []
        if "curvilinear" in spec.forms:
            curve = self.estimates.table(["validity"], ["achieved_validity"])
            weakest = curve.loc[curve["form"] == "curvilinear"].sort_values("validity").iloc[0]
            sentences.append(
                f"On the curve, validity only sets the noise: at {weakest['validity']:g} the "
                f"correlation ratio achieved is {weakest['achieved_validity']:.2f}."
            )
        if self._flatters_the_network:
            sentences.append(
                "Fixing a sample's correlation, as the paper does, makes its two parts disagree. "
                "With low validity and few cases that pushes OLS down, even below chance."
            )
        return sentences

    @property
    def _flatters_the_network(self) -> bool:
        spec = self.spec
        is_weak = min(spec.validities) * min(spec.sample_sizes) ** 0.5 < _WEAK_VALIDITY
        return not self.own and spec.exact_validity and is_weak and "linear" in spec.forms

    def _rules(self) -> list[str]:
        cells, sentences = self.cells, []
        wanted = cells["selection_ratio"] * cells["applicants"]
        if moved := int(((wanted - cells["selected"]).abs() > 0.5 + 1e-9).sum()):
            sentences.append(
                f"In {counted(moved, 'cell')} the selection ratio would take nobody or everybody, "
                "so one applicant was selected, or one rejected."
            )
        if share := cells["one_class"].mean() / self.spec.replications:
            sentences.append(
                f"In {share:.1%} of development samples everybody succeeded or everybody failed. "
                "Every model then selects by the same lottery."
            )
        return sentences


def repeated(replications: int) -> str:
    if replications == 1:
        return "The study was simulated only once, so luck plays a large part."
    return f"The study was simulated {replications:,} times, and these are the averages."


def short_name(model: str) -> str:
    return NAMES[model].removesuffix(" regression")


def standard_error(by_replication: np.ndarray) -> float:
    count = len(by_replication)
    return float(by_replication.std(ddof=1) / count**0.5) if count > 1 else np.nan


def _per_hundred(gain: float) -> str:
    size = abs(100 * gain)
    if size < 0.005:
        return "just as many hires"
    side = "fewer" if gain < 0 else "more"
    return f"{size:.{1 if size >= 1 else 2}f} {side} of every 100 hires"
