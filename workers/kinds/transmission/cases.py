"""The people of a validation study, each counted once."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from ....shared.table import Groups
from ...people.groups import taken
from ...people.impact import first_rows
from .study import TransmissionStudy

_LEAST_CHANCE = 1e-6


@dataclass(frozen=True)
class Cases:
    """An entry a person, for one of a model's outputs."""

    predicted: np.ndarray
    actual: np.ndarray
    is_yes_no: bool
    protected: dict[str, Groups]

    def __len__(self) -> int:
        return len(self.actual)

    @property
    def linear(self) -> np.ndarray:
        """The predictions on the scale on which a regression is straight."""
        return log_odds(self.predicted) if self.is_yes_no else self.predicted


def log_odds(chance: np.ndarray) -> np.ndarray:
    return logit(chance.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE))


def each_once(study: TransmissionStudy, places: np.ndarray) -> np.ndarray:
    """Which of these places in `study.everyone` are their person's first row in the file."""
    everyone = study.everyone
    people = None if everyone.people is None else everyone.people[places]
    return first_rows(people, everyone.rows[places])


def cases_of(study: TransmissionStudy, places: np.ndarray, predicted: np.ndarray) -> list[Cases]:
    """One for each output. `predicted` has a row for each of `places`."""
    once = each_once(study, places)
    protected = taken(study.protected, places[once])
    outputs = zip(predicted[once].T, study.everyone.outcome[places[once]].T, strict=True)
    is_yes_no = study.target.form != "number"
    return [Cases(own.astype(float), actual, is_yes_no, protected) for own, actual in outputs]
