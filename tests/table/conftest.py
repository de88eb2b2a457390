import pytest

from muster.shared.specs.reading import ReadOptions
from muster.shared.table import read_table

CALL_ARGUMENTS = ("named", "ids", "exact", "label", "like")


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes from a file with no suffix. Keywords are options or call arguments."""

    def read(content, **keywords):
        path = tmp_path / "data"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        arguments = {name: keywords.pop(name) for name in CALL_ARGUMENTS if name in keywords}
        return read_table(path, ReadOptions(**keywords), **arguments)

    return read


@pytest.fixture
def column(read):
    """Reads cells as one column of a tab-separated file, a form that implies no decimal mark."""

    def column(*cells, name="x", **keywords):
        rows = "".join(f"p{number}\t{cell}\n" for number, cell in enumerate(cells))
        return read(f"who\t{name}\n{rows}", **keywords)[name]

    return column
