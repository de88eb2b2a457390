"""How much each column moves the forecasts of held-out people, and which way."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ....shared.table.writing import frame_of
from ...histories.spells import count_people
from ...models.hazards import Features
from ...models.hazards.sample import TINY
from ...models.retention.encoding import Encoder, Source, level_labels, own_values, with_values
from ...models.retention.fitting.study import HELD_OUT, SurvivalStudy
from ...models.retention.hazard_model import AGAINST_OTHERS, HazardModel, Staff, Typical
from ...people.groups import SMALLEST_GROUP
from ...stats.arrays import starts_of_runs, subsample
from ...stats.association import between_groups
from ...stats.bands import band_codes
from ...stats.intervals import Z_90
from ...stats.redundancy import adjusted_wallace, rank_correlation
from .tables import shown_labels

UNCLEAR = "unclear"
MIDDLE_RISKIER, ENDS_RISKIER = "the middle is riskier", "both ends are riskier"
_FEW_PEOPLE, _MANY_PEOPLE = 2500, 20_000  # each reason costs a forecast of everyone
_MOST_REASONS, _MOST_REASONS_AMONG_MANY = 8, 5
_LEAST_IMPORTANCE = 0.08  # for a reason, as a share of the first driver's
_PEOPLE_NOW = 1000  # enough to see whether a column matters for those who are there now
_MUCH_THE_SAME = 0.9  # a correlation, or a share of pairs
_MOST_CODES = 50  # a number with no more values may stand for a label
_BANDS = 6  # of a number, to see which way it points
_PREDICTIONS = 40_000  # for all columns together, within the bounds on each


@dataclass(frozen=True)
class FeatureImportance:
    feature: str
    importance: float  # mean absolute change in the chance to stay when the column is shuffled
    direction: str
    harm: float  # how much worse shuffling makes held-out forecasts, in standard errors
    is_main: bool = False  # whether reasons and the headline may name it

    @property
    def supported(self) -> bool:
        return self.harm > Z_90


@dataclass(frozen=True)
class Shuffles:
    rows: np.ndarray  # some of the held-out ones
    orders: list[np.ndarray]  # of those, for each of the encoder's sources

    @staticmethod
    def draw(study: SurvivalStudy, rng: np.random.Generator) -> "Shuffles":
        rows, sources = study.informative(study.fold == HELD_OUT), study.encoder.sources
        if len(rows) and sources:
            size = int(np.clip(_PREDICTIONS // len(sources), 400, 3000))
            rows = np.tile(subsample(rows, size, rng), int(np.clip(size // len(rows), 1, 8)))
        return Shuffles(rows, [rng.permutation(len(rows)) for _ in sources])


def measure_drivers(
    study: SurvivalStudy,
    model: HazardModel,
    shuffles: Shuffles,
    part: slice,
    advance: Callable[[], None],
) -> list[FeatureImportance]:
    """Of this part of the sources. A column is shuffled together with its history features."""
    sources, rows = study.encoder.sources[part], shuffles.rows
    if not len(rows) or not sources:
        return [FeatureImportance(source.name, 0.0, UNCLEAR, 0.0) for source in sources]
    features, spells, cells = (
        study.features.take(rows),
        study.spells.take(rows),
        study.sample.cells(rows),
    )
    person = np.unique(spells.person, return_inverse=True)[1]
    served = (spells.entry + spells.served(panel=study.is_panel)) / 2
    exits = cells.exit & study.for_report.marked_exits(spells)[cells.row]

    def cell_losses(hazards: np.ndarray) -> np.ndarray:
        hazard = hazards[cells.row, cells.interval]
        return -cells.weight * np.log(np.where(exits, hazard, 1 - hazard).clip(min=TINY))

    hazards = model.marked_hazards(features)
    stay, losses = study.grid.stay(hazards, study.ahead, served), cell_losses(hazards)
    drivers = []
    for source, order in zip(sources, shuffles.orders[part], strict=True):
        advance()
        hazards = model.marked_hazards(with_values(features, source, features, order))
        added_risk = (study.grid.stay(hazards, study.ahead, served) - stay).mean(axis=1)
        harm = np.bincount(person[cells.row], cell_losses(hazards) - losses)
        drivers.append(
            FeatureImportance(
                feature=source.name,
                importance=round(float(np.abs(added_risk).mean()), 7),
                direction=_direction(study, source, features, added_risk),
                harm=float(harm.mean() * len(harm) ** 0.5 / max(harm.std(), 1e-9)),
            )
        )
    return drivers


def rank_drivers(
    study: SurvivalStudy,
    model: HazardModel,
    drivers: list[FeatureImportance],
    rng: np.random.Generator,
) -> list[FeatureImportance]:
    """Most important first, with the main ones marked."""
    drivers = sorted(drivers, key=lambda driver: -driver.importance)
    is_any_supported = any(driver.supported for driver in drivers)
    main = _main_drivers(study, model, drivers, rng) if is_any_supported else []
    return [replace(driver, is_main=driver.feature in main) for driver in drivers]


def drivers_table(drivers: list[FeatureImportance]) -> pd.DataFrame:
    rows = [(d.feature, d.importance, d.direction, d.supported, d.is_main) for d in drivers]
    return frame_of(rows, "feature importance direction supported main")


def _main_drivers(
    study: SurvivalStudy,
    model: HazardModel,
    drivers: list[FeatureImportance],
    rng: np.random.Generator,
) -> list[str]:
    """Those that held-out people bear out, that matter for today's, and that repeat no other."""
    sources = {source.name: source for source in study.encoder.sources}
    rows = study.current_rows if len(study.current_rows) else np.arange(len(study.spells))
    rows = subsample(rows, _PEOPLE_NOW, rng)
    now = Staff(study.features.take(rows), study.spells.take(rows).served(panel=study.is_panel))
    firsts = np.flatnonzero(starts_of_runs(study.spells.person))
    people = study.features.take(rows if len(rows) == _PEOPLE_NOW else firsts[:_MANY_PEOPLE])

    def stay(features: Features) -> np.ndarray:
        return study.grid.stay(model.marked_hazards(features), study.ahead, now.served)

    directions = {driver.feature: driver.direction for driver in drivers}

    def repeats(one: Source, other: Source) -> bool:
        riskiest = [_has_label(each, directions[each.name], people) for each in (one, other)]
        return _say_the_same(one, other, people) or _same_people(*riskiest)

    unshuffled, moved = stay(now.features), {}
    for driver in drivers:
        source = sources[driver.feature]
        if (
            len(moved) == _MOST_REASONS
            or driver.importance <= _LEAST_IMPORTANCE * drivers[0].importance
        ):
            break
        if driver.supported and not any(repeats(source, sources[n]) for n in moved):
            shuffled = with_values(now.features, source, now.features, rng.permutation(len(rows)))
            moved[source.name] = np.abs((stay(shuffled) - unshuffled).mean(axis=1)).mean()
    return [name for name in moved if moved[name] > _LEAST_IMPORTANCE * max(moved.values())]


def _has_label(source: Source, direction: str, people: Features) -> np.ndarray:
    """Who has the label that `direction` names, if it names one."""
    labels = [] if source.code is None else level_labels(source)
    codes = [code for code, label in enumerate(labels) if riskiest_words(label) == direction]
    return np.isin(own_values(source, people), codes)


def _same_people(one: np.ndarray, other: np.ndarray) -> bool:
    """As with the one site of a department, though the columns' other labels are unrelated."""
    return bool((one & other).sum() > _MUCH_THE_SAME * np.sqrt(one.sum() * other.sum()))


def _say_the_same(one: Source, other: Source, people: Features) -> bool:
    """As age and a birth date do, or a shop and its town."""
    values = [own_values(source, people) for source in (one, other)]
    if one.code is None and other.code is None:
        return abs(rank_correlation(*values)) >= _MUCH_THE_SAME
    codes = [np.unique(each, return_inverse=True)[1] for each in values]
    for source, own in zip((one, other), codes, strict=True):
        if source.code is None and own.max() >= _MOST_CODES:
            return False
    return max(adjusted_wallace(*codes), adjusted_wallace(*codes[::-1])) >= _MUCH_THE_SAME


def _direction(
    study: SurvivalStudy, source: Source, features: Features, added_risk: np.ndarray
) -> str:
    if np.abs(added_risk).max() < 1e-6:
        return "no effect"
    own = own_values(source, features)
    if source.code is not None:
        return _riskiest(study, source, own, added_risk)
    candidates = [(own, end_words(source))]
    if source.has_history:
        ways = AGAINST_OTHERS if source.growth else ("a fall", "a rise")
        candidates.append((features.numbers[:, source.numbers[1]], ways))
    best, direction = 0.0, UNCLEAR
    for values, (down, up) in candidates:
        known = ~np.isnan(values)
        if known.sum() < 2:
            continue
        codes = band_codes(values[known], _BANDS, rough=True).astype(np.intp)
        risk, level = added_risk[known] - added_risk[known].mean(), codes - codes.mean()
        between = between_groups(codes, risk)
        if between > best and level.any():
            trend = level @ risk / np.sqrt(level @ level)
            best, direction = 2 * between, f"{up if trend > 0 else down} is riskier"
            if trend**2 < 0.5 * between:
                in_middle = (level**2 - (level**2).mean()) @ risk < 0
                direction = MIDDLE_RISKIER if in_middle else ENDS_RISKIER
    return direction


def end_words(source: Source) -> tuple[str, str]:
    """For a number's low end and its high end."""
    words = {"date": ("earlier", "later"), "years before": ("later", "earlier")}
    return words.get(source.form, ("lower", "higher"))


def nameable_codes(study: SurvivalStudy, source: Source) -> list[int]:
    """Of the labels that five of today's people have, and that `effects.csv` shows."""
    labels, values = level_labels(source), own_values(source, study.features)
    rows = study.current_rows if len(study.current_rows) else np.arange(len(values))
    staffed = np.flatnonzero(
        count_people(values[rows], study.spells.person[rows]) >= SMALLEST_GROUP
    )
    shown = shown_labels(study, source)
    return [code for code in staffed.tolist() if labels[code] in shown]


def _riskiest(
    study: SurvivalStudy, source: Source, codes: np.ndarray, added_risk: np.ndarray
) -> str:
    labels, is_named = level_labels(source), np.isin(codes, nameable_codes(study, source))
    if not is_named.any():
        return UNCLEAR
    codes, added_risk = codes[is_named], added_risk[is_named] - added_risk[is_named].mean()
    counts = np.bincount(codes)
    risk = np.bincount(codes, added_risk) / (counts + 0.01 * len(codes))
    if np.count_nonzero(counts) == 1:  # The others are too few to name, or all gone.
        return UNCLEAR
    code = int(np.where(counts > 0, risk, -np.inf).argmax())
    if code not in own_values(source, study.features)[study.spells.exited]:
        return UNCLEAR  # A model gives a label with no exits only the risk that it starts from.
    return riskiest_words(labels[code])


def riskiest_words(label: str) -> str:
    return f"riskiest: {label}"


def typical_values(
    encoder: Encoder, drivers: list[FeatureImportance], features: Features
) -> list[Typical]:
    """For the main drivers: each column's median, or three quantiles of it where people are few."""
    is_few = len(features) <= _FEW_PEOPLE
    shares = np.array([1 / 6, 1 / 2, 5 / 6] if is_few else [1 / 2])
    main = [driver for driver in drivers if driver.is_main]
    sources = {source.name: source for source in encoder.sources}
    typical = []
    most = _MOST_REASONS if len(features) <= _MANY_PEOPLE else _MOST_REASONS_AMONG_MANY
    for driver in main[:most]:
        source = sources[driver.feature]
        numbers = np.zeros((len(shares), features.numbers.shape[1]), np.float32)
        codes = np.zeros((len(shares), features.codes.shape[1]), features.codes.dtype)
        for column in source.numbers:
            values = np.sort(features.numbers[:, column])
            known = np.count_nonzero(~np.isnan(values))
            numbers[:, column] = (
                values[(shares * known).astype(int)] if 2 * known > len(values) else np.nan
            )
        if source.code is not None:
            counts = np.bincount(features.codes[:, source.code])
            commonest = np.argsort(-counts, kind="stable")
            reached = np.cumsum(counts[commonest]) / len(features)
            codes[:, source.code] = commonest[np.searchsorted(reached, shares if is_few else [0])]
        typical.append(Typical(source.name, numbers, codes))
    return typical
