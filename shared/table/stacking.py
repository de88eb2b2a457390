"""Puts the cells of several files end to end, so that each column is interpreted once."""

import re
from collections.abc import Sequence

import numpy as np

from .cells import Cells, NumberCells, TextCells, code_type
from .ids import with_one_spelling
from .rewriting import plain_number

_ZERO_LED = re.compile(r"0[0-9]+")


def stack_cells(
    parts: Sequence[Cells | None], sizes: Sequence[int], *, is_id: bool, respells: bool = True
) -> Cells:
    """None stands for a file that lacks the column. With `respells`, 42 may stand for 0042."""
    parts = [None if part is None or part.blank().all() else part for part in parts]
    filled = [part for part in parts if part is not None]
    numeric = [part for part in filled if isinstance(part, NumberCells)]
    if len(numeric) == len(filled) and not is_id:
        blocks = [
            part.values if isinstance(part, NumberCells) else np.full(size, np.nan, np.float32)
            for part, size in zip(parts, sizes, strict=True)
        ]
        return NumberCells(np.concatenate(blocks))
    cells = [_as_text(part, size, is_id=is_id) for part, size in zip(parts, sizes, strict=True)]
    texts = [each.texts for each in cells]
    if respells and (is_id or any(_ZERO_LED.fullmatch(text) for each in texts for text in each)):
        texts = with_one_spelling(texts)
    index: dict[str, int] = {}
    places = [[index.setdefault(text, len(index)) for text in each] for each in texts]
    codes = [
        np.array(own, code_type(len(index)))[each.codes]
        for own, each in zip(places, cells, strict=True)
    ]
    multiline = list(dict.fromkeys(text for each in cells for text in each.multiline))
    return TextCells(np.concatenate(codes), list(index), multiline)


def _as_text(part: Cells | None, size: int, *, is_id: bool) -> TextCells:
    if part is None:
        return TextCells(np.zeros(size, np.uint8), [""] if size else [])
    cells = part.as_text()
    if isinstance(part, NumberCells) and not is_id:
        return TextCells(cells.codes, [plain_number(text, ".") for text in cells.texts])
    return cells
