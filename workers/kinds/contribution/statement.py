"""The report on the money: a row for each unit, and what earlier periods would have paid."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ...report import COLOURS, Axis, Block, Grid, LineChart, LinePanel, Section, Trace
from ...report.wording import listed, part_shown
from .allocation import Allocation
from .scheme import OWN, PEERS
from .tree import Tree

_SWING_ROWS = 300
_NAMED_KPIS = 30


def directions(allocation: Allocation) -> str:
    """`Higher is better for a and b, and lower for c.`"""
    tree = allocation.tree
    signs = {kpi: sign for kpi, sign in zip(tree.kpis, tree.signs, strict=True) if kpi}
    higher = listed((kpi for kpi, sign in signs.items() if sign > 0), most=_NAMED_KPIS)
    lower = listed((kpi for kpi, sign in signs.items() if sign < 0), most=len(signs))
    if higher and lower:
        return f"Lower is better for {lower}, and higher for {higher}."
    return f"Higher is better for {higher}." if higher else f"Lower is better for {lower}."


def payout_sentences(allocation: Allocation) -> list[str]:
    """What the results were held against, and who fell under a special rule."""
    rows, spec, ledger = allocation.payouts, allocation.spec, allocation.ledger
    sources = {
        OWN: "each one's own earlier mean",
        PEERS: f"the earlier mean of every {allocation.wording.unit}",
    }
    used = [str(sources.get(each, each)) for each in rows["goal_from"].unique() if each]
    sentences = [
        f"Results are held against {listed(used)}, and count as no less than {spec.floor:.0%} "
        f"and no more than {spec.cap:.0%} of that."
    ]
    names = np.array(allocation.tree.names, object)[1:]
    if capped := list(names[ledger.unbounded[1:] > spec.cap]):
        sentences.append(f"Held at the cap: {listed(capped)}.")
    if new := allocation.newcomers:
        sentences.append(
            f"New, and so given the share of an average {allocation.wording.unit}"
            f"{' of its size' if spec.weight else ''}: {listed(new)}."
        )
    if lacking := allocation.without_value:
        last = allocation.calendar.labels[-1]
        sentences.append(f"Counted as attaining 0, having no result for {last}: {listed(lacking)}.")
    return sentences


def payout_section(allocation: Allocation) -> Section:
    """A table for each sum of money that is split, in which every line is shown."""
    tree, rows, spec = allocation.tree, allocation.payouts, allocation.spec
    blocks: list[Block] = [
        "Payout = the money to split × share × attainment × rescaling. Attainment is 100% at the "
        "goal, and a point more or less for each percent better or worse, from "
        f"{spec.floor:.0%} to {spec.cap:.0%}. The rescaling is the one number that makes the "
        "payouts add up to the money. payouts.csv has these figures unrounded."
    ]
    if any(tree.by_level):
        size = f" × its {spec.weight}" if spec.weight else ""
        blocks.append(f"A {allocation.wording.unit}'s share follows its earlier mean{size}.")
    order = [node for node in tree.outline() if node]
    rows = rows.iloc[np.array(order) - 1].assign(payer=allocation.ledger.payers[order])
    blocks += [_split_grid(allocation, split) for _, split in rows.groupby("payer")]
    return Section(f"Payouts for {allocation.calendar.labels[-1]}", blocks)


def paths_of(tree: Tree, nodes: Iterable[int]) -> list[list[str]]:
    """What each node lies under, among these nodes, which are in outline order."""
    paths: list[list[str]] = []
    above: list[int] = []
    for node in nodes:
        while above and tree.depths[above[-1]] >= tree.depths[node]:
            above.pop()
        paths.append([tree.short_name(each) for each in above])
        above.append(node)
    return paths


def _split_grid(allocation: Allocation, rows: pd.DataFrame) -> Grid:
    tree, nodes = allocation.tree, rows.index.to_numpy() + 1
    is_paid = ~tree.is_group[nodes]
    names = [tree.short_name(node) for node in nodes]
    heading = " / ".join(dict.fromkeys(rows["level"]))
    frame = pd.DataFrame(
        {
            "Size": rows["size"],
            "Earlier mean": rows["earlier_mean"].map(_figure),
            "Result": rows["result"].map(_figure),
            "Goal": rows["goal"].map(_figure),
            "Goal is": rows["goal_from"],
            "Attainment": rows["attainment"],
            "Share": rows["share"],
            "Rescaling": rows["rescaling"],
            "Payout": rows["payout"],
            "Note": rows["note"],
        }
    )
    frame = frame.loc[:, (frame.notna() & (frame != "")).any()]
    frame.insert(0, "Payout", frame.pop("Payout"))  # The answer stands beside the name.
    frame.insert(0, f"{heading} " if heading in frame else heading, names)
    total = {
        frame.columns[0]: "Total",
        "Share": rows["share"][is_paid].sum(),
        "Payout": rows["payout"][is_paid].sum(),
    }
    frame = pd.concat([frame, pd.DataFrame([total])], ignore_index=True)
    first = rows.iloc[0]
    source = "the pool" if first["payer"] == 0 else first["paid_from"]
    title, caption = f"The {first['money']:,.2f} of {source}", ""
    if not is_paid.all():
        caption += " A line with others under it is their subtotal."
    if len(kpis := [kpi for kpi in rows["kpi"].unique() if kpi]) == 1:
        caption += f" Results are {kpis[0]}."
    if len(goals := [goal for goal in rows["goal_from"].unique() if goal]) == 1:
        caption += f" Goal is: {goals[0]}."
        frame = frame.drop(columns="Goal is")
    formats = {"Size": ",.1f", "Attainment": ".2%", "Share": ".3%", "Rescaling": ".5f"}
    paths = [*paths_of(tree, nodes), []]
    return Grid(frame, caption.strip(), formats | {"Payout": ",.2f"}, title, paths)


def _figure(number: float) -> str:
    if np.isnan(number):
        return ""
    return f"{number:,.0f}" if abs(number) >= 10_000 else f"{number:,.5g}"


def earlier_section(allocation: Allocation) -> Section | None:
    tree, paid = allocation.tree, allocation.cents_by_period / 100
    periods, labels = allocation.periods_paid, allocation.calendar.labels
    if len(periods) < 2:
        return None
    nodes = np.flatnonzero((allocation.ledger.payers == 0) & ~tree.is_group)
    nodes = nodes[nodes > 0]
    count = len(nodes)
    nodes = nodes[np.argsort(-paid[nodes, -1], kind="stable")][:_SWING_ROWS]
    traces = [
        Trace(np.subtract(periods, periods[0]), paid[node], tree.names[node])
        for node in nodes[: len(COLOURS)]
    ]
    dates = Axis(labels=labels[periods[0] : periods[-1] + 1])
    chart = LineChart(
        "Those who are paid the most now."
        + part_shown(len(traces), count, "payees", "earlier_payouts.csv"),
        [LinePanel(traces, dates, Axis("payout", low=0))],
    )
    earlier = paid[nodes, :-1]
    frame = pd.DataFrame(
        {
            "Paid to": [tree.names[node] for node in nodes],
            "Lowest": earlier.min(axis=1),
            "Median": np.median(earlier, axis=1),
            "Highest": earlier.max(axis=1),
            "Period before": earlier[:, -1],
            "Now": paid[nodes, -1],
        }
    )
    words = (
        "What the same pool would have paid in earlier periods, each with the shares and means of "
        "the periods before it. Whether the data support a split is as judged today."
    )
    caption = "The range of each one's earlier payouts."
    caption += part_shown(len(nodes), count, "payees", "earlier_payouts.csv")
    formats = dict.fromkeys(frame.columns[1:], ",.2f")
    return Section("Earlier periods", [words, chart, Grid(frame, caption, formats)])
