"""One photo for each spot, and no picture twice."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from culicast.facade.street.tiles import Cell, Tiles
from culicast.facade.street.views import Spot, View
from culicast.sources.street.ground import apart, sight

_SAME_SIDE = 60  # degrees
_SAME_PICTURE = 20


class Photo(NamedTuple):
    """A row of photos.csv."""

    image: str  # empty for a view that proved to be a copy of another
    lon: float
    lat: float
    building: str
    area: str
    taken: str
    source: str
    licence: str
    credit: str
    url: str
    id: str
    heading: float


def photo_of(view: View, source: str, image: str = "") -> Photo:
    spot, shot = view.spot, view.shot
    where = (round(spot.place[0], 7), round(spot.place[1], 7), spot.building, spot.area)
    origin = (source, shot.licence, shot.credit, shot.url, shot.id)
    return Photo(image, *where, shot.taken, *origin, round(view.heading, 1) % 360)


class Coverage:
    """The spots that have a photo, and the views that are spent."""

    def __init__(self, source: str, same_within_m: float, since: str) -> None:
        self._source, self._within_m, self._since = source, same_within_m, since
        self._tiles = Tiles(same_within_m)
        self._photos: dict[Cell, list[Photo]] = defaultdict(list)
        self._headings: dict[str, list[float]] = defaultdict(list)

    def add(self, photo: Photo) -> None:
        if photo.source == self._source:
            self._headings[photo.id].append(photo.heading)
        if photo.image and photo.taken >= self._since:
            self._photos[self._tiles.cell((photo.lon, photo.lat))].append(photo)

    def has(self, spot: Spot) -> bool:
        return any(
            sight(spot.place, (photo.lon, photo.lat))[0] < self._within_m
            and (spot.facing is None or apart(spot.facing, photo.heading) < _SAME_SIDE)
            and spot.building in ("", photo.building)
            for cell in self._tiles.around(spot.place, self._within_m)
            for photo in self._photos.get(cell, ())
        )

    def choose(self, views: Iterable[View]) -> list[View]:
        """For the spots that lack a photo: the newest view, and of one day's, the nearest."""
        ranked = sorted(views, key=lambda v: (round(v.metres, 1), v.shot.order or 0, v.shot.id))
        ranked.sort(key=lambda view: view.shot.taken, reverse=True)
        planned, chosen = Coverage(self._source, self._within_m, ""), []
        for view in ranked:
            if planned._wants(view) and self._wants(view):
                planned.add(photo_of(view, self._source, "planned"))
                chosen.append(view)
        return chosen

    def _wants(self, view: View) -> bool:
        spent = self._headings.get(view.shot.id, ())
        return not (
            any(apart(view.heading, h) < _SAME_PICTURE for h in spent) or self.has(view.spot)
        )
