"""Stand-ins for the imagery services, on loopback. Replies are synthetic, in documented shapes.

    with Nasa({"MOD11A2.A2022033.h18v04.061.2022042044121.hdf": content}) as nasa:
        nasa.use(monkeypatch)  # or pass `nasa.env` to a subprocess

A stand-in takes every service's address, so that nothing can call out.
"""

import hashlib
import json
import re
import threading
import uuid
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.message import Message
from fnmatch import fnmatch
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlencode, urlsplit

from culicast.sources import web
from culicast.sources.granule import named

ROUTES = {
    "CMR": "cmr",
    "EARTHDATA": "earthdata",
    "PLANETARY_COMPUTER": "stac",
    "PLANETARY_COMPUTER_TOKEN": "sas",
    "PLANETARY_COMPUTER_FILES": "blobs",
    "CDSE": "odata",
    "CDSE_TOKEN": "login",
    "CDSE_FILES": "products",
    "DEM": "dem",
    "WORLDCOVER": "worldcover",
    "MAPILLARY": "mapillary",
    "PANORAMAX": "panoramax",
    "KARTAVIEW": "kartaview",
    "STREET_VIEW": "google",
}
SECRET = "hush"  # in every token, password and signature
LOGINS = {
    "EARTHDATA_TOKEN": f"{SECRET}-earthdata",
    "CDSE_USERNAME": "someone",
    "CDSE_PASSWORD": f"{SECRET}-password",
    "MAPILLARY_TOKEN": f"MLY|1|{SECRET}",
    "KARTAVIEW_TOKEN": f"{SECRET}-kartaview",
    "GOOGLE_MAPS_API_KEY": f"{SECRET}-google",
}


@dataclass
class Asked:
    route: str  # the first word of the path
    rest: str
    query: dict[str, list[str]]
    headers: Message
    body: bytes


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    cut: int | None = None  # the connection drops after this many bytes
    sized: bool = True


def as_json(value, headers=None):
    return Reply(200, json.dumps(value).encode(), headers or {})


def redirect(address):
    return Reply(307, headers={"Location": address})


def overlaps(name, span):
    granule, (since, until) = named(name, None), re.findall(r"\d{4}-\d\d-\d\d", span)
    return str(granule.start) <= until and str(granule.end) >= since


class StandIn:
    """Answers /ROUTE/... with its method `on_ROUTE`, or with the next of `trouble[ROUTE]`."""

    def __init__(self, files=None):
        self.files = dict(files or {})
        self.asked, self.waits = [], []
        self.trouble = defaultdict(list)  # replies, or None to answer as usual
        self.cuts = []  # for the next downloads
        self.page_size, self.ranges, self.etags = 1000, True, True

    def __enter__(self):
        stand_in = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                address = urlsplit(self.path)
                route, rest = re.match(r"/(\w*)/?(.*)", unquote(address.path)).groups()
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                asked = Asked(route, rest, parse_qs(address.query), self.headers, body)
                reply = stand_in.answer(asked)
                self.send_response(reply.status)
                length = {"Content-Length": len(reply.body)} if reply.sized else {}
                for header in (length | reply.headers).items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(reply.body[: reply.cut])

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def env(self):
        urls = {f"CULICAST_{name}_URL": f"{self.address}/{path}" for name, path in ROUTES.items()}
        return urls | LOGINS | {"no_proxy": "127.0.0.1"}

    def use(self, monkeypatch):
        """Point this process here, and note its waits in `waits` in place of sleeping."""
        for variable in self.env.items():
            monkeypatch.setenv(*variable)
        monkeypatch.setattr(web, "sleep", self.waits.append)
        return self

    def asked_of(self, route):
        return [asked for asked in self.asked if asked.route == route]

    def answer(self, asked):
        self.asked.append(asked)
        if self.trouble[asked.route] and (reply := self.trouble[asked.route].pop(0)):
            return reply
        return getattr(self, f"on_{asked.route}", lambda _: Reply(404))(asked)

    def send(self, content, asked):
        if content is None:
            return Reply(404)
        headers = {"ETag": f'"{hashlib.md5(content).hexdigest()}"'} if self.etags else {}
        cut = self.cuts.pop(0) if self.cuts else None
        if not (self.ranges and asked.headers["Range"]):
            return Reply(200, content, headers, cut)
        first = int(re.search(r"\d+", asked.headers["Range"])[0])
        if first >= len(content):
            return Reply(416)
        headers["Content-Range"] = f"bytes {first}-{len(content) - 1}/{len(content)}"
        return Reply(206, content[first:], headers, cut)

    def page(self, entries, first):
        """A page of entries, and where the next one starts if there is one."""
        end = int(first) + self.page_size
        return entries[int(first) : end], end if end < len(entries) else None


class Nasa(StandIn):
    """CMR and Earthdata, serving `files`: granules' file names and their bytes."""

    described = True  # whether the catalogue gives sizes and checksums

    @property
    def downloads(self):
        return [asked.rest for asked in self.asked_of("earthdata")]

    def on_cmr(self, asked):
        names = [
            name
            for name in sorted(self.files)
            if any(fnmatch(name, pattern) for pattern in asked.query["readable_granule_name[]"])
            and overlaps(name, asked.query["temporal"][0])
        ]
        page, following = self.page(names, asked.headers["CMR-Search-After"] or 0)
        # As in CMR, the last page with entries still points onward.
        headers = {"CMR-Search-After": following or len(names)} if page else {}
        return as_json({"hits": len(names), "items": [*map(self.item, page)]}, headers)

    def item(self, name):
        content = self.files[name]
        facts = {
            "SizeInBytes": len(content),
            "Checksum": {"Algorithm": "SHA-256", "Value": hashlib.sha256(content).hexdigest()},
        }
        file = {"Name": name, "Size": 1, "SizeUnit": "MB"} | (facts if self.described else {})
        links = [
            {"Type": "GET DATA VIA DIRECT ACCESS", "URL": f"s3://bucket/{name}"},
            {"Type": "GET DATA", "URL": f"{self.address}/earthdata/{name}.cmr.xml"},
            {"Type": "GET DATA", "URL": f"{self.address}/earthdata/{name}"},
        ]
        facts = {"ArchiveAndDistributionInformation": [file]}
        return {"umm": {"GranuleUR": name, "RelatedUrls": links, "DataGranule": facts}}

    def on_earthdata(self, asked):
        if asked.headers["Authorization"] != f"Bearer {LOGINS['EARTHDATA_TOKEN']}":
            return Reply(401)
        return self.on_store(asked)

    def on_store(self, asked):
        return self.send(self.files.get(asked.rest), asked)


class Granting(StandIn):
    """A service that hands out tokens. Clearing `tokens` withdraws them."""

    lifetime_s = 600

    def __init__(self, files=None):
        super().__init__(files)
        self.tokens = set()

    def grant(self):
        token = f"{SECRET}-{uuid.uuid4()}"
        self.tokens.add(token)
        return token


class PlanetaryComputer(Granting):
    """`files` holds item ids, each with its asset keys and their bytes."""

    def on_stac(self, asked):
        query = json.loads(asked.body)
        names = [
            name
            for name in sorted(self.files)
            if query["collections"] == [f"modis-{name[3:7]}-061"]
            and overlaps(name, query["datetime"])
        ]
        page, following = self.page(names, query.get("token", 0))
        link = {"rel": "next", "method": "POST", "href": f"{self.address}/stac"}
        links = [link | {"body": query | {"token": following}}] if following else []
        return as_json({"features": [*map(self.item, page)], "links": links})

    def item(self, name):
        assets = {key: {"href": f"{self.address}/blobs/{name}/{key}"} for key in self.files[name]}
        return {"id": name, "properties": {"datetime": None}, "assets": assets}

    def on_sas(self, _):
        expiry = datetime.now(UTC) + timedelta(seconds=self.lifetime_s)
        token = f"se=12%3A00&sig={self.grant()}"
        return as_json({"token": token, "msft:expiry": f"{expiry:%Y-%m-%dT%H:%M:%SZ}"})

    def on_blobs(self, asked):
        if "sig" not in asked.query:
            return Reply(409)
        if asked.query["sig"][0] not in self.tokens or asked.query["se"] != ["12:00"]:
            return Reply(403)
        name, key = asked.rest.split("/")
        return self.send(self.files[name][key], asked)


class DataSpace(Granting):
    """`files` holds product names and their bytes."""

    max_skip = 10_000

    def on_odata(self, asked):
        query = {key: values[0] for key, values in asked.query.items()}
        if int(query.get("$skip", 0)) > self.max_skip:
            return Reply(422)
        names = [name for name in sorted(self.files) if overlaps(name, query["$filter"])]
        page, following = self.page(names, query.get("$skip", 0))
        link = f"{self.address}/odata?{urlencode(query | {'$skip': following})}"
        more = {"@odata.nextLink": link} if following else {}
        return as_json({"value": [*map(self.product, page)], **more})

    def product(self, name):
        content = self.files[name]
        return {
            "Id": str(uuid.uuid5(uuid.NAMESPACE_URL, name)),
            "Name": name,
            "ContentLength": len(content),
            "PublicationDate": f"{named(name, None).start + timedelta(2)}T06:30:00.250000Z",
            "Checksum": [
                {"Algorithm": "BLAKE3", "Value": "0" * 64},
                {"Algorithm": "MD5", "Value": hashlib.md5(content).hexdigest()},
            ],
        }

    def on_login(self, asked):
        if parse_qs(asked.body.decode()) != {
            "client_id": ["cdse-public"],
            "grant_type": ["password"],
            "username": [LOGINS["CDSE_USERNAME"]],
            "password": [LOGINS["CDSE_PASSWORD"]],
        }:
            return Reply(401, b'{"error": "invalid_grant"}')
        return as_json({"access_token": self.grant(), "expires_in": self.lifetime_s})

    def on_products(self, asked):
        if asked.headers.get("Authorization", "").removeprefix("Bearer ") not in self.tokens:
            return Reply(401)
        by_path = {f"({self.product(name)['Id']})/$value": name for name in self.files}
        return self.send(self.files.get(by_path.get(asked.rest)), asked)


class StaticLayers(StandIn):
    """`files` holds the publishers' file names and their bytes."""

    def on_dem(self, asked):
        tiles = [name.removesuffix(".tif") for name in self.files if name.endswith("_DEM.tif")]
        if asked.rest == "tileList.txt":
            return Reply(200, "\r\n".join(tiles).encode())
        by_path = {f"{tile}/{tile}.tif": self.files[f"{tile}.tif"] for tile in tiles}
        return self.send(by_path.get(asked.rest), asked)

    def on_worldcover(self, asked):
        if asked.rest == "v200/2021/esa_worldcover_grid.geojson":
            tiles = [name.split("_")[-2] for name in self.files if name.endswith("_Map.tif")]
            return as_json({"features": [{"properties": {"ll_tile": tile}} for tile in tiles]})
        return self.send(self.files.get(asked.rest.removeprefix("v200/2021/map/")), asked)
