"""Panoramax: the federated catalogue, or one instance."""

import re
from functools import partial
from urllib.parse import quote

from culicast.sources import web
from culicast.sources.street import fields
from culicast.sources.street.client import Client, Shot, ask_json
from culicast.sources.street.ground import Box
from culicast.sources.web import Endpoint, Json

MOST_ENTRIES = 1_000
_OPEN_LICENCE = re.compile(r"(CC-BY|CC-BY-SA|CC0|etalab)-\d\.\d", re.IGNORECASE)


class Panoramax(Client):
    name, title = "panoramax", "Panoramax"
    endpoint = Endpoint("CULICAST_PANORAMAX_URL", "https://api.panoramax.xyz/api")

    def _list(self, box: Box) -> tuple[list[Json], bool]:
        def read(reply: Json) -> tuple[list[Json], bool]:
            entries = fields.listed(reply["features"])
            more = any(link.get("rel") == "next" for link in reply.get("links") or ())
            return entries, more or len(entries) >= MOST_ENTRIES

        # Its search by point has a test of direction that does not wrap at north.
        query = {"bbox": str(box), "limit": MOST_ENTRIES}
        call = {"url": f"{self.endpoint.url}/search", "params": query}
        return web.retried(self.title, partial(ask_json, call, read))

    def _shot(self, entry: Json) -> Shot:
        fact = partial(fields.nested, entry, "properties")
        key, when = fields.identifier(entry["id"]), fields.moment(fact("datetime"))
        panorama = fields.number(fact("pers:interior_orientation", "field_of_view")) == 360
        licence = fields.text(fact("license"))
        producers = [
            fields.text(provider.get("name"))
            for provider in entry.get("providers") or ()
            if "producer" in (provider.get("roles") or ())
        ] or [fields.text(fact("geovisio:producer"))]
        sizes = ("hd", "sd") if panorama else ("sd", "hd")
        return Shot(
            key,
            fields.position(*entry["geometry"]["coordinates"][:2]),
            fields.heading(fact("view:azimuth")),
            panorama,
            fields.day(when),
            licence if _OPEN_LICENCE.fullmatch(licence) else "",
            ", ".join(filter(None, [*producers, "Panoramax"])),
            f"https://api.panoramax.xyz/#focus=pic&pic={quote(key, safe='')}",
            fields.text(entry.get("collection")),
            when.timestamp() if when else None,
            tuple(fields.text(fields.nested(entry, "assets", size, "href")) for size in sizes),
        )
