"""Mapillary's Graph API."""

from collections.abc import Iterable
from functools import partial
from urllib.parse import quote

from culicast.core.errors import InputError
from culicast.sources import web
from culicast.sources.street import fields
from culicast.sources.street.client import (
    Aim,
    Client,
    CrowdedError,
    GoneError,
    Shot,
    ask_json,
    secret,
)
from culicast.sources.street.ground import Box
from culicast.sources.web import Call, Endpoint, Json

MOST_ENTRIES = 2_000
_WIDEST_DEGREES = 0.01
_FIELDS = (
    "id,computed_geometry,geometry,computed_compass_angle,compass_angle,is_pano,camera_type,"
    "captured_at,creator,sequence"
)
_TOO_MUCH_DATA, _THROTTLED, _BAD_TOKEN = 1, 4, 190
_THROTTLE_S = 60  # its limits are by the minute
_REMEDY = "set MAPILLARY_TOKEN to a client token from mapillary.com/dashboard/developers"


class Mapillary(Client):
    name, title = "mapillary", "Mapillary"
    endpoint = Endpoint("CULICAST_MAPILLARY_URL", "https://graph.mapillary.com")

    def __init__(self) -> None:
        self._token = secret("MAPILLARY_TOKEN")
        if not self._token:
            raise InputError(f"Mapillary needs a token; {_REMEDY}")

    def _call(self, path: str, **query: object) -> Call:
        # httpx drops this header from a redirect to another host.
        headers = {"Authorization": f"OAuth {self._token}"}
        return {"url": f"{self.endpoint.url}/{path}", "params": query, "headers": headers}

    def _list(self, box: Box) -> tuple[list[Json], bool]:
        if box.east - box.west >= _WIDEST_DEGREES:
            return [], True

        def explain(reply: Json) -> None:
            if reply["error"]["code"] == _TOO_MUCH_DATA:
                raise CrowdedError
            _explain(reply)

        call = self._call("images", bbox=str(box), fields=_FIELDS, limit=MOST_ENTRIES)
        entries = web.retried(
            self.title, partial(ask_json, call, lambda reply: fields.listed(reply["data"]), explain)
        )
        return entries, len(entries) >= MOST_ENTRIES

    def _shot(self, entry: Json) -> Shot:
        key, when = fields.identifier(entry["id"]), fields.moment(entry.get("captured_at"))
        point = entry.get("computed_geometry") or entry["geometry"]
        creator = fields.text(fields.nested(entry, "creator", "username"))
        return Shot(
            key,
            fields.position(*point["coordinates"][:2]),
            fields.heading(entry.get("computed_compass_angle"), entry.get("compass_angle")),
            entry.get("is_pano") is True
            or entry.get("camera_type") in ("spherical", "equirectangular"),
            fields.day(when),
            "CC-BY-SA-4.0",
            f"{creator}, Mapillary" if creator else "Mapillary",
            f"https://www.mapillary.com/app/?pKey={quote(key, safe='')}",
            fields.text(entry.get("sequence")),
            when.timestamp() if when else None,
        )

    def _image_calls(self, shot: Shot, aim: Aim) -> Iterable[Call]:
        """Links expire, so each attempt asks for its own."""
        sizes = ["thumb_original_url"] * shot.panorama + ["thumb_2048_url"]
        call = self._call(quote(shot.id, safe="").replace(".", "%2E"), fields=",".join(sizes))
        try:
            links = ask_json(call, lambda reply: [reply.get(size) for size in sizes], _explain)
        except web.StatusError as error:  # deleted since it was listed
            raise GoneError(error.reason) from None
        return self._calls_to(map(fields.text, links))

    def _image_refused(self, reason: str) -> None:
        raise web.TransientError(reason)  # the link has expired


def _explain(reply: Json) -> None:
    code = reply["error"]["code"]
    if code == _THROTTLED:
        raise web.TransientError("the token's rate limit is reached", _THROTTLE_S)
    if code == _BAD_TOKEN:
        raise InputError(f"was refused: the token is not valid; {_REMEDY}")
