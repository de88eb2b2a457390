"""From a trial's counts to each replication's figures, and their moments."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ....shared.specs.simulation import SimulationSpec
from .design import WITHIN_FORM, Design
from .moments import Moments, merge
from .selection import SIGNIFICANCE, paired_p_values
from .trial import Counts, Trial

DECISIONS = (
    "correct_acceptances",
    "correct_rejections",
    "erroneous_acceptances",
    "erroneous_rejections",
)
_CELL_AXES = range(2, 2 + len(WITHIN_FORM))  # after replication and form


@dataclass(frozen=True)
class Summary:
    """Some replications of one validity and size.

    Moments run over form, the factors within it, and then the measures in `names`, or for `groups`
    model × group × rate. A factor of several levels has one more at its end: their average.
    """

    names: list[str]
    measures: Moments
    groups: Moments
    wins: np.ndarray  # replication × form × (the network's, OLS's), counting cells


def summarise(design: Design, trial: Trial, size: int, replications: range) -> Summary:
    names, measures, groups, wins = [], None, None, []
    batch = design.batch(size)
    for start in range(0, len(replications), batch):
        counts = trial.run(replications[start : start + batch])
        by_name = measure(design, trial, counts)
        names = list(by_name)
        measures = merge(measures, Moments.of(_with_averages(list(by_name.values()))))
        by_model = np.broadcast_arrays(*_by_model(design, counts.groups).values())
        groups = merge(groups, Moments.of(np.stack(by_model, axis=-3)))
        won = np.stack([by_name["network_wins"], by_name["ols_wins"]], axis=-1)
        wins.append(won.sum(axis=tuple(_CELL_AXES), dtype=np.int32))
    assert measures and groups
    return Summary(names, measures, groups, np.concatenate(wins))


def utility(spec: SimulationSpec, criterion_gain: np.ndarray, ratio: np.ndarray) -> np.ndarray:
    """Brogden-Cronbach-Gleser: a hire's worth above a random one, less the testing it took."""
    return spec.tenure * spec.sd_y * criterion_gain - spec.cost / ratio


def measure(design: Design, trial: Trial, counts: Counts) -> dict[str, np.ndarray]:
    """Arrays that broadcast to replication × form × the factors within a form."""
    applicants = trial.applicants[:, None, None, None, None]
    selected = trial.selected[:, None, :, None, None]
    successes = counts.successes[..., None, None, None]
    criterion = _by_model(design, counts.criterion)
    correlation = _by_model(design, counts.correlation[..., None, :])
    found: dict[str, np.ndarray] = {}
    for model, accepted in _by_model(design, counts.accepted).items():
        rejected = applicants - successes - (selected - accepted)
        decisions = (accepted, rejected, selected - accepted, successes - accepted)
        own = {
            **dict(zip(DECISIONS, decisions, strict=True)),
            "hit_rate": (accepted + rejected) / applicants,
            "success_ratio": accepted / selected,
            "utility": utility(design.spec, criterion[model] / selected, selected / applicants),
            "development_correlation": correlation[model][..., 0],
            "correlation": correlation[model][..., 1],
        }
        if model == "ceiling":  # it ranks, but predicts no chance of success
            del own["development_correlation"], own["correlation"]
        found |= {f"{name}_{model}": values for name, values in own.items()}

    found["difference"] = found["hit_rate_network"] - found["hit_rate_ols"]
    for model in design.regressions:
        gain = found["success_ratio_network"] - found[f"success_ratio_{model}"]
        found[f"gain_over_{model}"] = gain
    found["utility_gain"] = found["utility_network"] - found["utility_ols"]
    ours, theirs = np.moveaxis(_networks_last(design, counts.alone), -1, 0)
    p_values = paired_p_values(ours, theirs)
    validity = np.expand_dims(counts.validity, tuple(_CELL_AXES))
    return found | {
        "network_alone_right": ours,
        "ols_alone_right": theirs,
        "mean_p_value": p_values,
        "network_wins": (p_values < SIGNIFICANCE) & (ours > theirs),
        "ols_wins": (p_values < SIGNIFICANCE) & (ours < theirs),
        "one_class": counts.one_class[..., None, None, None],
        "achieved_base_rate": successes / applicants,
        "achieved_validity": validity[..., 0],
        "predictor_correlation": validity[..., 1],
    }


def _by_model(design: Design, values: np.ndarray) -> dict[str, np.ndarray]:
    """Take apart the model axis of counts, giving each the axes of hidden nodes and iterations."""
    rivals = design.rivals
    parts = {
        model: values[:, :, :, :, index, :, None, None] for index, model in enumerate(rivals)
    } | {"network": _networks_last(design, values[:, :, :, :, len(rivals) :])}
    return {model: parts[model] for model in design.models}


def _networks_last(design: Design, values: np.ndarray) -> np.ndarray:
    moved = values.swapaxes(4, 5)
    shape: Sequence[int] = design.shape("hidden", "iterations")
    return moved.reshape(*moved.shape[:5], *shape, *moved.shape[6:])


def _with_averages(measures: list[np.ndarray]) -> np.ndarray:
    """Cells of one replication share its data, so their average's error must be found from it."""
    shape = np.broadcast_shapes(*(each.shape for each in measures))
    averaged = [axis for axis in _CELL_AXES if shape[axis] > 1]
    room = [levels + 1 if axis in averaged else levels for axis, levels in enumerate(shape)]
    values = np.empty((*room, len(measures)))
    filled = [slice(levels) for levels in shape]
    for index, each in enumerate(measures):
        values[(*filled, index)] = each
    for axis in averaged:
        filled[axis] = slice(None)
        levels = np.moveaxis(values[tuple(filled)], axis, 0)
        levels[:-1].mean(axis=0, out=levels[-1])
    return values
