"""Objects in an S3 bucket. The endpoint and keys come from the usual `AWS_*` variables."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from obstore import exceptions
from obstore.store import S3Store

from ..errors import StoreUnavailable
from .objects import Directory


class Bucket:
    def __init__(self, url: str, cache: Directory) -> None:
        self.url = url
        self.cache = cache
        with self._reachable():
            # Callers try again later, so a long wait here would only freeze them.
            retry = {"max_retries": 3, "retry_timeout": timedelta(seconds=10)}
            self.s3 = S3Store.from_url(
                url,
                retry_config=retry,  # pyright: ignore[reportArgumentType]
                client_options={
                    "allow_http": os.environ.get("AWS_ALLOW_HTTP", "").lower() in ("true", "1"),
                    "read_timeout": "60s",
                    "timeout": "30m",
                },
            )

    def put(self, key: str, chunks: Iterable[bytes]) -> bool:
        with self._reachable():
            try:
                self.s3.put(key, b"".join(chunks), mode="create")
            except (exceptions.AlreadyExistsError, exceptions.PreconditionError):
                return False
        return True

    def get(self, key: str) -> bytes:
        with self._reachable():
            return bytes(self.s3.get(key).bytes())

    def path(self, key: str) -> Path:
        if not self.cache.exists(key):
            with self._reachable():
                self.cache.put(key, self.s3.get(key).stream())
        return self.cache.path(key)

    def exists(self, key: str) -> bool:
        with suppress(FileNotFoundError), self._reachable():
            return bool(self.s3.head(key))
        return False

    def keys(self, folder: str) -> list[str]:
        with self._reachable():
            return [entry["path"][len(folder) + 1 :] for entry in self.s3.list(folder).collect()]

    def delete(self, key: str) -> None:
        self.cache.delete(key)
        doomed = [f"{key}/{name}" for name in self.keys(key)] or [key]
        with suppress(FileNotFoundError), self._reachable():
            self.s3.delete(doomed)

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        try:
            yield
        except exceptions.NotFoundError as error:
            raise FileNotFoundError(str(error)) from error
        except exceptions.BaseError as error:
            cause = str(error).splitlines()[0]
            raise StoreUnavailable(f"cannot use the store {self.url}: {cause}") from error
