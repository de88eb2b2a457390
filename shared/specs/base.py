"""What every kind's spec has. A field is a flag, a job-file key and a row of the manual."""

from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.fields import FieldInfo

from .hints import FormHints
from .reading import ReadOptions
from .sources import (
    Database,
    DataSource,
    Input,
    InputPath,
    JoinPath,
    Query,
    ResultOf,
    TableSet,
    locate,
)

__all__ = [
    "DataSource",
    "Input",
    "InputPath",
    "JoinOptions",
    "PeopleSpec",
    "ResultOf",
    "Spec",
    "TableSpec",
    "locate",
]


class Spec(BaseModel):
    """The options of one job. A subclass's docstring is the kind's `--help`."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
        hide_input_in_errors=True,  # DATA may hold a password
    )

    kind: ClassVar[str]
    # The module of its units, named by a string so that submitting imports no numerics.
    code: ClassVar[str]
    hints: ClassVar[FormHints] = FormHints(labels={"name": "Name of the job"})

    name: str | None = Field(
        None, description="A label that `status` shows, and that commands take in place of the id."
    )
    seed: int = Field(0, ge=0, description="Seed of every random choice.")
    priority: int = Field(
        0, description="Jobs of higher priority get workers first; equal ones share them."
    )
    deadline: float = Field(
        3600, gt=0, description="Seconds that one unit may run with no progress."
    )

    def inputs(self) -> dict[str, Input]:
        """The files to copy into the store on submission, by the name that units ask for."""
        return {}

    @classmethod
    def own_fields_first(cls) -> list[tuple[str, FieldInfo]]:
        """The fields as help and the manual list them: the kind's own, then the shared ones."""
        shared = ["join", *PeopleSpec.__annotations__, *ReadOptions.model_fields]
        shared += Spec.model_fields
        order = {name: place for place, name in enumerate(shared)}
        return sorted(cls.model_fields.items(), key=lambda item: order.get(item[0], -1))

    @staticmethod
    def shown_default(field: FieldInfo) -> str:
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        values = default if isinstance(default, list | tuple) else [default]
        texts = [str(each).lower() if isinstance(each, bool) else str(each) for each in values]
        return "" if default is None or default == {} else ", ".join(texts)


class TableSpec(Spec, ReadOptions):
    """A job that starts from the user's table."""

    hints = FormHints(
        labels={
            "data": "Main table",
            "join": "Further tables",
            "encoding": "Text encoding",
            "missing_values": "Words that mean no value",
            "categorical": "Read as labels",
            "multi_select": "Tick-all-that-apply columns",
            "per_file": "Options for one file",
        },
        columns="ignore_units partial_dates categorical multi_select",
    )

    data: DataSource = Field(
        description="The table: CSV or TSV (plain or gzipped), xlsx, xls, ods, Parquet, SPSS, "
        "Stata, or a zip of one; a folder of such snapshots; or a SQLAlchemy URL."
    )

    def inputs(self) -> dict[str, Input]:
        data, joins = self.data, self._joins()
        if isinstance(data, Database):
            return {"data": TableSet(Query(data, self.query or ""), joins)}
        return {"data": TableSet(data, joins) if joins or data.is_dir() else data}

    def _joins(self) -> tuple[Path, ...]:
        return ()

    @model_validator(mode="after")
    def _check_query(self) -> Self:
        if isinstance(self.data, Database) and not self.query:
            raise ValueError("a database needs --query, with the SELECT that gives the table")
        if self.query and not isinstance(self.data, Database):
            raise ValueError("--query needs DATA to be a URL, such as sqlite:///staff.db")
        return self


class JoinOptions(TableSpec):
    """A job whose table has an id, by which others can be joined to it."""

    join: list[JoinPath] = Field(
        [],
        description="A further table with the id column: exits, facts about each person, or dated "
        "rows, each of which counts from its date on. Repeat it for more.",
    )

    def _joins(self) -> tuple[Path, ...]:
        return tuple(self.join)

    @model_validator(mode="after")
    def _check_join(self) -> Self:
        # A kind with no such option, as predict is, has the id from its model.
        if self.join and getattr(self, "id", "") is None:
            raise ValueError("--join needs --id, the column that the tables share")
        if self.join and self.data is None:
            raise ValueError("--join needs a main table")
        return self


class PeopleSpec(JoinOptions):
    """A job that models people from the columns of a table."""

    hints = FormHints(
        labels={
            "id": "Person",
            "features": "Use only",
            "exclude": "Leave out",
            "include": "Bring back",
            "by": "Break down by",
            "protected": "Protected groups",
        },
        columns="id features exclude include by protected",
    )

    features: list[str] = Field([], description="Use only these columns; globs such as q_* work.")
    exclude: list[str] = Field([], description="Leave these columns out.")
    include: list[str] = Field([], description="Bring back columns that Muster left out.")
    by: list[str] = Field([], description="Break results down by these columns.")
    protected: list[str] = Field([], description="Audit by these columns, and never model them.")
