"""Starting a worker in the foreground."""

import logging
import os
import secrets
import socket
import tempfile
from pathlib import Path
from typing import Any

from celery import signals

from ...shared.broker import Broker
from ...shared.errors import MusterError, UserError
from ...shared.settings import Settings, usable_cores
from ...shared.store import Store
from ...shared.work import GPU
from . import task
from .lease import LeaseKeeper
from .slots import Slots

logger = logging.getLogger("muster.worker")


def serve(settings: Settings, queue: str, concurrency: int | None) -> None:
    """Work until SIGTERM or Ctrl-C, then finish or checkpoint the running units and return."""
    if queue == GPU:
        _claim_gpu(concurrency)
    concurrency = 1 if queue == GPU else concurrency or usable_cores()
    broker, store = Broker(settings.broker or ""), Store(settings)
    broker.require_reachable()
    broker.require_same_cluster(store.identity())
    name = f"{socket.gethostname()}-{secrets.token_hex(3)}"

    with tempfile.TemporaryDirectory(prefix="muster-worker-") as folder:
        slots = Slots(Path(folder))
        keeper = LeaseKeeper(name, queue, concurrency, broker, store, slots)
        device = "cuda" if queue == GPU else "cpu"
        os.environ.update(
            settings.environment(), **{task.NAME: name, task.DEVICE: device, task.SLOTS: folder}
        )

        def on_ready(sender: Any, **_: Any) -> None:
            sender.timer.call_repeatedly(0.5, keeper.tick)
            keeper.tick()
            keeper.start()
            logger.info("%s serves %s with %d slot(s)", name, queue, concurrency)

        signals.worker_ready.connect(on_ready)
        signals.worker_shutting_down.connect(lambda **_: slots.drain(), weak=False)
        signals.setup_logging.connect(lambda **_: None, weak=False)  # keep the command's own
        app = broker.celery()
        app.conf.update(imports=[task.__name__])
        app.set_default()
        worker = app.Worker(  # pyright: ignore[reportCallIssue]
            hostname=f"muster@{name}",
            queues=[queue],
            concurrency=concurrency,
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
            store.trim_cache(keep=())
    if keeper.refusal:
        raise keeper.refusal
    if worker.exitcode:
        raise MusterError(f"the worker stopped with status {worker.exitcode}")


def _claim_gpu(concurrency: int | None) -> None:
    import torch

    if (concurrency or 1) > 1:
        raise UserError("a gpu worker has one slot; start one worker for each device")
    devices = torch.cuda.device_count()
    if devices == 0:
        raise UserError("a gpu worker needs a CUDA device, and torch finds none on this host")
    if devices > 1:
        raise UserError(f"this host shows {devices} GPUs; choose one with CUDA_VISIBLE_DEVICES")
