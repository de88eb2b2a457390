import random

import pytest

from muster.scheduler.core import events
from muster.scheduler.core.machine import MOST_LOST_WORKERS, Machine
from muster.shared.work import CPU, GPU, GpuPath, Outline, Run, State, Task, TaskOutcome, TaskReport
from tests.spine.simulated import World

GB = 10**9


def state_of(world, job):
    return world.endings.get(job, [None])[0]


def holder(world, job):
    return next(name for name, (_, task) in world.workers.items() if task and task.run.job == job)


def test_a_quiet_run_starts_each_unit_once():
    world = World(cpu=3)
    world.submit("a", [10, 0, 4])
    world.run(10)
    assert state_of(world, "a") is State.DONE
    assert set(world.times_started("a").values()) == {1}
    assert len(world.committed) == 16 + 4  # and a planner for each stage after the first


def test_units_that_wait_behind_long_ones_are_not_sent_again():
    world = World(cpu=1)
    world.submit("a", [3], seconds=600)
    world.run(2000)
    assert state_of(world, "a") is State.DONE
    assert set(world.times_started("a").values()) == {1}


def test_five_hundred_workers_stay_busy():
    world = World(cpu=500)
    world.submit("a", [5000], seconds=5)
    world.run(60)
    assert world.busy_seconds / (500 * world.endings["a"][2]) > 0.9


def test_short_units_are_sent_ahead_and_long_ones_are_not():
    for seconds, expected in ((0.001, 16), (5, 1)):
        world = World(cpu=1)
        world.submit("a", [1000], seconds=seconds)
        world.run(200 * seconds + 0.3)
        assert len(world.machine.runs[Run("a", 1)].flights) == expected


def test_equal_jobs_share_the_slots():
    world = World(cpu=4)
    world.submit("a", [1000], seconds=7)
    world.run(100)
    world.submit("b", [1000], seconds=1)
    world.run(20.5)
    assert world.running() == {"a": 2, "b": 2}


def test_higher_priority_takes_every_slot_that_frees():
    world = World(cpu=4)
    world.submit("a", [1000])
    world.run(10)
    world.submit("b", [1000], priority=1)
    world.run(3.3)
    assert world.running() == {"b": 4}


@pytest.mark.parametrize("workers", [1, 2])
def test_a_small_job_waits_for_one_unit_of_a_huge_one(workers):
    world = World(cpu=workers)
    world.submit("huge", [1000], seconds=30)
    world.run(100)
    world.submit("small", [2, 2, 2], seconds=0.5)
    world.run(30)
    assert state_of(world, "small") is State.DONE


def test_an_old_job_is_not_starved_by_a_new_one():
    world = World(cpu=1)
    world.submit("old", [1200])
    world.run(1000)
    world.submit("new", [200])
    world.run(100)
    assert sum(task.run.job == "old" for at, _, task in world.starts if at > 1000) > 30


def test_a_lost_workers_unit_starts_again_at_once():
    world = World(cpu=2)
    world.submit("a", [1], seconds=100)
    world.run(5)
    del world.workers[holder(world, "a")]
    world.run(0.5)
    assert world.times_started("a")[1, 0] == 2


@pytest.mark.parametrize("is_retired", [True, False])
def test_only_a_worker_that_was_not_asked_to_stop_is_called_lost(is_retired):
    world = World(cpu=2)
    world.submit("a", [1], seconds=100)
    world.run(5)
    name = holder(world, "a")
    del world.workers[name]
    world.retired = frozenset([name] if is_retired else [])
    world.run(0.5)
    assert world.times_started("a")[1, 0] == 2
    assert ("its worker was lost" in world.notes[-1]) != is_retired
    assert world.machine.runs[Run("a", 1)].lost_workers[0] == int(not is_retired)


def test_a_vanished_message_is_sent_again():
    world = World(cpu=1, latency=0.05)
    world.run(0.1)
    world.submit("a", [1])
    world.queues[CPU].clear()
    world.run(10)
    assert state_of(world, "a") is State.DONE


def test_a_lost_report_is_made_good_from_the_store():
    world = World(cpu=1)
    world.outcome_of = lambda task: None
    world.submit("a", [2])
    world.run(60)
    assert state_of(world, "a") is State.DONE
    assert set(world.times_started("a").values()) == {1}


def test_three_crashes_fail_that_job_alone():
    world = World(cpu=2)
    world.outcome_of = lambda task: (
        TaskOutcome.CRASHED if task == Task(Run("bad", 1), 1, 2) else TaskOutcome.COMMITTED
    )
    world.submit("bad", [5])
    world.submit("good", [20])
    world.run(60)
    assert world.times_started("bad")[1, 2] == 3
    assert state_of(world, "bad") is State.FAILED
    assert "unit 3 of 5" in world.endings["bad"][1]
    assert state_of(world, "good") is State.DONE


@pytest.mark.parametrize(("checkpoints", "state"), [(True, None), (False, State.FAILED)])
def test_checkpoints_forgive_lost_workers(checkpoints, state):
    world = World(cpu=1)
    world.submit("a", [1], seconds=1000)
    for _ in range(MOST_LOST_WORKERS):
        world.run(5)
        if checkpoints:
            world.feed(TaskReport(Task(Run("a", 1), 1, 0), TaskOutcome.CHECKPOINTED))
        del world.workers[holder(world, "a")]
        world.add_worker()
    world.run(5)
    assert state_of(world, "a") is state


@pytest.mark.parametrize(("advances", "state"), [(True, State.DONE), (False, State.FAILED)])
def test_the_deadline_counts_from_the_last_progress(advances, state):
    world = World(cpu=1)
    world.submit("a", [1], seconds=50, deadline=10)
    for _ in range(12):
        world.run(5)
        if advances:
            world.feed(TaskReport(Task(Run("a", 1), 1, 0), TaskOutcome.ADVANCED))
    assert state_of(world, "a") is state


def test_an_outage_does_not_count_against_the_deadline():
    world = World(cpu=1)
    world.submit("a", [1], seconds=15, deadline=10)
    world.run(9)
    world.feed(events.Reconnected())
    world.run(9)
    assert state_of(world, "a") is State.DONE


def test_a_worker_that_postpones_holds_up_no_other():
    world = World(cpu=2)
    world.outcome_of = lambda task: (
        TaskOutcome.POSTPONED if task[1:] == (1, 0) else TaskOutcome.COMMITTED
    )
    world.submit("a", [20], seconds=0.5)
    world.run(12)
    progress = world.machine.progress()["a"]
    assert progress.stage_done == 19
    assert "(worker w" in progress.waiting_for


def test_a_job_says_why_it_waits():
    world = World()
    world.submit("a", [1], seconds=100)
    world.run(1)
    assert world.machine.progress()["a"].waiting_for == "no worker serves cpu"
    world.add_worker()
    world.run(1)
    world.submit("b", [1])
    assert world.machine.progress()["b"].waiting_for == "every worker is busy"


def test_after_an_outage_live_units_are_adopted_again():
    world = World(cpu=1)
    world.submit("a", [1], seconds=30)
    world.run(5)
    world.feed(events.Reconnected())
    hidden = world.workers.pop("w0")
    world.run(8)
    world.workers["w0"] = hidden
    world.run(30)
    assert state_of(world, "a") is State.DONE
    assert world.times_started("a")[1, 0] == 1


def test_a_new_scheduler_adopts_the_units_in_flight():
    world = World(cpu=2)
    world.submit("a", [4], seconds=30)
    world.run(5)
    world.machine = Machine()
    world.feed(events.Opened(Run("a", 1), 0, 3600))
    world.run(100)
    assert state_of(world, "a") is State.DONE
    assert set(world.times_started("a").values()) == {1}


@pytest.mark.parametrize("seed", range(20))
def test_no_mix_of_faults_loses_a_job(seed):
    chance = random.Random(seed)
    world = World(cpu=3, gpu=1, memory=4 * GB, stale=chance.choice([0, 20]))
    mishaps = [None, TaskOutcome.POSTPONED, TaskOutcome.HANDED_BACK]
    world.outcome_of = lambda task: chance.choice([TaskOutcome.COMMITTED] * 12 + mishaps)
    jobs = {f"j{n}": [chance.randrange(12) for _ in range(3)] for n in range(4)}
    for job, sizes in jobs.items():
        seconds, need = chance.choice([0.001, 1, 4]), chance.choice([0, GB // 2, 2 * GB])
        world.submit(
            job, sizes, seconds, gpu=chance.choice([False, False, False, *GpuPath]), need=need
        )
    for _ in range(25):
        world.run(chance.random() * 4)
        match chance.randrange(4):
            case 0:
                del world.workers[chance.choice(list(world.workers))]
                world.add_worker(chance.choice([CPU, GPU]))
            case 1:
                world.queues[CPU].clear()
                world.feed(events.Reconnected())
            case 2:
                world.machine = Machine()
                for job in jobs.keys() - world.endings.keys():
                    world.feed(events.Opened(Run(job, 1), 0, 3600))
    world.add_worker()
    world.run(600)
    for job, sizes in jobs.items():
        assert state_of(world, job) is State.DONE
        units = {(job, n + 1, index) for n, size in enumerate(sizes) for index in range(size)}
        assert units <= world.committed


def test_two_large_units_on_a_small_host_take_turns():
    world = World(cpu=2, memory=1.1 * GB)
    world.submit("a", [6], need=0.6 * GB)
    world.run(7)
    assert (state_of(world, "a"), world.kills) == (State.DONE, 0)


@pytest.mark.parametrize("workers", [2, 8])
def test_units_that_do_not_state_their_need_get_more_room_once_killed(workers):
    world = World(cpu=workers, memory=1.1 * GB)
    world.submit("a", [30], need=0.6 * GB, stated=0)
    world.run(40)
    assert state_of(world, "a") is State.DONE
    assert 0 < world.kills < 30
    assert any("memory" in note for note in world.notes)


def test_a_unit_that_is_killed_even_alone_fails_its_job():
    world = World(cpu=2, memory=GB)
    world.submit("a", [1], need=2 * GB, stated=0)
    world.submit("b", [20])
    world.run(30)
    assert "lack of memory though it had 1.00 GB to itself" in world.endings["a"][1]
    assert state_of(world, "b") is State.DONE


def test_a_unit_that_fits_nowhere_says_so_at_once():
    world = World(cpu=2, memory=GB)
    world.submit("a", [3], need=2 * GB)
    world.run(0.1)
    assert "needs 2.00 GB of memory, and the largest cpu worker has 1.00" in world.endings["a"][1]
    assert world.kills == 0


def test_large_units_go_to_the_large_host_and_outlast_its_restart():
    world = World(cpu=2, memory=GB)
    large = [world.add_worker(host="large", memory=9 * GB) for _ in range(3)]
    world.submit("a", [20], need=4 * GB)
    world.submit("b", [100], need=GB // 10)
    world.run(3.5)
    assert world.running() == {"a": 2, "b": 3}
    for name in large:
        del world.workers[name]
    world.run(20)
    assert world.machine.progress()["a"].waiting_for == "no worker has 4.00 GB of memory free"
    world.add_worker(host="large", memory=9 * GB)
    world.run(60)
    assert (state_of(world, "a"), state_of(world, "b"), world.kills) == (State.DONE, State.DONE, 0)


def test_small_units_do_not_starve_a_large_one():
    world = World(cpu=4, memory=4 * GB)
    world.submit("small", [1000], seconds=1.3, need=GB // 2)
    world.run(5)
    world.submit("large", [1], need=3 * GB)
    world.run(10)
    assert (state_of(world, "large"), world.kills) == (State.DONE, 0)


def test_large_inputs_are_prepared_in_turn_but_never_refused():
    world = World(cpu=2, memory=GB)
    world.run(0.1)
    for job in "ab":
        world.stages[job] = [Outline("prepare", 1), Outline("report", 1, is_last=True)]
        world.feed(events.Opened(Run(job, 1), 0, 3600, input_bytes=GB))
    world.run(0.005)
    assert world.running() == {"a": 1}
    world.run(2)
    assert (state_of(world, "a"), state_of(world, "b")) == (State.DONE, State.DONE)


@pytest.mark.parametrize(("sizes", "seconds"), [([12, 12, 12], 12), ([12, 0, 12], 75)])
def test_a_store_that_caches_missing_files_causes_no_second_sending(sizes, seconds):
    world = World(cpu=4, stale=60)
    world.submit("a", sizes)
    world.run(seconds)
    assert state_of(world, "a") is State.DONE
    assert len(world.starts) == sum(sizes) + 6  # prepare, the report and four planners


def test_a_job_that_the_store_refuses_yields_its_slots():
    world = World(cpu=2)
    world.outcome_of = lambda task: (
        TaskOutcome.POSTPONED if task[:2] == (Run("bad", 1), 1) else TaskOutcome.COMMITTED
    )
    world.submit("bad", [10], seconds=2, priority=9)
    world.submit("good", [100])
    world.run(65)
    assert state_of(world, "good") is State.DONE
