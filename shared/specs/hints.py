"""What a form needs to know of a spec, and its types cannot say."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class FormHints:
    """Those of a spec's bases hold as well. A kind with none still gets a form."""

    title: str = ""  # the job, as the question that it answers
    summary: str = ""  # what it gives, where the docstring's first line is for a statistician
    place: int = 100  # in the list of kinds, from 1
    # By heading, the options in plain sight, with their labels. All others are folded away.
    sections: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)  # of others, whose keys say too little
    guidance: Mapping[str, str] = field(default_factory=dict)  # a sentence under a heading
    help: Mapping[str, str] = field(default_factory=dict)  # where a description is about flags
    # Names of options, with spaces between. Those in neither list are typed.
    columns: str = ""  # each of whose values is a column
    marks: str = ""  # that take a column, or COLUMN=VALUE
    # Options that are sums of money once they are above this, and so never have three decimals.
    money: Mapping[str, float] = field(default_factory=dict)

    def label(self, option: str) -> str:
        for labels in (*self.sections.values(), self.labels):
            if labels.get(option):
                return labels[option]
        return option.replace("_", " ").capitalize()


def hints_of(model: type) -> FormHints:
    """With those of its bases. A class's section replaces its base's of the same heading."""
    found: list[FormHints] = [
        vars(each)["hints"] for each in reversed(model.__mro__) if "hints" in vars(each)
    ]
    return replace(
        vars(model).get("hints", FormHints()),
        sections={heading: labels for each in found for heading, labels in each.sections.items()},
        labels={name: text for each in found for name, text in each.labels.items()},
        guidance={heading: text for each in found for heading, text in each.guidance.items()},
        help={name: text for each in found for name, text in each.help.items()},
        columns=" ".join(each.columns for each in found),
        marks=" ".join(each.marks for each in found),
        money={name: above for each in found for name, above in each.money.items()},
    )
