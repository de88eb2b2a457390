"""Muster's messages and values, as a page shows them."""

from collections.abc import Callable

from markupsafe import Markup, escape

from ...shared.errors import UserError
from ...shared.specs import spec_class
from ...shared.specs.base import TableSpec
from ...shared.specs.mentions import pieces


def sentence(text: str) -> str:
    """Muster's messages are written to follow `muster: `."""
    first = text.partition(" ")[0]
    if first.isalpha():  # and so no file's name
        text = text[0].upper() + text[1:]
    return text if not text or text.endswith((".", "?")) else f"{text}."


def labelled(
    message: str, kind: str = "", lead: Callable[[str, str], Markup] | None = None
) -> Markup:
    """Each option by its label. `lead` takes the option and that text, and makes a link of it."""
    try:
        spec = spec_class(kind)
    except UserError:  # none is chosen yet, or it is not installed here
        spec = TableSpec
    return Markup().join(
        lead(each.option, each.text) if lead and each.option else escape(each.text)
        for each in pieces(message.encode(errors="replace").decode(), spec)
    )
