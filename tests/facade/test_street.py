import codecs
import io
import json
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from filelock import FileLock
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from culicast.cli import app
from culicast.cli.session import session
from culicast.core.errors import InputError, RefusedError, UnreachableError
from culicast.core.outputs import WRITTEN
from culicast.facade.street import fetching, folder, pictures, targets
from culicast.facade.street.tiles import Tiles
from culicast.sources import web
from culicast.sources.street.client import Aim
from imagery_servers import SECRET, Reply
from street_servers import MARKERS, Capture, Town, at, drive, jpeg, metres, panorama

SIZE = (160, 120)


@pytest.fixture
def town(monkeypatch):
    monkeypatch.setattr(pictures, "CUT_SIZE", SIZE)
    with Town(drive("a", range(0, 61, 10))) as town:
        yield town.use(monkeypatch)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "photos"


@pytest.fixture
def fetch(town, out, monkeypatch):
    def run(*arguments, service="panoramax"):
        for name in ("results", "messages"):
            monkeypatch.setattr(session, name, io.StringIO())
        monkeypatch.setattr(session, "json", False)
        words = ["--json", "facade", "fetch", service, "--out", out, *arguments]
        app(list(map(str, words)), standalone_mode=False)
        return json.loads(session.results.getvalue())

    return run


@pytest.fixture
def points(tmp_path):
    def write(*places):
        rows = [(*at(*place), f"house {n}") for n, place in enumerate(places)]
        path = tmp_path / "points.csv"
        pd.DataFrame(rows, columns=["lon", "lat", "building"]).to_csv(path, index=False)
        return "--points", path

    return write


@pytest.fixture
def shapes(tmp_path):
    def write(option, *drawn):
        placed = [shapely.transform(s, lambda xy: np.array([at(*p) for p in xy])) for s in drawn]
        table = gpd.GeoDataFrame({"area": list("NSEW")[: len(drawn)]}, geometry=placed, crs=4326)
        table.to_crs(31983).to_file(tmp_path / "shapes.geojson")
        return option, tmp_path / "shapes.geojson"

    return write


@pytest.fixture
def street(shapes):
    return shapes("--streets", shapely.LineString([(0, 0), (60, 0)]))


def listing(out):
    return pd.read_csv(out / "photos.csv", keep_default_na=False)


def places(out):
    return sorted(tuple(map(round, metres(r.lon, r.lat))) for r in listing(out).itertuples())


def marker(image, heading):
    """The centre of the marker that stands at that heading, as (x, y)."""
    found = np.abs(np.asarray(image, int) - MARKERS[heading]).max(axis=2) < 70
    assert found.any()
    return np.argwhere(found).mean(axis=0)[::-1]


@settings(max_examples=15)
@given(
    st.floats(0, 360),
    st.sampled_from([*MARKERS]),
    st.floats(-20, 20),
    st.floats(0, 12),
    st.floats(60, 90),
)
def test_a_cut_shows_a_marker_where_a_camera_would(centre, heading, off, pitch, width):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pictures, "CUT_SIZE", SIZE)
        image = pictures.cut(panorama(centre), centre, Aim((heading - off) % 360, pitch, width))
    off, pitch = np.radians([off, pitch])
    focal = 80 / np.tan(np.radians(width / 2))
    expected = 79.5 + focal * np.tan(off) / np.cos(pitch), 59.5 + focal * np.tan(pitch)
    assert marker(image, heading) == pytest.approx(expected, abs=1.5)


@pytest.mark.parametrize("service", ["mapillary", "panoramax", "kartaview"])
def test_both_sides_of_a_street_are_fetched_once(town, fetch, street, out, service):
    town.captures = drive("a", range(0, 61, 10), heading=217)  # mounted askew
    told = fetch(*street, service=service)
    assert (told["added"], told["unseen"], told["complete"]) == (6, 0, True)
    assert places(out) == [(east, north) for east in (10, 30, 50) for north in (-12, 12)]
    for row in listing(out).itertuples():
        facing = 0 if metres(row.lon, row.lat)[1] > 0 else 180
        assert marker(Image.open(out / row.image), facing)[0] == pytest.approx(79.5, abs=3)
        assert (row.source, row.taken, row.credit[:4]) == (service, "2024-05-01", "ana,")
    assert sorted(town.downloads) == ["1", "3", "5"]
    assert "search 1 of" in session.messages.getvalue()
    assert not any(SECRET.encode() in f.read_bytes() for f in out.rglob("*") if f.is_file())
    town.asked.clear()
    assert (fetch(*street, service=service)["added"], town.asked) == (0, [])


def test_by_area_each_side_lands_in_its_own_block(town, fetch, shapes, out):
    town.captures = [
        *drive("old", range(0, 61, 10), day="2020-01-01"),
        *drive("new", range(0, 61, 10), heading=0),
        *drive("dash", range(0, 61, 10), panorama=False, day="2025-01-01"),
        Capture("side0", 85, 0, 2, False, sequence="side", index=0),
        Capture("side1", 95, 0, 358, False, sequence="side", index=1),
        Capture("alone", 120, 0, 0, False),
        # A cross street, which the view north from "new6" would look down.
        *(Capture(f"x{n}", 60, 10 * n, 0, False, sequence="x", index=n) for n in (1, 2)),
    ]
    blocks = shapes("--areas", shapely.box(-5, 5, 130, 80), shapely.box(-5, -80, 25, -5))
    told = fetch(*blocks)
    assert told["left_out"] == {"along_the_street": 9, "street_unknown": 1}
    assert sorted(map(tuple, listing(out)[["area", "id"]].to_numpy())) == [
        *(("N", name) for name in ("new0", "new2", "new4", "side0")),
        *(("S", name) for name in ("new0", "new2")),
    ]
    assert places(out)[:2] == [(0, -12), (0, 12)]
    town.asked.clear()
    assert (fetch(*blocks)["added"], town.asked) == (0, [])


def test_a_building_gets_the_newest_photo_that_faces_it(town, fetch, points, out):
    new = {"day": "2025-01-01"}
    town.captures = [
        Capture("old", 0, 0, day="2019-01-01"),
        Capture("across north", -2, 0, heading=355, panorama=False),
        Capture("turned away", 0, 0, heading=180, panorama=False, **new),
        Capture("no compass", 0, 0, heading=None, **new),
        Capture("closed", 0, 0, licence="proprietary", **new),
        Capture("back street", 0, 38, **new),
        *drive("dash", [-25, -15], north=5, heading=80, panorama=False, **new),
    ]
    told = fetch(*points((0, 10), (500, 500)))
    assert listing(out)[["id", "building"]].to_numpy().tolist() == [["across north", "house 0"]]
    assert (places(out), told["unseen"]) == ([(0, 10)], 1)
    assert fetch(*points((0, 10)), "--since", "2024-06-01")["left_out"]["too_old"] == 2


def test_no_picture_serves_two_buildings(town, fetch, points, out):
    same = jpeg(Image.new("RGB", (300, 300)))
    town.captures = [
        Capture("one", 0, 0),
        *(Capture(f"copy{east}", east, 0, 0, False, content=same) for east in (100, 150)),
    ]
    wanted = points((0, 16), (0, 10), (100, 10), (150, 10))
    told = fetch(*wanted)
    assert (told["added"], told["left_out"], places(out)[0]) == (2, {"duplicate": 1}, (0, 10))
    assert (fetch(*wanted)["added"], len(town.downloads)) == (0, 3)


def test_a_bad_image_leaves_its_building_to_the_next_best(town, fetch, points, out, monkeypatch):
    monkeypatch.setattr(pictures, "MAX_PIXELS", 720 * 360)
    town.captures = [
        Capture("cut off", 0, 0, day="2025-03-01", content=jpeg(panorama(0))[:3000]),
        Capture("huge", 0, 0, day="2025-02-01", content=jpeg(panorama(0, 800))),
        Capture("strip", 0, 0, day="2025-01-01", content=jpeg(Image.new("RGB", (900, 200)))),
        Capture("=../../sound", 0, 0),
    ]
    assert fetch(*points((0, 10)))["left_out"] == {"unusable": 2, "failed": 1}
    (row,) = listing(out).itertuples()
    assert row.id == "'=../../sound"
    assert {path.name for path in out.iterdir()} == {row.image, "photos.csv", ".fetch", WRITTEN}
    fetch(*points((0, -10)))
    assert town.downloads.count("1") == town.downloads.count("2") == 1


def test_a_flat_photo_is_upright_and_has_no_metadata(town, fetch, points, out):
    exif = Image.Exif()
    exif[0x0112] = 6
    content = jpeg(Image.new("RGB", (300, 200)), exif=exif)
    town.captures = [Capture("flat", 0, 0, 0, False, content=content)]
    fetch(*points((0, 10)))
    with Image.open(out / listing(out)["image"][0]) as image:
        assert (image.size, dict(image.getexif())) == ((200, 300), {})


def test_a_limited_run_is_carried_on_by_the_next(town, fetch, street):
    runs = [fetch(*street, "--limit", limit) for limit in (3, 4)]
    assert [(run["added"], run["complete"]) for run in runs] == [(2, False), (4, True)]
    assert len(town.downloads) == 3


def test_an_outage_or_a_crash_loses_nothing(town, fetch, street, out, monkeypatch):
    monkeypatch.setattr(fetching, "MOST_FAILURES_IN_A_ROW", 1)
    town.trouble["pictures"] = [None, *[Reply(503)] * 2 * web.ATTEMPTS]
    with pytest.raises(UnreachableError, match="503"):
        fetch(*street)
    assert len(listing(out)) == 2
    town.trouble.clear()
    town.asked.clear()
    # As a kill leaves it: no listing yet, and half a line in the journal.
    (out / "photos.csv").unlink()
    with (out / ".fetch" / "photos.jsonl").open("a") as journal:
        journal.write('\n{"image": "pano')
    assert (fetch(*street)["photos"], len(town.downloads)) == (6, 2)
    assert fetch(*street)["added"] == 0


def test_a_rerun_keeps_what_users_typed_and_deleted(fetch, street, out):
    fetch(*street, "--limit", 4)
    edited = listing(out).assign(Grade=["4", "", "2", ""], note=["-1", "", "", "à vendre; 007"])
    edited = edited.assign(taken=["01/05/2024", "", "5/1/2024", "28/07/2023"]).iloc[:, ::-1]
    edited.to_csv(out / "photos.csv", sep=";", decimal=",", index=False, encoding="cp1252")
    for image in edited["image"][:2]:
        (out / image).unlink()
    typed, told = (out / "photos.csv").read_bytes(), fetch(*street)
    assert (told["added"], [Path(copy).read_bytes() for copy in told["copies"]]) == (2, [typed])
    assert (out / "photos.csv").read_bytes().startswith(codecs.BOM_UTF8)
    after = listing(out)
    assert list(after.columns) == list(edited.columns)
    assert list(after["Grade"]) == ["4", "2", "", "", ""]
    assert list(after["note"]) == ["-1", "", "à vendre; 007", "", ""]
    assert list(after["lon"][:3]) == list(edited["lon"][[0, 2, 3]])
    assert list(after["taken"][:3]) == ["2024-05-01", "2024-05-01", "2023-07-28"]


def test_the_users_own_files_are_not_lost(town, fetch, points, out):
    wanted = points((0, 10))
    (out / ".fetch").mkdir(parents=True)
    with FileLock(out / folder.STATE / "lock"), pytest.raises(RefusedError):
        fetch(*wanted)
    (out / "photos.csv").write_text("image,grade\nmine.jpg,3\n")
    with pytest.raises(InputError, match="would be overwritten"):
        fetch("--points", out / "photos.csv")
    assert ((out / "photos.csv").read_text(), town.asked) == ("image,grade\nmine.jpg,3\n", [])
    (copy,) = fetch(*wanted)["copies"]
    assert (Path(copy).read_text(), len(listing(out))) == ("image,grade\nmine.jpg,3\n", 1)


def test_street_view_needs_a_stated_licence(town, fetch, street, out):
    with pytest.raises(InputError, match="terms forbid storing"):
        fetch(*street, service="street-view")
    assert not town.asked
    assert not out.exists()
    assert fetch(*street, "--i-hold-a-google-licence", service="street-view")["added"] == 6
    headings = [float(asked.query["heading"][0]) for asked in town.asked if not asked.rest]
    assert sorted(round(heading) % 360 for heading in headings) == [0] * 3 + [180] * 3
    assert set(listing(out)["licence"]) == {"proprietary"}


def test_no_spot_lies_in_a_cross_street(fetch, shapes, out):
    lines = shapely.LineString([(0, 0), (60, 0)]), shapely.LineString([(30, 0), (30, 20)])
    fetch(*shapes("--streets", *lines))
    assert (30, -12) in places(out)
    assert (30, 12) not in places(out)


def test_a_street_of_many_bends_takes_no_longer_than_its_length_needs(shapes):
    _, path = shapes("--streets", shapely.LineString([(9 * n, n % 2) for n in range(20_000)]))
    start = time.process_time()
    assert len(targets.read_streets(path, None, 20, 12).anchored) == pytest.approx(18_100, 0.01)
    assert time.process_time() - start < 5


def test_bad_targets_are_refused_before_any_call(town, fetch, shapes, tmp_path):
    (tmp_path / "utm.csv").write_text("lon,lat\n-47.06,-22.9\n287000,7466000\n")
    with pytest.raises(InputError, match=r"utm\.csv, row 3: lon and lat"):
        fetch("--points", tmp_path / "utm.csv")
    with pytest.raises(InputError, match="exactly one"):
        fetch()
    with pytest.raises(InputError, match="row 1: the shape is not a line"):
        fetch(*shapes("--streets", shapely.box(0, 0, 9, 9)))
    with pytest.raises(InputError, match="km²"):
        fetch(*shapes("--areas", shapely.box(0, 0, 300_000, 300_000)))
    slivers = [shapely.box(-90, south, 90, south + 1e-6) for south in range(20)]
    with pytest.raises(InputError, match="km²"):
        targets.Areas(gpd.GeoDataFrame({"area": range(20)}, geometry=slivers), 20, 12).searches(
            Tiles(300)
        )
    assert not town.asked
