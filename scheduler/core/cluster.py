"""Driving every open job through Celery and Redis."""

import logging
import threading
import time
from contextlib import suppress

import redis
from kombu.exceptions import KombuError
from kombu.messaging import Producer
from redis.exceptions import LockError

from ...shared import VERSION
from ...shared.broker import SCHEDULER_LOCK, UNIT_TASK, Broker, explain, queue_name
from ...shared.errors import DamagedObject, StoreUnavailable
from ...shared.locks import is_locked, job_lock
from ...shared.settings import Settings
from ...shared.store import Store
from ...shared.work import LEASE_SECONDS, Census, Run, State, TaskOutcome, TaskReport
from .activity import CANCELLED, STOPPED, Activity
from .driver import Driver
from .events import Reconnected, Send

logger = logging.getLogger("muster.scheduler")

_CENSUS_SECONDS = 0.2
_GATHER_SECONDS = 0.005  # short units are cheaper to hear of and send several at a time
_SCAN_SECONDS = 3.0  # finds the jobs whose notice never reached Redis
_BROKER_FAULTS = (redis.RedisError, KombuError)


class Scheduler:
    """Stands by until it holds the lock, and then drives the cluster."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.broker, self.store = Broker(settings.broker or ""), Store(settings)
        self.broker.require_reachable()
        self.broker.require_recent()
        self.broker.require_same_cluster(self.store.identity())
        self.store.create()
        with suppress(StoreUnavailable):  # tidying can wait, and jobs should not
            self.store.sweep()
        self.activity = Activity()
        self.stopping = threading.Event()
        self._lock = self.broker.redis.lock(SCHEDULER_LOCK, timeout=LEASE_SECONDS / 2)
        self._identity = self.store.identity()

    def serve(self) -> None:
        driver: ClusterDriver | None = None
        while not self.stopping.is_set():
            try:
                if not self._take_lock():
                    driver = None  # the active scheduler moves on, so this one's picture is stale
                    self.activity.forget_workers()
                    self.stopping.wait(0.5)
                    continue
                driver = driver or ClusterDriver(self, self._identity)
                logger.info("scheduling the jobs of %s", self.store.location)
                while not self.stopping.is_set():
                    driver.step()
                    self._lock.reacquire()
            except _BROKER_FAULTS as error:  # a lost lock too, as when Redis is wiped
                logger.warning("cannot use the broker: %s", explain(error))
                self.stopping.wait(1)
                if driver:
                    driver.has_been_away = True
        with suppress(LockError, *_BROKER_FAULTS):
            if self._lock.owned():
                self.broker.retire()
                self._lock.release()

    def _take_lock(self) -> bool:
        return self._lock.owned() or self._lock.acquire(blocking=False)


class ClusterDriver(Driver):
    def __init__(self, scheduler: Scheduler, store_identity: str | None) -> None:
        super().__init__(scheduler.store)
        self.has_been_away = False
        self._settings, self._broker = scheduler.settings, scheduler.broker
        self._timeline = scheduler.activity
        self._store_identity = store_identity
        self._celery = self._broker.celery()
        self._producer = self._connect()
        self._scan_at = 0.0
        self._jobs_at_work: set[str] = set()

    def step(self) -> None:
        """Take a census, then answer the inbox until the next is due."""
        if self.has_been_away:
            self._producer = self._connect()
            self.feed(Reconnected())
            self._timeline.forget_workers()
            self.has_been_away = False
        if time.monotonic() >= self._scan_at:
            self._scan()
        self.catch_up()  # so that the census finds the units that an earlier scheduler sent
        census = self._broker.census()
        self.feed(census)
        self._watch_workers(census)
        self._tidy(census)
        self.settle()
        jobs, lost = self.progress(), self._timeline.lost
        self._broker.announce(self._store_identity, self.store.location, jobs, lost)
        census_at = time.monotonic() + _CENSUS_SECONDS
        while (seconds := census_at - time.monotonic()) > 0.002:  # Redis takes 0 as forever
            for message in self._broker.receive(seconds):
                self._take(message)
            self.settle()
            if self.machine.is_well_ahead:
                time.sleep(_GATHER_SECONDS)

    def send(self, sends: list[Send]) -> None:
        arguments = (self._store_identity, VERSION)
        with self._producer.batch():
            for each in sends:
                # `send_task` would route and declare the queue anew for every message.
                message = self._celery.amqp.as_task_v2(
                    str(each.task), UNIT_TASK, arguments, ignore_result=True
                )
                queue = queue_name(each.queue, each.worker)
                self._producer.publish(message.body, queue, headers=message.headers)

    def start(self, run: Run) -> None:
        self._broker.resume(run)
        logger.info("job %s: run %d", run.job, run.number)

    def stop(self, run: Run) -> None:
        self._broker.stop(run)

    def purge(self, queue: str, worker: str | None) -> None:
        self._broker.purge(queue, worker)

    def _connect(self) -> Producer:
        connection = self._celery.connection_for_write(transport_options={"max_retries": 0})
        return Producer(connection, auto_declare=False)

    def _take(self, message: TaskReport | str) -> None:
        if isinstance(message, TaskReport):
            self._timeline.record(message, self._outcome_of(message))
            self.feed(message)
            return
        with suppress(StoreUnavailable):  # the next scan finds it
            self.follow(message, self.store.job(message).entry())

    def _watch_workers(self, census: Census) -> None:
        if self._timeline.misses_a_worker(census) and self._broker.snapshot() is None:
            self._timeline.forget_workers()  # Redis was wiped
        for worker in self._timeline.see(census):
            logger.warning("worker %s was lost, with %d unit(s)", worker.name, worker.units)

    def _outcome_of(self, report: TaskReport) -> str:
        """A worker kills or skips the units of a run that has ended, and cannot say why."""
        run = report.task.run
        was_killed = report.outcome is TaskOutcome.CRASHED and run not in self.machine.runs
        if not was_killed and report.outcome is not TaskOutcome.FAILED:
            return report.outcome
        job = self.store.job(run.job)
        with suppress(DamagedObject, FileNotFoundError, StoreUnavailable):
            if job.entry() is None or job.ending(run).state is State.CANCELLED:
                return CANCELLED
        return STOPPED if was_killed else report.outcome

    def _tidy(self, census: Census) -> None:
        """Stop the units of runs that ended unseen, and remove what those of deleted jobs left."""
        held = {task.run for lease in census.leases for task in lease.tasks}
        at_work = {run.job for run in (*held, *self.machine.runs)}
        for run in held - self.machine.runs.keys():
            with suppress(StoreUnavailable):
                if not self.store.job(run.job).is_open(run):
                    self.stop(run)
        for job_id in self._jobs_at_work - at_work:
            with suppress(StoreUnavailable):  # else the next sweep does it
                self.store.job(job_id).finish_deletion()
        self._jobs_at_work = at_work

    def _scan(self) -> None:
        self._scan_at = time.monotonic() + _SCAN_SECONDS
        try:
            entries = {each.run.job: each for each in self.store.entries() if not each.has_ended}
        except StoreUnavailable as error:
            logger.warning("%s", error)
            return
        known = self.jobs
        for job_id, entry in entries.items():
            if job_id in known or not self._is_driven_elsewhere(job_id):
                self.follow(job_id, entry)
        for job_id in known - entries.keys():
            self._take(job_id)  # a listing may leave out a folder that it could not read

    def _is_driven_elsewhere(self, job_id: str) -> bool:
        with suppress(OSError):  # a full disk has no room for the folder of locks
            return is_locked(job_lock(self._settings, job_id))
        return False
