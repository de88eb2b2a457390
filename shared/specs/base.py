"""What every kind's spec has. A field is a flag, a job-file key and a row of the manual."""

from pathlib import Path
from typing import ClassVar

from pydantic import BaseModel, ConfigDict, Field

from .reading import ReadOptions


class Spec(BaseModel):
    """The options of one job. A subclass's docstring is the kind's `--help`."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    kind: ClassVar[str]
    # Named by a string so that submitting and scheduling import no numerics.
    code: ClassVar[str]

    seed: int = Field(0, ge=0, description="Seed of every random choice.")
    priority: int = Field(
        0, description="Jobs of higher priority get workers first; equal ones share them."
    )
    deadline: float = Field(
        3600, gt=0, description="Seconds that one unit may run with no progress."
    )

    def inputs(self) -> dict[str, Path]:
        """The files to copy into the store on submission, by the name that units ask for."""
        return {}


class TableSpec(Spec, ReadOptions):
    """A job that starts from the user's table."""

    data: Path = Field(description="The table: CSV, TSV, their gzip forms, xlsx or Parquet.")

    def inputs(self) -> dict[str, Path]:
        return {"data": self.data}


class PeopleSpec(TableSpec):
    """A job that models people from the columns of a table."""

    features: list[str] = Field([], description="Use only these columns; globs such as q_* work.")
    exclude: list[str] = Field([], description="Leave these columns out.")
    include: list[str] = Field([], description="Bring back columns that Muster left out.")
    by: list[str] = Field([], description="Break results down by these columns.")
    protected: list[str] = Field([], description="Audit by these columns, and never model them.")
