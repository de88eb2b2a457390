"""Objects in a bucket of S3, Google Cloud Storage or Azure.

Only a single request can be conditional, and it holds its body in memory. So a large object goes
up in parts, as hidden objects beside its key, and the commit is a small manifest that names them:

    FOLDER/.NAME.parts/UPLOAD-N      part N of one try at writing the object
    FOLDER/NAME                      the manifest, or the bytes of a small object

Unlike those of a multipart upload, the parts that a killed writer leaves go with their folder.
"""

import itertools
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from obstore import exceptions

from ..errors import DamagedObject, StoreUnavailable
from .clouds import connect, translating_errors
from .objects import Directory, StoreRefused
from .seal import seal_json, unseal_json

if TYPE_CHECKING:
    from obstore.store import ObjectStore

PART_BYTES = 8 << 20
SILENCE = "60s"  # a server that says nothing for this long is out of reach
_SMALL_BYTES = 64 << 10  # any link sends this much well within SILENCE
_MANIFEST = b"\x00muster object in parts\n"
_CONFLICT_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8)  # seconds
_CHECK_KEY = "conditional-put"


class Bucket:
    def __init__(self, url: str, cache: Directory) -> None:
        self.url = url
        self.cache = cache
        self._client = connect(url, {"read_timeout": SILENCE, "timeout": "30m"})
        self._is_checked = False

    def create(self) -> None:
        """Refuse a server that would let two writers both commit one key."""
        if self._is_checked:
            return
        if self._commit(_CHECK_KEY, b"") and self._commit(_CHECK_KEY, b""):
            raise StoreRefused(
                f"cannot use the store {self.url}: its server ignores conditional puts, so one"
                " result could replace another; use a server that has them, or a directory"
            )
        self._is_checked = True

    def put(self, key: str, chunks: Iterable[bytes | memoryview]) -> bool:
        parts = _cut(chunks, PART_BYTES)
        first = next(parts)
        # Bytes that look like a manifest go in parts too, so that they are never read as one.
        if len(first) < PART_BYTES and not first.startswith(_MANIFEST):
            return self._commit(key, first)
        return self._put_in_parts(key, itertools.chain([first], parts))

    def get(self, key: str) -> bytes:
        with self._reading(key) as chunks:
            return b"".join(chunks)

    def path(self, key: str) -> Path:
        if not self.cache.exists(key):
            with self._reading(key) as chunks:
                self.cache.put(key, chunks)
        return self.cache.path(key)

    def exists(self, key: str) -> bool:
        with suppress(FileNotFoundError), translating_errors(self.url, may_be_missing=True):
            return bool(self._client.head(key))
        return False

    def keys(self, folder: str) -> list[str]:
        return [key[len(folder) + 1 :] for key in self._list(folder) if not _is_hidden(key)]

    def subfolders(self, folder: str) -> list[str]:
        with translating_errors(self.url):
            prefixes = self._client.list_with_delimiter(folder)["common_prefixes"]
        return [prefix.rpartition("/")[2] for prefix in prefixes]

    def size_below(self, folder: str) -> int:
        with translating_errors(self.url):
            return sum(entry["size"] for entry in self._client.list(folder).collect())

    def first_bytes(self, key: str, count: int) -> bytes:
        start = bytearray()
        with self._reading(key) as chunks:
            for chunk in chunks:
                start += chunk
                if len(start) >= count:
                    break
        return bytes(start[:count])

    def delete(self, key: str) -> None:
        self.cache.delete(key)
        doomed = self._list(key) or [key, *self._list(_parts_folder(key))]
        # Manifests go first, so that a reader finds an object missing and not damaged.
        self._remove([each for each in doomed if not _is_hidden(each)])
        self._remove([each for each in doomed if _is_hidden(each)])

    @cached_property
    def _uploader(self) -> "ObjectStore":
        """A client with no `read_timeout`, which would also bound the time spent sending."""
        return connect(self.url, {"timeout": "10m"})

    def _commit(self, key: str, body: bytes) -> bool:
        client = self._client if len(body) <= _SMALL_BYTES else self._uploader
        for pause in _CONFLICT_PAUSES:
            with (
                translating_errors(self.url),
                suppress(exceptions.AlreadyExistsError, exceptions.PreconditionError),
            ):
                client.put(key, body, mode="create")
                return True
            # obstore also says "exists" for a 409, which means only that another request raced it.
            if self.exists(key):
                return False
            time.sleep(pause)
        raise StoreUnavailable(f"cannot use the store {self.url}: writes of {key} keep conflicting")

    def _put_in_parts(self, key: str, parts: Iterable[bytes]) -> bool:
        upload, written = uuid.uuid4().hex, []
        try:
            for number, part in enumerate(parts):
                written.append(_part_key(key, upload, number))
                with translating_errors(self.url):
                    self._uploader.put(written[-1], part, use_multipart=False)
        except BaseException:
            with suppress(StoreUnavailable):
                self._remove(written)
            raise
        manifest = b"".join([_MANIFEST, *seal_json({"upload": upload, "parts": len(written)})])
        if self._commit(key, manifest):
            return True
        # A request that is sent again, because its answer was lost, finds its own manifest.
        with suppress(FileNotFoundError):
            if next(self._stream(key), b"") == manifest:
                return True
        self._remove(written)
        return False

    @contextmanager
    def _reading(self, key: str) -> Iterator[Iterable[bytes]]:
        chunks = self._stream(key)
        first = next(chunks, b"")
        if not first.startswith(_MANIFEST):
            yield itertools.chain([first], chunks)
            return
        try:
            yield self._stream_parts(key, **unseal_json(first.removeprefix(_MANIFEST), key))
        except DamagedObject:
            if not self.exists(key):  # deleted meanwhile
                raise FileNotFoundError(key) from None
            raise

    def _stream_parts(self, key: str, upload: str, parts: int) -> Iterator[bytes]:
        try:
            for number in range(parts):
                yield from self._stream(_part_key(key, upload, number))
        except FileNotFoundError:
            raise DamagedObject(f"the stored object {key} has lost a part") from None

    def _stream(self, key: str) -> Iterator[bytes]:
        with translating_errors(self.url, may_be_missing=True):
            yield from map(bytes, self._client.get(key).stream())

    def _list(self, folder: str) -> list[str]:
        with translating_errors(self.url):
            return [entry["path"] for entry in self._client.list(folder).collect()]

    def _remove(self, keys: list[str]) -> None:
        if not keys:
            return
        with translating_errors(self.url):
            try:
                self._client.delete(keys)
            except FileNotFoundError:  # Google and Azure stop at a key that has gone already
                for key in keys:
                    with suppress(FileNotFoundError):
                        self._client.delete(key)


def _cut(chunks: Iterable[bytes | memoryview], size: int) -> Iterator[bytes]:
    """The same bytes in parts of this size, and then a shorter one, which may be empty."""
    part = bytearray()
    for chunk in chunks:
        rest = memoryview(chunk)
        while len(rest) >= (room := size - len(part)):
            yield b"".join([part, rest[:room]])
            part, rest = bytearray(), rest[room:]
        part += rest
    yield bytes(part)


def _parts_folder(key: str) -> str:
    path = PurePosixPath(key)
    return str(path.with_name(f".{path.name}.parts"))


def _part_key(key: str, upload: str, number: int) -> str:
    return f"{_parts_folder(key)}/{upload}-{number}"


def _is_hidden(key: str) -> bool:
    return "/." in f"/{key}"
