"""Whether the units that suit a GPU go to one, to the CPUs, or to both.

A search gives the same bytes on either, so both take its units. Other work rounds differently on a
GPU. A stage's goes all one way, by a rule that reads no clock, so that a job's tables repeat.
"""

import math

from ...shared.work import CPU, GPU, GpuPath
from .placement import Fleet
from .run_state import RunState


def queues_for_gpu_units(state: RunState, fleet: Fleet) -> tuple[str, ...]:
    """The queues that may take the next of them. None may while a trial is to settle it."""
    path = state.gpu_path
    if state.has_left_gpu or state.gpu_memory > fleet.largest.get(GPU, 0):
        return (CPU,)
    if path != GpuPath.SEARCH and fleet.is_on_trial:
        return ()
    if not (speedup := fleet.speedups.get(path)):
        return (CPU,)
    if path == GpuPath.SEARCH:
        return (GPU,) if _gpus_end_before_a_core(state, fleet) else (GPU, CPU)
    is_sooner = gpus_are_sooner(len(state.gpu_units), speedup, fleet.slots[GPU], fleet.slots[CPU])
    return (GPU,) if is_sooner else (CPU,)


def gpus_are_sooner(units: int, speedup: float, gpus: int, cores: int) -> bool:
    """Whether the GPUs alone would end these units before the cores alone."""
    return not cores or math.ceil(units / gpus) < speedup * math.ceil(units / cores)


def _gpus_end_before_a_core(state: RunState, fleet: Fleet) -> bool:
    """Whether they would finish all that is left before a core finished one, as timed so far."""
    on_cpu, on_gpu = state.gpu_timings[CPU].mean, state.gpu_timings[GPU].mean
    if on_cpu is None or on_gpu is None:
        return False
    sent = sum(flight.queue == GPU for flight in state.flights.values())
    return math.ceil((len(state.pending[GPU]) + sent) / fleet.slots[GPU]) * on_gpu < on_cpu
