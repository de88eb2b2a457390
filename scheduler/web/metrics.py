"""The cluster's figures in Prometheus's format."""

from collections import Counter

from prometheus_client import CollectorRegistry, Gauge, disable_created_metrics, generate_latest
from prometheus_client import Counter as Total

from ...shared.work import GPU, State
from ..core.activity import Activity
from ..status import Overview


def exposition(overview: Overview, activity: Activity) -> bytes:
    disable_created_metrics()  # the counters are made anew for each request
    registry = CollectorRegistry()

    def gauge(name: str, text: str, label: str, values: dict[str, int]) -> None:
        metric = Gauge(f"muster_{name}", text, [label], registry=registry)
        for key, value in values.items():
            metric.labels(key).set(value)

    queues, workers = overview.queues, overview.workers
    states = Counter(job.state for job in overview.jobs)
    gauge("jobs", "Jobs in the store.", "state", {state: states[state] for state in State})
    backlog = {queue.name: queue.waiting + queue.running for queue in queues}
    # Counted even with no GPU worker, so that an autoscaler can start the first.
    backlog[GPU] = sum(job.gpu_units_left for job in overview.jobs)
    gauge("backlog_units", "Units waiting or running; scale workers on this.", "queue", backlog)
    running = {queue.name: queue.running for queue in queues}
    gauge("running_units", "Units that workers hold.", "queue", running)
    slots = {q.name: sum(each.slots for each in workers if q.name in each.queues) for q in queues}
    gauge("slots", "Units that the workers can run at once.", "queue", slots)
    memory = {worker.name: worker.memory_bytes for worker in workers}
    gauge("worker_memory_bytes", "Resident memory of a worker's processes.", "worker", memory)

    units = Total("muster_units", "Units that ended.", ["outcome"], registry=registry)
    for outcome, count in activity.outcomes.copy().items():
        units.labels(outcome).inc(count)
    lost = Total("muster_workers_lost", "Workers that ended unasked.", registry=registry)
    lost.inc(activity.workers_lost)
    Total("muster_cpu_seconds", "CPU time of units.", registry=registry).inc(activity.cpu_seconds)
    return generate_latest(registry)
