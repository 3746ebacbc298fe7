"""The folder of photos, and what it remembers so that a fetch can go on."""

import gzip
import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from culicast.core.errors import RefusedError
from culicast.core.files import digest, staged
from culicast.core.outputs import Outputs
from culicast.facade.paths import MANIFEST
from culicast.facade.street.choosing import Photo
from culicast.facade.street.listing import update_listing
from culicast.sources.street.client import Client, Shot
from culicast.sources.street.ground import Box

STATE = ".fetch"
SEARCHES_LAST_S = 7 * 86_400


class Folder:
    """A journal gets each photo as it is saved. The listing, which users edit, follows from it."""

    def __init__(self, path: Path, outputs: Outputs) -> None:
        self.path, self._outputs = path, outputs
        self._journal, self._rejects = path / STATE / "photos.jsonl", path / STATE / "rejects.jsonl"
        self._saving = threading.Lock()
        self.photos = [Photo(**entry) for entry in _entries(self._journal)]
        self.rejected: list[tuple[str, str]] = list(_entries(self._rejects))  # source and id
        self.rows = 0  # of the listing
        self._images = {photo.image for photo in self.photos}

    def keep(self, photo: Photo, jpeg: bytes) -> Photo:
        """Files are named by content, which finds a picture that was uploaded twice."""
        with self._saving:
            if (name := f"{photo.source}-{digest(jpeg)}.jpg") not in self._images:
                photo = photo._replace(image=name)
                if not os.path.lexists(self.path / name):
                    with staged(self.path / name) as draft:
                        draft.write_bytes(jpeg)
            _append(self._journal, photo._asdict())
            self.photos.append(photo)
            self._images.add(photo.image)
        return photo

    def reject(self, source: str, key: str) -> None:
        with self._saving:
            _append(self._rejects, (source, key))

    def publish(self) -> None:
        with self._saving:
            saved = [photo for photo in self.photos if photo.image]
            self.rows = update_listing(self.path / MANIFEST, saved, self._outputs)

    def search(self, client: Client, box: Box) -> list[Shot]:
        """Kept for a while, or a quota would be spent on the same ground by every run."""
        name = digest(client.name, client.endpoint.url, str(box))
        kept = self.path / STATE / "searches" / f"{name}.json.gz"
        if not kept.exists() or time.time() - kept.stat().st_mtime > SEARCHES_LAST_S:
            found = json.dumps(client.search(box)).encode()
            with staged(kept) as draft:
                draft.write_bytes(gzip.compress(found, 1))
        return [
            Shot(*(tuple(part) if isinstance(part, list) else part for part in shot))  # type: ignore[arg-type]
            for shot in json.loads(gzip.decompress(kept.read_bytes()))
        ]


def _append(journal: Path, entry: object) -> None:
    with journal.open("a") as file:
        file.write(f"\n{json.dumps(entry)}")


def _entries(journal: Path) -> Iterator[Any]:
    for line in journal.read_bytes().splitlines() if journal.exists() else ():
        with suppress(ValueError):  # blank, or cut off by a crash
            yield json.loads(line)


@contextmanager
def opened_folder(path: Path, outputs: Outputs) -> Iterator[Folder]:
    """Its listing is brought up to date however the block ends."""
    (path / STATE).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path / STATE / "lock").acquire(blocking=False)
    except Timeout:
        raise RefusedError(f"another fetch is writing to {path}; wait for it to end") from None
    with lock:
        folder = Folder(path, outputs)
        folder.publish()  # refuses a listing that cannot be read before anything is downloaded
        try:
            yield folder
        finally:
            folder.publish()
