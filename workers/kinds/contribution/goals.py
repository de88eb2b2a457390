"""The goals that the options give, and whether each suits its KPI."""

import math

import numpy as np

from ....shared.errors import Answer, Question, UserError
from ....shared.questions import ask
from ....shared.specs.contribution import ContributionSpec
from ....shared.table import Table, name_words
from ....shared.table.numerals import parse_numbers
from ...people.vocabulary import GOAL
from ...report.wording import listed, rounded
from .tree import Node

# How many times off its history a goal is, when it is:
_UNLIKE = 2  # no longer like them
_ODD = 3  # likely to be a slip
_OTHER_UNIT = 20
_RECENT = 6  # periods


def typed_numbers(text: str) -> list[float]:
    """What `30%`, `52k` or `00:03:17` can mean in a cell: none for no number, two for `1.000`."""
    parsed = parse_numbers([text.strip().replace(" %", "%")])
    readings = {float(values[0]) for values in parsed.by_convention.values()}
    return sorted((each for each in readings if not math.isnan(each)), key=abs)


def settle_typed_goal(text: str, key: str | None, nodes: list[Node]) -> list[str]:
    """Give these nodes the reading of `1.000` or `1,000` that is in the unit of their results.

    The file's own decimal mark settles nothing, since whoever types a goal may not write that way.
    """
    smaller, larger = typed_numbers(text)
    usual = np.array([_recent_size(node) for node in nodes])
    suiting = [
        reading
        for reading in (smaller, larger)
        if ((usual / _OTHER_UNIT <= abs(reading)) & (abs(reading) <= usual * _OTHER_UNIT)).any()
    ]
    goal = suiting[0] if suiting else larger
    for node in nodes:
        assert node.goals is not None
        node.goals[:] = goal
    named = f"The goal {text!r}" if key is None else f"The goal {text!r} for {key}"
    if len(suiting) == 1:
        return [f"{named} is read as {_plainly(goal)}, which suits the results."]
    answers = [
        Answer(each, {"goal": each if key is None else {key: each}})
        for each in map(_plainly, (larger, smaller))
    ]
    ask(Question("goal", f"{named} can be read in two ways. Which number is meant?", answers))
    return []


def _recent_size(node: Node) -> float:
    sizes = np.abs(np.empty(0) if node.values is None else node.values)
    recent = sizes[sizes > 0][-_RECENT:]
    return float(np.median(recent)) if recent.size else math.nan


def _plainly(number: float) -> str:
    """1.125 as 1.1250, which nobody can take for thousands."""
    text = f"{number:.15g}"
    return text if len(typed_numbers(text)) == 1 else f"{text}0"


def settle_common_goal(root: Node, common: list[Node]) -> list[str]:
    """One goal for several KPIs holds for them all if it is near each one's values.

    Failing that it is the top's alone, and a note says so.
    """
    below = [node for node in common if node is not root]
    unlike = [node for node in below if not _is_near(node.goal, node.values, times=_UNLIKE)]
    if not unlike or len({node.kpi for node in common}) == 1:
        return []
    if len(below) == len(common) or not _is_near(root.goal, root.values, times=_UNLIKE):
        raise UserError(
            f"one goal of {unlike[0].goal:g} does not suit {unlike[0].name!r}; give each "
            f"KPI its own, as in --goal '{unlike[0].kpi}=VALUE'"
        )
    for node in below:
        node.goals = None
    return [
        f"The goal suits only {root.name}, so it moves no payout: each KPI below is held "
        "against its own history. Give --goal NAME=VALUE to set theirs."
    ]


def check_goals(root: Node, spec: ContributionSpec) -> None:
    """A goal with a zero too few or too many would pay the cap, or next to nothing."""
    odd = [node for node in root.below() if _is_odd(node)]
    if not odd or spec.odd_goals == "keep":
        return
    if spec.odd_goals is None:
        for node in odd:
            if not node.goal_column and not _is_near(node.goal, node.values, times=_OTHER_UNIT):
                raise UserError(
                    f"the goal of {node.name!r} is {node.goal:g}, far from any value that it has "
                    f"had; give it in the unit of its usual {rounded(_usual(node))}"
                )
        if spec.pool is None:
            return
        found = [
            f"{node.name} has {rounded(node.goal)} where it usually makes {rounded(_usual(node))}"
            for node in odd
        ]
        text = (
            f"A goal for the period paid is far from its own history: {listed(found)}. "
            "Unless you correct it, what should be done?"
        )
        answers = [
            Answer("Use the goal before it, or else the default", {"odd_goals": "replace"}),
            Answer("It is right", {"odd_goals": "keep"}),
        ]
        ask(Question(odd[0].goal_column or "goal", text, answers))
    for node in odd:
        assert node.goals is not None
        earlier = _known(node.goals[:-1]) if node.goal_column else []
        node.goals[-1] = earlier[-1] if len(earlier) else math.nan
        node.is_goal_replaced = True


def _is_odd(node: Node) -> bool:
    if node.goals is None or node.values is None or math.isnan(node.goal):
        return False
    if node.goal == 0 and (node.sign < 0 or not node.goal_column):
        return False
    earlier = np.abs(_known(node.goals[:-1]))
    if not node.goal_column or not earlier.size:
        return not _is_near(node.goal, node.values, times=_ODD)
    size, usual = abs(node.goal), abs(_usual(node))
    if math.isnan(usual) or ((earlier / _UNLIKE <= size) & (size <= earlier * _UNLIKE)).any():
        return False
    return not usual / _ODD <= size <= usual * _ODD


def _usual(node: Node) -> float:
    recent = _known(node.values[:-1] if node.values is not None else np.empty(0))[-_RECENT:]
    return float(np.median(recent)) if recent.size else math.nan


def _known(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def _is_near(goal: float, values: np.ndarray | None, *, times: float) -> bool:
    """Whether the goal is within this factor of the earlier values' range, where there is one."""
    sizes = np.abs([] if values is None else values[:-1])
    if math.isnan(goal) or not (sizes > 0).any():
        return True
    return bool(np.nanmin(sizes) / times <= abs(goal) <= np.nanmax(sizes) * times)


def is_goal_of_another(name: str, table: Table) -> bool:
    """As `quota` and `sales_target` are, and `on_target_deliveries` is not."""
    rest = [word for word in name_words(name) if not GOAL.make_up(word)]
    if len(rest) == len(name_words(name)):
        return False
    return not rest or any(name_words(other) == rest for other in table.names)


def unused_goals(table: Table, used: set[str]) -> list[str]:
    return [
        column.name
        for column in table.columns
        if column.kind == "number" and column.name not in used and GOAL.occur_in(column.name)
    ]
