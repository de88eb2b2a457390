"""The options that a report's sentences name. Each reads as on the form, and links to a note."""

from markupsafe import Markup, escape

from ...shared.specs.base import Spec
from ...shared.specs.hints import hints_of
from ...shared.specs.mentions import labels_of, pieces, with_labels


class NamedOptions:
    """Notes each as the page is written, so the list is whole only at the page's end."""

    def __init__(self, spec: type[Spec]) -> None:
        self._spec = spec
        self._names: set[str] = set()

    def linked(self, sentence: str) -> Markup:
        found = list(pieces(sentence, self._spec))
        self._names.update(each.option for each in found if each.option)
        link = Markup('<a href="#option-{}">{}</a>')
        return Markup().join(
            link.format(each.option, each.text) if each.option else escape(each.text)
            for each in found
        )

    def notes(self) -> list[tuple[str, str, str]]:
        """Each one's name, its label and what it does."""
        labels, helps = labels_of(self._spec), hints_of(self._spec).help
        return [
            (name, labels[name], with_labels(helps.get(name, field.description or ""), self._spec))
            for name, field in self._spec.model_fields.items()
            if name in self._names
        ]
