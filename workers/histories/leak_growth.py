"""The rule that finds a column which was measured when the record ended, and grew until then."""

from collections.abc import Callable

import numpy as np

from ..people.findings import Finding, Role
from ..people.vocabulary import SERVICE
from ..stats.association import between_groups, pearson
from .leak_careers import Careers
from .leak_suspects import Suspect, ask_when_known, leak_found, read_values

_FEWEST_PEOPLE, _FEWEST_IN_LEVEL = 20, 8
_PLAIN_Z, _FAINT_Z = 3, 1.5
# Correlations. Far more things rise with service than fall.
_FAINT_RISE, _LEAST_RISE, _LEAST_FALL = 0.08, 0.1, 0.25
_LEVELS_Z, _LEVELS_DEVIANCE = 5, 0.06  # the latter for each person
_END_Z, _END_CORRELATION = 4.5, 0.2
_TOSS_UP, _CLEAR = 3, 6  # differences in chi-square between the two accounts
_LABELS_MARGIN = 5  # times what hire dates add, by which service must lead
_YOUNG, _VERY_YOUNG = 0.75, 0.5  # quantiles of service that nobody in a level passes
_MOST_IN_YOUNG = 0.9  # of the records that are as short as its own
_LARGE_EFFECT = 1.5  # exits over those expected
_CANNOT_TELL = (
    "goes both with the length of a record and with leaving. These records cannot tell "
    "a true cause of leaving from a value that was taken when the record ended."
)


def has_a_first_posting(suspect: Suspect) -> Finding | None:
    """One label, such as a training unit's, is that of today's newcomers and of early leavers.

    Among many labels that open and close over the years, `grows_with_tenure` cannot see it.
    """
    sample = suspect.sample
    if not sample.has_calendar or suspect.is_date or not _is_of_careers(suspect):
        return None
    careers, codes = sample.careers, _career_codes(suspect)
    observed, expected = _stayers_by_level(codes, careers, np.ones(len(codes), bool))
    excess = (observed - expected) / np.sqrt(expected + 1)
    if excess.max() <= _LEVELS_Z:
        return None
    lead, drift = _levels_lead((codes == excess.argmax()).astype(np.intp), careers)
    if lead <= max(_LABELS_MARGIN * drift, _LEVELS_Z**2):
        return None
    return leak_found("newcomers have one value of it, which only early leavers keep", lead=lead)


def grows_with_tenure(suspect: Suspect) -> Finding | None:
    """It follows the length of the records, and service accounts for that better than hire dates.

    The first is the log-rank test with censoring as the event, which, unlike a correlation among
    stayers, is not fooled by a trait that truly keeps people.
    """
    if suspect.is_dated_beside_hires or not _is_of_careers(suspect):
        return None
    careers, codes = suspect.sample.careers, _career_codes(suspect)
    root = len(codes) ** 0.5
    ranks = np.zeros(len(codes)) if suspect.values is None else _standardized(codes)
    partial = _correlation_with_service(ranks, careers)
    if suspect.is_measure and abs(partial) > max(_END_CORRELATION, _END_Z / root):
        return leak_found("it was measured when the record ended", correlation=partial)

    rise = -pearson(ranks, careers.censoring_residuals)
    z = abs(rise) * root if rise > _FAINT_RISE or rise < -_LEAST_FALL else 0
    if z > _FAINT_Z:
        lead, drift = _trend_lead(ranks, careers)
        is_plain = abs(rise) > _LEAST_RISE and max(z, partial * root) > _PLAIN_Z
        if is_plain and (found := _verdict(suspect, codes, lead, drift)):
            return found
        # Too faint to act on, but the name is reason enough to ask.
        if rise > 0 and lead > 0 and SERVICE.occur_in(suspect.column.name):
            evidence = "seems to rise with the length of a record, but too few people show it."
            ask_when_known(suspect.column, f"{suspect.column.name!r} {evidence}")
        if is_plain:
            return None
    if _levels_follow_records(codes, careers, np.ones(len(codes), bool)):
        return _verdict(suspect, codes, *_levels_lead(codes, careers))
    return None


def _is_of_careers(suspect: Suspect) -> bool:
    """Whether it has one value for a whole record, which may date from after the hire."""
    if not suspect.is_one_value_a_person or len(suspect.sample.first_rows) < _FEWEST_PEOPLE:
        return False
    return not suspect.predates_hire


def _career_codes(suspect: Suspect) -> np.ndarray:
    if suspect.sample.is_panel:
        return read_values(suspect.column, suspect.sample.first_rows.row)[1]
    return suspect.codes


def _verdict(suspect: Suspect, codes: np.ndarray, lead: float, drift: float) -> Finding | None:
    """Hire dates settle it. Without them, a young level may be either thing."""
    careers, has_calendar = suspect.sample.careers, suspect.sample.has_calendar
    if has_calendar and abs(lead) < _TOSS_UP and _foretells_exits(codes, careers):
        ask_when_known(suspect.column, f"{suspect.column.name!r} {_CANNOT_TELL}")
        return None
    is_settled = suspect.is_measure or (has_calendar and abs(lead) > _CLEAR)
    if not is_settled and (young := _young_levels(codes, careers)).any():
        if lead > -_CLEAR and _leave_much_sooner(young, careers):
            ask_when_known(suspect.column, _about_young(suspect, young))
        return None
    if suspect.values is None:
        drift *= _LABELS_MARGIN  # Sites and departments have bad years, which follow neither.
    if lead <= 0 or (has_calendar and lead <= drift):
        return None
    wording = "grows with tenure, so it shows how long the person stayed"
    return Finding(Role.LEAK, wording, {"chi_square": round(lead, 1)})


def _trend_lead(ranks: np.ndarray, careers: Careers) -> tuple[float, float]:
    return _lead(careers, lambda term: float(ranks @ term) ** 2, df=1)


def _levels_lead(codes: np.ndarray, careers: Careers) -> tuple[float, float]:
    df = int(np.count_nonzero(np.bincount(codes))) - 1
    return _lead(careers, lambda term: len(codes) * between_groups(codes, term), df=df)


def _lead(
    careers: Careers, chi_square: Callable[[np.ndarray], float], *, df: int
) -> tuple[float, float]:
    """How much more service explains than hire dates do, and what they add to it beyond chance."""
    service, hire, either = (
        sum(chi_square(term) - df for term in basis.T)
        for basis in (careers.by_service, careers.by_hire, careers.by_either)
    )
    # Rounded, so that the processor's last bits never settle a tie.
    return round(service - hire, 6), round(either - service, 6)


def _standardized(codes: np.ndarray) -> np.ndarray:
    """A blank takes the mean."""
    known = codes[codes > 0]
    if not known.size or not np.ptp(known):
        return np.zeros(len(codes))
    centred = np.where(codes > 0, codes - known.mean(), 0)
    return centred / centred.std()


def _correlation_with_service(ranks: np.ndarray, careers: Careers) -> float:
    """Among people who were hired together, and beyond what a true cause of leaving would show.

    This finds last pay, which is level among stayers where rises match the drift in starting pay.
    """
    if careers.watched is None:
        return 0.0
    return pearson(ranks - careers.by_hire @ (careers.by_hire.T @ ranks), careers.service_alone)


def _levels_follow_records(codes: np.ndarray, careers: Careers, among: np.ndarray) -> bool:
    """Plainly so, or by a level that only short records have, which may be a small one."""
    observed, expected = _stayers_by_level(codes, careers, among)
    codes = codes[among]
    seen = (observed > 0) & (expected > 0)  # A level with no stayers is for `marks_leavers`.
    observed, expected, df = observed[seen], expected[seen], np.count_nonzero(seen) - 1
    if df < 1:
        return False
    expected *= observed.sum() / expected.sum()
    excess = 2 * observed @ np.log(observed / expected) - df  # the G statistic
    if excess <= _LEVELS_Z * (2 * df) ** 0.5:
        return False
    if excess > _LEVELS_DEVIANCE * len(codes):
        return True
    return bool(_levels_within(codes, careers.time[among], _VERY_YOUNG).any())


def _stayers_by_level(
    codes: np.ndarray, careers: Careers, among: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How many there are, and how many records of such lengths would have."""
    codes, stayed = codes[among], ~careers.exited[among]
    expected = np.bincount(codes, stayed - careers.censoring_residuals[among])
    return np.bincount(codes, stayed), expected


def _levels_within(codes: np.ndarray, time: np.ndarray, quantile: float) -> np.ndarray:
    """The rows of levels in which no record is longer than this quantile of all."""
    counts, longer = np.bincount(codes), np.bincount(codes, time > np.quantile(time, quantile))
    return ((longer == 0) & (counts >= _FEWEST_IN_LEVEL))[codes]


def _young_levels(codes: np.ndarray, careers: Careers) -> np.ndarray:
    """The rows of levels that nobody has held for long, if they are all that follows the records.

    Such is a new department. Unlike a first grade, it is not where every newcomer starts.
    """
    young = _levels_within(codes, careers.time, _YOUNG)
    if not young.any():
        return young
    newcomers = careers.time <= np.median(careers.time[young])
    if young[newcomers].mean() > _MOST_IN_YOUNG or _levels_follow_records(codes, careers, ~young):
        return np.zeros(len(codes), bool)
    return young


def _foretells_exits(codes: np.ndarray, careers: Careers) -> bool:
    excess = careers.exit_residuals - careers.exit_residuals.mean()
    df = np.count_nonzero(np.bincount(codes)) - 1
    return bool(between_groups(codes, excess) > (df + _PLAIN_Z * (2 * df) ** 0.5) * excess.var())


def _leave_much_sooner(rows: np.ndarray, careers: Careers) -> bool:
    exits, excess = careers.exited[rows].sum(), careers.exit_residuals[rows].sum()
    expected = exits - excess
    return bool(exits > _LARGE_EFFECT * expected and excess > _PLAIN_Z * expected**0.5)


def _about_young(suspect: Suspect, young: np.ndarray) -> str:
    return (
        f"{int(young.sum()):,} people have a value of {suspect.column.name!r} that nobody with "
        "long service has, and they leave far sooner than others. A new department would look so, "
        "and so would a trainee's grade, which only shows who did not stay."
    )
