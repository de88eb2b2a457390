import io
import zipfile

import numpy as np
import pytest

from muster.workers.report import zipping
from muster.workers.report.zipping import ZipMember, as_it_is, deflated, write_zip

NOISE = np.random.default_rng(0).bytes(300_000)
PARTS = [b"a row, " * 50_000, b"", NOISE, b"a row, "]


@pytest.mark.parametrize("largest_plain", [2**31 - 1, 400_000, 0])
def test_pieces_that_were_encoded_apart_read_as_one_file(monkeypatch, largest_plain):
    monkeypatch.setattr(zipping, "_LARGEST_PLAIN", largest_plain)  # past it, ZIP64 is needed
    members = [
        ZipMember("first", [deflated(["é", b"!"])], is_deflated=True),
        ZipMember("packed", [deflated([part]) for part in PARTS], is_deflated=True),
        ZipMember("人事/plain.csv", [as_it_is(part) for part in PARTS]),
        ZipMember("empty", []),
    ]
    with zipfile.ZipFile(io.BytesIO(b"".join(write_zip(members)))) as zipped:
        found = {name: zipped.read(name) for name in zipped.namelist()}  # which checks each CRC
        assert zipped.getinfo("packed").compress_size < 1.1 * len(NOISE)
    whole = b"".join(PARTS)
    assert found == {"first": "é!".encode(), "packed": whole, "人事/plain.csv": whole, "empty": b""}
