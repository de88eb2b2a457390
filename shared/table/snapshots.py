"""A folder's files as one table: which to use, and which of their columns are the same."""

import filecmp
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise
from pathlib import Path

import numpy as np

from ..errors import Question, UserError
from ..questions import ask
from ..specs.reading import ReadOptions
from ..store.parts import StoredTable
from . import limits
from .cells import Cells, RawTable, TextCells, Wanted
from .file_dates import FileDate, date_files
from .ids import loose_id
from .labels import NameIndex, first_few, fold
from .numbering import StackedRowNumbers
from .per_file import PerFile, asking_about, file_answer
from .rewriting import rewrite_files
from .roster_checks import agreement, cut_short, shares_people
from .stacking import stack_cells

FILE_DATE = "file_date"
_PUNCTUATION = re.compile(r"[\s_./()-]+(?!\d)|(?<!\d)[\s_./()-]+")  # but for that in Q1.1
_SAME_COLUMN = 0.7  # Cohen's kappa, between the same people's values under two names
_SAME_IDS = 0.5  # of a column's values are the ids of the file beside it
_SHOWN = 5

ColumnKey = tuple[str, int]  # a name less its spelling, and how many before it have that
ReadFile = Callable[[Path, ReadOptions, Wanted], RawTable]


@dataclass(eq=False)
class Snapshot:
    name: str
    path: Path
    date: FileDate | None
    raw: RawTable
    places: dict[ColumnKey, int]  # of its columns
    people: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # -1 for no id

    def __len__(self) -> int:
        return len(self.raw.columns[0])

    def cells(self, key: ColumnKey) -> Cells | None:
        return self.raw.columns[self.places[key]] if key in self.places else None


def read_folder(
    stored: StoredTable, options: ReadOptions, wanted: Wanted, read: ReadFile
) -> RawTable:
    per_file, notes = PerFile(options), []
    files = _read_files(stored, options, wanted, read)
    files = _without_copies(files, notes)
    rewrite_files([(file.name, file.raw) for file in files], options, wanted)
    id_key = _find_id(files, wanted.id, notes) if wanted.id else None
    if id_key:
        _code_people(files, id_key)
    files = _one_version_a_date(files, per_file, has_ids=bool(id_key))
    if id_key and files[0].date:
        files = _without_cut(files, per_file) if wanted.are_rosters else files
        _merge_renamed(files, notes)
    if unused := [name for name in stored.files if per_file.get(name, "use") == "no"]:
        notes.append(f"Left out as asked: {first_few(unused, _SHOWN)}.")
    if stored.skipped:
        notes.append(f"Passed over, as no tables: {first_few(stored.skipped, _SHOWN)}.")
    return _stack(files, wanted, id_key, notes)


def stack_parts(
    parts: list[tuple[str, RawTable]], options: ReadOptions, wanted: Wanted
) -> RawTable:
    """Tables of different people, as an undated folder's would be."""
    files = [Snapshot(name, Path(name), None, raw, _keyed(raw.names)) for name, raw in parts]
    rewrite_files(parts, options, wanted)
    notes: list[str] = []
    return _stack(files, wanted, _find_id(files, wanted.id, notes) if wanted.id else None, notes)


def _read_files(
    stored: StoredTable, options: ReadOptions, wanted: Wanted, read: ReadFile
) -> list[Snapshot]:
    """In order of date."""
    per_file = PerFile(options)
    names = [name for name in stored.files if per_file.get(name, "use") != "no"]
    dates = date_files(names, options)
    if not dates and FILE_DATE in wanted.named:
        raise UserError(
            "no file's name has a date; name each like staff-2024-03.csv, or give it a date "
            "with --per-file FILE:date=2024-03"
        )
    if dates and (undated := [name for name in names if name not in dates]):
        text = (
            f"The name of {first_few(undated, _SHOWN)} has no date, as the other files' have. A "
            f"snapshot can be given one, as in --per-file '{undated[0]}:date=2024-03-31'. "
            "If not, should it be left out?"
        )
        ask(Question(FILE_DATE, text, [file_answer("Yes", dict.fromkeys(undated, "no"), "use")]))
        names = sorted(dates)
    files, rows = [], 0
    for name in sorted(names, key=lambda name: dates[name].day if dates else 0):
        own = per_file.applied_to(options, name)
        try:
            with asking_about(name):
                raw = read(stored.files[name], own, wanted)
            if not raw.columns or not len(raw.columns[0]):
                raise UserError("it has no rows")
        except UserError as error:
            if error.questions:
                raise
            text = (
                f"Muster cannot read {name}: {error}. An option for this file alone is written "
                f"--per-file '{name}:OPTION=VALUE'. Unless you mend it, should it be left out?"
            )
            ask(Question(name, text, [file_answer("Yes", {name: "no"}, "use")]))
            continue
        rows += len(raw.columns[0])
        limits.check_shape(rows, len(raw.columns))
        files.append(Snapshot(name, stored.files[name], dates.get(name), raw, _keyed(raw.names)))
    if not files:
        raise UserError("none of its files is left to read")
    return files


def _keyed(names: list[str]) -> dict[ColumnKey, int]:
    seen: Counter[str] = Counter()
    places = {}
    for place, name in enumerate(names):
        bare = bare_name(name)
        places[bare, seen[bare]] = place
        seen[bare] += 1
    # Names such as `a.b` and `ab` in one file are told apart by their spelling, in any order.
    return {
        (fold(names[place]), 0) if _is_spelt_apart(names, place, seen[key[0]]) else key: place
        for key, place in places.items()
    }


def _is_spelt_apart(names: list[str], place: int, namesakes: int) -> bool:
    return namesakes > 1 and list(map(fold, names)).count(fold(names[place])) == 1


def bare_name(name: str) -> str:
    return _PUNCTUATION.sub("", fold(name))


def _without_copies(files: list[Snapshot], notes: list[str]) -> list[Snapshot]:
    kept: list[Snapshot] = []
    for _, alike in groupby(files, lambda file: file.date):
        first = len(kept)
        for file in alike:
            if twins := [each for each in kept[first:] if filecmp.cmp(each.path, file.path, False)]:
                notes.append(f"{file.name} is a copy of {twins[0].name}, and counts once.")
            else:
                kept.append(file)
    return kept


def _find_id(files: list[Snapshot], name: str, notes: list[str]) -> ColumnKey | None:
    """A file that calls it something else is known by its values."""
    key = (bare_name(name), 0)
    having = [place for place, file in enumerate(files) if key in file.places]
    if not having:
        return None
    lacking = [place for place in range(len(files)) if place not in having]
    for place in sorted(lacking, key=lambda place: min(abs(place - each) for each in having)):
        file, nearest = files[place], files[min(having, key=lambda each: abs(each - place))]
        known = _loose_texts(nearest, key)
        found = []
        for other in file.places.keys() - nearest.places.keys():
            own = _loose_texts(file, other)
            if len(own & known) > _SAME_IDS * max(len(own), len(known) / 2):
                found.append(other)
        if len(found) != 1:
            raise UserError(
                f"{file.name} has no column {name!r}; rename the one that has its ids, or leave "
                f"the file out with --per-file '{file.name}:use=no'"
            )
        note = f"Took {file.raw.names[file.places[found[0]]]!r} for {name!r}, as it has the ids."
        if note not in notes:
            notes.append(note)
        file.places[key] = file.places.pop(found[0])
        having.append(place)
    return key


def _loose_texts(file: Snapshot, key: ColumnKey) -> set[str]:
    return set(map(loose_id, file.raw.columns[file.places[key]].as_text().texts)) - {""}


def _code_people(files: list[Snapshot], key: ColumnKey) -> None:
    sizes = [len(file) for file in files]
    ids = stack_cells([file.cells(key) for file in files], sizes, is_id=True).as_text()
    codes = np.where(ids.blank(), -1, ids.codes.astype(np.int32))
    for file, people in zip(files, np.split(codes, np.cumsum(sizes)[:-1]), strict=True):
        file.people = people


def _one_version_a_date(
    files: list[Snapshot], per_file: PerFile, *, has_ids: bool
) -> list[Snapshot]:
    """Files of one date with different people are its parts, such as sites."""
    if not files[0].date:
        return files
    kept = []
    for date, group in groupby(files, lambda file: file.date):
        alike = list(group)
        are_parts = has_ids and not shares_people([file.people for file in alike])
        if len(alike) == 1 or are_parts or all(per_file.get(each.name, "use") for each in alike):
            kept += alike
            continue
        names = [file.name for file in alike]
        answers = [
            file_answer(f"Only {name}", {each: "no" for each in names if each != name}, "use")
            for name in names
        ]
        answers.append(file_answer("All, as parts of one snapshot", {"*": "yes"}, "use"))
        text = f"{first_few(names, _SHOWN)} are all of {date and date.label}. Which should be used?"
        ask(Question(FILE_DATE, text, answers))
        kept.append(alike[-1])
    return kept


def _by_date(files: list[Snapshot]) -> list[list[Snapshot]]:
    return [list(group) for _, group in groupby(files, lambda file: file.date)]


def _without_cut(files: list[Snapshot], per_file: PerFile) -> list[Snapshot]:
    groups = _by_date(files)
    rosters = [np.concatenate([file.people for file in group]) for group in groups]
    for place, count in cut_short(rosters).items():
        names, before = [file.name for file in groups[place]], groups[place - 1][-1].name
        if per_file.get(names[0], "use"):
            continue
        text = (
            f"{first_few(names, _SHOWN)} lacks {count:,} people whose rows follow one another in "
            f"the snapshot before, {before}. An export that was cut short would look so. "
            "Did they leave?"
        )
        answers = [
            file_answer("No, it is incomplete; leave it out", dict.fromkeys(names, "no"), "use"),
            file_answer("Yes, they did leave", dict.fromkeys(names, "yes"), "use"),
        ]
        ask(Question(names[0], text, answers))
        files = [file for file in files if file.name not in names]
    return files


def _merge_renamed(files: list[Snapshot], notes: list[str]) -> None:
    """One column stops where another starts, and the same people have the same values in both."""
    groups = _by_date(files)
    for earlier, later in pairwise(groups):
        before, after = earlier[-1], later[-1]
        _, old_rows, new_rows = np.intersect1d(before.people, after.people, return_indices=True)
        scores = []
        for old in before.places.keys() - after.places.keys():
            for new in after.places.keys() - before.places.keys():
                if not any(old in file.places and new in file.places for file in files):
                    parts = [before.cells(old), after.cells(new)]
                    both = stack_cells(parts, [len(before), len(after)], is_id=False)
                    scores.append((agreement(both, old_rows, len(before) + new_rows), old, new))
        for score, old, new in sorted(scores, reverse=True):
            if score >= _SAME_COLUMN and old in before.places and new not in before.places:
                names = before.raw.names[before.places[old]], after.raw.names[after.places[new]]
                notes.append(
                    "Took {!r} and {!r} for one column, as their values agree.".format(*names)
                )
                for file in files:
                    if old in file.places:
                        file.places[new] = file.places.pop(old)


def _stack(
    files: list[Snapshot], wanted: Wanted, id_key: ColumnKey | None, notes: list[str]
) -> RawTable:
    """Columns have the latest file's order, and its names unless the job uses an older one."""
    spellings: dict[ColumnKey, list[str]] = {}
    for file in reversed(files):
        for key, place in sorted(file.places.items(), key=lambda item: item[1]):
            spellings.setdefault(key, []).append(file.raw.names[place])
    asked = NameIndex([name.partition("=")[0] for name in wanted.named])
    names = {key: next(filter(asked.find, each), each[0]) for key, each in spellings.items()}
    sizes = [len(file) for file in files]
    limits.check_shape(sum(sizes), len(names))
    raw = RawTable(list(names.values()), [], day_shift=files[-1].raw.day_shift)
    for key in names:
        raw.columns.append(stack_cells([f.cells(key) for f in files], sizes, is_id=key == id_key))
    numbers = [(file.name, file.raw.row_numbers) for file in files]
    raw.row_numbers = StackedRowNumbers(files=numbers, starts=[0, *accumulate(sizes)])
    raw.notes.append(f"Stacked {len(files):,} files." if files[1:] else f"Read {files[0].name}.")
    if labels := [file.date.label for file in files if file.date]:
        if (bare_name(FILE_DATE), 0) in names:
            raw.names[list(names).index((bare_name(FILE_DATE), 0))] = f"{FILE_DATE} (as written)"
        raw.names.append(FILE_DATE)
        raw.columns.append(
            TextCells(np.repeat(np.arange(len(files), dtype=np.uint16), sizes), labels)
        )
        raw.notes.append(f"Their names give {FILE_DATE!r}, from {labels[0]} to {labels[-1]}.")
    if partial := [repr(names[key]) for key, each in spellings.items() if len(each) < len(files)]:
        raw.notes.append(f"Blank for the files that lack them: {first_few(partial, 2 * _SHOWN)}.")
    by_note: dict[str, list[str]] = {}
    for file in files:
        for note in file.raw.notes:
            by_note.setdefault(note, []).append(file.name)
    raw.notes += [*notes, *(f"{first_few(each, 3)}: {note}" for note, each in by_note.items())]
    return raw
