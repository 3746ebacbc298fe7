"""Where readers get their copies: a folder, or a prefix in S3. Keys are relative, with slashes."""

import hashlib
import shutil
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath

from culicast.core import pages
from culicast.core.errors import InputError, UnreachableError
from culicast.core.files import scratch, staged
from culicast.core.language import LANGUAGES
from culicast.sources import s3
from culicast.sources.fetch import is_remote

# Python's own table differs between systems, and names no encoding.
_TYPES = {
    ".csv": "text/csv; charset=utf-8",
    ".geojson": "application/geo+json",
    ".gif": "image/gif",
    ".html": "text/html; charset=utf-8",
    ".json": "application/json",
    ".png": "image/png",
    ".tif": "image/tiff",
}
_TAKEN = 412


class Destination(ABC):
    address: str

    @abstractmethod
    def has(self, key: str) -> bool: ...

    @abstractmethod
    def read(self, key: str) -> bytes: ...

    @abstractmethod
    def _write(self, key: str, content: bytes) -> None: ...

    @abstractmethod
    def _create(self, folder: str, files: Sequence[Path]) -> bool:
        """Add files that were not there a moment ago. False if others have taken their place."""

    def holds(self, key: str, content: bytes) -> bool:
        return self.has(key) and self.read(key) == content

    def add(self, folder: str, files: Sequence[Path]) -> bool:
        """Copy those that it lacks, in order. False, with nothing changed, if it has others."""
        there = [file for file in files if self.has(f"{folder}/{file.name}")]
        if not all(self.holds(f"{folder}/{file.name}", file.read_bytes()) for file in there[::-1]):
            return False
        return self._create(folder, [file for file in files if file not in there])

    def replace(self, key: str, content: bytes) -> None:
        if not self.holds(key, content):
            self._write(key, content)

    def point_latest(self, folder: str, page: str, table: Path, names: Collection[str]) -> None:
        """Make `latest.html` and its translations lead to a page among a folder's `names`."""
        self.replace("latest.csv", table.read_bytes())
        for language in LANGUAGES:
            # Forecasts from before there were translations have only the English page.
            name = language.file(page) if language.file(page) in names else page
            lead = pages.render(
                "culicast.core", "latest.html", language=language, target=f"{folder}/{name}"
            )
            self.replace(language.file("latest.html"), lead.encode())


class _Folder(Destination):
    def __init__(self, root: Path) -> None:
        self._root, self.address = root, str(root)

    def has(self, key: str) -> bool:
        return (self._root / key).exists()

    def read(self, key: str) -> bytes:
        return (self._root / key).read_bytes()

    def _write(self, key: str, content: bytes) -> None:
        with staged(self._root / key) as draft:
            draft.write_bytes(content)

    def _create(self, folder: str, files: Sequence[Path]) -> bool:
        target = self._root / folder
        if target.exists():
            self._copy([file for file in files if not (target / file.name).exists()], target)
            return all(self.holds(f"{folder}/{file.name}", file.read_bytes()) for file in files)
        target.parent.mkdir(parents=True, exist_ok=True)
        with scratch(self._root, ".draft-") as holder:
            # The holder is private to its owner, which a published folder must not be.
            self._copy(files, draft := holder / "copy")
            draft.rename(target)  # which fails if another writer has filled it meanwhile
        return True

    @staticmethod
    def _copy(files: Sequence[Path], folder: Path) -> None:
        for file in files:
            with staged(folder / file.name) as draft:
                shutil.copyfile(file, draft)


class _Bucket(Destination):
    def __init__(self, bucket: str, prefix: str) -> None:
        self._bucket, self._prefix, self.address = bucket, f"{prefix}/", f"s3://{bucket}/{prefix}"
        self._client = s3.client()

    @cached_property
    def _tags(self) -> dict[str, str]:
        """Each key's ETag, from one listing."""
        replies = self._client.get_paginator("list_objects_v2").paginate(
            Bucket=self._bucket, Prefix=self._prefix
        )
        listed = (each for reply in replies for each in reply.get("Contents", ()))
        return {each["Key"].removeprefix(self._prefix): each["ETag"].strip('"') for each in listed}

    def has(self, key: str) -> bool:
        return key in self._tags

    def read(self, key: str) -> bytes:
        return self._client.get_object(Bucket=self._bucket, Key=self._prefix + key)["Body"].read()

    def holds(self, key: str, content: bytes) -> bool:
        # An ETag is the content's MD5, except under some kinds of encryption.
        md5 = hashlib.md5(content, usedforsecurity=False).hexdigest()
        return self._tags.get(key) == md5 or super().holds(key, content)

    def _write(self, key: str, content: bytes) -> None:
        self._put(key, content, CacheControl="no-cache")

    def _create(self, folder: str, files: Sequence[Path]) -> bool:
        for file in files:
            key, content = f"{folder}/{file.name}", file.read_bytes()
            try:
                self._put(key, content, IfNoneMatch="*")
            except self._client.exceptions.ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] != _TAKEN:
                    raise
                if self.read(key) != content:
                    return False
        return True

    def _put(self, key: str, content: bytes, **options: str) -> None:
        kind = _TYPES.get(PurePosixPath(key).suffix, "application/octet-stream")
        reply = self._client.put_object(
            Bucket=self._bucket, Key=self._prefix + key, Body=content, ContentType=kind, **options
        )
        self._tags[key] = reply["ETag"].strip('"')


def check_destination(location: str) -> str:
    if is_remote(location):
        try:
            s3.split(location)
        except InputError as error:
            raise InputError(f"The place to publish to must be a folder, or S3. {error}") from error
    return location


@contextmanager
def destination(location: str, name: str, base: Path) -> Iterator[Destination]:
    """The folder `name` within a location, which may be relative to `base`."""
    failed = f"Could not publish to {check_destination(location)}"
    try:
        if is_remote(location):
            bucket, prefix = s3.split(location)
            with s3.explained(failed):
                yield _Bucket(bucket, f"{prefix.strip('/')}/{name}".lstrip("/"))
        else:
            yield _Folder(base / Path(location).expanduser() / name)
    except OSError as error:  # a share may be down, or full
        raise UnreachableError(f"{failed}: {error}") from error
