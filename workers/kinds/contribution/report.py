"""The contribution report: the answer in sentences, then the tree, payouts and shares over time."""

import numpy as np
import pandas as pd

from ....shared.specs.contribution import ContributionSpec
from ...report import (
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    Axis,
    ChartRow,
    Grid,
    LineChart,
    LinePanel,
    Report,
    RowChart,
    Section,
    Trace,
)
from ...report.wording import counted, listed, part_shown
from .allocation import Allocation, Family
from .family import (
    AGAINST,
    CONSTANT,
    DERIVED,
    EQUAL,
    FITTED,
    NO_EFFECT,
    NO_HISTORY,
    TWIN,
    UNMEASURED,
    UNPROVEN,
)
from .importance import EXACT_UP_TO
from .statement import directions, earlier_section, paths_of, payout_section, payout_sentences

_PLOT_ROWS, _TABLE_ROWS, _PANELS = 40, 300, 4
_BASES = {
    FITTED: (BLUE, "fitted, with its 90% interval"),
    DERIVED: (GREEN, "its part of the whole, with no fit needed"),
    EQUAL: (GREY, "equal, for want of evidence"),
}
_NO_INTERVAL = {DERIVED: "exact", EQUAL: "equal"}
_NOTES = {
    UNPROVEN: "Given a share that chance could explain",
    TWIN: "Moving exactly together, and so given the same weight",
    CONSTANT: "Constant, and so without a weight",
    NO_EFFECT: "No sign of helping, and so no share",
    NO_HISTORY: "No history, and so no share yet",
}


def write_report(allocation: Allocation, spec: ContributionSpec) -> Report:
    sections = [_tree_section(allocation), _table_section(allocation), _parents_section(allocation)]
    if moving := [family for family in allocation.families if _moves(family)]:
        sections.insert(2, _time_section(allocation, moving))
    if spec.pool is not None:
        sections = [
            payout_section(allocation),
            *filter(None, [earlier_section(allocation)]),
            *sections,
        ]
    root = allocation.tree.names[0]
    title = f"Shares of {spec.target or 'the whole' if spec.levels else root}"
    answer, trust = _answer(allocation, spec), _trust(allocation, spec)
    return Report(title, answer, trust, sections, method=_method(allocation))


def _answer(allocation: Allocation, spec: ContributionSpec) -> list[str]:
    shares, parents, top = allocation.shares, allocation.parents, allocation.families[0]
    whole = (spec.target or "the whole") if spec.levels else allocation.tree.names[0]
    first = shares.iloc[: len(top.children)].sort_values("share", ascending=False, kind="stable")
    if levels := allocation.wording.levels:
        names = [f"{levels[0]} {name}" if name.isdigit() else name for name in first["child"]]
        first = first.assign(child=names)
    if top.fit.basis == EQUAL:
        sharing = counted(int((top.fit.shares > 0).sum()), "equal share")
        answer = [
            f"The data support no split of {whole}, as {top.fit.reason}.",
            f"So it is split into {sharing}.",
        ]
    else:
        parts = [
            f"{child} ({share:.0%})" if share > 0.0995 else f"{child} ({share:.1%})"
            for child, share in zip(first["child"], first["share"], strict=True)
            if share > 0
        ]
        answer = [f"The shares of {whole} go to {listed(parts)}."]
    if spec.pool is not None:
        paid = first.sort_values("payout", ascending=False, kind="stable")
        parts = [f"{c} ({p:,.2f})" for c, p in zip(paid["child"], paid["payout"], strict=True)]
        last = allocation.calendar.labels[-1]
        answer.append(f"The pool of {spec.pool:,.2f} for {last} goes to {listed(parts)}.")
        answer += payout_sentences(allocation)
    answer += [directions(allocation), *allocation.wording.remarks]
    if equal := list(parents["parent"][1:][~parents["supported"][1:]]):
        answer.append(f"The data support no split of {listed(equal)}, so shares there are equal.")
    if against := allocation.noted(AGAINST):
        answer.append(
            f"Working against the stated direction, which earns no share: {listed(against)}. "
            "Check `lower_is_better`."
        )
    if unmeasured := allocation.noted(UNMEASURED):
        answer.append(
            "Varying too little, trend and season aside, to show an effect, which earns no share: "
            f"{listed(unmeasured)}."
        )
    return answer


def _trust(allocation: Allocation, spec: ContributionSpec) -> list[str]:
    shares, parents, calendar = allocation.shares, allocation.parents, allocation.calendar
    trust = [
        f"Shares rest on {counted(calendar.fitted, 'period')}, from {calendar.labels[0]} to "
        f"{calendar.labels[calendar.fitted - 1]}. Recent ones count for more."
    ]
    if spec.pool is not None:
        trust[0] += " The period paid has no part in them, so doing worse in it never pays more."
    fitted = shares.loc[shares["basis"] == FITTED]
    if len(fitted):
        fits = parents.loc[parents["basis"] == FITTED]
        parts = [f"{p} ({r:.0%})" for p, r in zip(fits["parent"], fits["r_squared"], strict=True)]
        widest = fitted.loc[(fitted["high"] - fitted["low"]).idxmax()]
        trust += [
            f"The KPIs account for this much of the ups and downs, by more than luck: "
            f"{listed(parts)}. That shows what moves together, not what causes what.",
            f"The least certain share is that of {widest['child']}: {widest['share']:.1%}, but it "
            f"could well be anything from {widest['low']:.1%} to {widest['high']:.1%}.",
        ]
    if derived := list(parents["parent"][parents["basis"] == DERIVED]):
        names = ["the whole" if name == allocation.tree.names[0] else name for name in derived]
        trust.append(
            f"The shares of {listed(names)} are plain arithmetic on the figures of the parts, and "
            "need no test."
        )
    trust += [
        f"{words}: {listed(names)}."
        for note, words in _NOTES.items()
        if (names := allocation.noted(note))
    ]
    return trust


def _method(allocation: Allocation) -> list[str]:
    parents = allocation.parents
    method = [f"A period {allocation.calendar.half_life:,.1f} periods back counts half."]
    if (parents["basis"] == FITTED).any():
        method.append(
            "A fit is used only if it beats chance once trend and season are taken out. What it "
            "accounts for is its R², and a share's range is its 90% interval."
        )
    if detrended := list(parents["parent"][parents["detrended"]]):
        method.append(
            f"A plain fit of {listed(detrended)} would pay for a shared trend or for "
            "chance, so the weights there are fitted with trend and season taken out."
        )
    if patchy := list(parents["parent"][parents["filled"] > 0]):
        method.append(
            f"Too few periods are complete under {listed(patchy)}, so "
            f"{counted(int(parents['filled'].sum()), 'gap')} took the value that others predict."
        )
    if error := max(family.importance.error for family in allocation.families):
        method.append(
            f"Importance among more than {EXACT_UP_TO} shares is sampled, with a standard error "
            f"of at most {error:.2g}."
        )
    return method


def _outline(allocation: Allocation, limit: int) -> pd.DataFrame:
    """Each child below its parent: as many whole levels as fit, or the top one's largest."""
    shares = allocation.shares
    depth = max(1, int((np.bincount(shares["level"]).cumsum() <= limit).sum()) - 1)
    ranked = shares.loc[shares["level"] <= depth].sort_values("share", kind="stable")
    kept = set(ranked.index[-limit:] + 1)
    order = allocation.tree.outline(kept)[1:]
    names = [allocation.tree.short_name(node) for node in order]
    paths = paths_of(allocation.tree, order)
    return shares.iloc[np.array(order) - 1].assign(name=names, path=paths)


def _kinds(allocation: Allocation, rows: pd.DataFrame) -> list[str]:
    """What the file calls these rows of shares, such as department and team."""
    return list(dict.fromkeys(allocation.level_name(row + 1) for row in rows.index))


def _cut(allocation: Allocation, shown: pd.DataFrame) -> str:
    return part_shown(len(shown), len(allocation.shares), "shares", "shares.csv")


def _tree_section(allocation: Allocation) -> Section:
    outline, rows = _outline(allocation, _PLOT_ROWS), []
    for row in outline.to_dict("records"):
        low, high = (row["low"], row["high"]) if row["basis"] == FITTED else (np.nan, np.nan)
        colour = _BASES[row["basis"]][0]
        rows.append(ChartRow(row["name"], row["share"], low, high, colour, row["path"]))
    caption = f"Each {listed(_kinds(allocation, outline))}, as a share of the one above it."
    chart = RowChart(
        caption + _cut(allocation, outline),
        {"": rows},
        Axis(format="%", low=0),
        ".1%",
        has_bars=True,
        legend=dict(_BASES.values()),
    )
    return Section("The tree", [chart])


def _table_section(allocation: Allocation) -> Section:
    rows = _outline(allocation, _TABLE_ROWS)
    intervals = zip(rows["low"], rows["high"], rows["basis"], strict=True)
    frame = pd.DataFrame(
        {
            " / ".join(_kinds(allocation, rows)) + " ": rows["name"],
            "Weight": rows["weight"],
            "Share": rows["share"],
            "90% interval": [
                f"{low:.1%} to {high:.1%}" if basis == FITTED else _NO_INTERVAL[basis]
                for low, high, basis in intervals
            ],
            "Overall": rows["overall_share"],
            "Importance": rows["importance"],
        }
    )
    words = (
        "A weight is the percent change in the line above for one percent of this one, with the "
        "others held still. A share is the weight's part of all the weights, and overall is the "
        "share of the whole. Importance is its part of the R² above. It grows with how much a "
        "result swings, bad days included, so nobody is paid on it."
    )
    formats = {"Share": ".1%", "Overall": ".1%", "Weight": ".3f", "Importance": ".3f"}
    grid = Grid(frame, _cut(allocation, rows).strip(), formats, paths=list(rows["path"]))
    return Section("Shares", [words, grid])


def _moves(family: Family) -> bool:
    over_time = family.fit.over_time
    return len(over_time) > 2 and np.ptp(over_time, axis=0).max() > 1e-6


def _time_section(allocation: Allocation, families: list[Family]) -> Section:
    tree, labels, panels = allocation.tree, allocation.calendar.labels, []
    for family in families[:_PANELS]:
        periods, shares = allocation.periods_of(family), family.fit.over_time
        largest = np.argsort(-family.fit.shares, kind="stable")[: len(COLOURS)]
        traces = [
            Trace(periods - periods[0], shares[:, child], tree.short_name(family.children[child]))
            for child in largest
        ]
        title = tree.names[family.parent]
        if len(largest) < len(family.children):
            title += f": the {len(largest)} largest of {len(family.children):,}"
        dates = Axis(labels=labels[periods[0] : periods[-1] + 1])
        panels.append(LinePanel(traces, dates, Axis("share", "%", low=0), title))
    caption = "Shares as the periods up to each date would have set them. Early ones rest on few."
    caption += part_shown(len(panels), len(families), "splits", "history.csv")
    return Section("Shares over time", [LineChart(caption, panels)])


def _parents_section(allocation: Allocation) -> Section:
    parents = allocation.parents.head(_TABLE_ROWS)
    verdicts = {FITTED: "fitted", DERIVED: "parts of the whole", EQUAL: "equal, as "}
    frame = pd.DataFrame(
        {
            "Split of": parents["parent"],
            "Among": parents["children"],
            "Periods": parents["periods"],
            "R²": parents["r_squared"],
            "p": parents["p_value"],
            "Shares are": [
                verdicts[basis] + reason
                for basis, reason in zip(parents["basis"], parents["reason"], strict=True)
            ],
        }
    )
    caption = "p is the chance of so good a fit if there were no link at all."
    caption += part_shown(len(parents), len(allocation.parents), "splits", "parents.csv")
    return Section("The evidence for each split", [Grid(frame, caption, {"R²": ".2f", "p": ".3f"})])
