"""Small generated tables, and a way to prepare them without running a job."""

import numpy as np
import pandas as pd

from muster.shared.errors import UserError
from muster.shared.questions import asking
from muster.shared.specs.parsing import parse_spec
from muster.shared.specs.sources import TableSet
from muster.shared.store.parts import pack_tables
from muster.shared.table import table_from_frame
from muster.workers.histories import Layout, histories_of, read_export, read_histories, with_joins
from muster.workers.kinds.survival.example import workforce
from muster.workers.models.retention.fitting.preparation import prepare_study

PANEL = {"id": "employee", "period": "year"}
WITH_EXITS = {**PANEL, "event": "status=Left"}
DATES = {"start": "hired", "end": "gone"}
DURATIONS = {"duration": "months", "event": "exit"}


def with_exit_rows(size=300, years=8, seed=1):
    return workforce(size, years, seed=seed).drop(columns="true_hazard")


def panel(size=300, years=8, seed=1):
    rows = with_exit_rows(size, years, seed).query("status == 'Active'")
    return rows.drop(columns=["status", "exit_reason"]).reset_index(drop=True)


def careers(size=600, seed=0):
    """Hires over 20 years to the end of 2024. The monthly exit rate is 0.01 times exp(x)."""
    rng = np.random.default_rng(seed)
    x, watched = rng.normal(size=size).round(3), rng.uniform(0, 240, size)
    lasts = rng.exponential(100 * np.exp(-x))
    hired = pd.Timestamp("2024-12-31") - pd.to_timedelta((watched * 30.4375).round(), "D")
    months = np.minimum(lasts, watched)
    return pd.DataFrame(
        {
            "x": x,
            "team": rng.choice(["a", "b", "c"], size),
            "months": months.round(2),
            "exit": lasts < watched,
            "hired": hired,
            "gone": (hired + pd.to_timedelta((months * 30.4375).round(), "D")).where(
                lasts < watched
            ),
        }
    )


def dated(size=600, seed=0):
    return careers(size, seed).drop(columns=["months", "exit"])


def timed(size=600, seed=0):
    return careers(size, seed).drop(columns=["hired", "gone"])


def _open(frame, options):
    spec = parse_spec("survival", {"data": "data.csv", **options})
    return table_from_frame(frame, ids=[spec.id]), spec


def histories(frame, **options):
    table, spec = _open(frame, options)
    return read_histories(table, Layout.of(spec), settled=set())


def prepared(frame, **options):
    table, spec = _open(frame, options)
    return prepare_study(table, spec, lambda name: np.random.default_rng(len(name)))


def saved(frame, folder, name="data.csv"):
    frame.to_csv(folder / name, index=False)
    return folder / name


def stored(folder, data, joins=None, **options):
    """A spec, and its input as a store holds it. Frames become CSV files of these names."""
    if isinstance(data, pd.DataFrame):
        data = saved(data, folder)
    paths = [saved(frame, folder, name) for name, frame in (joins or {}).items()]
    spec = parse_spec("survival", {"data": data, "join": paths, **options})
    source = spec.inputs()["data"]
    if isinstance(source, TableSet):
        (folder / "input").write_bytes(b"".join(pack_tables(source)))
        source = folder / "input"
    return source, spec


def joined(folder, data, joins=None, **options):
    """The table and the histories of files, as a job reads them."""
    path, spec = stored(folder, data, joins, **options)
    table = read_export(path, spec)
    return with_joins(table, histories_of(table, spec))


def prepared_from(folder, data, joins=None, **options):
    path, spec = stored(folder, data, joins, **options)
    return prepare_study(read_export(path, spec), spec, lambda name: np.random.default_rng(1))


def questions_of(call, *arguments, **options):
    try:
        with asking(options):
            call(*arguments, **options)
    except UserError as error:
        assert error.questions, error
        return error.questions
    return []
