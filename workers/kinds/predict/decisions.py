"""Each applicant's percentile, blanks, and pass or fail. None depends on who else has applied."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ....shared.errors import Answer, Question, UserError
from ....shared.questions import ask
from ....shared.specs.predict import PredictSpec
from ....shared.table import Table
from ....shared.table.missing_codes import FAR_CODES, Suspects
from ...models.saved import DriftCause
from ...models.selection.model import CodedOutcome, ScoredRows, SelectionModel, corrected
from ...models.selection.norms import even_shares, percentiles, tolerance
from ...report.wording import counted

_MAX_MISSING = 0.2  # of the model's weight


def check_options(spec: PredictSpec, target: CodedOutcome) -> None:
    if target.form == "labels" and (spec.cut is not None or spec.percentile_among):
        raise UserError(
            "labels have no order in which to cut or rank; fit a model of one of them, as with "
            f"--target {target.name + '=' + target.classes[0]!r}"
        )
    if spec.cut is None:
        return
    if target.form == "yes/no" and not 0 <= spec.cut <= 1:
        raise UserError(
            f"the model predicts a chance, so cut must be from 0 to 1, not {spec.cut:g}"
        )
    # A name that sounds unwanted raises the question, and does not settle it.
    if spec.lower_is_better is None and target.lower_is_better and not target.is_direction_given:
        answers = [
            Answer("Those at or below the cut", {"lower_is_better": True}),
            Answer("Those at or above it", {"lower_is_better": False}),
        ]
        text = f"The model predicts {target.name}, of which less may be better. Who passes?"
        ask(Question("cut", text, answers))


def without_codes(
    spec: PredictSpec, model: SelectionModel, table: Table, cases: ScoredRows
) -> ScoredRows:
    """A -999 far outside the model's range may mean no answer, and is then no extreme."""
    if spec.missing_codes == "keep":
        return cases
    codes, values = cases.codes.copy(), cases.values.copy()
    dropped = Counter[str]()
    for feature, coding in enumerate(model.codings):
        if not coding.is_ordered:
            continue
        numbers = table[coding.name].positions()[cases.rows]
        suspect = np.isin(numbers, FAR_CODES) & coding.is_far_outside(numbers)
        codes[suspect, feature], values[suspect, feature] = coding.blank_code, 0
        dropped[coding.name] = int(suspect.sum())
        if suspect.any() and spec.missing_codes is None:
            found = Suspects(tuple(np.unique(numbers[suspect]).tolist()), *coding.span)
            doubt = found.doubt(table.name_rows(cases.rows[suspect]))
            text = f"Column {coding.name!r} {doubt.evidence} in the model's study. {doubt.asked}"
            ask(Question(coding.name, text, list(doubt.answers)))
    unfamiliar = [
        replace(each, size=each.size - dropped[each.column])
        if each.cause is DriftCause.OUT_OF_RANGE
        else each
        for each in cases.unfamiliar
    ]
    unfamiliar = [each for each in unfamiliar if each.size]
    return replace(cases, codes=codes, values=values, unfamiliar=unfamiliar)


def have_no_answers(model: SelectionModel, table: Table, cases: ScoredRows) -> np.ndarray:
    """A label that the model cannot read is an answer, and so is a form of unticked boxes alone."""
    blanks = [
        codes == coding.blank_code if coding.is_ordered else table[coding.name].missing[cases.rows]
        for coding, codes in zip(model.codings, cases.codes.T, strict=True)
    ]
    return np.all(blanks, axis=0) & model.missing(cases).any(axis=1)


@dataclass(frozen=True)
class Decisions:
    spec: PredictSpec
    model: SelectionModel
    is_scored: np.ndarray

    def columns(self, cases: ScoredRows, predicted: np.ndarray) -> pd.DataFrame:
        model, cut = self.model, self.spec.cut
        predictions, missing = corrected(predicted[:, 0], model.target), model.missing(cases)
        shares = model.norms.shares if model.norms else even_shares(len(model.codings))
        missing_weight = (missing @ shares).round(4)
        is_withheld = (missing_weight > self._max_missing) | ~self.is_scored
        passes = pd.Series(pd.NA, range(len(predicted)), "boolean")
        if cut is not None:
            beyond = cut - predictions if model.target.lower_is_better else predictions - cut
            margin = tolerance(model.norms.quantiles) if model.norms else 0
            passes[~is_withheld] = (beyond >= -margin)[~is_withheld]
        among_file = self.spec.percentile_among == "file"
        reference = predictions[self.is_scored] if among_file else self._norms
        names = np.array([coding.name for coding in model.codings], object)
        return pd.DataFrame(
            {
                "percentile": percentiles(predictions, reference) if len(reference) else np.nan,
                "passes": passes,
                "withheld": is_withheld,
                "blanks": missing.sum(axis=1),
                "blank_answers": ["; ".join(names[own]) for own in missing],
                "missing_weight": missing_weight,
            }
        )

    def answer(self, decided: pd.DataFrame, *, is_a_group: bool) -> list[str]:
        sentences, cut = [], self.spec.cut
        if cut is not None:
            side = "below" if self.model.target.lower_is_better else "above"
            passed, failed = decided["passes"].sum(), (~decided["passes"]).sum()
            counts = f": {passed:,} pass and {failed:,} fail" if is_a_group else ""
            sentences.append(f"A prediction at or {side} {cut:g} passes{counts}.")
        if empty := int((~self.is_scored).sum()):
            sentences.append(
                f"In {counted(empty, 'row')}, nothing that the model uses is answered, so there "
                "is no prediction or percentile."
            )
        if withheld := int(decided["withheld"].sum()) - empty:
            sentences.append(
                f"In {counted(withheld, 'row')}, answers that carry over {self._max_missing:.0%} "
                "of the model's weight are missing. They are marked as withheld and get no pass or "
                "fail: ask for those answers, or raise --max-missing."
            )
        return sentences

    def trust(self) -> list[str]:
        if self.model.target.form == "labels":
            return []
        if self.spec.percentile_among == "file":
            return ["A percentile ranks a person among those in this file, so it changes with it."]
        if len(self._norms):
            return ["A percentile ranks a person among those from whom the model learnt."]
        return [
            "This model is from an earlier version and has no norms, so percentile is empty and "
            "every feature counts alike in missing_weight. Fit it again, or give "
            "--percentile-among file."
        ]

    @property
    def _norms(self) -> np.ndarray:
        return self.model.norms.quantiles if self.model.norms else np.empty(0)

    @property
    def _max_missing(self) -> float:
        return _MAX_MISSING if self.spec.max_missing is None else self.spec.max_missing
