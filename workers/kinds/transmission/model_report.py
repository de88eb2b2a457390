"""What the report says of the model: how well it predicts, beside what, and how it was scored."""

from ....shared.specs.transmission import TransmissionSpec
from ...people.label_order import in_reading_order
from ...report import Block, Grid, Section
from ...report.wording import counted, listed, part_shown
from . import plots
from .comparison import ON_ALL_FEATURES
from .cross_validation import FOLDS
from .evaluation import Scored
from .results import Gathered
from .scores import METHODS, Score, interval, score_name
from .study import FEW_HELD_OUT, TransmissionStudy

_FAMILIES = {"key": "a scoring key", "network": "a network", "boosted": "a boosted model"}
_LEAST_LEAD = 0.01  # a smaller one may be certain, but does not show in two decimals
_MOST_KEY_LINES, _MOST_NAMED = 120, 4


def quality(study: TransmissionStudy, own: Score) -> str:
    """For the saved model to repeat."""
    tested = f"Tested on people whom it had not seen, the model {_achievement(study, own)}."
    return f"{tested} {_likely_range(study, own)}"


def how_well_in_short(study: TransmissionStudy, gathered: Gathered) -> list[str]:
    """For a manager."""
    if gathered.saved is None:
        return []
    own = gathered.models[0]
    used = _selected(gathered)
    columns = listed(used) if len(used) <= _MOST_NAMED else counted(own.features, "column")
    start = f"Tested on people whom it had not seen, a model of {columns}"
    if _is_chance(study, own.score):
        return [f"{start} {_achievement(study, own.score)}, so do not select people with it."]
    return [f"{start} {_achievement(study, own.score)}."]


def _achievement(study: TransmissionStudy, own: Score) -> str:
    target = study.target
    if _is_chance(study, own):
        return (
            "does worse than chance" if own.high < _chance(study) else "cannot be told from chance"
        )
    if target.form == "number":
        return (
            f"gives predictions that correlate {own.value:.2f} with {target.name}, where 0 is no "
            "link and 1 a perfect one"
        )
    trait = target.name if target.form == "yes/no" else "a given label"
    return (
        f"ranks someone with {trait} above someone without {own.value:.0%} of the time; a coin "
        "gets 50%"
    )


def whom_it_was_tested_on(study: TransmissionStudy, gathered: Gathered) -> str:
    """For a manager."""
    start, apart = f"It rests on {study.everyone.head_count:,} people", study.held_out.head_count
    if not gathered.models:
        return f"{start}. None was set aside for a test, so there is no model."
    who = "each was scored by a model built without them"
    if not study.cv_repeats:
        who = f"{apart:,} were set aside to test the model"
        who += ", which is few" if apart < FEW_HELD_OUT else ""
    return f"{start}, and {who}. {_likely_range(study, gathered.models[0].score)}"


def _likely_range(study: TransmissionStudy, own: Score) -> str:
    form = ".2f" if study.target.form == "number" else ".0%"
    return f"The model's true figure probably lies between {own.low:{form}} and {own.high:{form}}."


def _is_chance(study: TransmissionStudy, own: Score) -> bool:
    return own.low <= _chance(study)


def _chance(study: TransmissionStudy) -> float:
    return 0.0 if study.target.form == "number" else 0.5


def how_well(study: TransmissionStudy, gathered: Gathered) -> list[str]:
    if gathered.saved is None:
        return []
    (own, *others), form = gathered.models, study.target.form
    sentence = (
        f"{_on_whom(study)}, {_FAMILIES[gathered.saved.family]} of "
        f"{counted(own.features, 'feature')} scores {interval(own.score)} by {score_name(form)}."
    )
    if _is_chance(study, own.score):
        return [sentence]
    return [" ".join([sentence, *comparison(own, others)])]


def comparison(own: Scored, others: list[Scored]) -> list[str]:
    """A lead over a method with the same features is none of the search's, so it is not claimed."""
    verdicts: dict[str, list[str]] = {"beats": [], "is level with": [], "loses to": []}
    agreeing, alike = [], []
    for other in (each for each in others if each.method in METHODS):
        name, lead = METHODS[other.method], own.score.less(other.score)
        scored = f"{name} ({other.score.value:.2f})"
        if lead.high < 0 and lead.value <= -_LEAST_LEAD:
            verdicts["loses to"].append(scored)
        elif other.has_same_features and other.method in ON_ALL_FEATURES:
            alike += [] if other.method == "all" else [scored]
        elif other.has_same_features:
            agreeing.append(name)
        elif lead.low > 0 and lead.value >= _LEAST_LEAD:
            verdicts["beats"].append(scored)
        else:
            verdicts["is level with"].append(scored)
    sentences = []
    if parts := [f"{verdict} {listed(names, 7)}" for verdict, names in verdicts.items() if names]:
        sentences.append(f"It {'; it '.join(parts)}.")
    if alike:
        sentences.append(f"It keeps every feature. Other models of them: {listed(alike)}.")
    elif agreeing:
        sentences.append(f"{listed(agreeing).capitalize()} chose the same features.")
    return sentences


def how_it_was_scored(study: TransmissionStudy) -> str:
    rule = (
        f"One model beats another if it leads by {_LEAST_LEAD} or more, and the 90% interval of "
        "their difference is above 0."
    )
    if study.cv_repeats:
        return (
            "The model is fitted to everyone. To score it, the search, the choice of model and "
            f"each rival were repeated without each of {FOLDS} parts of the people in turn, "
            f"{counted(study.cv_repeats, 'time')} over. {rule}"
        )
    return f"The held-out people had no part in the binning, the search or the models. {rule}"


def model_section(study: TransmissionStudy, spec: TransmissionSpec, gathered: Gathered) -> Section:
    saved, tables = gathered.saved, gathered.tables
    assert saved is not None
    selected = _selected(gathered)
    text = (
        f"The model is {_FAMILIES[saved.family]} of {listed(selected, 20)}. Of "
        f"{counted(len(saved.candidates), 'candidate')}, listed in candidates.csv, it is the "
        "simplest that cross-validation could not tell from the best. Stepwise and genetic "
        f"selection fit {_FAMILIES['network' if spec.model == 'network' else 'key']} to as many "
        "features of their own choice, with any interaction that the search found among those. "
        "The methods on all features get nothing from the search."
    )
    if saved.family != "key":
        text += " For a model that can be scored by hand, give --model key."
    names = [
        f"{METHODS.get(each.method, each.method)} ({each.features})" for each in gathered.models
    ]
    caption = (
        f"{'Cross-validated' if study.cv_repeats else 'Held-out'} {score_name(study.target.form)} "
        "with 90% intervals; in brackets, the number of features. The dashed line is chance."
    )
    blocks: list[Block] = [text, plots.scores(caption, tables["models"], names, study.target.form)]
    if "key" in tables:
        blocks.append(_key_grid(study, gathered))
    return Section("How well it predicts", blocks)


def _key_grid(study: TransmissionStudy, gathered: Gathered) -> Grid:
    key = gathered.tables["key"]
    meaning = {
        "number": "The total is the prediction.",
        "yes/no": "The chance is 1 / (1 + exp(−total)).",
        "labels": "A label's chance is its exp(total) over the sum of those for all labels.",
    }[study.target.form]
    rest = part_shown(_MOST_KEY_LINES, len(key), "lines", "key.csv")
    caption = f"Add the constant and the points for each answer. {meaning}{rest}"
    first = key.loc[key["feature"].isin(key["feature"].head(_MOST_KEY_LINES))]
    shown = in_reading_order(first, "level", "feature").head(_MOST_KEY_LINES)
    shown = shown.dropna(axis=1, how="all")
    shown = shown.rename(columns={"at_least": "at least", "at_most": "at most"})
    return Grid(shown, caption, dict.fromkeys(["points", "at least", "at most"], ".4g"), "The key")


def _selected(gathered: Gathered) -> list[str]:
    features = gathered.tables["features"]
    return features.loc[features["selected"], "feature"].tolist()


def _on_whom(study: TransmissionStudy) -> str:
    if study.cv_repeats:
        return f"In cross-validation on all {study.everyone.head_count:,} people"
    return f"On {study.held_out.head_count:,} held-out people"
