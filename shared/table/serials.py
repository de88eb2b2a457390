"""Quick ways through a long column of ids such as E00123, which need no look from Python.

Short columns take the plain way, since making an Arrow array from a list imports pandas.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute

from .labels import natural_key

# Its functions are generated on import, so a type checker cannot see them.
pc: Any = pyarrow.compute

MANY_TEXTS = 20_000
# Such a text is tidy, and is neither a word for no value nor an id that a spreadsheet has rounded.
_SERIAL = r"^[A-Za-z_.@-]*[0-9][A-Za-z0-9_.@-]*$"
_PREFIX_AND_NUMBER = r"^(?P<prefix>[^0-9]*)(?P<number>[0-9]{1,18})$"


def other_than_serials(texts: Sequence[str] | pa.Array) -> list[int]:
    """The places of the texts that need a look: every one, if there are few."""
    if len(texts) < MANY_TEXTS:
        return list(range(len(texts)))
    array = texts if isinstance(texts, pa.Array) else pa.array(texts, pa.large_string())
    is_serial = pc.match_substring_regex(array, _SERIAL).fill_null(False)
    return pc.indices_nonzero(pc.invert(is_serial)).to_pylist()


def in_natural_order(keys: Sequence[str | None]) -> tuple[np.ndarray, list[str]]:
    """Each key's place, or -1 for None, among the different ones in the order of `natural_key`."""
    if len(keys) >= MANY_TEXTS:
        coded = pa.array(keys, pa.large_string()).dictionary_encode()
        if (order := _order_by_number(coded.dictionary)) is not None:
            places = np.full(len(order) + 1, -1, np.int32)
            places[order] = np.arange(len(order))
            codes = places[coded.indices.fill_null(-1).to_numpy()]
            return codes, coded.dictionary.take(order).to_pylist()
    labels = sorted(sorted({key for key in keys if key is not None}), key=natural_key)
    return places_among(keys, labels), labels


def places_among(texts: Sequence[str | None], known: Sequence[str]) -> np.ndarray:
    """Each text's place in `known`, which are distinct; -1 for one that is not there."""
    if len(texts) < MANY_TEXTS:
        index: dict[str | None, int] = {text: place for place, text in enumerate(known)}
        return np.array([index.get(text, -1) for text in texts], np.int32)
    own, others = (pa.array(each, pa.large_string()) for each in (texts, known))
    return pc.index_in(own, value_set=others).fill_null(-1).to_numpy().copy()


def _order_by_number(texts: pa.Array) -> np.ndarray | None:
    """None unless each text is a number, after a prefix or not."""
    lengths, prefixes = pc.binary_length(texts), pc.ascii_rtrim(texts, "0123456789")
    if len(pc.unique(lengths)) == len(pc.unique(prefixes)) == 1:  # as most systems write them
        is_short = lengths[0].as_py() <= 30  # the digits that `natural_key` takes as one number
        return pc.sort_indices(texts).to_numpy() if is_short else None
    parts = pc.extract_regex(texts, _PREFIX_AND_NUMBER)
    if parts.null_count:
        return None
    columns = {"prefix": parts.field(0), "number": parts.field(1).cast(pa.int64()), "text": texts}
    keys = [(name, "ascending") for name in columns]
    return pc.sort_indices(pa.table(columns), sort_keys=keys).to_numpy()
