"""KartaView, which searches around a point and allows few calls an hour."""

import math
from functools import partial
from pathlib import Path
from urllib.parse import quote

from culicast.core.errors import UnreachableError
from culicast.sources import web
from culicast.sources.quota import Quota
from culicast.sources.street import fields
from culicast.sources.street.client import Client, CrowdedError, Shot, ask_json, secret
from culicast.sources.street.ground import Box
from culicast.sources.web import Endpoint, Json

CALLS_AN_HOUR, CALLS_AN_HOUR_WITH_TOKEN = 100, 1_000
_PAGE_SIZE = 150
_EMPTY, _TIMED_OUT = 601, (408, 690)


class KartaView(Client):
    name, title = "kartaview", "KartaView"
    endpoint = Endpoint("CULICAST_KARTAVIEW_URL", "https://api.openstreetcam.org/2.0")
    tile_m = 70

    def __init__(self, ledger: Path) -> None:
        token = secret("KARTAVIEW_TOKEN")
        self._login = {"access_token": token} if token else {}
        self._quota = Quota(ledger, {3600: CALLS_AN_HOUR_WITH_TOKEN if token else CALLS_AN_HOUR})

    def _list(self, box: Box) -> tuple[list[Json], bool]:
        lon, lat = box.centre
        query = {"lat": f"{lat:.7f}", "lng": f"{lon:.7f}", "radius": math.ceil(box.radius_m)}
        entries: list[Json] = []
        previous = None
        for page in range(1, web.MAX_PAGES):
            found, more = web.retried(self.title, partial(self._page, query | {"page": page}))
            entries += found
            if not (found and more):
                return entries, False
            if found == previous:
                break
            previous = found
        raise UnreachableError("KartaView repeats its pages or never ends them; try again later")

    def _page(self, query: dict[str, object]) -> tuple[list[Json], bool]:
        if wait_s := self._quota.wait_for(1):
            raise web.TransientError("this hour's searches are used up", wait_s)
        self._quota.spend(1)

        def read(reply: Json) -> tuple[list[Json], bool]:
            _explain(reply)
            if int(reply["status"]["apiCode"]) == _EMPTY:
                return [], False
            return fields.listed(reply["result"]["data"]), bool(reply["result"].get("hasMoreData"))

        query = query | self._login | {"itemsPerPage": _PAGE_SIZE, "join": "user"}
        return ask_json({"url": f"{self.endpoint.url}/photo/", "params": query}, read, _explain)

    def _shot(self, entry: Json) -> Shot:
        sequence = fields.text(entry.get("sequenceId") or fields.nested(entry, "sequence", "id"))
        place = (
            quote(part, safe="") for part in (sequence, fields.text(entry.get("sequenceIndex")))
        )
        user = fields.text(fields.nested(entry, "user", "username"))
        return Shot(
            fields.identifier(entry["id"]),
            fields.position(entry["lng"], entry["lat"]),
            fields.heading(entry.get("heading")),
            entry.get("projection") == "SPHERE",
            fields.day(fields.moment(entry.get("shotDate"))),
            "CC-BY-SA-4.0",
            f"{user}, KartaView" if user else "KartaView contributors",
            f"https://kartaview.org/details/{'/'.join(place)}" if sequence else "",
            sequence,
            fields.number(entry.get("sequenceIndex")),
            tuple(fields.text(entry.get(name)) for name in ("imageProcUrl", "fileurlProc")),
        )


def _explain(reply: Json) -> None:
    if int(reply["status"]["apiCode"]) in _TIMED_OUT:
        raise CrowdedError
