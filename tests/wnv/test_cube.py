import re
import shutil
from datetime import date, timedelta

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Transformer

from culicast.core.errors import InputError, RefusedError
from culicast.lifecycle.creation import create
from culicast.lifecycle.inputs import collecting
from culicast.lifecycle.inputs.origins import Origin
from culicast.lifecycle.storage import lacks_files, load_inputs, save_input
from culicast.sources.granule import SINUSOIDAL
from culicast.wnv.cube import filling, shelf
from culicast.wnv.cube.images import EMPTY, as_entries, decode, encode
from culicast.wnv.cube.layers import DATED
from culicast.wnv.cube.reading import Cube
from culicast.wnv.inputs import RASTERS
from culicast.wnv.map.features import Reader
from granule_files import write_geotiff, write_lst, write_ndvi, write_soil_moisture
from helpers import add_rasters
from imagery_servers import Nasa

TILE = 1111950.519767
PIXEL = TILE / 1200
# Two areas astride the edge between the tiles h18v04 and h19v04.
AREAS = gpd.GeoDataFrame(
    {"area": ["east", "west"], "name": ["East", "West"]},
    geometry=[shapely.box(14.15, 44.95, 14.3, 45.05), shapely.box(14.0, 44.95, 14.15, 45.05)],
    crs="EPSG:4326",
)
DAYS = (1, 9, 17, 25)


def truth(day):
    rows, columns = np.mgrid[:40, :60]
    return np.round(10 + day / 2 + 0.1 * columns + 0.04 * rows, 1) + 0.01


def write_tiles(folder, day, values=None, made=None, tiles=("h18v04", "h19v04")):
    values = truth(day) if values is None else values
    folder.mkdir(exist_ok=True)
    for tile in tiles:
        left = 0 if tile == "h18v04" else 30
        name = f"MOD11A2.A2022{day:03}.{tile}.061.{made or f'2022{day + 10:03}'}000000.hdf"
        corner = TILE + (left - 30) * PIXEL, 5420 * PIXEL
        write_lst(folder / name, values[:, left : left + 30], corner=corner)


def stored(images, layer, start):
    """Values, whether each was filled, and the grid."""
    (entry,) = (e for e in as_entries(images) if (e.layer, str(e.start)) == (layer, start))
    with rasterio.open(Cube(images).path(entry.file)) as image:
        codes = image.read(1)
    return decode(codes, DATED[layer]), (codes % 2 == 1) & (codes != EMPTY), entry.grid


def snapshot(workspace):
    files = (path for path in (workspace.root / "data").rglob("*") if path.is_file())
    return {path.name: path.read_bytes() for path in files}


@pytest.fixture
def workspace(tmp_path):
    return create(tmp_path / "workspace")


@pytest.fixture
def source(tmp_path):
    for day in DAYS:
        values = truth(day)
        values[18:22, 27:33] = np.nan if day == 17 else values[18:22, 27:33]
        write_tiles(tmp_path / "granules", day, values)
    return tmp_path / "granules"


def test_tiles_are_mosaicked_in_place_on_their_own_grid_and_fills_are_marked(workspace, source):
    images, _ = add_rasters(workspace, source, AREAS)
    values, filled, grid = stored(images, "lst_day", "2022-01-17")
    assert (grid.crs, grid.transform.a) == (SINUSOIDAL, pytest.approx(PIXEL))
    rows, columns = np.nonzero(~np.isnan(values))
    x, y = grid.transform @ (columns + 0.5, rows + 0.5)
    at = (5420 - y / PIXEL).astype(int), ((x - TILE) / PIXEL + 30).astype(int)
    errors, was_filled = np.abs(values[rows, columns] - truth(17)[at]), filled[rows, columns]
    assert was_filled.sum() == 24
    assert errors[~was_filled].max() < 1e-4
    assert errors[was_filled].max() < 0.3

    means = Cube(images).by_area("lst_day", "terra").query("date <= '2022-01-08'")
    x, y = Transformer.from_crs(4326, SINUSOIDAL, always_xy=True).transform(14.225, 45)
    middle = truth(1)[int(5420 - y / PIXEL), int((x - TILE) / PIXEL + 30)]
    assert means.set_index("area")["lst_day"]["east"] == pytest.approx(middle, abs=0.15)
    assert means["reported"].tolist() == [pd.Timestamp("2022-01-11")] * 2


def test_images_too_large_to_hold_are_filled_alike(tmp_path, source, monkeypatch):
    monkeypatch.setattr(filling, "_WINDOW", 16)
    held, _ = add_rasters(create(tmp_path / "held"), source, AREAS)
    monkeypatch.setattr(shelf, "_MOST_HELD_PIXELS", 0)
    in_parts, _ = add_rasters(create(tmp_path / "parts"), source, AREAS)
    one, other = (stored(images, "lst_day", "2022-01-17") for images in (held, in_parts))
    assert one[1].any()
    assert np.array_equal(one[0], other[0], equal_nan=True)


def test_a_new_date_costs_only_that_date(workspace, source):
    add_rasters(workspace, source, AREAS)
    folder = workspace.input_folder("rasters")
    before = {path.name: path.stat().st_mtime_ns for path in folder.glob("*.tif")}
    write_tiles(source, 33)
    add_rasters(workspace, source, AREAS)
    after = {path.name: path.stat().st_mtime_ns for path in folder.glob("*.tif")}
    assert before.items() <= after.items()
    assert [name.split("-terra-")[1][:10] for name in after.keys() - before] == ["2022-02-02"] * 2


def test_a_reprocessed_granule_replaces_its_predecessor(workspace, source):
    before, _ = add_rasters(workspace, source, AREAS)
    old = stored(before, "lst_day", "2022-01-09")[0]
    write_tiles(source, 9, truth(9) + 2, made="2024100", tiles=["h19v04"])
    after, _ = add_rasters(workspace, source, AREAS)
    change = stored(after, "lst_day", "2022-01-09")[0] - old
    assert set(np.round(change[~np.isnan(change)], 3)) == {0, 2}
    assert after["reported"].equals(before["reported"])
    assert {path.name for path in workspace.input_folder("rasters").iterdir()} == set(after["file"])


def test_an_image_is_not_filled_from_one_that_was_published_after_it(tmp_path, source):
    for path in source.glob("*A2022009*"):
        path.unlink()
    without, _ = add_rasters(create(tmp_path / "without"), source, AREAS)
    write_tiles(source, 9, truth(9)[::-1], made="2022040")
    late, _ = add_rasters(create(tmp_path / "late"), source, AREAS)
    np.testing.assert_array_equal(*(stored(c, "lst_day", "2022-01-17")[0] for c in (without, late)))


def test_a_missing_tile_is_named_and_its_image_is_not_used(workspace, source):
    next(source.glob("*A2022009.h19v04*")).unlink()
    images, warnings = add_rasters(workspace, source, AREAS)
    assert "missing, short or blank for lst_day of 2022-01-09 (h19v04)" in warnings
    assert [p.start.day for p in Cube(images).series("lst_day", "terra")] == [1, 17, 25]


def test_granules_that_leave_the_source_stay_in_the_cube_until_it_is_replaced(workspace, source):
    add_rasters(workspace, source, AREAS)
    before = snapshot(workspace)
    for path in (*source.glob("*A2022009.h19v04*"), *source.glob("*A2022001*")):
        path.unlink()
    assert "Granules have gone from the source" in add_rasters(workspace, source, AREAS)[1]
    assert snapshot(workspace) == before
    images, _ = add_rasters(workspace, source.rename(source.with_name("other")), AREAS)
    assert images["start"].min() == pd.Timestamp("2022-01-09")


def cut_off(source):
    path = next(source.glob("*A2022025.h18v04*"))
    path.write_bytes(path.read_bytes()[:400])


def plain(name, values=20.0, **where):
    where = {"corner": (13.9, 45.1), **where}
    return lambda source: write_geotiff(source / name, np.full((20, 50), values, "f4"), **where)


def in_another_zone(source):
    for day in (1, 9):
        plain(f"lst_day_2021-01-0{day}.tif", corner=(415e3, 4993e3), pixel=1e3, crs=32633)(source)
    plain("lst_day_2021-01-17.tif", corner=(885e3, 5005e3), pixel=1e3, crs=32632)(source)


def rivals(*names):
    return lambda source: [plain(name, 20.0 + at)(source) for at, name in enumerate(names)]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (cut_off, r"MOD11A2.A2022025.h18v04"),
        (rivals("lst_day_2021-01-01.tif", "old/lst_day_2021-01-01.tif"), "place, but differ"),
        (rivals("dem/a.tif", "dem/b.tif"), "dem/a.tif and dem/b.tif both give elevation"),
        (plain("ndvi_2022-01-01.tif", 0.5, corner=(45.1, 13.9)), "ndvi_2022-01-01.tif.*swapped"),
        (
            plain("lst_day_2021-01-01.tif", corner=(415e3, 4993e3), pixel=1e3, crs=32632),
            "CRS is wr",
        ),
        (in_another_zone, "lst_day_2021-01-17.tif: its CRS or pixel size differs"),
        (plain("lst_night_2021-01-01.tif", np.linspace(0, 70, 50) ** 1.05), "2021-01-01.tif"),
        (plain("lst_day_2022-01-12.tif", 64.0), r"^lst_day_2022-01-12.tif .*MOD11A2.*fits as °F"),
        (plain("ndvi_2022-01-01.tif", 0.5, corner=(14.1, 45), pixel=2e-5), "limit of 32,000,000"),
        (plain("lst_day_1921-01-01.tif"), "1921-01-01.tif: start must be at least"),
    ],
)
def test_a_bad_granule_gets_a_clear_message_and_the_cube_stays_whole(
    workspace, source, spoil, message
):
    add_rasters(workspace, source, AREAS)
    before = snapshot(workspace)
    write_tiles(source, 33)
    spoil(source)
    with pytest.raises(InputError, match=message):
        add_rasters(workspace, source, AREAS)
    assert snapshot(workspace) == before


@pytest.mark.parametrize("areas", [AREAS, None])
def test_an_odd_day_is_refused_though_its_period_would_average_it_away(workspace, tmp_path, areas):
    for day in range(1, 9):
        plain(f"lst_night_2022-01-0{day}.tif", 41 if day == 4 else 5)(tmp_path / "plain")
    for _ in range(2):  # the second try goes on from the first one's work
        with pytest.raises(InputError, match=r"^lst_night_2022-01-04.tif \([^(]*°F\): "):
            add_rasters(workspace, tmp_path / "plain", areas)
    assert not load_inputs(workspace, ["rasters"])


def test_a_stored_image_is_judged_once_it_has_a_neighbour_and_a_stated_unit_is_read(
    workspace, tmp_path
):
    folder = tmp_path / "plain"
    plain("lst_day_2022-01-01.tif", 50)(folder)
    add_rasters(workspace, folder, AREAS)
    plain("lst_day_2022-01-09.tif", 11)(folder)
    with pytest.raises(InputError, match=r"^lst_day_2022-01-01.tif .*jumps to 50 from the 11 of"):
        add_rasters(workspace, folder, AREAS)
    plain("lst_day_2022-01-01.tif", 50, tags={"units": ["degF"]})(folder)
    images, _ = add_rasters(workspace, folder, AREAS)
    assert np.nanmean(stored(images, "lst_day", "2022-01-01")[0]) == pytest.approx(10, abs=0.02)
    assert len(as_entries(images.drop(columns="guessed_unit"))) == 3  # as earlier releases stored


def test_granules_of_other_places_are_refused(workspace, source):
    with pytest.raises(InputError, match="tile lies outside the areas, which are in h12v04"):
        add_rasters(workspace, source, AREAS.set_geometry(AREAS.translate(-90)))


def test_a_composite_counts_only_once_its_period_has_ended(workspace, tmp_path):
    layer = DATED["ndvi"]
    running = layer.period(date.today())
    for period in (running - 3, running):
        plain(f"ndvi_{layer.start(period)}.tif", 0.5)(tmp_path / "plain")
    images, warnings = add_rasters(workspace, tmp_path / "plain", AREAS)
    assert images["start"].dropna().dt.date.tolist() == [layer.start(running - 3)]
    assert "has not ended" in warnings


def test_daily_soil_moisture_is_merged_and_is_zero_on_dry_heights(workspace, tmp_path):
    folder = tmp_path / "moisture"
    for day, (per_cent, seen) in {2: (40, slice(0, 56)), 5: (60, slice(0, 28))}.items():
        values = np.full((28, 56), np.nan)
        values[:, seen] = per_cent
        name = f"c_gls_SSM1km_2022010{day}0000_CEURO_S1CSAR_V1.1.1.nc"
        write_soil_moisture(folder / name, values, (13.875, 45.125))
    north = np.arange(20)[:, None] < 10
    plain("elevation.tif", np.where(north, 900, 100))(folder)
    plain("built_up.tif", np.where(np.arange(50) < 17, 0.5, 0.02))(folder)
    images, _ = add_rasters(workspace, folder, AREAS)
    (picture,) = Cube(images).series("soil_moisture", "sentinel-1")
    assert (picture.start, picture.end) == (date(2022, 1, 1), date(2022, 1, 5))
    values = decode(Reader().codes(picture, None), DATED["soil_moisture"])

    def at(lon, lat):
        column, row = ~picture.grid.transform @ (lon, lat)
        return values[int(row), int(column)]

    assert [at(14.03, 44.97), at(14.25, 44.97), at(14.03, 45.03), at(14.25, 45.03)] == [
        50,
        40,
        50,
        0,
    ]


def test_a_service_is_asked_only_for_what_is_new_and_a_failure_is_resumed(
    workspace, source, monkeypatch
):
    files = {path.name: path.read_bytes() for path in sorted(source.iterdir())}
    *early, last = files
    with Nasa(files | {last: files[last][:400]}) as nasa:
        nasa.use(monkeypatch)
        with pytest.raises(InputError, match=last):
            add_rasters(workspace, "modis", AREAS, date(2022, 1, 1))
        nasa.files, nasa.asked = files, []
        images, _ = add_rasters(workspace, "modis", AREAS, date(2022, 1, 1))
        assert sorted(nasa.downloads) == [early[-1], last]
        nasa.asked = []
        assert add_rasters(workspace, "modis", AREAS, date(2022, 1, 1))[0].equals(images)
        assert nasa.downloads == []
    assert images["start"].nunique() == 4
    assert list(workspace.staging("rasters").iterdir()) == []


def test_real_ndvi_of_lombardy_is_stored_as_published(workspace, italy):
    folder = italy.parent / "wnv" / "ndvi_lombardy_2016"
    lecco = gpd.read_file(italy / "areas.geojson").query("area == 'LC'")
    images, _ = add_rasters(workspace, folder, lecco)
    assert images["start"].nunique() == 23
    for day, divisor in ((177, 10000), (353, 1)):
        values, filled, grid = stored(images, "ndvi", str(date(2016, 1, 1) + timedelta(day - 1)))
        rows, columns = np.nonzero(~np.isnan(values) & ~filled)
        with rasterio.open(folder / f"MOD13A1_NDVI_2016_{day}.tif") as image:
            places = zip(*grid.transform @ (columns + 0.5, rows + 0.5), strict=True)
            published = np.concatenate(list(image.sample(places))) / divisor
        assert len(rows) > 3000
        np.testing.assert_allclose(values[rows, columns], published, atol=6e-5)


@given(
    st.sampled_from(list(DATED.values())),
    st.floats(0, 1),
    st.dates(date(1990, 1, 1), date(2100, 1, 1)),
)
def test_values_survive_their_codes_and_every_day_lies_in_its_period(layer, share, day):
    values = np.array([layer.low + share * (layer.high - layer.low), np.nan], np.float32)
    np.testing.assert_allclose(decode(encode(values, layer), layer), values, atol=0.51 * layer.step)
    assert layer.start(layer.period(day)) <= day <= layer.end(layer.period(day))


def test_each_images_sensor_is_recorded_and_their_shift_measured(workspace, source):
    for day in (*DAYS, 33):
        name = f"VJ121A2.A2022{day:03}.h18v04.002.2022{day + 10:03}000000.h5"
        write_lst(source / name, truth(day) + 5, corner=(TILE - 30 * PIXEL, 5420 * PIXEL))
    cube = Cube(add_rasters(workspace, source, AREAS)[0])
    assert {picture.sensor for picture in cube.series("lst_day", "terra")} == {"terra", "noaa-20"}
    last = cube.series("lst_day", "terra")[-1]
    assert (last.sensor, last.start.day, last.offset) == ("noaa-20", 2, pytest.approx(-5, abs=0.05))


def test_an_emptied_folder_and_lost_plain_tiles_cost_the_cube_nothing(workspace, tmp_path):
    folder = tmp_path / "plain"
    for side, west in (("a", 13.65), ("b", 14.15)):
        plain(f"{side}/ndvi_2022-01-01.tif", 0.5, corner=(west, 45.1))(folder)
        plain(f"{side}/elevation.tif", 100, corner=(west, 45.1))(folder)
    add_rasters(workspace, folder, AREAS)
    before = snapshot(workspace)
    for side in "ab":
        shutil.rmtree(folder / side)
        assert "have gone from the source" in add_rasters(workspace, folder, AREAS)[1]
        assert snapshot(workspace) == before
    next(workspace.input_folder("rasters").glob("ndvi*")).rename(tmp_path / "lost.tif")
    plain("ndvi_2022-01-17.tif", 0.5)(folder)
    with pytest.raises(InputError, match=r"ndvi of 2022-01-01 is missing.*dvc checkout"):
        add_rasters(workspace, folder, AREAS)


def test_other_areas_are_read_anew_or_told_what_the_stored_images_lack(workspace, source):
    west, east = (
        AREAS.iloc[[n]].set_geometry(AREAS.iloc[[n]].translate(x))
        for n, x in ((1, -0.15), (0, 0.15))
    )
    add_rasters(workspace, source, west)
    images, warnings = add_rasters(workspace, source, east)
    assert "have gone" not in warnings
    assert Cube(images).means.notna().all(axis=None)
    shutil.rmtree(source)
    source.mkdir()
    _, warnings = add_rasters(workspace, source, pd.concat([west, east]))
    assert re.search(r"lst_day covers only [45]\d% of the areas", warnings)


def test_a_window_between_two_composites_never_stands_for_one(workspace, tmp_path):
    for days in ((1, 9, 17, 25), (33,)):
        for day in days:
            name = f"VJ113A1.A2022{day:03}.h18v04.002.2022{day + 17:03}000000.h5"
            corner = TILE - 30 * PIXEL, 5420 * PIXEL
            write_ndvi(tmp_path / "viirs" / name, np.full((80, 120), day / 100), corner)
        means = Cube(add_rasters(workspace, tmp_path / "viirs", AREAS)[0]).by_area(
            "ndvi", "noaa-20"
        )
        assert sorted(set(means["ndvi"].round(2))) == [0.01, 0.17, 0.33][: 2 + (days == (33,))]


def test_one_wider_image_does_not_disqualify_the_rest(workspace, tmp_path):
    for day, west in ((1, 14.02), (9, 14.02), (17, 13.9)):
        plain(f"lst_day_2022-01-{day:02}.tif", corner=(west, 45.1))(tmp_path / "plain")
    images, _ = add_rasters(workspace, tmp_path / "plain", AREAS)
    assert len(Cube(images).series("lst_day", "unnamed")) == 3


def test_storing_one_source_while_another_is_gathered_loses_no_file(workspace, source, tmp_path):
    add_rasters(workspace, source, AREAS)
    other = shutil.copytree(source, tmp_path / "other")
    write_tiles(other, 33)

    def gather():
        return collecting.collect(
            workspace, RASTERS, Origin(location=str(other)), str(other), AREAS
        )

    gathered, _ = gather()
    add_rasters(workspace, source, AREAS)
    assert not lacks_files(gathered)
    write_tiles(source, 1, truth(1) + 1, made="2024001")
    add_rasters(workspace, source, AREAS)
    before = snapshot(workspace)
    with pytest.raises(RefusedError, match="stored rasters meanwhile"):
        save_input(workspace, "rasters", gathered)
    assert snapshot(workspace) == before
    save_input(workspace, "rasters", gather()[0])
    assert not lacks_files(load_inputs(workspace, ["rasters"])["rasters"])


def test_a_users_own_files_in_the_cubes_place_are_left_alone(workspace, source):
    theirs = shutil.copytree(source, workspace.input_folder("rasters"))
    with pytest.raises(InputError, match="move the folder elsewhere"):
        add_rasters(workspace, source, AREAS)
    assert len(list(theirs.iterdir())) == 8
