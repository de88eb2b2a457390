"""From a table to a study: who is held out, how far to forecast, and the features."""

from collections.abc import Callable

import numpy as np

from .....shared.errors import UserError
from .....shared.specs.survival import SurvivalSpec
from .....shared.table import Table
from ....histories import Histories, Spells, histories_of, roles_of, with_joins
from ....histories.calendar import count_of, round_step
from ....histories.periods_ahead import steps_a_year
from ....histories.tenure import in_steps
from ....kind import Prepared
from ....people.findings import Role
from ....report.wording import listed
from ....stats.arrays import distinct_codes
from ...hazards import TimeGrid
from ..calendar_counts import PastPeriods
from ..calendar_model import CalendarAxis
from ..drift import drift, profile
from ..encoding import Encoded, Encoder, fit_encoder
from ..forecaster import read_groups
from .ageing import ageing_of
from .causes import read_causes
from .screening import screen_columns
from .study import FOLDS, SurvivalStudy, plan_training
from .workforce import prepare_description, report_inputs, without_carried

_LAST_INTERVAL_SHARE = 0.2  # of the longest service, where that is under five years
_MIN_PEOPLE, _MIN_LEAVERS = 30, 10


def prepare_study(
    table: Table, spec: SurvivalSpec, rng: Callable[[str], np.random.Generator]
) -> Prepared:
    table, histories = with_joins(table, histories_of(table, spec, test_column=spec.test_column))
    return study_of(table, histories, spec, rng)


def study_of(
    table: Table,
    histories: Histories,
    spec: SurvivalSpec,
    rng: Callable[[str], np.random.Generator],
) -> Prepared:
    if shortfall := _shortfall(histories, np.ones(len(histories.spells), bool), "the data have"):
        if spec.shape == "durations":
            histories = in_steps(histories, _duration_step(spec, histories.spells.time))
        return prepare_description(table, spec, histories, shortfall)
    is_training = _training_rows(table, spec, histories, rng("held out"))
    training = np.flatnonzero(is_training)
    if spec.shape == "durations":
        histories = in_steps(histories, _duration_step(spec, histories.spells.time[training]))
    layout, spells, notes = histories.layout, histories.spells, histories.notes
    known, horizons = spells.take(training), _horizons(spec, histories, training)
    if histories.layout.shape == "panel":
        grid = TimeGrid.regular(horizons)
    else:
        grid = TimeGrid.fitted(known.time, known.exited, known.entry)
    if layout.shape == "dates":
        # A layoff that ends the records would pass for the lot of those who have served longest.
        year = steps_a_year(histories.step) or 1
        grid = grid.ending_no_shorter_than(min(year, _LAST_INTERVAL_SHARE * grid.knots[-1]))

    roles = roles_of(table, spec, histories, training=training, test_column=spec.test_column)
    roles = without_carried(table, spec, roles)
    names, roles = screen_columns(table, spec, roles, known, grid, panel=layout.shape == "panel")
    if not names:
        notes.append("No column is left to model, so forecasts rest on length of service alone.")
    encoder = fit_encoder(table, histories, training, names, paper=spec.preset == "paper")
    encoded = encoder.encode(table, layout, spells)
    notes += encoded.mended.values()
    if inflated := [source.name for source in encoder.sources if source.growth]:
        notes.append(
            f"Earlier values of {listed(inflated)} are restated at the last period's level, in the "
            "model and its tables, since they rise steadily for everyone."
        )
    if histories.layout.shape == "panel":
        notes += _last_period_drift(encoder, encoded, histories)

    plan = plan_training(spec, histories, known, len(encoder.columns), horizons)
    past_factors = None
    if plan.has_offsets:
        periods = PastPeriods(known, CalendarAxis.of(histories), histories.now)
        past_factors = periods.offsets(grid, rng("offsets"))
    folds = FOLDS if plan.refits else 2 * FOLDS
    used = [*layout.columns, *encoder.columns, *roles.by]
    flat = roles.having(Role.CONSTANT, Role.EMPTY)
    causes = read_causes(table, histories)
    study = SurvivalStudy(
        histories=histories,
        encoder=encoder,
        features=encoded.features,
        grid=grid,
        horizons=horizons,
        fold=stratified_group_folds(spells, is_training, folds, rng("folds")),
        fold_of_all=stratified_group_folds(
            spells, np.ones(len(spells), bool), folds, rng("folds of all")
        ),
        by=read_groups(table, roles.by, spells),
        protected=roles.protected_groups(table, spells.row),
        protected_features=roles.protected_features,
        causes=causes,
        reading=table.record(table.flag_column(name).name for name in used),
        columns=[name for name in table.names if name not in flat],
        leaks=roles.having(Role.LEAK),
        plan=plan,
        past_factors=past_factors,
        ageing=ageing_of(histories, encoder, encoded.features, grid),
        for_report=report_inputs(table, spec, histories, causes, names),
    )
    work = (
        f"Train {', '.join(plan.families)} on {len(training):,} rows and {len(names):,} "
        f"columns, test on {len(study.test_rows):,} rows, and forecast "
        f"{len(study.current_rows):,} people for {count_of(horizons, histories.step)}."
    )
    return Prepared(study, work, roles.describe(table), roles.left_out, notes)


def _duration_step(spec: SurvivalSpec, durations: np.ndarray) -> float:
    if spec.step is None:
        return round_step(durations, spec.horizons or 10)
    try:
        step = float(spec.step)
    except ValueError:
        step = 0.0
    if not 0 < step < np.inf:
        raise UserError(
            f"--step must be a positive number in the unit of {spec.duration!r}, not {spec.step!r}"
        )
    return step


def _horizons(spec: SurvivalSpec, histories: Histories, training: np.ndarray) -> int:
    """No further than anyone has been followed, since nothing is known beyond that."""
    longest = histories.spells.time[training].max()
    if histories.layout.shape == "panel":
        longest = histories.spells.reach[training].max()
    if longest < 1:
        raise UserError(f"nobody was followed for one whole step, {histories.step}; shorten --step")
    wanted = spec.horizons or (12 if histories.step == "month" else 10)
    if spec.horizons and wanted > longest:
        histories.notes.append(
            f"--horizons {wanted} is past the data: nobody could be followed for more than "
            f"{count_of(int(longest), histories.step)}, so forecasts stop at horizon "
            f"{int(longest)}."
        )
    return min(wanted, int(longest))


def _last_period_drift(encoder: Encoder, encoded: Encoded, histories: Histories) -> list[str]:
    origin, features = histories.spells.origin, encoded.features
    before = profile(encoder, features.take(origin == origin[origin < histories.now].max()))
    drifted = drift(encoder, before, features.take(histories.spells.current))
    if drifted := [name for name in drifted if name not in encoded.mended]:
        return [
            f"The last period differs sharply from the one before in {', '.join(drifted)}. Check "
            "that it is complete and means the same, since the forecasts start from it."
        ]
    return []


def _training_rows(
    table: Table, spec: SurvivalSpec, histories: Histories, rng: np.random.Generator
) -> np.ndarray:
    """Marks all but the held-out people: a quarter of the leavers and of the rest, by default."""
    spells, test_column = histories.spells, spec.test_column
    everyone = np.ones(len(spells), bool)
    if test_column is None:
        return stratified_group_folds(spells, everyone, 4, rng) != 0
    marked = table.flags(test_column).yes[spells.row]
    mixed = np.isin(spells.person, spells.person[marked]) & ~marked
    if mixed.any() and not spec.id:
        histories.notes.append(
            f"{int(mixed.sum()):,} rows repeat people whom {test_column!r} holds out, and are held "
            "out with them."
        )
        marked = marked | mixed
    elif mixed.any():
        raise UserError(
            f"{test_column!r} holds out some of a person's rows but not "
            f"{table.name_rows(spells.row[mixed])}; it must be the same in all of them"
        )
    if marked.all() or not marked.any():
        raise UserError(
            f"{test_column!r} holds out {'everyone' if marked.any() else 'nobody'}; "
            "leave out --test-column to hold out a quarter"
        )
    if shortfall := _shortfall(histories, ~marked, f"outside {test_column!r} there are"):
        raise UserError(shortfall)
    return ~marked


def stratified_group_folds(
    spells: Spells, among: np.ndarray, folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Each row's fold, or -1 outside `among`. A person has one fold, and leavers spread evenly."""
    people = distinct_codes(spells.person[among])
    has_left = np.isin(people, spells.person[among & spells.exited])
    fold = np.full(spells.person.max() + 1, -1, np.int8)
    shuffled = np.argsort(rng.random(len(people)))
    dealt = shuffled[np.argsort(~has_left[shuffled], kind="stable")]
    fold[people[dealt]] = np.arange(len(people)) % folds
    return fold[spells.person]


def _shortfall(histories: Histories, among: np.ndarray, where: str) -> str | None:
    """Why these rows are too few for a model. Refuses those that cannot even be described."""
    spells, layout = histories.spells, histories.layout
    if layout.shape == "panel" and not spells.reach.any():
        raise UserError(
            f"a panel needs two periods in a row, and {layout.period or layout.start!r} has none"
        )
    people = len(distinct_codes(spells.person[among]))
    leavers = spells.take(among).leavers
    if not leavers:
        why = {
            "panel": "everyone who appears is there in every later period",
            "dates": f"by {layout.end!r}, no spell that counts had ended by {histories.now_label}",
        }
        found = f"{layout.event!r} marks none" if layout.event else why[layout.shape]
        raise UserError(f"{where} no exits to learn from: {found}")
    if layout.shape != "panel" and not spells.time[among].any():
        raise UserError("everyone's length of service is 0")
    if people < _MIN_PEOPLE or leavers < _MIN_LEAVERS:
        return (
            f"{where} {people:,} people in {int(among.sum()):,} rows, of whom {leavers:,} left; "
            f"a forecast that can be tested needs at least {_MIN_PEOPLE} people and "
            f"{_MIN_LEAVERS} leavers"
        )
    return None
