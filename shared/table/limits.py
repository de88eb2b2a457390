"""How large a table may be. Past a limit the reader refuses before it holds the data."""

from ..errors import UserError
from ..resources import LARGEST_FILE_BYTES

MAX_ROWS = 20_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 2_000_000_000
MAX_TEXT_BYTES = LARGEST_FILE_BYTES
# A sheet is held whole, as Python objects.
MAX_SHEET_CELLS = 50_000_000
MAX_WORKBOOK_BYTES = 2 << 30
# Real tables pack 3 to 100 times; deflate's ceiling, which only filler nears, is 1,032.
MAX_PACKING_RATIO = 500
ANY_RATIO_BYTES = 64 << 20

# Above this many cells, fractions are held in 32 bits unless the job asks for them exactly.
COMPACT_CELLS = 50_000_000


def check_shape(rows: int, columns: int) -> None:
    for count, limit, what in (
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise UserError(f"it has more than the limit of {limit:,} {what}")


def check_unpacked(size: int, *, packed: int, limit: int) -> None:
    if size > limit:
        raise UserError(f"it holds more than the limit of {limit / (1 << 30):g} GiB, unpacked")
    if size > max(ANY_RATIO_BYTES, packed * MAX_PACKING_RATIO):
        raise UserError(f"it unpacks to more than the limit of {MAX_PACKING_RATIO} times its size")
