"""The features that tell a protected group, and so can stand in for it: `proxies.csv`."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ....shared.table import Groups
from ...people.groups import members_of
from ...people.impact import SIGNIFICANT, UNNAMED, audited_groups
from ...stats.association import midranks
from .cases import each_once
from .significance import holm
from .study import TransmissionJob, TransmissionStudy

STANDS_IN_FROM = 0.65  # an AUROC, which a d of about .55 gives
_FEWEST_MEMBERS = 20  # among the searched people
_MOST_GROUPS = 12  # the largest of a column
_COLUMNS = ["feature", "column", "group", "training_auroc", "auroc", "p_value"]


def find_proxies(job: TransmissionJob, column: str) -> pd.DataFrame:
    """For each feature, the group of `column` that its answers tell best from all others.

    The group and the order of the answers come from the searched people, and `auroc` and its
    one-sided p from the held-out ones.
    """
    study = job.prepared_as(TransmissionStudy)
    once = each_once(study, np.arange(len(study.everyone)))
    groups = study.protected[column]
    once = once[groups.codes[once] >= 0]
    is_searched = once < len(study.searched)
    members = members_of(audited_groups(Groups(groups.codes[once], groups.labels)))
    candidates = {}
    for label in sorted(members, key=lambda label: -len(members[label]))[:_MOST_GROUPS]:
        is_member = np.isin(np.arange(len(once)), members[label])
        sides = np.bincount(is_member[is_searched], minlength=2)
        if label not in UNNAMED and sides.min() >= _FEWEST_MEMBERS:
            candidates[label] = is_member
    if len(members) == 2 and len(candidates) == 2:  # either says the same, so name the smaller
        del candidates[next(iter(candidates))]
    rows = []
    for feature, coding in enumerate(study.codings):
        if coding.name in study.protected_columns or not candidates:
            continue
        job.advance()
        states = study.everyone.codes[once, feature].astype(np.intp)
        found = {
            label: _told(states, is_member, is_searched) for label, is_member in candidates.items()
        }
        label = max(found, key=lambda label: found[label][0])
        rows.append([coding.name, column, label, *found[label]])
    return pd.DataFrame(rows, columns=pd.Index(_COLUMNS))


def proxies_table(found: list[pd.DataFrame], in_model: list[str]) -> pd.DataFrame:
    """The strongest first. Those that the searched people put forward are tested, with Holm's p."""
    table = pd.concat([each for each in found if len(each)] or found[:1], ignore_index=True)
    is_tested = (table["training_auroc"] >= STANDS_IN_FROM) & table["p_value"].notna()
    p_values = np.full(len(table), np.nan)
    p_values[is_tested] = holm(table.loc[is_tested, "p_value"].to_numpy(float))
    table = table.assign(
        p_value=p_values, stands_in=p_values < SIGNIFICANT, in_model=table["feature"].isin(in_model)
    )
    return table.sort_values(["stands_in", "training_auroc"], ascending=False, ignore_index=True)


def _told(
    states: np.ndarray, is_member: np.ndarray, is_searched: np.ndarray
) -> tuple[float, float, float]:
    """The AUROC among the searched people, that among the others, and the latter's p."""
    count = states.max() + 1
    cells = (2 * is_searched + is_member) * count + states
    held_out, searched = np.bincount(cells, minlength=4 * count).reshape(2, 2, count)
    overall = searched[1].sum() / searched.sum()
    share = (searched[1] + overall) / (searched.sum(axis=0) + 1)
    rank = (2 * midranks(share)).astype(np.intp)
    return _mann_whitney(rank, searched)[0], *_mann_whitney(rank, held_out)


def _mann_whitney(rank: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """The AUROC and its one-sided p, from the others' and the members' counts in each state."""
    others, members = (np.bincount(rank, each) for each in counts)
    pairs, total = others.sum() * members.sum(), counts.sum()
    if not pairs:
        return np.nan, np.nan
    auroc = members @ (np.cumsum(others) - others / 2) / pairs
    ties = others + members
    variance = (total + 1 - (ties**3 - ties).sum() / (total * (total - 1))) / (12 * pairs)
    return auroc, float(ndtr((0.5 - auroc) / np.sqrt(variance))) if variance > 1e-12 else 1.0
