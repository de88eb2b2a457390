"""The GPU's side of a trial: see `shared/gpu_trial.py`."""

import pkgutil
import traceback

import torch

from ...shared.entry_points import GPU_TRIALS
from ...shared.gpu_trial import GpuVerdict
from ...shared.timing import timed
from ...shared.work import GpuPath

_SIDE = 1024


def prove(path: GpuPath, device: str) -> GpuVerdict:
    """Each path's trial returns its speed-up over one core, and raises if a result is wrong."""
    try:
        name = torch.cuda.get_device_name() if device == "cuda" else device
        return GpuVerdict(path, pkgutil.resolve_name(GPU_TRIALS[path])(device), name)
    except Exception as error:
        return GpuVerdict(path, fault=traceback.format_exception_only(error)[0].splitlines()[0])


def try_products(device: str) -> float:
    """For work that has no trial of its own. Products of small whole numbers are exact."""
    matrix = torch.randint(4, (_SIDE, _SIDE), generator=torch.Generator().manual_seed(0)).float()

    def square_on(where: str) -> torch.Tensor:
        there = matrix.to(where)
        return (there @ there).cpu()

    square_on(device)
    (expected, on_cpu), (found, on_device) = timed(square_on, "cpu"), timed(square_on, device)
    if not torch.equal(found, expected):
        raise ArithmeticError("a matrix product differs from the CPU's")
    return on_cpu / on_device
