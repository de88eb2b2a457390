"""Names for objects that are read back in the order in which they were written."""

import secrets
import time

_latest = 0


def dated_name() -> str:
    """`NANOSECONDS-RANDOM`. Each is later than the last, though Windows' clock ticks in 16 ms."""
    global _latest
    _latest = stamp = max(time.time_ns(), _latest + 1)
    return f"{stamp}-{secrets.token_hex(4)}"
