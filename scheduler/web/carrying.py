"""Which of one job's options hold for another kind of job on the same file."""

import inspect
from collections.abc import Mapping
from typing import Any

from ...shared.specs import spec_class
from ...shared.specs.base import Spec
from .controls import Holds, KindForm

# A column that may predict one outcome can give another away.
_FOR_ONE_OUTCOME = {"features", "include"}


def carried_over(options: Mapping[str, Any], old: KindForm, new: KindForm) -> dict[str, Any]:
    shared = {name: value for name, value in options.items() if _means_the_same(name, old, new)}
    first, second = spec_class(old.kind), spec_class(new.kind)
    if "target" in shared or issubclass(first, second) or issubclass(second, first):
        return shared
    return {name: value for name, value in shared.items() if name not in _FOR_ONE_OUTCOME}


def _means_the_same(name: str, old: KindForm, new: KindForm) -> bool:
    """A name is not enough: `target` is an outcome in one kind, and a headcount in another."""
    if name in Spec.model_fields or name not in old.controls or name not in new.controls:
        return False
    if _declared_by(old.kind, name) is _declared_by(new.kind, name):
        return True
    before, after = old.controls[name], new.controls[name]
    return (
        after.holds in (Holds.COLUMN, Holds.MARK)
        and (before.label, before.holds, before.is_list)
        == (after.label, after.holds, after.is_list)
        and any(after in section.controls for section in new.sections if not section.is_folded)
    )


def _declared_by(kind: str, name: str) -> type:
    return next(each for each in spec_class(kind).__mro__ if name in inspect.get_annotations(each))
