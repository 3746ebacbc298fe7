"""What the services have in common: a shot, a search that splits its box, and a download."""

import json
import logging
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import ClassVar, NamedTuple, TypeVar

import httpx

from culicast.core.errors import InputError, UnreachableError
from culicast.sources import web
from culicast.sources.street.ground import Box, LonLat
from culicast.sources.web import Call, Endpoint, Json

MAX_IMAGE_BYTES = 40 << 20
_SMALLEST_RADIUS_M = 6

T = TypeVar("T")
log = logging.getLogger(__name__)


class Shot(NamedTuple):
    """A photo as its service lists it."""

    id: str
    camera: LonLat
    heading: float | None  # of the image's centre
    panorama: bool
    taken: str  # an ISO date, or empty
    licence: str  # empty unless it is known to allow this use
    credit: str
    url: str  # a page for people
    sequence: str = ""  # one drive or walk
    order: float | None = None  # within the sequence
    links: tuple[str, ...] = ()  # to the image, best first, where they do not expire


class Aim(NamedTuple):
    """A view out of a panorama, in degrees."""

    heading: float
    pitch: float
    width: float


class CrowdedError(Exception):
    """The service gave up on a box for holding too much."""


class GoneError(Exception):
    """This image is not to be had now, though others may be."""


class UnusableError(Exception):
    """This image arrived, and fetching it again would not make it serve."""


class Client(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    endpoint: ClassVar[Endpoint]
    tile_m: ClassVar[float] = 300  # the side of the ground that one search should serve
    aims: ClassVar[bool] = False  # whether it sends a view of a panorama, in place of the whole

    @abstractmethod
    def _list(self, box: Box) -> tuple[list[Json], bool]:
        """The entries in a box, and whether some may have been left off."""

    @abstractmethod
    def _shot(self, entry: Json) -> Shot:
        """May assume the entry's shape."""

    def search(self, box: Box) -> list[Shot]:
        shots, unread = {}, 0
        for entry in self._entries(box):
            try:
                shot = self._shot(entry)
                shots[shot.id] = shot
            except web.MISSHAPEN:
                unread += 1
        if unread:
            log.warning("%s: left out %d entries with no id or position", self.title, unread)
        return list(shots.values())

    def _entries(self, box: Box) -> Iterator[Json]:
        smallest = box.radius_m < _SMALLEST_RADIUS_M
        try:
            entries, full = self._list(box)
        except CrowdedError:
            if smallest:
                raise UnreachableError(
                    f"{self.title} gives up on even the smallest search; try again later"
                ) from None
            entries, full = [], True
        yield from entries
        if full and not smallest:
            for quarter in box.quarters():
                yield from self._entries(quarter)

    def image(self, shot: Shot, aim: Aim, decode: Callable[[bytes], T]) -> T:
        """The best of a shot's images that can be had. `decode` may ask for another attempt."""
        return web.retried(f"A photo from {self.title}", partial(self._image, shot, aim, decode))

    def _image(self, shot: Shot, aim: Aim, decode: Callable[[bytes], T]) -> T:
        failure: Exception = GoneError("it has no image")
        for call in self._image_calls(shot, aim):
            try:
                with web.opened(call) as reply:
                    body = web.body_of(reply, MAX_IMAGE_BYTES)
                return decode(body)
            except web.TooLongError:
                failure = UnusableError(f"it is over {MAX_IMAGE_BYTES >> 20} MB")
            except UnusableError as error:
                failure = error
            except web.StatusError as error:
                if error.status in web.REFUSALS:
                    self._image_refused(error.reason)
                failure = GoneError(error.reason)
        raise failure

    def _image_calls(self, shot: Shot, aim: Aim) -> Iterable[Call]:
        return self._calls_to(shot.links)

    def _image_refused(self, reason: str) -> None:  # noqa: B027
        """Raises where a refusal says more than that one image is withdrawn."""

    def _calls_to(self, links: Iterable[str]) -> Iterator[Call]:
        """Images lie on other hosts, so no token goes with them."""
        schemes = ("https", httpx.URL(self.endpoint.url).scheme)
        for link in links:
            try:
                url = httpx.URL(link)
            except (httpx.InvalidURL, UnicodeError):
                continue
            if url.host and url.scheme in schemes:
                yield {"url": url}


def ask_json(call: Call, read: Callable[[Json], T], explain: web.Explain | None = None) -> T:
    return web.ask(call, lambda body, _: read(json.loads(body)), explain)


def secret(variable: str) -> str:
    token = os.environ.get(variable, "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise InputError(f"{variable} has stray characters; copy it again")
    return token
