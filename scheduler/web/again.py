"""A draft from a stored job, so that it can be run again with changes."""

import shutil
import tempfile
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from ...shared.errors import DamagedObject, UserError
from ...shared.specs.parsing import parse_spec
from ...shared.specs.sources import ResultOf, TableSet
from ...shared.store import StoredJob
from ...shared.store.job import AWAITED
from ...shared.store.parts import MARK, Form, unpack_tables
from ..status import file_name
from .controls import form_of
from .drafts import MODEL_SUFFIX, Draft, safe_name
from .filled import with_files_renamed


def plain_options(stored: StoredJob, submitted: float) -> dict[str, Any]:
    """As the user gave them, but with no folder or database of this or any other host."""
    options = dict(stored.record.options)
    if options.get("today") == date.fromtimestamp(submitted).isoformat():
        del options["today"]  # submission added it
    options.pop("query", None)
    return with_files_renamed(options, form_of(stored.record.kind).controls, file_name)


def fill_from(draft: Draft, stored: StoredJob, submitted: float) -> None:
    """Copy the job's files and options. Nothing is read from the paths that it came from."""
    kind, given = stored.record.kind, stored.record.options
    controls, names = form_of(kind).controls, _Names()
    # Confined, under names that differ, the spec says which of its inputs is which file.
    options = with_files_renamed(given, controls, names.of)
    options = {name: options[name] for name in plain_options(stored, submitted)}
    sources = {}
    with suppress(UserError):
        sources = parse_spec(kind, options, folder=draft.folder, is_confined=True).inputs()
    for name, digest in stored.record.input_hashes.items():
        source = sources.get(name)
        if isinstance(source, TableSet):
            paths = [source.data, *source.joins]
            targets = [each.name for each in paths if isinstance(each, Path)]
        elif isinstance(source, Path):
            targets = [source.name]
        elif isinstance(options.get(name), str) and digest != AWAITED:
            if isinstance(source, ResultOf):  # a model, whose job may be gone by now
                options[name] = f"{Path(options[name]).stem}{MODEL_SUFFIX}"
            targets = [options[name]]
        else:
            continue
        try:
            _copy(stored.input(name), targets, draft)
        except (FileNotFoundError, DamagedObject):
            missing = ", ".join(targets)
            draft.remarks.append(f"The job no longer has {missing}. Drop it here again.")
    draft.options[kind] = options


class _Names:
    """Two files of one name, from different folders, must not become one."""

    def __init__(self) -> None:
        self._given: dict[str, str] = {}

    def of(self, path: str) -> str:
        if path not in self._given:
            name = safe_name(file_name(path))
            while name.casefold() in map(str.casefold, self._given.values()):
                name = f"other {name}"
            self._given[path] = name
        return self._given[path]


def _copy(path: Path, targets: list[str], draft: Draft) -> None:
    with path.open("rb") as file:
        is_packed = file.read(len(MARK)) == MARK
    if not is_packed:
        shutil.copyfile(path, draft.place(targets[0]))
        return
    with tempfile.TemporaryDirectory(dir=draft.root) as folder:
        for target, table in zip(targets, unpack_tables(path, Path(folder)), strict=False):
            if table.form is Form.QUERY:
                draft.remarks.append("The job read a database, which a page cannot. Drop a file.")
                continue
            for name, copy in table.files.items():
                shutil.move(
                    copy, draft.place(target if table.form is Form.FILE else f"{target}/{name}")
                )
