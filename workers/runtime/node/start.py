"""Starting a worker in the foreground."""

import logging
import os
import secrets
import socket
import tempfile
import time
from contextlib import closing, nullcontext
from pathlib import Path
from typing import IO, Any

from celery import signals
from kombu.entity import Queue

from ....shared.broker import Broker, queue_name
from ....shared.errors import MusterError, UserError
from ....shared.gpu_trial import TRIAL_SECONDS, GpuVerdict, timed_out, trial_task, verdict_of
from ....shared.locks import try_lock
from ....shared.pool import ProcessPool
from ....shared.resources import in_gigabytes, usable_cores
from ....shared.settings import Settings
from ....shared.store import Store
from ....shared.work import GPU, GpuPath, Lease
from . import task
from .children import ChildPool
from .lease import LeaseKeeper
from .slots import Slots

logger = logging.getLogger("muster.worker")


def serve(settings: Settings, queue: str, concurrency: int | None) -> None:
    """Work until SIGTERM or Ctrl-C, then finish or checkpoint the running units and return."""
    if queue == GPU and (concurrency or 1) > 1:
        raise UserError("a gpu worker has one slot; start one worker for each device")
    device_lock = claim_gpu(settings) if queue == GPU else nullcontext()
    concurrency = 1 if queue == GPU else concurrency or usable_cores()
    broker, store = Broker(settings.broker or ""), Store(settings)
    broker.require_reachable()
    broker.require_same_cluster(store.identity())
    speedups = try_gpu(settings) if queue == GPU else {}
    name = f"{socket.gethostname()}-{secrets.token_hex(3)}"
    memory = settings.memory()
    offer = Lease(
        name,
        queue,
        concurrency,
        (),
        socket.gethostname(),
        os.getpid(),
        memory_limit=memory.limit,
        memory_id=memory.id,
        speedups=speedups,
    )

    try:
        scratch = tempfile.TemporaryDirectory(prefix="muster-worker-")
    except OSError as error:
        raise MusterError(f"cannot make a temporary folder; is the disk full? {error}") from None
    with device_lock, store.using_cache(), scratch as folder:
        slots = Slots(Path(folder))
        keeper = LeaseKeeper(offer, broker, store, slots)
        device = "cuda" if queue == GPU else "cpu"
        os.environ.update(
            settings.environment(), **{task.NAME: name, task.DEVICE: device, task.SLOTS: folder}
        )
        os.environ[task.GPU_PATHS] = ",".join(speedups)

        def on_ready(sender: Any, **_: Any) -> None:
            sender.timer.call_repeatedly(0.5, keeper.tick)
            # Celery itself looks for dead children only every 5 s.
            sender.timer.call_repeatedly(0.5, sender.pool.maintain_pool)
            keeper.tick()
            keeper.start()
            room = in_gigabytes(memory.limit)
            logger.info("%s serves %s with %d slot(s) and %s", name, queue, concurrency, room)

        signals.worker_ready.connect(on_ready)
        signals.worker_shutting_down.connect(lambda **_: slots.drain(), weak=False)
        signals.setup_logging.connect(lambda **_: None, weak=False)  # keep the command's own
        app = broker.celery()
        # Undeclared, so that no worker leaves a binding behind in Redis.
        queues = [Queue(each, no_declare=True) for each in (queue_name(queue, name), queue)]
        app.conf.update(imports=[task.__name__], task_queues=queues)
        app.set_default()
        worker = app.Worker(  # pyright: ignore[reportCallIssue]
            hostname=f"muster@{name}",
            queues=[each.name for each in queues],
            concurrency=concurrency,
            pool_cls=ChildPool,
            quiet=True,
            redirect_stdouts=False,
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
        )
        try:
            worker.start()
        finally:
            keeper.release()
        if keeper.refusal:
            raise keeper.refusal
        if worker.exitcode and not slots.is_draining():  # Celery counts Ctrl-C as a failure
            raise MusterError(f"the worker stopped with status {worker.exitcode}")


def claim_gpu(settings: Settings) -> IO[bytes]:
    """Show this worker one device that no other on the host has, while the lock stays open."""
    if not settings.uses_gpu:
        raise UserError("MUSTER_GPU is off; unset it, or start this worker with --queue cpu")
    import torch

    count = torch.cuda.device_count()
    if count == 0:
        raise UserError("a gpu worker needs a CUDA device, and torch finds none on this host")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    for device in visible.split(",")[:count] if visible else map(str, range(count)):
        if lock := try_lock(settings.folder("locks") / f"gpu-{socket.gethostname()}-{device}"):
            os.environ["CUDA_VISIBLE_DEVICES"] = device
            return lock
    raise UserError(f"each of this host's {count} GPU(s) has a worker already")


def try_gpu(settings: Settings) -> dict[str, float]:
    """The speed-up of each path whose trial the claimed device passes."""
    verdicts = [_verdict(settings, path) for path in GpuPath]
    if not any(verdict.has_passed for verdict in verdicts):
        raise UserError("\n".join(["this GPU passed no trial", *map(str, verdicts)]))
    for verdict in verdicts:
        logger.info("%s", verdict)
    return {verdict.path: verdict.speedup for verdict in verdicts if verdict.has_passed}


def _verdict(settings: Settings, path: GpuPath) -> GpuVerdict:
    """Each trial has a process of its own, since one CUDA error can spoil all that follows."""
    with closing(ProcessPool(settings, 0)) as pool:
        pool.size[GPU] = 1
        pool.send(trial_task(path), GPU)
        deadline = time.monotonic() + TRIAL_SECONDS
        while time.monotonic() < deadline:
            for report in pool.receive(1):
                return verdict_of(report, settings)
    return timed_out(path)
