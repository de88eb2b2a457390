"""Who came and who went in each past period. Opening + hires - exits = closing, in every row."""

import numpy as np
import pandas as pd

from ....shared.table import Groups
from ...models.retention.stints import Stints
from ...people.groups import SMALLEST_GROUP, with_missing
from ...people.impact import audited_groups
from ...stats.arrays import last_of_run, starts_of_runs


def turnover_table(stints: Stints, by: dict[str, Groups], person: np.ndarray) -> pd.DataFrame:
    """Someone who changes group in a period counts, for all of it, in the group they ended in.

    `moves` is what that adds to the group's last closing. Time worked goes to the group of the day.
    """
    everyone = Groups(np.zeros(len(stints.start), np.int32), ["all"])
    frames = [_flows(stints, everyone).assign(by="all")]
    for name, groups in by.items():
        flows = _flows(stints, _pooled(stints, groups, person))
        is_staffed = flows[["opening", "hires", "moves"]].any(axis=1)
        frames.append(flows.loc[is_staffed].assign(by=name))
    frame = pd.concat(frames, ignore_index=True)
    return frame.loc[:, ["by", *frame.columns[:-1]]]


def _pooled(stints: Stints, groups: Groups, person: np.ndarray) -> Groups:
    """A group that never had five people at once is small, however many have passed through it."""
    every = with_missing(groups)
    there = _flows(stints, every)[["opening", "closing"]].to_numpy()
    peak = there.reshape(len(every.labels), -1).max(axis=1)[every.codes]
    # In such a group its few posts are counted, and not the people who have held them.
    post = person.max() + 1 + every.codes * SMALLEST_GROUP + person % np.maximum(peak, 1)
    return audited_groups(groups, np.where(peak < SMALLEST_GROUP, post, person))


def _flows(stints: Stints, groups: Groups) -> pd.DataFrame:
    edges, codes = stints.edges, groups.codes.astype(np.intp)
    shape = len(groups.labels), len(edges) + 1
    # The first edge at which a stint is in force, and the first at which it no longer is.
    first, after = np.searchsorted(edges, stints.start), np.searchsorted(edges, stints.stop)

    def tally(group: np.ndarray, edge: np.ndarray, weights: np.ndarray) -> np.ndarray:
        sums = np.bincount(group * shape[1] + edge, weights, shape[0] * shape[1])
        return sums.reshape(shape)[:, :-1]

    ones = np.ones(len(codes))
    there = np.cumsum(tally(codes, first, ones) - tally(codes, after, ones), axis=1)
    ended_in = codes[last_of_run(stints.begins | starts_of_runs(first))]
    hires = tally(ended_in, first, stints.begins)[:, 1:]
    exits = tally(codes, after, stints.is_last)[:, 1:]
    lost = tally(codes, after, stints.is_last & stints.is_lost)[:, 1:]
    opening = there[:, 1:] - hires + exits

    arrivals = tally(codes, first, stints.start) - tally(codes, after, stints.stop)
    worked = np.diff(there * edges - np.cumsum(arrivals, axis=1)) / stints.year
    # Someone who comes and goes on one day has still worked that day.
    rate = (exits - lost) / np.maximum(worked, 1 / stints.year)
    counts = {"opening": opening, "hires": hires, "exits": exits, "closing": there[:, 1:]}
    others = {"moves": opening - there[:, :-1], "lost": lost}
    return pd.DataFrame(
        {
            "group": np.repeat(np.array(groups.labels, object), len(stints.periods)),
            "period": np.tile(np.array(stints.periods, object), shape[0]),
            **{name: each.ravel().astype(np.int64) for name, each in counts.items()},
            "annual_rate": rate.ravel().round(6),
            **{name: each.ravel().astype(np.int64) for name, each in others.items()},
            "person_years": worked.ravel().round(4),
        }
    )
