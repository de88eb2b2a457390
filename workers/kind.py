"""What a kind of job is made of.

A kind's `job.py` has three functions, each of which takes the `JobContext`:

    prepare(job) -> Prepared          read and check the data; raise UserError for what is wrong
    stages(job) -> Iterator[Stage]    yield the stages in order
    finish(job) -> Results            make the tables and the report

`stages` is replayed from its top to plan each stage, so after a `yield` it can read that stage's
results to decide the next. It must be quick and repeatable: heavy work belongs in units.

A kind with several kernels to compile may also have

    warm_ups(spec) -> list[Callable[[], object]]

Each of these calls one family of the job's kernels on a tiny input of the real types, the slowest
to compile first. Processes that would otherwise wait run them, so that the families compile side by
side. That may be in the middle of a unit, so they must change nothing that a unit uses.

A kind whose tables may be long, as a row for each person is, may have

    table_cells(job) -> int           about how many cells the tables of `finish` will have

With many, `finish` runs in a stage called `results`, and the units of `tables` share the writing.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from ..shared.specs.base import Spec
from ..shared.work import GpuPath

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from matplotlib.figure import Figure

SpecT = TypeVar("SpecT", bound=Spec, covariant=True)
T = TypeVar("T")


class JobContext(Protocol[SpecT]):
    """A unit's view of its job: the spec, the input, earlier results and its own checkpoints."""

    device: str  # "cuda" on a GPU worker, else "cpu"

    @property
    def spec(self) -> SpecT: ...

    def input(self, name: str = "data") -> Path:
        """A local copy of one of the spec's inputs."""
        ...

    def prepared_as(self, kind: type[T]) -> T:
        """The `data` that `prepare` returned.

        If the type has `is_shared: ClassVar = True`, a process decodes it once for all its units,
        which must then change nothing in it.
        """
        ...

    def results_of(self, function: Callable[..., T], **arguments: Any) -> Iterator[T]:
        """What earlier units of this function returned, in order, as the type that it declares.

        Only units that were given these arguments count.
        """
        ...

    def result_of(self, function: Callable[..., T], **arguments: Any) -> T:
        """The first of `results_of`."""
        ...

    # The same by stage and place, as plain bundles, for units that declare no types.
    @property
    def prepared(self) -> Any: ...

    def result(self, stage: str, index: int = 0) -> Any: ...

    def results(self, stage: str) -> Iterator[Any]: ...

    def rng(self, *identity: str | int | float) -> "np.random.Generator":
        """The random stream of this seed and identity, as in `job.rng("permutation", 17)`."""
        ...

    def log(self, message: str) -> None:
        """Add a line to `muster logs`."""

    def advance(self) -> None:
        """Say that a long unit is not stuck, which puts off its deadline. Cheap to call."""

    @property
    def checkpoint_is_due(self) -> bool:
        """Whether a long unit should checkpoint now: every few seconds, and when draining."""
        ...

    def checkpoint(self, state: Any) -> None:
        """Save a bundle from which this unit can go on to the very same result."""

    def last_checkpoint(self) -> Any | None: ...


@dataclass(frozen=True)
class Unit:
    """A call of `function(job, **arguments)`, whose return value is stored as a bundle.

    The function stands at the top level of its module, and depends only on the spec, the input and
    earlier results. With `gpu`, the unit may go to a GPU that has passed the trial of that path,
    which is the same for all of a stage. `True` stands for `GpuPath.OTHER`.
    """

    function: Callable[..., Any]
    arguments: dict[str, Any] = field(default_factory=dict)  # JSON, and small
    gpu: bool | GpuPath = False
    memory: int = 0  # bytes at its peak, beyond what any unit's process takes; 0 for little
    for_report: bool = False  # only `finish` needs it, so an estimator's fit leaves it out
    needs_process: bool = False  # it cannot run on a thread beside others


@dataclass(frozen=True)
class Stage:
    name: str  # unique in its job; users see it beside the progress bar
    units: Sequence[Unit]


@dataclass(frozen=True)
class Prepared:
    data: Any  # a bundle, for later units
    work: str  # how much work the job is, in a sentence for `--dry-run`
    reading: dict[str, Any] | None = None  # `Table.describe()`
    left_out: dict[str, str] = field(default_factory=dict)  # from column name to reason
    notes: list[str] = field(default_factory=list)  # what was decided or dropped, in sentences


@dataclass(frozen=True)
class Chart:
    """A `LineChart` or a `RowChart`, from `workers/report`."""

    caption: str


@dataclass(frozen=True)
class Plot:
    """A matplotlib picture, for what no `Chart` can show. It is slow, and scrolls on a phone.

    `draw` gets an empty, styled figure as wide as the page, and calls `figure.subplots()`.
    """

    draw: Callable[["Figure"], None]
    caption: str
    height: float = 3.0  # inches; the width is 8


@dataclass(frozen=True)
class Grid:
    """A short table for people. `formats` maps a column to a format such as `.1%`."""

    frame: "pd.DataFrame"
    caption: str = ""
    formats: dict[str, str] = field(default_factory=dict)
    title: str = ""  # above the headings, and on each printed page
    paths: Sequence[Sequence[str]] = ()  # in a tree, what each row lies under, from the top down
    shades: "np.ndarray | None" = None  # for each cell, from -1 (orange) to 1 (blue)


Block = str | Chart | Plot | Grid  # a string is a paragraph


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    title: str
    answer: list[str]  # a few plain sentences, for a manager
    trust: list[str]  # how far to trust the answer, as plainly
    sections: Sequence[Section] = ()
    statistics: Sequence[str] = ()  # the rest of the answer, for a statistician
    unused_options: Sequence[str] = ()  # those that do not bear on this job, and are not listed
    method: Sequence[str] = ()  # the grounds for that trust, for a statistician

    @property
    def headline(self) -> list[str]:
        """What the terminal shows."""
        return [*self.answer, *self.statistics]


@dataclass(frozen=True)
class Results:
    tables: dict[str, "pd.DataFrame"]  # `subsets` becomes subsets.csv
    report: Report
    figures: dict[str, Any] = field(default_factory=dict)  # top-level keys of summary.json
    model: bytes | None = None  # model.safetensors, for `predict`


@dataclass(frozen=True)
class FitResults:
    """What an estimator takes in place of `Results`, from its kind's `fit_results(job)`."""

    tables: dict[str, "pd.DataFrame"]
    figures: dict[str, Any]
    model: bytes | None


class Kind(Protocol):
    def prepare(self, job: JobContext[Any]) -> Prepared: ...
    def stages(self, job: JobContext[Any]) -> Iterator[Stage]: ...
    def finish(self, job: JobContext[Any]) -> Results: ...
