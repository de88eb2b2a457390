"""What the models learn from: features, outcomes, and the cells in which rows are at risk."""

from dataclasses import dataclass, replace

import numpy as np

from ...stats.arrays import golden_ratio_hash

TINY = 1e-6  # no hazard is nearer than this to 0 or 1
# Fits take a sample of the rows, past these cells of trees and entries of a design matrix.
MAX_TREE_CELLS, MAX_LINEAR_ENTRIES = 8_000_000, 25_000_000


def logit(chance: np.ndarray) -> np.ndarray:
    chance = np.clip(chance, TINY, 1 - TINY)
    return np.log(chance / (1 - chance))


def expit(score: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(score, -13, 13)))


def _life_table(exits: np.ndarray, at_risk: np.ndarray) -> np.ndarray:
    """Each interval's hazard, with one exit's worth of the overall hazard."""
    overall = (exits.sum() + 0.5) / (at_risk.sum() + 1)
    return (exits + 1) / (at_risk + 1 / overall)


@dataclass(frozen=True)
class Features:
    numbers: np.ndarray  # rows x numeric features, float32, NaN where missing
    codes: np.ndarray  # rows x categorical features, unsigned
    states: list[int]  # how many codes each categorical feature has

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: np.ndarray | slice) -> "Features":
        return Features(self.numbers[rows], self.codes[rows], self.states)


@dataclass(frozen=True)
class Cells:
    """One entry for each row and each interval in which it is at risk.

    A row that is watched for part of an interval and does not leave in it has that part as its
    weight, as in an actuarial life table.
    """

    row: np.ndarray
    interval: np.ndarray
    exit: np.ndarray
    weight: np.ndarray
    offset: np.ndarray | None = None  # what the calendar added to the log odds

    def __len__(self) -> int:
        return len(self.row)

    def take(self, chosen: np.ndarray) -> "Cells":
        offset = None if self.offset is None else self.offset[chosen]
        return Cells(
            self.row[chosen], self.interval[chosen], self.exit[chosen], self.weight[chosen], offset
        )

    def followed_by(self, other: "Cells") -> "Cells":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Cells(*(np.append(own, more) for own, more in pairs if own is not None))

    def with_offset(self, scores: np.ndarray) -> np.ndarray:
        """Log odds for each cell in its own time, from a model's, which are for an average time."""
        return scores if self.offset is None else scores + self.offset

    def in_their_time(self, hazard: np.ndarray) -> np.ndarray:
        """Likewise for hazards."""
        return hazard if self.offset is None else expit(logit(hazard) + self.offset)

    def subsample(self, limit: int, rng: np.random.Generator) -> "Cells":
        """About `limit` cells, up to half of them exits, weighted to stand for all."""
        if len(self) <= limit:
            return self
        exits = int(self.exit.sum())
        kept_exits = min(exits, limit // 2)
        chance = np.where(
            self.exit, kept_exits / max(exits, 1), (limit - kept_exits) / max(len(self) - exits, 1)
        ).clip(max=1)
        kept = np.flatnonzero(rng.random(len(self)) < chance)
        return replace(self, weight=self.weight / chance).take(kept)

    def shortest_rows_first(self) -> "Cells":
        """So that the processor foresees where each row's cells end."""
        lengths = np.bincount(self.row).astype(np.uint16)  # which NumPy sorts by radix
        return self.take(np.argsort(lengths[self.row], kind="stable"))

    def baseline(self, intervals: int) -> np.ndarray:
        """The life table's hazards."""
        exits = np.bincount(self.interval, self.weight * self.exit, intervals)
        weight = self.weight
        if self.offset is not None:
            weight = np.where(self.exit, weight, weight * np.exp(self.offset))
        return _life_table(exits, np.bincount(self.interval, weight, intervals))

    def loss(self, hazard: np.ndarray) -> float:
        """The negative log-likelihood of a model's hazard for each cell."""
        return self.log_loss(self.in_their_time(hazard))

    def log_loss(self, hazard: np.ndarray) -> float:
        """Gensheimer and Narasimhan's, of hazards that allow for the calendar already."""
        chance = np.where(self.exit, hazard, 1 - hazard).clip(min=TINY)
        return -float(self.weight @ np.log(chance))


@dataclass(frozen=True)
class Exposure:
    """A row is at risk after `entry` and up to `time`, in intervals: the first is (0, 1]."""

    entry: np.ndarray
    time: np.ndarray
    exited: np.ndarray

    def take(self, rows: np.ndarray) -> "Exposure":
        return Exposure(self.entry[rows], self.time[rows], self.exited[rows])

    def cells(self, intervals: int) -> Cells:
        first = np.floor(self.entry).astype(np.int32)
        stop = np.ceil(self.time).astype(np.int32)
        counts = np.where(self.time > self.entry, np.minimum(stop, intervals) - first, 0).clip(0)
        row = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        shift = (np.cumsum(counts) - counts - first).astype(np.int32)
        interval = np.arange(len(row), dtype=np.int32) - np.repeat(shift, counts)
        # Only a row's first and last cells can be watched in part, and only its last be an exit.
        rows = np.flatnonzero(counts)
        lasts = np.cumsum(counts[rows]) - 1
        watched, is_exit = np.ones(len(row)), np.zeros(len(row), bool)
        for ends in (lasts - counts[rows] + 1, lasts):
            begin = interval[ends]
            end = np.minimum(self.time[rows], begin + 1)
            watched[ends] = end - np.maximum(self.entry[rows], begin)
        exits = lasts[(self.exited & (stop <= intervals))[rows]]
        watched[exits], is_exit[exits] = 1.0, True
        return Cells(row, interval, is_exit, watched)

    def residuals(self, credit: np.ndarray) -> np.ndarray:
        """Each row's exit less what the life table expects, with this `credit` for each interval.

        It equals a sum over `cells`, which a long table has too many of to list for this alone.
        """
        intervals, stop = len(credit), np.ceil(self.time)
        is_watched = self.time > self.entry
        is_exit = is_watched & self.exited & (stop <= intervals)
        # The interval of an exit counts in full.
        end = np.minimum(np.where(is_exit, stop, self.time), intervals) * is_watched
        begin = np.minimum(self.entry, end - is_exit)
        last = stop[is_exit].astype(np.intp) - 1
        at_risk = _time_until(end, intervals) - _time_until(begin, intervals)
        hazard = _life_table(np.bincount(last, minlength=intervals), at_risk)
        knots, accrued = np.arange(intervals + 1), np.append(0, np.cumsum(credit * hazard))
        residuals = np.interp(begin, knots, accrued) - np.interp(end, knots, accrued)
        residuals[is_exit] += credit[last]
        return residuals


def _time_until(times: np.ndarray, intervals: int) -> np.ndarray:
    """In each interval, the time that passes from 0 to each of these, in all."""
    whole = times.astype(np.intp)
    later = len(times) - np.cumsum(np.bincount(whole, minlength=intervals))
    return (later + np.bincount(whole, times - whole, intervals))[:intervals]


@dataclass(frozen=True)
class Offsets:
    """What the calendar did to everyone's exit rate, so that no feature need stand in for it."""

    origin: np.ndarray  # each row's time 0 on the calendar
    knots: np.ndarray  # the time grid's
    edges: np.ndarray  # of the calendar's periods
    factor: np.ndarray  # in each period

    def at(self, row: np.ndarray, interval: np.ndarray) -> np.ndarray:
        """The log of the mean factor in each row's interval. It owes nothing to the row's exit."""
        accrued = np.append(0, np.cumsum(self.factor * np.diff(self.edges)))
        first, last, origin = self.edges[0], self.edges[-1], self.origin[row]
        begin = (origin + self.knots[interval]).clip(first, last - TINY)
        end = (origin + self.knots[interval + 1]).clip(begin + TINY, last)
        within = np.interp(end, self.edges, accrued) - np.interp(begin, self.edges, accrued)
        return np.log(within / (end - begin)).astype(np.float32)

    def of_rows(self, rows: np.ndarray) -> np.ndarray:
        """Rows x intervals."""
        firsts, places = np.unique(self.origin[rows], return_index=True, return_inverse=True)[1:]
        return self.at(rows[firsts, None], np.arange(len(self.knots) - 1))[places]


@dataclass(frozen=True)
class Ageing:
    """The numbers that advance with time, as age does."""

    columns: np.ndarray  # of `Features.numbers`
    gains: np.ndarray  # columns x intervals, float32: what each has gained since time 0


@dataclass(frozen=True)
class HazardSample:
    features: Features
    exposure: Exposure
    people: np.ndarray  # each row's code for its person
    intervals: int
    offsets: Offsets | None = None
    ageing: Ageing | None = None

    def of_some_people(self, rows: np.ndarray, most: int) -> np.ndarray:
        """About `most` of the rows. A panel's horizons then share their exits and their luck."""
        return rows[golden_ratio_hash(self.people[rows]) * len(rows) < most]

    def cells(self, rows: np.ndarray) -> Cells:
        """The cells of these rows. Their `row` is a place in `rows`."""
        cells = self.exposure.take(rows).cells(self.intervals)
        if self.offsets is None:
            return cells
        return replace(cells, offset=self.offsets.of_rows(rows)[cells.row, cells.interval])
