"""What a form needs to know of a spec, and its types cannot say."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class FormHints:
    """Those of a spec's bases hold as well. A kind with none still gets a form."""

    title: str = ""  # the job, as the question that it answers
    place: int = 100  # in the list of kinds, from 1
    # By heading, the options in plain sight, with their labels. All others are folded away.
    sections: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    guidance: Mapping[str, str] = field(default_factory=dict)  # a sentence under a heading
    help: Mapping[str, str] = field(default_factory=dict)  # where a description is about flags
    # Names of options, with spaces between. Those in neither list are typed.
    columns: str = ""  # each of whose values is a column
    marks: str = ""  # that take a column, or COLUMN=VALUE
