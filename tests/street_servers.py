"""A generated town, served on loopback in the documented shapes of the four street services."""

import io
import zlib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np
from PIL import Image
from pyproj import Geod

from imagery_servers import LOGINS, Reply, StandIn, as_json

ORIGIN = (-47.06, -22.9)
# A panorama shows each of these as a spot on the horizon, at its true heading.
MARKERS = {0: (255, 0, 0), 90: (0, 255, 0), 180: (0, 0, 255), 270: (255, 255, 0)}
EARTH = Geod(ellps="WGS84")


def at(east, north):
    """The position so many metres from the origin."""
    return EARTH.fwd(*ORIGIN, np.degrees(np.arctan2(east, north)), np.hypot(east, north))[:2]


def metres(lon, lat):
    heading, _, distance = EARTH.inv(*ORIGIN, lon, lat)
    return distance * np.sin(np.radians(heading)), distance * np.cos(np.radians(heading))


def jpeg(image, **options):
    file = io.BytesIO()
    image.save(file, "JPEG", **options)
    return file.getvalue()


def panorama(centre, width=720, ground=(90, 90, 90)):
    pixels = np.full((width // 2, width, 3), ground, np.uint8)
    headings = centre + ((np.arange(width) + 0.5) / width - 0.5) * 360
    horizon = np.abs((np.arange(width // 2) + 0.5) / width * 360 - 90) < 4
    for heading, colour in MARKERS.items():
        pixels[np.ix_(horizon, np.abs((headings - heading + 180) % 360 - 180) < 4)] = colour
    return Image.fromarray(pixels)


@cache
def _picture(name, is_panorama, heading):
    shade = tuple(60 + byte // 4 for byte in zlib.crc32(name.encode()).to_bytes(4)[:3])
    if is_panorama:
        return jpeg(panorama(heading or 0, ground=shade))
    return jpeg(Image.new("RGB", (320, 240), shade))


@dataclass
class Capture:
    id: str
    east: float
    north: float
    heading: float | None = 90
    panorama: bool = True
    day: str = "2024-05-01"
    sequence: str = ""
    index: int = 0
    licence: str = "etalab-2.0"
    content: bytes | None = None

    def __post_init__(self):
        self.lon, self.lat = at(self.east, self.north)
        self.moment = datetime.fromisoformat(self.day).replace(tzinfo=UTC) + timedelta(
            0, self.index
        )


def drive(name, easts, north=0, **facts):
    """A sequence from west to east."""
    return [
        Capture(f"{name}{index}", east, north, sequence=name, index=index, **facts)
        for index, east in enumerate(easts)
    ]


class Town(StandIn):
    crowd = 10**6  # a search that holds more fails, as in a dense centre

    def __init__(self, captures=()):
        super().__init__()
        self.captures, self.store = list(captures), self

    @property
    def downloads(self):
        return [asked.rest for asked in self.store.asked_of("pictures")]

    def link(self, capture):
        return f"{self.store.address}/pictures/{self.captures.index(capture)}"

    def on_pictures(self, asked):
        capture = self.captures[int(asked.rest)]
        content = capture.content or _picture(capture.id, capture.panorama, capture.heading)
        return self.send(content, asked)

    def in_box(self, asked):
        west, south, east, north = map(float, asked.query["bbox"][0].split(","))
        assert max(east - west, north - south) < 0.01
        return [c for c in self.captures if west <= c.lon <= east and south <= c.lat <= north]

    def near(self, lon, lat, radius):
        distances = [EARTH.inv(float(lon), float(lat), c.lon, c.lat)[2] for c in self.captures]
        return [self.captures[i] for i in np.argsort(distances) if distances[i] <= float(radius)]

    def on_mapillary(self, asked):
        if asked.headers["Authorization"] != f"OAuth {LOGINS['MAPILLARY_TOKEN']}":
            return graph_error(401, 190)
        wanted = asked.query["fields"][0].split(",")
        if asked.rest != "images":
            links = [self.link(c) for c in self.captures if c.id == asked.rest]
            return as_json(dict.fromkeys(wanted, links[0])) if links else graph_error(400, 100)
        if len(found := self.in_box(asked)) > self.crowd:
            return graph_error(500, 1)
        entries = [
            {
                "id": c.id,
                "geometry": {"type": "Point", "coordinates": [c.lon, c.lat]},
                "compass_angle": c.heading,
                "is_pano": c.panorama,
                "captured_at": int(c.moment.timestamp() * 1000),
                "creator": {"username": "ana", "id": "1"},
                "sequence": c.sequence,
            }
            for c in found[: int(asked.query["limit"][0])]
        ]
        return as_json({"data": [{k: e[k] for k in wanted if k in e} for e in entries]})

    def on_panoramax(self, asked):
        features = [
            {
                "id": c.id,
                "collection": c.sequence,
                "geometry": {"type": "Point", "coordinates": [c.lon, c.lat]},
                "assets": {"hd": {"href": self.link(c)}},
                "providers": [{"name": "ana", "roles": ["producer"]}],
                "properties": {
                    "datetime": c.moment.isoformat(),
                    "license": c.licence,
                    "view:azimuth": c.heading,
                    "pers:interior_orientation": {"field_of_view": 360} if c.panorama else {},
                },
            }
            for c in self.in_box(asked)[: int(asked.query["limit"][0])]
        ]
        return as_json({"features": features, "links": []})

    def on_kartaview(self, asked):
        query = {key: values[0] for key, values in asked.query.items()}
        found = self.near(query["lng"], query["lat"], query["radius"])
        if len(found) > self.crowd:
            return Reply(400, b'{"status": {"apiCode": 690}}')
        if not found:
            return as_json({"status": {"apiCode": 601}})
        page, following = self.page(found, (int(query["page"]) - 1) * self.page_size)
        data = [
            {
                "id": c.id,
                "lng": str(c.lon),
                "lat": str(c.lat),
                "heading": None if c.heading is None else f"{c.heading:.2f}",
                "projection": "SPHERE" if c.panorama else "PLANE",
                "shotDate": f"{c.moment:%Y-%m-%d %H:%M:%S}.000",
                "sequenceId": c.sequence,
                "sequenceIndex": str(c.index),
                "user": {"username": "ana"},
                "fileurlProc": self.link(c),
            }
            for c in page
        ]
        result = {"data": data, "hasMoreData": bool(following)}
        return as_json({"status": {"apiCode": 600}, "result": result})

    def on_google(self, asked):
        query = {key: values[0] for key, values in asked.query.items()}
        known = query["key"] == LOGINS["GOOGLE_MAPS_API_KEY"]
        if asked.rest != "metadata":
            view = _picture(query["pano"] + query["heading"], False, None)
            return Reply(200, view) if known else Reply(403)
        found = self.near(*query["location"].split(",")[::-1], radius=50)
        if not (known and found):
            return as_json({"status": "ZERO_RESULTS" if known else "REQUEST_DENIED"})
        nearest = found[0]
        place = {"lat": nearest.lat, "lng": nearest.lon}
        facts = {"pano_id": nearest.id, "date": nearest.day[:7], "copyright": "© Google"}
        return as_json({"status": "OK", "location": place, **facts})


def graph_error(status, code):
    return Reply(status, as_json({"error": {"message": "generated", "code": code}}).body)
