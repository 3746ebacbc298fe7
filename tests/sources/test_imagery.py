"""Against local servers whose replies are synthetic, but for the recorded ones named below."""

import io
import json
import logging
import subprocess
import sys
import time
import traceback
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from email.utils import format_datetime

import httpx
import pytest
import shapely

from culicast.core import grids
from culicast.core.errors import InputError, UnreachableError
from culicast.sources import web
from culicast.sources.granule import BUILT_UP, ELEVATION, LAND_COVER
from culicast.sources.imagery import (
    SERVICES,
    Request,
    copernicus,
    nasa,
    planetary_computer,
    static_layers,
)
from culicast.sources.imagery.tiles import sinusoidal_tiles
from imagery_servers import (
    SECRET,
    DataSpace,
    Nasa,
    PlanetaryComputer,
    Reply,
    StandIn,
    StaticLayers,
    as_json,
    redirect,
)

CONTENT = bytes(range(256)) * 40
OTHER = CONTENT[::-1]
ITEM = "MOD11A2.A2022033.h18v04.061.2022042044121"
LST = f"{ITEM}.hdf"
LST_ASSETS = {key: b"\0" + key.encode() for key in planetary_computer.ASSETS["MOD11A2"]}
DEM = "Copernicus_DSM_COG_30_N45_00_E009_00_DEM.tif"
COVER = "ESA_WorldCover_10m_2021_v200_N45E009_Map.tif"
LOGIN_PAGE = b"<!DOCTYPE html><title>Log in</title>"


def moisture(day, ending="V1.2.1_cog"):
    return f"c_gls_SSM1km_{day}0000_CEURO_S1CSAR_{ending}"


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("layer.tiff", content)
    return file.getvalue()


# Each service with one granule, and the routes of its catalogue and its files.
ONE_GRANULE = {
    "modis": (Nasa, {LST: CONTENT}, "cmr", "earthdata"),
    "planetary-computer": (PlanetaryComputer, {ITEM: LST_ASSETS}, "stac", "blobs"),
    "copernicus": (DataSpace, {moisture(20220205): zipped(CONTENT)}, "odata", "products"),
    "static-layers": (StaticLayers, {DEM: CONTENT, COVER: OTHER}, "dem", "dem"),
}


@pytest.fixture
def wanted(tmp_path):
    region = shapely.box(9.1, 45.1, 9.9, 45.9)
    return Request(region, date(2022, 2, 1), date(2022, 3, 31), tmp_path / "downloads")


@pytest.fixture
def serve(monkeypatch, caplog, tmp_path):
    """Start a stand-in. Afterwards, no log or file may hold a secret."""
    caplog.set_level(logging.DEBUG)
    with ExitStack() as servers:

        def start(server, use=True):
            servers.enter_context(server)
            return server.use(monkeypatch) if use else server

        yield start
    assert not any(SECRET in record.getMessage() for record in caplog.get_records("call"))
    for path in tmp_path.rglob("*"):
        assert SECRET not in path.name
        assert path.is_dir() or SECRET.encode() not in path.read_bytes()


@pytest.fixture(params=ONE_GRANULE)
def service(request, serve, wanted):
    kind, files, *routes = ONE_GRANULE[request.param]
    server = serve(kind(files))
    server.catalogue, server.store = routes
    server.list = lambda: SERVICES[request.param](wanted)
    return server


@pytest.fixture
def earthdata(serve, wanted):
    server = serve(Nasa({LST: CONTENT}))
    server.granule = lambda: SERVICES["modis"](wanted)[0]
    return server


@pytest.fixture
def recorded(italy):
    return lambda name: json.loads((italy.parent / "api" / f"{name}.json").read_bytes())


def fails(action, kind, message):
    with pytest.raises(kind, match=message) as caught:
        action()
    assert SECRET not in "".join(traceback.format_exception(caught.value))


def names(granules):
    return [granule.name for granule in granules]


def ranges(server, route="earthdata"):
    return [asked.headers["Range"] for asked in server.asked_of(route)]


def test_importing_the_services_loads_no_heavy_library():
    check = "import sys, culicast.sources.imagery; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", check], text=True).split()
    assert not {"httpx", "numpy", "pandas", "shapely", "tenacity"} & set(loaded)


def test_a_stand_in_takes_every_address(serve):
    address = serve(StandIn()).address
    endpoints = [static_layers.DEM.endpoint, static_layers.WORLDCOVER.endpoint]
    for module in (nasa, planetary_computer, copernicus):
        endpoints += [value for value in vars(module).values() if isinstance(value, web.Endpoint)]
    assert [endpoint.url.startswith(address) for endpoint in endpoints] == [True] * 10


def test_italy_needs_four_tiles(italy):
    region = shapely.from_geojson((italy / "areas.geojson").read_text())
    assert sinusoidal_tiles(region) == ["h18v04", "h18v05", "h19v04", "h19v05"]


@pytest.mark.parametrize(
    ("region", "tiles"),
    [
        (shapely.box(9, 44, 10, 45) | shapely.box(15, 37, 16, 38), ["h18v04", "h19v05"]),
        (shapely.box(0, 40, 5, 50), ["h18v04"]),  # its edges are the tile's
        (shapely.box(-43.4, -23, -43.1, -22.8), ["h13v11", "h14v11"]),
        (shapely.box(9, -9, 10.05, 9), ["h18v08", "h18v09", "h19v08", "h19v09"]),  # a side bulges
        (shapely.box(179, -17, 180, -16) | shapely.box(-180, -17, -179, -16), ["h00v10", "h35v10"]),
        (shapely.Polygon(), []),
    ],
)
def test_tiles_follow_the_shape(region, tiles):
    assert sinusoidal_tiles(region) == tiles


def test_a_listing_is_stable_and_a_file_is_fetched_once(service, wanted):
    granules = service.list()
    assert not list(wanted.folder.glob("[!.]*"))
    assert not service.asked_of("sas") + service.asked_of("login")
    path = granules[0].fetch()
    assert (path.parent, granules[0].downloaded) == (wanted.folder, True)
    again = service.list()
    service.asked.clear()
    assert (again, again[0].fetch(), service.asked) == (granules, path, [])
    assert not list(wanted.folder.rglob("*.part"))


def test_passing_trouble_is_waited_out(service):
    trouble = [Reply(503), Reply(429, headers={"Retry-After": "60"}), Reply(200, CONTENT, cut=5)]
    service.trouble[service.catalogue] = list(trouble)
    granule = service.list()[0]
    service.trouble[service.store] = list(trouble)
    assert granule.fetch().exists()
    assert [int(wait) for wait in service.waits[:6]] == [2, 60, 8] * 2


def test_lasting_trouble_names_the_granule_or_the_list(service):
    service.trouble[service.catalogue] = [Reply(502)] * web.ATTEMPTS + [Reply(400)]
    fails(service.list, UnreachableError, "'s list of .* answered 502; try again later")
    fails(service.list, InputError, "'s list of .* answered 400; check the service's address")
    granule = service.list()[0]
    service.trouble[service.store] = [Reply(500)] * web.ATTEMPTS + [Reply(404)]
    fails(granule.fetch, UnreachableError, f"{granule.name}.* answered 500; try again later")
    fails(granule.fetch, UnreachableError, f"{granule.name}.* answered 404; try again later")


def test_a_malformed_listing_is_reported(service):
    lists = ("items", "features", "value")
    service.trouble[service.catalogue] = [
        Reply(200, LOGIN_PAGE),
        Reply(200, b"\xff"),
        as_json([]),
        as_json(dict.fromkeys(lists, "")),
        as_json(dict.fromkeys(lists, ({"umm": 3},))),
    ]
    fails(service.list, UnreachableError, "cannot be read; try again later")
    assert service.list()


def test_a_service_that_is_down(service):
    service.__exit__()
    fails(service.list, UnreachableError, "the connection to 127.0.0.1 failed")


@pytest.mark.parametrize("name", ["modis", "viirs", "planetary-computer", "copernicus"])
def test_nothing_published_is_an_empty_list(serve, wanted, name):
    server = serve(ONE_GRANULE.get(name, [Nasa])[0]())
    assert SERVICES[name](wanted) == []
    server.asked.clear()
    assert SERVICES[name](replace(wanted, region=shapely.Polygon())) == []
    assert SERVICES[name](replace(wanted, since=date(2022, 4, 1))) == []
    assert not server.asked


@pytest.mark.parametrize("name", ["modis", "planetary-computer", "copernicus"])
def test_paging_ends_and_names_stay_in_the_folder(serve, wanted, name):
    kind, files, catalogue, _ = ONE_GRANULE[name]
    (first, content), server = *files.items(), serve(kind(files))
    server.files[first.replace("2022033", "2022041").replace("20220205", "20220206")] = content
    server.page_size = 1
    assert len(SERVICES[name](wanted)) == 2
    first_page = server.answer(server.asked[0])
    server.trouble[catalogue] = [first_page] * 3
    fails(lambda: SERVICES[name](wanted), UnreachableError, "repeats its pages")

    server.trouble.clear()
    escape = r"\..\..\up.hdf" if name == "modis" else "/../../up"
    server.files = {first + escape: content}
    fails(lambda: SERVICES[name](wanted), UnreachableError, "cannot be read")


def test_a_mistyped_address_names_its_variable(earthdata, monkeypatch):
    monkeypatch.setenv("CULICAST_CMR_URL", "127.0.0.1")
    fails(earthdata.granule, InputError, "CULICAST_CMR_URL is not an http")


def test_retry_after_is_a_date_or_too_long(earthdata):
    soon = format_datetime(datetime.now(UTC) + timedelta(seconds=100), usegmt=True)
    waits = (soon, "whenever", "3600")
    earthdata.trouble["cmr"] = [Reply(429, headers={"Retry-After": wait}) for wait in waits]
    fails(earthdata.granule, UnreachableError, "429; try again in 3,600 s")
    assert earthdata.waits == pytest.approx([98, 4], abs=3)


def test_a_broken_download_resumes_within_a_call_and_across_runs(earthdata, wanted):
    earthdata.cuts = [1000] * (web.ATTEMPTS + 1)
    fails(earthdata.granule().fetch, UnreachableError, LST)
    assert not (wanted.folder / LST).exists()
    assert earthdata.granule().fetch().read_bytes() == CONTENT
    assert ranges(earthdata) == [None, *(f"bytes={n}000-" for n in range(1, 7))]


def test_a_server_may_ignore_ranges(earthdata):
    earthdata.cuts, earthdata.ranges = [1000], False
    assert earthdata.granule().fetch().read_bytes() == CONTENT
    assert ranges(earthdata) == [None, "bytes=1000-"]


@pytest.mark.parametrize(
    ("etags", "described", "changed"),
    [(True, False, OTHER), (False, True, OTHER), (False, False, OTHER), (True, False, b"\0short")],
    ids=["etag", "checksum", "neither", "shorter"],
)
def test_two_editions_are_never_spliced(earthdata, wanted, etags, described, changed):
    earthdata.etags, earthdata.described = etags, described
    earthdata.trouble["earthdata"], earthdata.cuts = [None, Reply(404)], [1000]
    fails(earthdata.granule().fetch, UnreachableError, "404")
    earthdata.files[LST] = changed
    assert earthdata.granule().fetch().read_bytes() == changed
    assert ranges(earthdata)[2:] == ["bytes=1000-", None]
    assert names(wanted.folder.iterdir()) == [LST]


def test_a_range_from_the_wrong_place_is_not_appended(earthdata):
    earthdata.described = False
    granule = earthdata.granule()
    headers = earthdata.send(CONTENT, earthdata.asked[0]).headers
    earthdata.trouble["earthdata"] = [
        Reply(200, CONTENT, headers, cut=1000),
        Reply(206, CONTENT[:-1000], headers | {"Content-Range": "bytes 0-9239/10240"}),
    ]
    assert granule.fetch().read_bytes() == CONTENT


def test_a_bad_checksum_is_fetched_again_and_never_kept(earthdata, wanted):
    granule = earthdata.granule()
    earthdata.trouble["earthdata"] = [Reply(200, OTHER)] * (web.ATTEMPTS + 1)
    fails(granule.fetch, UnreachableError, "checksum is not the catalogue's")
    assert not list(wanted.folder.iterdir())
    (wanted.folder / LST).write_bytes(OTHER)
    assert granule.fetch().read_bytes() == CONTENT


def test_the_listed_size_is_checked_without_a_checksum(earthdata):
    item = earthdata.item(LST)
    del item["umm"]["DataGranule"]["ArchiveAndDistributionInformation"][0]["Checksum"]
    earthdata.trouble["cmr"] = [as_json({"items": [item]})]
    earthdata.trouble["earthdata"] = [Reply(200, CONTENT[:500], sized=False)] * web.ATTEMPTS
    fails(earthdata.granule().fetch, UnreachableError, "size is not the catalogue's")


@pytest.mark.parametrize(
    ("headers", "kind", "message"),
    [
        ({"Content-Type": "text/html"}, InputError, "EARTHDATA_TOKEN"),
        ({}, UnreachableError, "text"),
    ],
)
def test_a_login_page_is_not_a_granule(earthdata, wanted, headers, kind, message):
    earthdata.described = False
    earthdata.trouble["earthdata"] = [Reply(200, LOGIN_PAGE, headers)] * web.ATTEMPTS
    fails(earthdata.granule().fetch, kind, message)
    assert not list(wanted.folder.iterdir())


@pytest.mark.parametrize(("described", "sized"), [(True, True), (False, True), (False, False)])
def test_a_download_is_bounded(earthdata, wanted, monkeypatch, described, sized):
    monkeypatch.setattr(grids, "MAX_BYTES", 5000)
    earthdata.described = described
    earthdata.trouble["earthdata"] = [Reply(200, CONTENT, sized=sized)]
    fails(earthdata.granule().fetch, InputError, f"{LST} .* more than the limit")
    assert not list(wanted.folder.iterdir())


def test_a_listing_is_bounded(earthdata, monkeypatch):
    monkeypatch.setattr(web, "MAX_REPLY_BYTES", 100)
    fails(earthdata.granule, UnreachableError, "too long")


@pytest.mark.parametrize(
    ("token", "message"),
    [("", "needs a login"), (f"{SECRET}-old", "refused.*401"), (f"{SECRET}\né", "stray")],
)
def test_earthdata_needs_a_good_token_only_to_download(earthdata, monkeypatch, token, message):
    monkeypatch.setenv("EARTHDATA_TOKEN", token)
    fails(earthdata.granule().fetch, InputError, f"{LST} .*{message}.* set EARTHDATA_TOKEN")
    assert not earthdata.waits


def test_a_redirect_takes_the_range_but_not_the_token(earthdata, serve):
    store = serve(Nasa({LST: CONTENT}), use=False)
    store.cuts, store.trouble["store"] = [1000], [Reply(403)]  # the first signature has expired
    earthdata.trouble["earthdata"] = [redirect(f"{store.address}/store/{LST}?sig={SECRET}")] * 3
    assert earthdata.granule().fetch().read_bytes() == CONTENT
    assert ranges(store, "store") == [None, None, "bytes=1000-"]
    assert not any(asked.headers["Authorization"] for asked in store.asked)


def test_endless_redirects_end(earthdata):
    earthdata.on_earthdata = lambda _: redirect(f"/earthdata/again?sig={SECRET}")
    fails(earthdata.granule().fetch, UnreachableError, "redirects without end")


def test_a_catalogue_cannot_send_the_token_elsewhere(earthdata, serve):
    stranger = serve(Nasa({LST: CONTENT}), use=False)
    earthdata.trouble["cmr"] = [as_json({"items": [stranger.item(LST)]})]
    fails(earthdata.granule().fetch, InputError, "outside the service.*CULICAST_EARTHDATA_URL")
    assert not stranger.asked


@pytest.mark.parametrize(
    ("endpoint", "url", "owned"),
    [
        (nasa.FILES, "https://data.lpdaac.earthdatacloud.nasa.gov/a", True),
        (nasa.FILES, "https://urs.earthdata.nasa.gov/a", True),
        (nasa.FILES, "http://data.lpdaac.earthdatacloud.nasa.gov/a", False),
        (nasa.FILES, "https://urs.earthdata.nasa.gov.example/a", False),
        (nasa.FILES, "https://urs.earthdata.nasa.gov@cdn.example/a", False),
        (copernicus.FILES, "https://zipper.dataspace.copernicus.eu/a", True),
        (copernicus.FILES, "https://notdataspace.copernicus.eu/a", False),
    ],
)
def test_the_hosts_that_a_service_owns(serve, endpoint, url, owned):
    serve(StandIn())
    assert not endpoint.owns(httpx.URL(url))
    assert replace(endpoint, variable="CULICAST_UNSET_URL").owns(httpx.URL(url)) == owned


def test_nasa_lists_every_production_of_the_wanted_windows(serve, wanted):
    modis = [
        "MOD11A2.A2022025.h18v04.061.2022035000000.hdf",  # ends on the first day asked for
        LST,
        "MOD11A2.A2022033.h18v04.061.2023001000000.hdf",
        "MOD13Q1.A2022033.h18v04.061.2022050000000.hdf",
    ]
    viirs = [
        "VJ121A2.A2022033.h18v04.002.2022042000000.h5",
        "VJ121A2.A2022041.h18v04.002.2022050000000.h5",
        "VJ113A1.A2022033.h18v04.002.2022050000000.h5",
    ]
    others = [
        "VJ113A1.A2022041.h18v04.002.2022058000000.h5",
        "MOD11A2.A2022017.h18v04.061.2022027000000.hdf",
        "MOD11A2.A2022033.h19v04.061.2022042044121.hdf",
    ]
    server = serve(Nasa(dict.fromkeys(modis + viirs + others, CONTENT)))
    server.page_size = 2
    assert (names(SERVICES["modis"](wanted)), names(SERVICES["viirs"](wanted))) == (modis, viirs)
    collections = {
        (asked.query["readable_granule_name[]"][0][:7], *asked.query["collection_concept_id"])
        for asked in server.asked
    }
    assert collections == set((nasa.MODIS | nasa.VIIRS).items())


def test_an_entry_without_a_file_is_left_out_aloud(earthdata, wanted, caplog):
    items = [{"umm": {"GranuleUR": "withdrawn"}}, earthdata.item(LST)]
    earthdata.trouble["cmr"] = [as_json({"items": items})]
    assert names(SERVICES["modis"](wanted)) == [LST]
    assert "'withdrawn' without a file" in caplog.text


def test_recorded_cmr_page(earthdata, wanted, recorded):
    page = recorded("cmr_umm_page")
    earthdata.trouble["cmr"] = [as_json(page)]
    assert SERVICES["modis"](wanted) == []  # swaths, not tiles
    page["items"][0]["umm"]["RelatedUrls"][0]["URL"] = f"{earthdata.address}/earthdata/{LST}"
    earthdata.trouble["cmr"] = [as_json(page)]
    assert earthdata.granule().stamp == "f354ac721cb0f66e1da78b420e734c6a"


def test_the_planetary_computer_gives_terras_needed_assets(serve, wanted, caplog):
    vegetation = "MOD13Q1.A2022033.h18v04.061.2022050000000"
    keys = ["250m_16_days_NDVI", "250m_16_days_pixel_reliability"]
    items = {
        ITEM: LST_ASSETS | {"Emis_31": CONTENT},
        ITEM.replace("MOD", "MYD"): LST_ASSETS,
        ITEM.replace("h18", "h19"): LST_ASSETS,
        ITEM.replace("A2022033", "A2022041"): {"QC_Day": CONTENT},
        vegetation: dict.fromkeys(keys, CONTENT),
    }
    server = serve(PlanetaryComputer(items))
    server.page_size = 2
    granules = SERVICES["planetary-computer"](wanted)
    assert names(granules) == [ITEM, vegetation]
    assert "lacks some layers of MOD11A2.A2022041" in caplog.text
    assert {path.stem: path.read_bytes() for path in granules[0].fetch().iterdir()} == LST_ASSETS
    assert sorted(names(granules[1].fetch().iterdir())) == [f"{key}.tif" for key in keys]
    assert len(server.asked_of("sas")) == 1


def test_stac_links_may_merge_or_get(serve, wanted):
    server = serve(PlanetaryComputer({ITEM: LST_ASSETS}))
    links = [
        {"href": "/stac", "method": "POST", "merge": True, "body": {"token": "a"}},
        {"href": "/stac?token=b"},
    ]
    pages = [
        {"features": [server.item(ITEM) | {"page": n}], "links": [link | {"rel": "next"}]}
        for n, link in enumerate(links)
    ]
    server.trouble["stac"] = [*map(as_json, pages), as_json({"features": []})]
    assert names(SERVICES["planetary-computer"](wanted)) == [ITEM]
    first, merged, got, _ = server.asked
    assert json.loads(merged.body) == json.loads(first.body) | {"token": "a"}
    assert (got.query, got.body) == ({"token": ["b"]}, b"")


def test_recorded_stac_page_and_item(serve, wanted, recorded):
    server = serve(PlanetaryComputer())
    page, item = recorded("stac_search_page"), recorded("stac_item_mod11a2")
    server.trouble["stac"] = [as_json(page), as_json({"features": [item]})]
    angola = replace(wanted, region=shapely.box(15, -15, 16, -14))
    (granule,) = SERVICES["planetary-computer"](angola)
    assert (granule.tile, granule.start) == ("h19v10", date(2022, 2, 2))
    assert json.loads(server.asked[1].body) == page["links"][0]["body"]


@pytest.mark.parametrize(
    ("name", "route"), [("planetary-computer", "sas"), ("copernicus", "login")]
)
def test_a_token_is_renewed_when_old_or_withdrawn(serve, wanted, monkeypatch, name, route):
    kind, files, _, store = ONE_GRANULE[name]
    server = serve(kind(files))
    (granule,) = SERVICES[name](wanted)

    def tokens_after_fetching():
        granule.fetch()
        for path in list(wanted.folder.rglob("*.[tz]i[fp]")):
            path.unlink()
        return len(server.asked_of(route))

    assert [tokens_after_fetching(), tokens_after_fetching()] == [1, 1]
    server.tokens.clear()
    assert tokens_after_fetching() == 2
    monkeypatch.setattr(web, "monotonic", lambda: time.monotonic() + 590)
    assert (tokens_after_fetching(), server.waits) == (3, [])
    server.tokens.clear()
    server.trouble[route] = [Reply(503), as_json({})] + [as_json(None)] * 3
    fails(granule.fetch, UnreachableError, "cannot be read")
    server.trouble[store] = [Reply(403)] * 2 * web.ATTEMPTS
    fails(granule.fetch, InputError if name == "copernicus" else UnreachableError, "403")


def test_soil_moisture_is_listed_a_year_at_a_time_in_one_format(serve, wanted):
    days = [moisture(day) for day in (20211230, 20211231, 20220101, 20220102)]
    kept = [*days, moisture(20220103, "V1.2.1_nc")]
    server = serve(DataSpace(dict.fromkeys([*kept, moisture(20220101, "V1.2.1_nc")], CONTENT)))
    server.page_size, server.max_skip = 2, 2
    granules = SERVICES["copernicus"](replace(wanted, since=date(2021, 12, 1)))
    assert names(granules) == kept
    assert granules[0].produced == datetime(2022, 1, 1, 6, 30, 0, 250000)
    server.asked.clear()
    assert SERVICES["copernicus"](replace(wanted, region=shapely.box(-44, -23, -43, -22))) == []
    assert not server.asked


def test_a_day_published_again_replaces_the_first(serve, wanted):
    server = serve(DataSpace({moisture(20220205): CONTENT}))
    (first,), old = SERVICES["copernicus"](wanted), server.product(moisture(20220205))
    new = old | {"Id": "1" * 32, "PublicationDate": "2023-01-01T00:00:00Z"}
    server.trouble["odata"] = [as_json({"value": [new, old]})]
    (second,) = SERVICES["copernicus"](wanted)
    assert (second.produced.year, second.stamp != first.stamp) == (2023, True)


@pytest.mark.parametrize(
    ("content", "suffix"), [(CONTENT, ".nc"), (zipped(CONTENT), ".zip")], ids=["bare", "zip"]
)
def test_a_product_is_named_for_what_arrives(serve, wanted, content, suffix):
    server = serve(DataSpace({moisture(20220205, "V1.2.1_nc"): content}))
    (granule,) = SERVICES["copernicus"](wanted)
    path = granule.fetch()
    assert (path.suffix, path.read_bytes(), granule.fetch()) == (suffix, content, path)
    assert len(server.asked_of("products")) == 1


def test_threads_share_one_token_and_four_connections(serve, wanted):
    server = serve(DataSpace({moisture(20220201 + day): CONTENT for day in range(12)}))
    usual, busy, most = server.on_products, [], []

    def slowly(asked):
        busy.append(None)
        time.sleep(0.05)
        most.append(len(busy))
        busy.pop()
        return usual(asked)

    server.on_products = slowly
    with ThreadPoolExecutor(12) as pool:
        paths = set(pool.map(lambda granule: granule.fetch(), SERVICES["copernicus"](wanted)))
    assert (len(paths), len(server.asked_of("login"))) == (12, 1)
    assert max(most) <= 4


@pytest.mark.parametrize(("password", "logins"), [("", 0), (f"{SECRET}-wrong", 1)])
def test_a_bad_password_is_not_tried_again(serve, wanted, monkeypatch, password, logins):
    server = serve(DataSpace({moisture(20220201 + day): CONTENT for day in range(3)}))
    monkeypatch.setenv("CDSE_PASSWORD", password)
    for granule in SERVICES["copernicus"](wanted):
        fails(granule.fetch, InputError, f"{granule.name} .* CDSE_USERNAME and CDSE_PASSWORD")
    assert len(server.asked_of("login")) == logins


def test_the_token_follows_the_data_spaces_own_redirect_but_no_password_does(
    serve, wanted, monkeypatch
):
    server = serve(DataSpace({moisture(20220205): CONTENT}))
    front = serve(StandIn(), use=False)
    front.on_products = lambda asked: redirect(f"{server.address}/products{asked.rest}")
    monkeypatch.setenv("CULICAST_CDSE_FILES_URL", f"{front.address}/products")
    server.trouble["login"] = [redirect(f"{front.address}/login")]
    fails(SERVICES["copernicus"](wanted)[0].fetch, InputError, "307")
    assert not front.asked
    assert SERVICES["copernicus"](wanted)[0].fetch().read_bytes() == CONTENT


def test_recorded_odata_pages(serve, wanted, recorded):
    server = serve(DataSpace())
    first, last = recorded("cdse_odata_first_page"), recorded("cdse_odata_last_page")
    first["value"][0]["Name"] = moisture(20220205)  # the others are radar products
    server.trouble["odata"] = [as_json(first), as_json(last)]
    (granule,) = SERVICES["copernicus"](wanted)
    assert granule.produced == datetime(2025, 7, 17, 11, 55, 7, 282635)
    assert server.asked[1].query["$skip"] == ["10"]


def test_static_tiles_are_those_that_exist_under_the_shape(serve, wanted):
    south_west = [DEM.replace("N45_00_E009", "S23_00_W044"), COVER.replace("N45E009", "S24W045")]
    between = [DEM.replace("E009", "E008"), COVER.replace("N45", "N42")]
    server = serve(StaticLayers(dict.fromkeys([DEM, COVER, *south_west, *between], CONTENT)))
    sea, rio = shapely.box(4.2, 40.2, 4.4, 40.4), shapely.box(-43.4, -23, -43.1, -22.8)
    wanted = replace(wanted, region=shapely.box(9, 45, 10, 46) | sea | rio)
    granules = SERVICES["static-layers"](wanted)
    assert names(granules) == [south_west[0], DEM, south_west[1], COVER]
    assert [g.layers for g in granules] == [(ELEVATION,)] * 2 + [(BUILT_UP, LAND_COVER)] * 2
    assert {granule.start for granule in granules} == {None}
    assert (SERVICES["static-layers"](wanted), len(server.asked)) == (granules, 2)
    assert names(granule.fetch() for granule in granules) == names(granules)
