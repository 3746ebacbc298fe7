"""Searching tile by tile, and downloading the chosen views."""

import logging
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path

from culicast.core.errors import InputError, UnreachableError
from culicast.core.outputs import Outputs
from culicast.core.threads import side_by_side
from culicast.facade.paths import MANIFEST
from culicast.facade.street import pictures
from culicast.facade.street.choosing import Coverage, photo_of
from culicast.facade.street.folder import Folder, opened_folder
from culicast.facade.street.targets import Areas, Search, Spots
from culicast.facade.street.tiles import Tiles
from culicast.facade.street.views import Street, View
from culicast.sources.street.client import Client, GoneError, Shot, UnusableError

MOST_FAILURES_IN_A_ROW = 10
_PROGRESS_EVERY_S = 5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fetched:
    table: Path
    added: int
    photos: int  # in the table
    complete: bool  # false if the limit stopped it
    unseen: int | None  # spots searched that have no photo; None by area
    listed: int  # shots that this run's searches gave
    left_out: dict[str, int]  # of those, by reason


def fetch_photos(
    client: Client,
    targets: Spots | Areas,
    out: Path,
    outputs: Outputs,
    limit: int,
    since: date | None = None,
) -> Fetched:
    """Add at most `limit` photos to `out`, for the targets that have none there."""
    if client.aims and isinstance(targets, Areas):
        raise InputError(
            f"{client.title} does not say which way a street runs; give --streets or --points"
        )
    searches = targets.searches(Tiles(client.tile_m))
    with opened_folder(out, outputs) as folder:
        run = _Run(client, targets, folder, limit, since.isoformat() if since else "")
        run.work_through(searches)
    if "failed" in run.left_out.values() and not folder.rows:
        raise UnreachableError(f"{client.title} lists photos, but sent none; try again later")
    return Fetched(
        out / MANIFEST,
        run.added,
        folder.rows,
        run.complete,
        run.unseen if isinstance(targets, Spots) else None,
        len(run.listed),
        dict(Counter(run.left_out.values()).most_common()),
    )


class _Run:
    def __init__(
        self, client: Client, targets: Spots | Areas, folder: Folder, limit: int, since: str
    ) -> None:
        self._client, self._targets, self._folder = client, targets, folder
        self._limit, self._since = limit, since
        self._coverage = Coverage(client.name, targets.same_within_m, since)
        for photo in folder.photos:
            self._coverage.add(photo)
        self._earlier = len(folder.photos)
        self._failed = {key for source, key in folder.rejected if source == client.name}
        self._failures_in_a_row, self._stage, self._told_at = 0, "", -float(_PROGRESS_EVERY_S)
        self.added, self.unseen, self.complete = 0, 0, True
        self.listed: set[str] = set()
        self.left_out: dict[str, str] = {}  # the reason, by id

    def work_through(self, searches: list[Search]) -> None:
        for done, search in enumerate(searches):
            self._stage = f"search {done + 1:,} of {len(searches):,}"
            self._tell()
            wanted = [spot for spot in search.spots if not self._coverage.has(spot)]
            if search.spots and not wanted:
                continue
            self.complete = self.added < self._limit and self._serve(search._replace(spots=wanted))
            if not self.complete:
                return
            self.unseen += sum(not self._coverage.has(spot) for spot in wanted)

    def _serve(self, search: Search) -> bool:
        """False if the limit cut it short."""
        street = Street(self._folder.search(self._client, search.box))
        usable = set()
        for shot in street.shots:
            self.listed.add(shot.id)
            if reason := self._flaw(shot, street):
                self.left_out[shot.id] = reason
            else:
                usable.add(shot.id)
        views = [view for view in self._targets.views(search, street) if view.shot.id in usable]
        # A download that fails leaves its spot to the next best view.
        while chosen := self._coverage.choose(v for v in views if v.shot.id not in self._failed):
            if not (downloads := self._within_limit(chosen)):
                return False
            start = len(self._folder.photos)
            side_by_side(self._download, downloads)
            for photo in self._folder.photos[start:]:
                self._coverage.add(photo)
                self.added += bool(photo.image)
        return True

    def _flaw(self, shot: Shot, street: Street) -> str:
        if not shot.licence:
            return "no_open_licence"
        if shot.taken < self._since:
            return "too_old"
        if shot.heading is None and not self._client.aims:
            return "no_heading"
        if street.looks_along(shot):
            return "along_the_street"
        if isinstance(self._targets, Areas) and not (shot.panorama or street.has_course(shot)):
            return "street_unknown"
        return ""

    def _within_limit(self, views: list[View]) -> list[list[View]]:
        """The views of each download. A panorama's stay together, so that it is fetched once."""
        together = defaultdict(list)
        for view in views:
            together[view.shot.id, view.heading if self._client.aims else None].append(view)
        room, downloads = self._limit - self.added, []
        for group in together.values():
            if len(group := group[: self._limit]) <= room:
                downloads.append(group)
                room -= len(group)
        return downloads

    def _download(self, views: list[View]) -> None:
        client, shot = self._client, views[0].shot
        whole = shot.panorama and not client.aims
        try:
            image = client.image(shot, views[0].aim, partial(pictures.decode, panorama=whole))
        except (GoneError, UnusableError, UnreachableError) as error:
            self._give_up(shot, error)
            return
        self._failures_in_a_row = 0
        for view in views:
            picture = pictures.cut(image, shot.heading or 0, view.aim) if whole else image
            if not self._folder.keep(photo_of(view, client.name), pictures.as_jpeg(picture)).image:
                self.left_out[shot.id] = "duplicate"
        self._tell()

    def _give_up(self, shot: Shot, error: Exception) -> None:
        log.warning("Left out photo %s: %s", shot.id[:60], error)
        self._failed.add(shot.id)
        self.left_out[shot.id] = "unusable" if isinstance(error, UnusableError) else "failed"
        if isinstance(error, UnusableError):
            self._folder.reject(self._client.name, shot.id)
        elif isinstance(error, UnreachableError):
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW:
                raise error

    def _tell(self) -> None:
        if (now := time.monotonic()) - self._told_at >= _PROGRESS_EVERY_S:
            self._told_at = now
            saved = sum(bool(photo.image) for photo in self._folder.photos[self._earlier :])
            log.info("%s: %s, %s new photos", self._client.title, self._stage, f"{saved:,}")
