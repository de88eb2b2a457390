"""Runs a policy through some of the futures, and keeps what the tables need of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...models.moves.aftermath import Aftermath
from .draws import Draws
from .simulator import (
    AT_ONCE,
    EXITS,
    FTE_CHANGE,
    HIRES,
    LEAVERS_PAY,
    MOVES_IN,
    MOVES_OUT,
    PAY_CHANGE,
    Prospects,
    Simulator,
)


@dataclass(frozen=True)
class Prices:
    a_year: float  # in steps
    an_exit: float
    multiple: float  # of a leaver's yearly pay
    levels: np.ndarray  # futures x steps: the factor on all pay


@dataclass(frozen=True)
class Intake:
    """A policy, with its targets turned into hires."""

    hires: np.ndarray  # steps x groups
    as_before: np.ndarray  # by group
    delays: np.ndarray


@dataclass(frozen=True)
class Futures:
    sums: dict[str, np.ndarray]  # steps x groups, over the futures
    closing: np.ndarray  # futures x steps x groups
    cost: np.ndarray  # likewise; with no futures where nothing has a price

    @staticmethod
    def join(parts: list["Futures"]) -> "Futures":
        return Futures(
            {name: np.sum([part.sums[name] for part in parts], axis=0) for name in parts[0].sums},
            np.concatenate([part.closing for part in parts]),
            np.concatenate([part.cost for part in parts]),
        )


def run_futures(
    staff: Prospects,
    donors: Prospects,
    aftermath: Aftermath,
    draws: Draws,
    intake: Intake,
    futures: range,
    prices: Prices | None = None,
    advance: Callable[[], None] = lambda: None,
) -> Futures:
    groups, parts = len(intake.delays), []
    people, fte, pay = (
        np.bincount(staff.group, each, groups) for each in (None, staff.fte, staff.pay)
    )
    for start in futures[::AT_ONCE]:
        advance()
        some = slice(start, min(start + AT_ONCE, futures.stop))
        simulator = Simulator(draws.conditions(some), aftermath)
        planned = draws.whole(intake.hires, some) + draws.hires[some] * intake.as_before
        tallies = simulator.hire(simulator.follow(staff), donors, planned, intake.delays)
        flows = {"hires": HIRES, "moves_in": MOVES_IN, "moves_out": MOVES_OUT, "exits": EXITS}
        each = {name: tallies[..., flow] for name, flow in flows.items()}
        net = each["hires"] + each["moves_in"] - each["moves_out"] - each["exits"]
        closing = (people + np.cumsum(net, axis=1)).astype(np.int32)
        # An emptied group is left with nothing, and not with what rounding has left of its sums.
        each["fte"] = (fte + np.cumsum(tallies[..., FTE_CHANGE], axis=1)) * (closing > 0)
        cost = np.zeros((0, *closing.shape[1:]))
        if prices:
            yearly = (pay + np.cumsum(tallies[..., PAY_CHANGE], axis=1)) * (closing > 0)
            # People come and go half way through a step, on average.
            level = prices.levels[some, :, None]
            each["payroll"] = level * (yearly - tallies[..., PAY_CHANGE] / 2) / prices.a_year
            each["replacement_cost"] = (
                prices.an_exit * each["exits"] + prices.multiple * level * tallies[..., LEAVERS_PAY]
            )
            cost = each["payroll"] + each["replacement_cost"]
        parts.append(Futures({name: v.sum(axis=0) for name, v in each.items()}, closing, cost))
    return Futures.join(parts)
