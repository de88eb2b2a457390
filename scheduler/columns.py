"""A table's columns before there is a job, for someone who has yet to choose its options."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..shared.errors import UserError
from ..shared.questions import asking
from ..shared.scratch import scratch_folder
from ..shared.specs.base import TableSpec
from ..shared.specs.reading import ReadOptions
from ..shared.specs.sources import TableSet
from ..shared.store.parts import pack_tables
from ..shared.table import Table, read_table


def read_alone(source: Path | TableSet, options: ReadOptions, label: str) -> Table:
    if isinstance(source, Path):
        return read_table(source, options)
    with scratch_folder() as folder:
        with (packed := folder / "packed").open("wb") as file:
            file.writelines(pack_tables(source))
        return read_table(packed, options, label=label)


def reading_of(options: Mapping[str, Any], folder: Path) -> dict[str, Any] | None:
    """How the table of these options reads, whatever is wrong with the others."""
    own = {name: options[name] for name in options.keys() & TableSpec.model_fields.keys()}
    reading = None
    with suppress(UserError, ValidationError, OSError), asking({}):
        spec = TableSpec.model_validate(own, context={"folder": folder})
        source = spec.inputs()["data"]
        assert isinstance(source, Path | TableSet)
        table = read_alone(source, spec, spec.data.name)
        reading = table.describe(table.names)
    return reading
