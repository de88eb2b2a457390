"""What goes to a GPU, in simulated time; and trials and faults, in real processes without one."""

import time
from collections import Counter
from types import SimpleNamespace

import pytest

from muster.scheduler.core import local_gpu
from muster.scheduler.core.embedded import EmbeddedDriver
from muster.scheduler.core.run_state import RunState
from muster.shared.errors import UserError
from muster.shared.gpu_trial import GpuVerdict, report_of, trial_task, verdict_of
from muster.shared.settings import Settings
from muster.shared.store import Store
from muster.shared.work import (
    CPU,
    GPU,
    GpuPath,
    Outline,
    Position,
    Run,
    State,
    Task,
    TaskOutcome,
    TaskReport,
)
from muster.workers.runtime import proof
from muster.workers.runtime.context import Host, StoredContext
from muster.workers.runtime.node import start
from tests.probe import ProbeSpec
from tests.spine.simulated import World

GB = 10**9


def run_job(world, path, units, **options):
    """The seconds that it took, and how many of its first stage's units each queue started."""
    world.submit("a", [units], gpu=path, **options)
    world.run(1000)
    state, _, seconds = world.endings["a"]
    assert state is State.DONE
    return seconds, Counter(
        queue for _, queue, task in world.starts if task[1:] >= (1, 0) and task.stage == 1
    )


@pytest.mark.parametrize("speedup", [0.8, 2, 10, 200])
def test_a_gpu_adds_its_real_speed_to_a_search_whatever_it_claims(speedup):
    world = World(cpu=8, gpu=1)
    world.speedup = speedup
    seconds, started = run_job(world, GpuPath.SEARCH, 200)
    assert started[GPU] > 0
    assert started.total() == 200
    assert seconds < 200 / (8 + speedup) + 1.5


def test_cores_leave_the_end_of_a_search_to_a_gpu_that_is_sooner():
    world = World(cpu=2, gpu=1)
    world.speedup = 20
    seconds, started = run_job(world, GpuPath.SEARCH, 30, seconds=20)
    assert started == {CPU: 2, GPU: 28}
    assert seconds < 29


@pytest.mark.parametrize(("cores", "queue"), [(2, GPU), (16, CPU)])
def test_a_stages_training_goes_all_the_sooner_way(cores, queue):
    world = World(cpu=cores, gpu=1)
    world.speedup = world.proved[GpuPath.TRAINING] = 5
    assert run_job(world, GpuPath.TRAINING, 12)[1] == {queue: 12}


@pytest.mark.parametrize("path", GpuPath)
def test_a_gpu_takes_nothing_that_it_has_not_proved(path):
    world = World(cpu=1, gpu=1)
    del world.proved[path]
    assert run_job(world, path, 5)[1] == {CPU: 5}


@pytest.mark.parametrize(("path", "running"), [(GpuPath.SEARCH, 2), (GpuPath.TRAINING, 0)])
def test_only_work_that_a_device_would_change_waits_for_a_trial(path, running):
    world = World(cpu=2, gpu=1)
    world.proved = None
    world.submit("a", [4], gpu=path)
    world.run(0.5)
    assert world.running()["a"] == running
    world.proved = {}
    world.run(5)
    assert world.endings["a"][0] is State.DONE


def test_a_job_leaves_a_gpu_on_which_a_unit_died():
    world = World(cpu=1, gpu=1)

    def outcome_of(task):
        queues = {started: queue for _, queue, started in world.starts}
        return TaskOutcome.CRASHED if queues[task] == GPU else TaskOutcome.COMMITTED

    world.outcome_of = outcome_of
    assert run_job(world, GpuPath.TRAINING, 5)[1] == {GPU: 1, CPU: 5}


def test_units_too_large_for_a_gpus_host_go_to_cpus():
    world = World(cpu=1, memory=8 * GB)
    world.add_worker(GPU, host="small", memory=2 * GB)
    assert run_job(world, GpuPath.TRAINING, 3, need=4 * GB)[1] == {CPU: 3}


def test_units_move_when_the_last_gpu_goes():
    world = World(cpu=1, gpu=1)
    world.submit("a", [10], gpu=GpuPath.TRAINING)
    world.run(3.5)
    assert {queue for _, queue, task in world.starts if task[1:] >= (1, 0)} == {GPU}
    del world.workers["w1"]
    world.run(15)
    assert world.endings["a"][0] is State.DONE


def test_a_worker_keeps_an_unproved_path_off_its_device():
    plan = SimpleNamespace(outline=Outline("s", 1, [0], gpu_path=GpuPath.SEARCH))
    opened = SimpleNamespace(stored=SimpleNamespace(work=None), plan=lambda stage: plan)
    for path, device in [(GpuPath.SEARCH, "cuda"), (GpuPath.TRAINING, "cpu")]:
        host = Host("w", print, "cuda", gpu_paths=[path])
        assert StoredContext(opened, Task(Run("a", 1), 1, 0), host).device == device


def test_a_timing_is_kept_until_it_or_the_device_really_changes(tmp_path):
    settings = Settings.load(home=tmp_path)
    found = [
        verdict_of(report_of(GpuVerdict(GpuPath.TRAINING, *given)), settings).speedup
        for given in [(6, "A"), (8, "A"), (4, "A"), (13, "A"), (12, "B")]
    ]
    assert found == [6, 6, 6, 13, 12]


def test_a_trial_that_is_wrong_slow_or_dies_is_failed(tmp_path, monkeypatch):
    assert proof.prove(GpuPath.OTHER, "cpu").speedup > 0
    monkeypatch.setattr("torch.equal", lambda *_: False)
    wrong = proof.prove(GpuPath.OTHER, "cpu")
    assert "differs from the CPU's" in str(wrong)
    death = TaskReport(trial_task(GpuPath.SEARCH), TaskOutcome.CRASHED, detail="signal 11")
    died = verdict_of(death, Settings.load(home=tmp_path))
    assert not any(each.has_passed for each in (wrong, died, GpuVerdict(GpuPath.SEARCH, 1.1)))


def test_a_gpu_worker_offers_what_it_passed_or_does_not_start(monkeypatch):
    speedups = {GpuPath.SEARCH: 40.0, GpuPath.TRAINING: 0.9}
    monkeypatch.setattr(start, "_verdict", lambda _, path: GpuVerdict(path, speedups.get(path, 0)))
    assert start.try_gpu(Settings.load()) == {GpuPath.SEARCH: 40}
    speedups.clear()
    with pytest.raises(UserError, match="passed no trial"):
        start.try_gpu(Settings.load())


@pytest.fixture
def drive(tmp_path, monkeypatch):
    """Run a probe, whose units fail on "cuda", where a driver seems to be. Return the job's log."""
    monkeypatch.setattr(local_gpu, "_has_driver", lambda: True)
    monkeypatch.setenv("MUSTER_KINDS", "probe=tests.probe:ProbeSpec")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")

    def drive():
        settings = Settings.load(home=tmp_path)
        store = Store(settings)
        job = store.submit(ProbeSpec(gpu=True), {})
        EmbeddedDriver(settings, store, job, 1).drive(lambda _: None)
        assert job.ending(Run(job.id, 1)).state is State.DONE
        return "\n".join(entry.message for entry in job.log_entries())

    return drive


def test_a_cuda_error_sends_the_job_to_the_cpus(drive, monkeypatch):
    monkeypatch.setattr(local_gpu, "verdict_of", lambda *_: GpuVerdict(GpuPath.OTHER, 50, "GPU"))
    log = drive()
    assert log.count("RuntimeError: CUDA error") == 1
    assert "goes on with CPUs alone" in log


def test_a_trial_that_hangs_holds_up_no_job(drive, monkeypatch):
    monkeypatch.setattr(local_gpu, "TRIAL_SECONDS", 0)
    log = drive()
    assert "no answer" in log
    assert "CUDA error" not in log


@pytest.mark.parametrize(
    ("speedup", "age", "is_tried"), [(3, 0, False), (9, 0, True), (3, 1e6, True)]
)
def test_training_waits_for_no_trial_that_lately_showed_the_cores_sooner(
    tmp_path, monkeypatch, speedup, age, is_tried
):
    settings, now = Settings.load(home=tmp_path), time.time()
    with monkeypatch.context() as past:
        past.setattr(time, "time", lambda: now - age)
        verdict_of(report_of(GpuVerdict(GpuPath.TRAINING, speedup, "A")), settings)
    monkeypatch.setattr(local_gpu, "_has_driver", lambda: True)
    pool = SimpleNamespace(size={CPU: 8, GPU: 0}, send=lambda task, queue: None)
    state = RunState(Run("a", 1), 0, 60, 0)
    state.begin(Position(1, Outline("train", 4, [0, 1, 2, 3], gpu_path=GpuPath.TRAINING)))
    assert local_gpu.LocalGpu(settings, pool).offer_for(state) == is_tried


def test_the_switch_keeps_a_gpu_from_being_started(monkeypatch):
    monkeypatch.setattr(local_gpu, "_has_driver", lambda: True)
    monkeypatch.setenv("MUSTER_GPU", "off")
    assert not local_gpu.LocalGpu(Settings.load(), pool=None).offer_for(state=None)
    with pytest.raises(UserError, match="MUSTER_GPU is off"):
        start.claim_gpu(Settings.load())
