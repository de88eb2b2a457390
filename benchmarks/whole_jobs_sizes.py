"""For `whole_jobs`: a small and a large job of each kind, in each way to run one."""

import statistics
import tempfile
import tomllib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from muster.workers.kinds.contribution import example as contribution
from muster.workers.kinds.plan import example as plan
from muster.workers.kinds.survival import example as survival
from muster.workers.kinds.transmission import example as transmission
from muster.workers.report.wording import counted
from tests.harness import Muster

from .measure import Timed, timed

Case = tuple[str, str, pd.DataFrame | None, dict[str, Any]]


def options_of(example: Any) -> dict[str, Any]:
    return {k: v for k, v in tomllib.loads(example.JOB).items() if k not in ("kind", "data")}


def cases() -> Iterator[Case]:
    for replications in (1, 300):
        yield (
            "simulation",
            counted(replications, "replication"),
            None,
            {"replications": replications},
        )
    for rows, items in ((300, 12), (2084, 160)):
        frame = transmission.applications(rows, items, pairs=1, triples=1, seed=11).frame
        yield "transmission", f"{rows:,} × {items}", frame, {"target": "tenure"}
    for staff in (60, 20_000):
        frame = survival.workforce(staff, 9, seed=11).drop(columns="true_hazard")
        yield "survival", f"{len(frame):,} rows", frame, options_of(survival)
    for copies in (1, 20):
        firm = plan.data()
        frame = pd.concat(firm.assign(employee=firm["employee"] + f"-{n}") for n in range(copies))
        options = options_of(plan)
        options["scenarios"]["grow"]["target"] *= copies
        yield "plan", f"{len(frame):,} rows", frame.reset_index(drop=True), options
    for months in (36, 3600):
        frame = contribution.data(months).assign(month=range(months))
        yield "contribution", f"{months:,} periods", frame, options_of(contribution)


def job_file(folder: Path, kind: str, frame: pd.DataFrame | None, options: dict[str, Any]) -> Path:
    def toml(value: Any) -> str:
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key!r} = {toml(item)}" for key, item in value.items()) + "}"
        return str(value).lower() if isinstance(value, bool) else repr(value)

    if frame is not None:
        frame.to_csv(folder / "data.csv", index=False)
        options = {**options, "data": "data.csv"}
    lines = [f"{key} = {toml(value)}" for key, value in {"kind": kind, **options}.items()]
    (folder / "job.toml").write_text("\n".join(lines))
    return folder / "job.toml"


def tables(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}


def time_case(local: Muster, cluster: Muster, case: Case, *, warm_up: bool) -> list[Timed]:
    kind, _, frame, options = case
    job = job_file(local.folder, kind, frame, options)
    for each in (local, cluster) if warm_up else ():  # compiles, and loads the workers' code
        each("run", job, "--out", kind)
    seconds = [timed(lambda m=m: m("run", job, "--out", kind)) for m in (local, cluster)]
    assert tables(local.folder / kind) == tables(cluster.folder / kind) != {}
    client = local.client()
    return [
        *seconds,
        timed(lambda: dict(client.submit(kind, frame, **options).wait(progress=False).results())),
    ]


def print_tables(kinds: Collection[str]) -> None:
    with (
        tempfile.TemporaryDirectory() as first,
        tempfile.TemporaryDirectory() as second,
        Muster(first) as local,
        Muster(second) as cluster,
    ):
        cluster("up", "--workers", 2)
        print("\n| Job | Size | `run`, no cluster (CPU) | `run`, two workers | Python client |")
        print("| --- | --- | --- | --- | --- |")
        seen: set[str] = set()
        for case in [case for case in cases() if case[0] in kinds]:
            spent = time_case(local, cluster, case, warm_up=case[0] not in seen)
            seen.add(case[0])
            alone, *others = (f"{each.seconds:.1f} s" for each in spent)
            cells = [*case[:2], f"{alone} ({spent[0].cpu_seconds:.1f})", *others]
            print("|", " | ".join(cells), "|", flush=True)
        print("\n| Command | Median of 9 |\n| --- | --- |")
        cluster("scale", 0)
        job = local.folder / "job.toml"
        for command in (["--help"], ["status"], ["submit", job]):
            runs = [timed(lambda c=command: cluster(*c)).seconds for _ in range(9)]
            median = statistics.median(runs)
            print(f"| `muster {command[0]}` | {median:.2f} s |")
