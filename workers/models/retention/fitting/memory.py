"""About how many bytes a unit takes at its peak, beyond an idle process."""

from ...hazards.sample import MAX_LINEAR_ENTRIES, MAX_TREE_CELLS
from .mixing import NEXT_YEAR
from .study import SurvivalStudy
from .workforce import Workforce

_MB = 2**20
_TORCH, _KERNELS, _SOLVER = 330 * _MB, 120 * _MB, 40 * _MB  # to load them
_ANY_UNIT = 20 * _MB  # the libraries' code and buffers, as they are first used
_STUDY_COPIES = 2  # as it is stored, and as it is read
_ROW, _CELL = 120, 110  # bytes, beside features
_FLOAT = 4
_LINEAR_COLUMNS, _LINEAR_COPIES = 4, 3  # for each feature; of the design matrix


def to_predict(study: SurvivalStudy) -> int:
    return to_read(study) + _KERNELS


def to_fit(study: SurvivalStudy, family: str, rows: int) -> int:
    width, intervals = study.width, study.grid.intervals
    exposure = study.sample.exposure
    cells_a_row = float((exposure.time.clip(max=intervals) - exposure.entry).clip(0).mean()) + 1
    if family in ("network", "paper"):
        fit = (_TORCH if family == "paper" else _KERNELS) + 3 * _FLOAT * width * len(study.spells)
        if study.past_factors is not None:
            fit += _FLOAT * intervals * len(study.spells)
    elif family in ("boosted", "forest", NEXT_YEAR):
        rows = min(rows, MAX_TREE_CELLS // intervals)
        fit = _KERNELS + rows * (4 * _FLOAT * width + _CELL * cells_a_row / 2)
    else:
        columns = _LINEAR_COLUMNS * width
        rows = min(rows, MAX_LINEAR_ENTRIES // (columns + intervals))
        fit = _KERNELS + _SOLVER + rows * (_LINEAR_COPIES * _FLOAT * columns + _CELL * cells_a_row)
    return int(to_read(study) + fit)


def to_read(study: SurvivalStudy | Workforce) -> int:
    features = study.features
    width = features.numbers.shape[1] + len(features.states)
    return _ANY_UNIT + _STUDY_COPIES * len(features) * (_ROW + _FLOAT * width)
