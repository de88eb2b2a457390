"""Writes each kind's option table into the manual, from its spec. `make docs` runs this.

A table stands between the lines `<!-- options: KIND -->` and `<!-- end -->`. The names
`every job` and `reading` stand for the options that several kinds share.
"""

import re
from pathlib import Path

from muster.shared.specs import spec_class
from muster.shared.specs.base import Spec, TableSpec
from muster.shared.specs.reading import ReadOptions

_MARKED = re.compile(r"(<!-- options: ([\w ]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def option_table(name: str) -> str:
    shared = {"every job": Spec.model_fields, "reading": ReadOptions.model_fields}
    if name in shared:
        fields = shared[name].items()
    else:
        general = set(TableSpec.model_fields) - {"data"}
        fields = [item for item in spec_class(name).own_fields_first() if item[0] not in general]
    lines = ["| Option | Default | Meaning |", "| --- | --- | --- |"]
    for key, field in fields:
        default = "required" if field.is_required() else Spec.shown_default(field)
        meaning = (field.description or "").replace("|", r"\|").replace("*", r"\*")
        lines.append(f"| `{key}` | {default} | {meaning} |")
    return "\n".join(lines) + "\n"


def with_tables(page: str) -> str:
    return _MARKED.sub(lambda found: found[1] + option_table(found[2]) + found[3], page)


if __name__ == "__main__":
    for path in Path(__file__).parent.glob("*.md"):
        path.write_text(with_tables(path.read_text()))
