"""All that is wrong with a form, before any file is read."""

from collections.abc import Mapping
from typing import Any

from ...shared.errors import UserError
from ...shared.specs import spec_class
from ...shared.specs.faults import OptionFaults
from ...shared.specs.mentions import pieces
from ...shared.specs.parsing import parse_spec
from .amounts import Read, with_amounts
from .controls import Holds, form_of
from .drafts import Draft
from .filled import misnamed


def checked_options(draft: Draft, kind: str, read: Read) -> dict[str, Any]:
    """With typed amounts as numbers. A refusal has the fault of every option."""
    form, options, faults = form_of(kind), {}, {}
    for name, value in draft.options.get(kind, {}).items():
        if (control := form.controls.get(name)) is None:
            raise UserError(f"{kind} has no option {name!r}")
        try:
            options[name] = with_amounts(value, control, read)
        except UserError as error:
            faults[name] = f"`{name}` {error}"
            continue
        is_file = control.holds is Holds.FILE_OR_NUMBER and isinstance(options[name], str)
        if is_file and value not in draft.names():
            faults[name] = f"`{name}` cannot be {value!r}: it must be a number or a dropped file"
        elif fault := misnamed(control, value):
            faults[name] = fault
    # Options are checked against each other only once each is sound, so faulty ones stand aside.
    while found := _further_faults(draft, kind, options, faults):
        faults |= found
    if faults:
        raise OptionFaults(next(iter(faults.values())), faults)
    return options


def _further_faults(
    draft: Draft, kind: str, options: Mapping[str, Any], known: Mapping[str, str]
) -> dict[str, str]:
    """Not those that name an option which is faulty already, and so was left out."""
    sound = {name: value for name, value in options.items() if name not in known}
    try:
        parse_spec(kind, sound, folder=draft.folder, is_confined=True)
    except OptionFaults as error:
        return {
            name: fault
            for name, fault in error.by_option.items()
            if name not in known
            if not any(p.option and p.option in known for p in pieces(fault, spec_class(kind)))
        }
    return {}
