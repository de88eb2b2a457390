"""What Muster keeps in Redis: names of work, all of which the store can rebuild.

muster:cpu, :gpu     lists    Celery's queues
muster:to:NAME       list     one more, of the units that must run on that worker
muster:inbox         list     workers' reports, and the ids of jobs that a client changed
muster:workers       set      names that may have a lease
muster:lease:NAME    string   a worker and the tasks it holds; lapses after LEASE_SECONDS
muster:alive:NAME    channel  the worker subscribes, so that Redis can tell when it is gone
muster:retired       set      workers that drained and stopped lately, and so are not lost
muster:stop:RUN      string   the run has ended: workers kill its units
muster:scheduler     string   the lock of the one active scheduler
muster:cluster       string   that scheduler's store and version
muster:snapshot      string   its view of the open jobs, for `status`
muster:lost          string   the workers that it has lost lately
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import redis
from redis.backoff import NoBackoff
from redis.exceptions import (
    AskError,
    ClusterCrossSlotError,
    ClusterDownError,
    NoPermissionError,
    OutOfMemoryError,
)
from redis.retry import Retry

from . import VERSION
from .errors import UserError
from .work import LEASE_SECONDS, QUEUES, Census, Lease, LostWorker, Progress, Run, Task, TaskReport

if TYPE_CHECKING:
    from celery import Celery


UNIT_TASK = "muster.unit"
PREFIX = "muster:"
SCHEDULER_LOCK = f"{PREFIX}scheduler"

_TIMEOUT = 5  # seconds; without one, a silent network hangs a read for good
_SILENT_SECONDS = 1.2  # two renewals missed: a live worker would have subscribed again by then
_MOST_MESSAGES = 1000
_FULL = "Redis is full: it has reached its `maxmemory`; raise that, or delete other programs' keys"
_RETIRED_SECONDS = 60
_INBOX, _WORKERS, _RETIRED, _CLUSTER, _SNAPSHOT, _LOST = (
    f"{PREFIX}{name}" for name in ("inbox", "workers", "retired", "cluster", "snapshot", "lost")
)


class Broker:
    def __init__(self, url: str) -> None:
        self.url = url
        try:
            self.redis: Any = redis.Redis.from_url(
                url,
                socket_timeout=_TIMEOUT,
                socket_connect_timeout=_TIMEOUT,
                retry=Retry(NoBackoff(), 1),
                decode_responses=True,
            )
        except ValueError:
            raise UserError("MUSTER_BROKER must be a redis://, rediss:// or unix:// URL") from None
        self._subscription, self._may_subscribe = self.redis.pubsub(), True
        found = self._options = self.redis.connection_pool.connection_kwargs
        host = found.get("host", "localhost")
        host = f"[{host}]" if ":" in host else host
        self._place = found.get("path") or f"{host}:{found.get('port', 6379)}"

    def require_reachable(self) -> None:
        try:
            self.redis.exists(_INBOX, _WORKERS)  # no Redis Cluster answers for both at once
        except (AskError, ClusterCrossSlotError, ClusterDownError):
            raise UserError(
                f"the broker {self._place} is a Redis in cluster mode, which Muster cannot use;"
                " give it one with cluster mode disabled"
            ) from None
        except NoPermissionError as error:
            raise UserError(f"the broker's user needs the ACL rule ~{PREFIX}*: {error}") from None
        except (redis.RedisError, TypeError) as error:  # the second, for an unknown query key
            raise UserError(f"cannot reach the broker {self._place}: {error}") from None

    def require_recent(self) -> None:
        """Try what a scheduler needs of Redis 6, since an ACL may hide the version."""
        try:
            self.redis.blpop([f"{PREFIX}nothing"], 0.01)
        except redis.ResponseError as error:
            raise UserError(
                f"Muster needs Redis 6.0 or later; {self._place} says: {error}"
            ) from None

    def why_idle(self) -> str:
        """Why there is no snapshot. A scheduler cannot write one to a Redis that is full."""
        try:
            self.redis.set(f"{PREFIX}probe", 1, px=1)
        except OutOfMemoryError:
            return _FULL
        return "no scheduler is running"

    def require_same_cluster(self, store_identity: str | None) -> None:
        """Refuse a store or a version that is not the scheduler's."""
        if (announced := self.redis.get(_CLUSTER)) is None:
            return
        cluster = json.loads(announced)
        if cluster["version"] != VERSION:
            raise UserError(f"the cluster runs Muster {cluster['version']}, and this is {VERSION}")
        if cluster["store"] != store_identity:
            raise UserError(
                f"the cluster uses another store ({cluster['location']}); set MUSTER_STORE to it,"
                " and see that this host can reach it"
            )

    def announce(
        self,
        store_identity: str | None,
        location: str,
        jobs: dict[str, Progress],
        lost: Sequence[LostWorker] = (),
    ) -> None:
        cluster = {"version": VERSION, "store": store_identity, "location": location}
        snapshot = {job: vars(progress) for job, progress in jobs.items()}
        with self.redis.pipeline() as pipe:
            pipe.set(_CLUSTER, json.dumps(cluster), ex=LEASE_SECONDS)
            pipe.set(_SNAPSHOT, json.dumps(snapshot), ex=LEASE_SECONDS)
            pipe.set(_LOST, json.dumps([vars(worker) for worker in lost]), ex=LEASE_SECONDS)
            pipe.execute()

    def retire(self) -> None:
        self.redis.delete(_CLUSTER, _SNAPSHOT, _LOST)

    def snapshot(self) -> dict[str, Progress] | None:
        """The open jobs as the scheduler sees them, or None when no scheduler is active."""
        if (snapshot := self.redis.get(_SNAPSHOT)) is None:
            return None
        return {job: Progress(**fields) for job, fields in json.loads(snapshot).items()}

    def snapshot_age(self) -> float:
        """Seconds since the scheduler wrote it, by Redis's clock."""
        return LEASE_SECONDS - max(0, self.redis.pttl(_SNAPSHOT)) / 1000

    def lost_workers(self) -> list[LostWorker]:
        return [LostWorker(**fields) for fields in json.loads(self.redis.get(_LOST) or "[]")]

    def report(self, report: TaskReport) -> None:
        self.redis.rpush(_INBOX, json.dumps(report.encode()))

    def notify(self, job_id: str) -> None:
        """Tell the scheduler to look at a job now, ahead of its next look at the store."""
        self.redis.rpush(_INBOX, json.dumps(job_id))

    def receive(self, seconds: float) -> list[TaskReport | str]:
        """Wait for the inbox, and take what is in it."""
        with self.redis.pipeline(transaction=False) as pipe:
            pipe.blpop([_INBOX], seconds)
            # LPOP takes no count before Redis 6.2, and BLPOP does not wait in a transaction.
            pipe.execute_command("MULTI")
            pipe.lrange(_INBOX, 0, _MOST_MESSAGES - 1).ltrim(_INBOX, _MOST_MESSAGES, -1)
            first, *_, (rest, _) = pipe.execute_command("EXEC").execute()
        messages = map(json.loads, ([first[1]] if first else []) + rest)
        return [each if isinstance(each, str) else TaskReport.decode(each) for each in messages]

    def renew(self, lease: Lease) -> None:
        fields = {**asdict(lease), "tasks": [str(task) for task in lease.tasks]}
        fields["is_watched"] = self._stay_subscribed(lease.name)
        with self.redis.pipeline() as pipe:
            pipe.set(_lease_key(lease.name), json.dumps(fields), ex=LEASE_SECONDS)
            pipe.sadd(_WORKERS, lease.name).execute()

    def release(self, worker: str, *, has_drained: bool) -> None:
        with self.redis.pipeline() as pipe:
            if has_drained:
                pipe.sadd(_RETIRED, worker).expire(_RETIRED, _RETIRED_SECONDS)
            pipe.delete(_lease_key(worker)).execute()

    def census(self) -> Census:
        """Read queues and leases in one transaction, so that no task hides between the two."""
        names = sorted(self.redis.smembers(_WORKERS))
        with self.redis.pipeline() as pipe:
            for queue in QUEUES:
                pipe.lrange(_queue_key(queue), 0, -1)
            for name in names:
                pipe.get(_lease_key(name)).pttl(_lease_key(name)).lrange(
                    _queue_key("", name), 0, -1
                )
            *found, retired = pipe.smembers(_RETIRED).execute()
        replies = iter(found)
        waiting = {queue: _decode_tasks(next(replies)) for queue in QUEUES}
        leases, addressed, silent = {}, {}, []
        for name, text, milliseconds, messages in zip(
            names, replies, replies, replies, strict=True
        ):
            if text is not None:
                leases[name], addressed[name] = _decode_lease(text), _decode_tasks(messages)
                age = LEASE_SECONDS - milliseconds / 1000
                if leases[name].is_watched and age > _SILENT_SECONDS:
                    silent.append(name)
        if lapsed := [name for name in names if name not in leases]:
            self.redis.srem(_WORKERS, *lapsed)
            self.redis.delete(*(_queue_key("", name) for name in lapsed))
        for name in self._disconnected(silent):
            del leases[name], addressed[name]
        return Census(waiting, list(leases.values()), addressed, frozenset(retired))

    def purge(self, queue: str, worker: str | None = None) -> None:
        self.redis.delete(_queue_key(queue, worker))

    def stop(self, run: Run) -> None:
        self.redis.set(_stop_key(run), 1, ex=24 * 3600)

    def resume(self, run: Run) -> None:
        self.redis.delete(_stop_key(run))

    def stopped(self, tasks: Iterable[Task]) -> list[Task]:
        return [task for task in tasks if self.redis.exists(_stop_key(task.run))]

    def celery(self) -> "Celery":
        """The Celery app that schedulers and workers share. The architecture page says why."""
        from celery import Celery

        app = Celery("muster", set_as_current=False, fixups=[])
        app.conf.update(
            **self._celery_address(),
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            broker_transport_options={
                "ack_emulation": False,
                "global_keyprefix": PREFIX,
                "priority_steps": [0],
                "socket_timeout": _TIMEOUT,
                "socket_connect_timeout": _TIMEOUT,
            },
            accept_content=["json"],
            task_default_queue=QUEUES[0],
            task_ignore_result=True,
            task_publish_retry=False,
            worker_disable_prefetch=True,
            worker_enable_remote_control=False,
            worker_lost_wait=0.1,
            worker_pool_start_method="spawn",
            worker_prefetch_multiplier=1,
            worker_proc_alive_timeout=120,
        )
        return app

    def _stay_subscribed(self, worker: str) -> bool:
        """Keep the connection that `_disconnected` looks for. An ACL may forbid it."""
        if not self._may_subscribe:
            return False
        subscription = self._subscription
        try:
            if not subscription.subscribed:
                subscription.subscribe(_channel(worker))
                subscription.get_message(timeout=_TIMEOUT)
            subscription.get_message()  # which subscribes again if Redis had hung up
        except redis.RedisError as error:
            subscription.reset()
            self._may_subscribe = not isinstance(error, NoPermissionError)
            return False
        return True

    def _disconnected(self, workers: list[str]) -> list[str]:
        """A killed process's connections close. Those of a host that vanishes do not."""
        try:
            counts = self.redis.pubsub_numsub(*map(_channel, workers)) if workers else []
        except redis.ResponseError:  # not allowed, so their leases must lapse
            return []
        return [name for name, (_, count) in zip(workers, counts, strict=True) if not count]

    def _celery_address(self) -> dict[str, Any]:
        """Spell for Celery what redis-py read in the URL, so that both reach one database."""
        found = self._options
        login = ":".join(quote(found.get(key, ""), safe="") for key in ("username", "password"))
        if "path" in found:
            url = f"redis+socket://{login}@{self._place}?virtual_host={found.get('db', 0)}"
        else:
            url = f"redis://{login}@{self._place}/{found.get('db', 0)}"
        tls = {"ssl_cert_reqs": "required"} | {k: v for k, v in found.items() if k[:4] == "ssl_"}
        return {
            "broker_read_url": url,
            "broker_write_url": url,
            "broker_use_ssl": tls if self.url.startswith("rediss:") else None,
        }


def explain(error: BaseException) -> str:
    """The error's text, in plainer words if Redis is full."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, OutOfMemoryError):
        cause = cause.__cause__ or cause.__context__
    return _FULL if cause else str(error)


def queue_name(queue: str, worker: str | None = None) -> str:
    """As Celery knows the shared queue, or the one of a single worker."""
    return f"to:{worker}" if worker else queue


def _queue_key(queue: str, worker: str | None = None) -> str:
    return PREFIX + queue_name(queue, worker)


def _channel(worker: str) -> str:
    return f"{PREFIX}alive:{worker}"


def _decode_tasks(messages: list[str]) -> list[Task]:
    return [Task.parse(json.loads(message)["headers"]["id"]) for message in messages]


def _lease_key(worker: str) -> str:
    return f"{PREFIX}lease:{worker}"


def _stop_key(run: Run) -> str:
    return f"{PREFIX}stop:{run}"


def _decode_lease(text: str) -> Lease:
    fields = json.loads(text)
    return Lease(**{**fields, "tasks": tuple(map(Task.parse, fields["tasks"]))})
