"""Google Street View, for those whom Google has licensed to store and analyse its imagery."""

from collections.abc import Iterable
from functools import partial
from urllib.parse import quote

from culicast.core.errors import InputError
from culicast.sources import web
from culicast.sources.street import fields
from culicast.sources.street.client import Aim, Client, Shot, ask_json, secret
from culicast.sources.street.ground import Box
from culicast.sources.web import Call, Endpoint, Json

_REMEDY = "check GOOGLE_MAPS_API_KEY, its quota, and that it may use the Street View Static API"


class StreetView(Client):
    name, title = "street-view", "Street View"
    endpoint = Endpoint(
        "CULICAST_STREET_VIEW_URL", "https://maps.googleapis.com/maps/api/streetview"
    )
    tile_m = 1  # a search gives only the panorama nearest to its centre
    aims = True

    def __init__(self, licensed: bool) -> None:
        self._key = secret("GOOGLE_MAPS_API_KEY")
        if not (licensed and self._key):
            raise InputError(
                "Street View's terms forbid storing its imagery and training or testing models on "
                "it, and an API key alone does not lift that. If Google has licensed you to do so, "
                "set GOOGLE_MAPS_API_KEY to your own key and add --i-hold-a-google-licence; "
                "otherwise use mapillary, panoramax or kartaview"
            )

    def _list(self, box: Box) -> tuple[list[Json], bool]:
        lon, lat = box.centre
        query = {"location": f"{lat:.7f},{lon:.7f}", "source": "outdoor", "key": self._key}
        call = {"url": f"{self.endpoint.url}/metadata", "params": query}
        return web.retried(self.title, partial(ask_json, call, _nearest)), False

    def _shot(self, entry: Json) -> Shot:
        key, month = fields.identifier(entry["pano_id"]), fields.text(entry.get("date"))[:7]
        return Shot(
            key,
            fields.position(entry["location"]["lng"], entry["location"]["lat"]),
            None,
            True,
            fields.day(fields.moment(f"{month}-01")),
            "proprietary",
            fields.text(entry.get("copyright")) or "Google",
            f"https://www.google.com/maps/@?api=1&map_action=pano&pano={quote(key, safe='')}",
        )

    def _image_calls(self, shot: Shot, aim: Aim) -> Iterable[Call]:
        query = {
            "pano": shot.id,
            "size": "640x480",
            "heading": f"{aim.heading:.1f}",
            "pitch": f"{aim.pitch:.1f}",
            "fov": f"{aim.width:.0f}",
            "return_error_code": "true",  # or a miss is a grey picture
            "key": self._key,
        }
        return [{"url": self.endpoint.url, "params": query}]

    def _image_refused(self, reason: str) -> None:
        raise InputError(f"was refused: {reason}; {_REMEDY}")


def _nearest(reply: Json) -> list[Json]:
    match reply["status"]:
        case "OK":
            return [reply]
        case "ZERO_RESULTS" | "NOT_FOUND":
            return []
        case "OVER_QUERY_LIMIT":
            raise web.TransientError("the key's quota is used up")
        case "REQUEST_DENIED" | "INVALID_REQUEST" as status:
            raise InputError(f"answered {status}; {_REMEDY}")
    raise web.TransientError("it reports an error of its own")
