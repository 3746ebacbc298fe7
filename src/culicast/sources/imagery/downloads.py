"""Downloading one file: resumed where it broke off, checked, and published whole."""

import hashlib
import os
import re
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import httpx

from culicast.core.errors import InputError, UnreachableError
from culicast.core.files import digest
from culicast.core.grids import check_size
from culicast.sources.fetch import without_secrets
from culicast.sources.web import (
    REFUSALS,
    Credential,
    Json,
    StatusError,
    TransientError,
    opened,
    retried,
)

_ALGORITHMS = ("md5", "sha1", "sha256", "sha384", "sha512")
_CONTENT_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+)")


def inside(folder: Path, name: str) -> Path:
    """Where a name that a server gave belongs. Anything but a plain name is a ValueError."""
    if not re.fullmatch(r"\w[\w.-]{0,199}", name, re.ASCII):
        raise ValueError(name)
    return folder / name


def usable_checksum(listed: Iterable[Json]) -> tuple[str, str] | None:
    """The first algorithm and value that can be checked. NASA and Copernicus list them alike."""
    for checksum in listed:
        algorithm = checksum.get("Algorithm", "").lower().replace("-", "")
        if algorithm in _ALGORITHMS and checksum.get("Value"):
            return algorithm, checksum["Value"].lower()
    return None


@dataclass(frozen=True)
class Download:
    subject: str  # for messages
    url: httpx.URL
    path: Path
    credential: Credential | None = None
    size: int = 0  # where unknown
    checksum: tuple[str, str] | None = None

    def fetch(self) -> Path:
        if self.path.is_file() and not self._flaw(self.path):
            return self.path
        if self.credential and not self.credential.belongs_at(self.url):
            raise InputError(
                f"{self.subject} is listed at {without_secrets(str(self.url))}, outside the "
                f"service; if its files have moved, set {self.credential.endpoints[0].variable}"
            )
        self.path.parent.mkdir(parents=True, exist_ok=True)
        retried(self.subject, self._attempt)
        return self.path

    def _attempt(self) -> None:
        check_size(self.size)
        part = next(iter(self._parts()), None)
        held = part.stat().st_size if part else 0
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={held}-"} if held else {})
        try:
            with opened({"url": self.url, "headers": headers}, self.credential) as reply:
                part = self._receive(reply, held)
        except StatusError as error:
            if error.status == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
                raise self._start_over("it cannot be resumed") from None
            if error.status in (httpx.codes.NOT_FOUND, httpx.codes.GONE):
                raise UnreachableError(
                    f"{self.subject} is listed but {error.reason}; try again later"
                ) from None
            if error.status in REFUSALS and self.credential:  # by the store that it redirected to
                raise TransientError(error.reason) from None
            raise
        if flaw := self._flaw(part):
            raise self._start_over(flaw)
        part.replace(self.path)

    def _receive(self, reply: httpx.Response, held: int) -> Path:
        if "html" in reply.headers.get("Content-Type", ""):
            reason = f"{reply.url.host} sent a web page in its place"
            raise self.credential.refusal(reason) if self.credential else TransientError(reason)
        # A part's name holds the edition of the file that it began, so two are never spliced.
        edition = reply.headers.get("ETag") or reply.headers.get("Last-Modified")
        part = self.path.with_name(f".{self.path.name}.{digest(edition, self.checksum)}.part")
        if reply.status_code == httpx.codes.PARTIAL_CONTENT:
            sent = _CONTENT_RANGE.fullmatch(reply.headers.get("Content-Range", ""))
            # With neither an edition nor a checksum, a change in the file would go unseen.
            unchanged = part.exists() and (edition or self.checksum)
            if not (sent and int(sent[1]) == held and unchanged):
                raise self._start_over("it cannot be resumed")
            length = int(sent[2])
        else:
            self._discard_parts()
            length = int(reply.headers.get("Content-Length", 0))
        check_size(length)
        with part.open("ab") as file:
            try:
                for chunk in reply.iter_raw():
                    check_size(file.tell() + len(chunk))
                    file.write(chunk)
            except InputError:
                self._discard_parts()
                raise
            if length and file.tell() != length:
                raise TransientError("it arrived incomplete")
            file.flush()
            os.fsync(file.fileno())
        return part

    def _flaw(self, path: Path) -> str:
        with path.open("rb") as file:
            # Every raster format has a zero byte in its header, and no page of text has one.
            if b"\0" not in file.read(1024):
                return "what arrived is text, perhaps a login page"
            if self.checksum:
                algorithm, value = self.checksum
                file.seek(0)
                state = hashlib.new(algorithm, usedforsecurity=False)
                if hashlib.file_digest(file, lambda: state).hexdigest() != value:
                    return "its checksum is not the catalogue's"
        # The size listed for a folder need not be that of the zip made from it.
        if self.size and path.stat().st_size != self.size and not zipfile.is_zipfile(path):
            return "its size is not the catalogue's"
        return ""

    def _parts(self) -> list[Path]:
        return list(self.path.parent.glob(f".{self.path.name}.*.part"))

    def _discard_parts(self) -> None:
        for part in self._parts():
            part.unlink(missing_ok=True)

    def _start_over(self, reason: str) -> TransientError:
        self._discard_parts()
        return TransientError(reason)
