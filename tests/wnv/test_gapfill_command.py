import json
import os
import tracemalloc
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest
import rasterio
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal

from culicast.core.errors import InputError
from culicast.wnv.gapfill import fill_gaps
from culicast.wnv.granules import filling, list_folder, read_image
from granule_files import write_geotiff, write_lst, write_ndvi, write_soil_moisture
from helpers import culicast

NAN = np.nan
KELVIN = np.float32([[290, 291, 292], [293, NAN, 295]])


@pytest.fixture
def source(tmp_path):
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def fill(source, out):
    return list(filling.fill_folder(source, out, lambda line: None))


def bands(path):
    with rasterio.open(path) as file:
        return file.read()


def read_all(folder):
    return [
        read_image(granule, granule.fetch(), layer)
        for granule in list_folder(folder)[0]
        for layer in granule.layers
    ]


def write_series(folder, count, side=12):
    random = np.random.default_rng(0)
    stack = random.normal(290, 2, (count, side, side)).astype(np.float32)
    stack[random.random(stack.shape) < 0.2] = NAN
    dates = [date(2019, 12, 1) + timedelta(16 * step) for step in range(count)]
    for day, image in zip(dates, stack, strict=True):
        write_geotiff(folder / f"{day.year}/{day}.tif", np.nan_to_num(image, nan=-100), nodata=-100)
    return stack, dates


def test_the_command_gives_what_the_function_does(source, out):
    stack, dates = write_series(source, 26)
    (source / "map.tif").touch()
    done = culicast("wnv", "gapfill", source, out, "--json")
    rows = json.loads(done.stdout)
    assert "Passed over map.tif" in done.stderr
    assert [row["file"] for row in rows] == [f"{day.year}/{day}.tif" for day in dates]
    assert [row["filled"] for row in rows] == np.isnan(stack).sum(axis=(1, 2)).tolist()
    written = np.stack([bands(out / row["file"]) for row in rows])
    assert written.dtype == np.float32
    assert_allclose(written[:, 0], fill_gaps(stack, dates), atol=1e-3)
    assert_array_equal(written[:, 1], np.isnan(stack))
    assert len(list(out.rglob("*.tif"))) == 26


def test_an_edited_or_foreign_file_is_copied_before_it_is_replaced(source, out):
    write_series(source, 2)
    first, second = (out / image.file for image in fill(source, out))
    write_series(source, 3, side=10)
    second.write_text("mine")
    told = []
    images = list(filling.fill_folder(source, out, told.append))
    assert [[copy.read_text() for copy in image.copies] for image in images] == [[], ["mine"], []]
    assert str(images[1].copies[0]) in told[-1]
    assert bands(first).shape == bands(second).shape == (2, 10, 10)


@pytest.mark.parametrize(
    ("name", "usual", "odd", "told"),
    [
        ("lst_night", 14, 57, "fits as °F"),
        ("MOD13A1_NDVI", 6000, 600, "fits as NDVI x 1000"),
        ("ndvi", 6000, 60, "an unknown unit"),
        ("lst_day", 14, [14] * 9 + [-99.9], "-99.9 cannot be real"),
        ("scene", 14, [14] * 9 + [-99.9], "exactly -99.9"),
    ],
)
def test_an_image_in_odd_units_stops_the_filling(source, out, name, usual, odd, told):
    for day, value in (("01", usual), ("09", odd), ("17", usual)):
        write_geotiff(source / f"{name}_2020-07-{day}.tif", np.full((10, 10), value, "f4"))
    with pytest.raises(InputError, match=f"{name}_2020-07-09.tif.*{told}"):
        fill(source, out)
    assert not out.exists()


def test_bad_input_ends_the_command_with_a_message(source, out):
    assert "does not exist" in culicast("wnv", "gapfill", source, out, status=2).stderr


def test_plain_files_keep_their_units_and_grids(source, out):
    counts = np.nan_to_num(KELVIN * 50).astype(np.uint16)
    south_up = Affine(250.1, 0, 500_000.3, 0, 250.1, 5_000_000.7)
    write_geotiff(source / "lst_2020-01-01.tif", KELVIN, crs="EPSG:32632", transform=south_up)
    write_geotiff(source / "lst_day_2020-01-01.tif", counts, tags={"scales": [0.02]})
    write_geotiff(source / "lst_night_2020-01-01.tif", counts)
    write_geotiff(source / "scene_20200101.TIF", counts, tags={"scales": [0.02]}, nodata=0)
    write_geotiff(source / "evi_20200101.tif", KELVIN)
    images = fill(source, out)
    assert len({image.series for image in images}) == 5
    for image in images:
        with rasterio.open(source / image.file) as given, rasterio.open(out / image.file) as made:
            assert (made.crs, made.transform) == (given.crs, given.transform)
            values, marks = made.read()
        assert_array_equal(marks, np.isnan(KELVIN))
        expected = KELVIN * 50 if "night" in image.file else KELVIN
        assert_allclose(np.where(marks, NAN, values), expected)
        assert np.isfinite(values).all()


def test_products_are_decoded_and_read_back(source, out):
    celsius = KELVIN - 273.15
    for day, tile, made in ((1, "h18v04", 10), (9, "h18v04", 20), (1, "h19v04", 11)):
        write_lst(source / f"MOD11A2.A202000{day}.{tile}.061.20200{made}000000.hdf", celsius)
    write_ndvi(source / "VJ113A1.A2020001.h18v04.002.2020020000000.h5", celsius / 40)
    soil = "c_gls_SSM1km_202001010000_CEURO_S1CSAR_V1.1.1"
    write_soil_moisture(source / f"{soil}_cog.zip", celsius.round())
    images = fill(source, out)
    assert (len(images), len({image.series for image in images})) == (8, 6)
    assert (out / f"{soil}_cog_soil_moisture.tif").exists()
    for given, made in zip(read_all(source), read_all(out), strict=True):
        assert made.grid == given.grid
        assert np.isfinite(made.values).all()
        assert_array_equal(np.where(np.isnan(KELVIN), NAN, made.values), given.values)


def test_a_layer_that_only_the_folder_gave_reads_back(tmp_path, out):
    write_geotiff(tmp_path / "ndvi/2020-01-01.tif", np.int16([[5000, -3000]]))
    fill(tmp_path / "ndvi", out)
    assert_allclose(read_all(out)[0].values, [[0.5, 0.5]], atol=0.01)


def test_plain_ndvi_in_two_units_comes_out_as_ndvi(source, out):
    write_geotiff(source / "ndvi_2020-01-01.tif", np.int16([[5000, 6000]]))
    write_geotiff(source / "ndvi_2020-01-17.tif", np.float32([[0.5, NAN]]))
    assert all(bands(out / image.file)[0].max() < 1 for image in fill(source, out))


def test_lombardy_comes_out_as_ndvi(out):
    if not (root := os.environ.get("CULICAST_REFERENCE_DATA")):
        pytest.skip("CULICAST_REFERENCE_DATA is not set")
    source = Path(root, "wnv/ndvi_lombardy_2016")
    assert len(fill(source, out)) == 23
    for given, made in zip(read_all(source), read_all(out), strict=True):
        seen = np.isfinite(given.values)
        assert_array_equal(made.values[seen], given.values[seen])
        assert np.abs(made.values).max() <= 1


@pytest.mark.parametrize(
    ("first", "second", "options", "told"),
    [
        ("a_2020-01-01.tif", "a_20200101.tif", {}, "same date"),
        ("a_2020-01-01.tif", "a_2020-01-09.tif", {"corner": (10, 46)}, "different corners"),
        ("a_2020-01-01.tif", "a_2020-01-09.tif", {"crs": "EPSG:4230"}, "different CRSs"),
        ("a_2020-01-01.tif", "a_2020-01-09.tif", {"values": KELVIN.T}, "3 x 2 and 2 x 3 pixels"),
        ("lst_2020-01-01.tif", "lst_2020-01-09.tif", {"values": KELVIN - 273}, "in one unit"),
        ("a_2020-01-01.tif", "z_2020-01-09.tif", {"crs": None}, "no CRS"),
    ],
)
def test_nothing_is_written_from_images_that_do_not_fit(source, out, first, second, options, told):
    write_geotiff(source / first, KELVIN)
    write_geotiff(source / second, **{"values": KELVIN, **options})
    with pytest.raises(InputError, match=told) as caught:
        fill(source, out)
    assert second in str(caught.value)
    assert not out.exists()


def test_the_input_is_never_written_to(tmp_path, source, out):
    before = write_geotiff(source / "in/2020-01-01.tif", KELVIN).read_bytes()
    (tmp_path / "link").symlink_to(source)
    (tmp_path / "file").touch()
    for target in (source, source / "filled", tmp_path / "link", tmp_path, tmp_path / "file"):
        with pytest.raises(InputError, match=r"outside it|new folder"):
            fill(source, target)
    with pytest.raises(InputError, match="over the input"):
        fill(source / "in/2020-01-01.tif", source / "in")
    assert [path.read_bytes() for path in source.rglob("*.tif")] == [before]


def test_memory_does_not_grow_with_the_number_of_dates(tmp_path, monkeypatch):
    monkeypatch.setattr(filling, "fill_image", lambda image, *_: image)
    peaks = []
    for count in (25, 60):
        write_series(tmp_path / f"in{count}", count, side=120)
        tracemalloc.start()
        fill(tmp_path / f"in{count}", tmp_path / f"out{count}")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
